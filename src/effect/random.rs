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
