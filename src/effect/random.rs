//! Random well-typed effects, which teach the decoder the whole language and test its tools.

use rand::Rng;
use rand::seq::IndexedRandom;

use super::{Effect, Expected, Op, Reg, Token};

impl Effect {
    /// An effect of roughly `length` tokens, drawn from the grammar.
    pub fn random(rng: &mut impl Rng, length: usize) -> Effect {
        let mut tokens = Vec::new();
        while let Some(expected) = Expected::after(&tokens) {
            let winding_down = tokens.len() >= length;
            let choices: Vec<Token> = Token::all().iter().copied().filter(|&token| expected.admits(token)).collect();
            let token = choices.choose_weighted(rng, |&token| weight(token, winding_down));
            tokens.push(*token.expect("the grammar has no dead ends"));
        }
        Effect::from_tokens(&tokens).unwrap_or_default()
    }
}

/// Favours what real effects are made of: operands, small numbers and shallow expressions.
fn weight(token: Token, winding_down: bool) -> f64 {
    match token {
        Token::End if winding_down => 1e6,
        Token::End => 1e-6,
        Token::Set(_) | Token::Let => 3.0,
        Token::Temporary(_) => 12.0,
        Token::Op(Op::Read(Reg::Operand(index))) => 8.0 / f64::from(1 + index),
        Token::Op(Op::Read(Reg::Above(index))) => 1.0 / f64::from(1 + index),
        Token::Op(Op::Immediate(index)) => 3.0 / f64::from(1 + index),
        Token::Op(Op::Read(Reg::Slot(slot))) => {
            if slot < 8 {
                0.5
            } else {
                0.03
            }
        }
        Token::Op(Op::Pc | Op::Next) => 1.0,
        Token::Op(_) if winding_down => 0.01,
        Token::Op(Op::Directed(..)) => 0.3,
        Token::Op(Op::Binary(_) | Op::Unary(_) | Op::Funnel(_)) => 0.7,
        Token::Op(Op::Load | Op::Select | Op::Shuffle(_)) => 3.0,
        Token::Op(_) => 1.5,
        Token::Type(ty) if ty.lane_bits == 1 && ty.is_vector() => 0.1,
        Token::Type(ty) if ty.is_vector() && ty.bits() < 64 => 0.3,
        Token::Type(ty) if !ty.is_vector() && ty.bits() < 128 => 3.0,
        Token::Number(value) => {
            if value <= 64 {
                1.0 / f64::from(1 + value.min(15))
            } else {
                0.005
            }
        }
        Token::Bytes | Token::Minus | Token::Min | Token::Max => 0.3,
        _ => 1.0,
    }
}

/// Each operation that takes arguments, at a few of the types that it allows, on holes.
#[cfg(test)]
pub fn random_operations(rng: &mut impl Rng) -> Vec<super::Expr> {
    use super::{Expr, Ty};

    let mut found = Vec::new();
    for token in Token::all() {
        let Token::Op(op) = *token else { continue };
        let typings = Ty::all().flat_map(|ty| {
            Ty::all().filter(move |&source| op.names_source() || source == ty).map(move |source| (ty, source))
        });
        let typings: Vec<_> =
            typings.filter_map(|(ty, source)| Some((ty, source, op.argument_types(ty, source)?))).collect();
        for (ty, source, types) in typings
            .choose_multiple(rng, 6)
            .filter(|typing| !typing.2.is_empty() && !matches!(op, Op::Load | Op::Gather))
        {
            let op = match op {
                Op::Extract(_) => Op::Extract(rng.random_range(0..source.lanes as u8)),
                Op::Insert(_) => Op::Insert(rng.random_range(0..source.lanes as u8)),
                Op::Shuffle(_) => Op::Shuffle(std::array::from_fn(|_| rng.random_range(0..2 * source.lanes as u8))),
                other => other,
            };
            found.push(Expr::new(
                op,
                *ty,
                types.iter().zip(0..).map(|(&ty, index)| Expr::leaf(Op::Hole(index), ty)).collect(),
            ));
        }
    }
    found
}

/// A value with many edge cases among its lanes.
#[cfg(test)]
pub fn random_lanes(rng: &mut impl Rng, ty: super::Ty) -> u128 {
    let least = 1 << (ty.lane_bits - 1);
    ty.build(|_| match rng.random_range(0..4) {
        0 => *[0, 1, u128::MAX, least, least - 1].choose(rng).unwrap(),
        1 if ty.float => super::from_float(f64::from(rng.random_range(-9..9)) / 2.0, ty.lane_bits),
        1 => rng.random_range(0..70),
        _ => rng.random(),
    })
}
