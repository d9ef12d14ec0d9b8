//! Operations as Z3's terms.
//!
//! Float arithmetic is left unknown, and so are the product and the quotient of two variables, so two functions are proved alike only where they do the same of it.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use z3::Model;
use z3::ast::{Ast, BV, Bool};

use crate::effect::bits::{self, bit, join, number, split};
use crate::effect::{Binary, Cast, FloatBinary, FloatUnary, Op, Ty, low_bits};

/// The costly operations so far, each with its arguments and its result.
#[derive(Clone, Default)]
pub struct Terms {
    done: Vec<(Op, Vec<BV>, BV)>,
    /// True, and yet to be told to the solver: like operations on equal arguments give equal results.
    pub lemmas: Vec<Bool>,
}

impl Terms {
    /// `source` is the type of the first argument.
    pub fn apply(&mut self, op: Op, ty: Ty, source: Ty, args: &[BV]) -> BV {
        let type_of = |index: usize| match op {
            Op::Select if index > 0 => ty,
            Op::Insert(_) if index > 0 => ty.lane(),
            _ => source,
        };
        let lanes = |(index, arg)| Vec::from_iter(split(arg, type_of(index)).iter().map(Ast::simplify));
        let args: Vec<Vec<BV>> = args.iter().enumerate().map(lanes).collect();
        let picks = |index: usize| match op {
            Op::Shuffle(picks) => number(picks[index].into(), 8),
            Op::Extract(lane) | Op::Insert(lane) => number(lane.into(), 8),
            _ => unreachable!("{op:?} names no lanes"),
        };
        let lanes = match op {
            Op::Binary(op) => args[0].iter().zip(&args[1]).map(|(a, b)| self.binary(op, a, b)).collect(),
            _ => bits::operation(op, ty, &args, picks, |args| self.float(op, ty.lane_bits, args)),
        };
        join(&lanes).simplify()
    }

    /// Whether `term` is worked out from `unknown`.
    pub fn depends_on(&self, term: &BV, unknown: &BV) -> bool {
        let has = |part: &BV| !term.substitute(&[(part, &number(0, part.get_size()))]).ast_eq(term);
        let is_behind =
            |(_, args, result): &(Op, Vec<BV>, BV)| has(result) && args.iter().any(|arg| self.depends_on(arg, unknown));
        has(unknown) || self.done.iter().any(is_behind)
    }

    /// Adds a lemma for each product or quotient that `case` has wrong: what it is when an argument is as it is there.
    pub fn correct(&mut self, case: &Model) {
        for (op, args, result) in self.done.clone() {
            let (Op::Binary(op), Some(given)) =
                (op, args.iter().map(|arg| case.eval(arg, true)).collect::<Option<Vec<BV>>>())
            else {
                continue;
            };
            if case.eval(&result, true) != Some(bits::binary(op, &given[0], &given[1]).simplify()) {
                let by_second = args[1].eq(&given[1]).implies(result.eq(self.binary(op, &args[0], &given[1])));
                let by_first = args[0].eq(&given[0]).implies(result.eq(given[0].bvmul(&args[1])));
                self.lemmas.extend([by_second].into_iter().chain((op == Binary::Mul).then_some(by_first)));
            }
        }
    }

    fn binary(&mut self, op: Binary, a: &BV, b: &BV) -> BV {
        let bits = a.get_size();
        match (op, b.as_u64()) {
            // Z3 cancels products against one another, but not shifts.
            (Binary::Shl, Some(count)) if count < bits.into() => a.bvmul(number(1 << count, bits)),
            (Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem, Some(divisor))
                if let Some(quotient) = quotient(a, divisor, matches!(op, Binary::SDiv | Binary::SRem)) =>
            {
                if matches!(op, Binary::UDiv | Binary::SDiv) { quotient } else { a.bvsub(quotient.bvmul(b)) }
            }
            (Binary::Mul | Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem, None) => {
                match a.as_u64().filter(|_| op == Binary::Mul) {
                    Some(_) => a.bvmul(b),
                    None => self.product_or_quotient(op, a, b),
                }
            }
            _ => bits::binary(op, a, b),
        }
    }

    /// Signed divisions are put in terms of unsigned ones, since compilers swap them where they know the signs.
    fn product_or_quotient(&mut self, op: Binary, a: &BV, b: &BV) -> BV {
        let (bits, zero) = (a.get_size(), number(0, a.get_size()));
        let negated = |value: BV, is_wanted: Bool| is_wanted.ite(&value.bvneg(), &value).simplify();
        let size = |value: &BV| negated(value.clone(), value.bvslt(&zero));
        let result = match op {
            Binary::SRem => negated(self.binary(Binary::URem, &size(a), &size(b)), a.bvslt(&zero)),
            Binary::SDiv => negated(self.binary(Binary::UDiv, &size(a), &size(b)), a.bvslt(&zero).xor(b.bvslt(&zero))),
            Binary::URem => {
                let remainder = self.costly(Op::Binary(op), vec![a.clone(), b.clone()], bits);
                self.lemmas.push(b.eq(&zero).ite(&remainder.eq(a), &remainder.bvult(b)) & remainder.bvule(a));
                remainder
            }
            _ => self.costly(Op::Binary(op), vec![a.clone(), b.clone()], bits),
        };
        // Some machines have no remainder but by way of the quotient.
        if matches!(op, Binary::URem | Binary::SRem) && self.done.iter().any(|done| done.0 == Op::Binary(Binary::UDiv))
        {
            let quotient = self.binary(if op == Binary::URem { Binary::UDiv } else { Binary::SDiv }, a, b);
            let multiple = self.binary(Binary::Mul, &quotient, b);
            self.lemmas.push(result.eq(a.bvsub(multiple)));
        }
        result
    }

    fn costly(&mut self, op: Op, mut args: Vec<BV>, bits: u32) -> BV {
        let commutes =
            matches!(op, Op::Binary(Binary::Mul) | Op::FloatBinary(FloatBinary::Add | FloatBinary::Mul) | Op::Fma);
        if commutes {
            args[..2].sort_by_key(|arg| FxBuildHasher.hash_one(arg));
        }
        let is_alike = |done: &&(Op, Vec<BV>, BV)| {
            (done.0, done.1[0].get_size(), done.2.get_size()) == (op, args[0].get_size(), bits)
        };
        if let Some(same) = self.done.iter().filter(is_alike).find(|done| done.1 == args) {
            return same.2.clone();
        }
        let result = BV::new_const(format!("operation {}", self.done.len()), bits);
        for (_, others, other) in self.done.iter().filter(is_alike) {
            let are_equal = |order: [usize; 3]| {
                Bool::and(&Vec::from_iter(args.iter().zip(order).map(|(arg, at)| arg.eq(&others[at]))))
            };
            let same = if commutes { are_equal([0, 1, 2]) | are_equal([1, 0, 2]) } else { are_equal([0, 1, 2]) };
            self.lemmas.push(same.implies(result.eq(other)));
        }
        self.done.push((op, args, result.clone()));
        result
    }

    /// One lane of an operation on floats. Signs and comparisons are exact, since compilers turn those round freely.
    fn float(&mut self, op: Op, result_bits: u32, args: Vec<BV>) -> BV {
        let bits = args[0].get_size();
        let (sign, rest) = (number(1 << (bits - 1), bits), number(low_bits(bits - 1), bits));
        let (op, args) = match op {
            Op::FloatUnary(FloatUnary::Neg) => return args[0].bvxor(sign),
            Op::FloatUnary(FloatUnary::Abs) => return args[0].bvand(rest),
            Op::FloatBinary(FloatBinary::CopySign) => return args[0].bvand(rest).bvor(args[1].bvand(sign)),
            Op::FloatCompare(test) => {
                let nan = Ty::float(bits).nan();
                let is_nan = |value: &BV| value.bvand(&rest).bvugt(number(nan & (nan - 1), bits));
                let rank = |value: &BV| value.bvslt(number(0, bits)).ite(&value.bvand(&rest).bvneg(), value);
                let (a, b, unordered) = (rank(&args[0]), rank(&args[1]), is_nan(&args[0]) | is_nan(&args[1]));
                let relations = [a.eq(&b), a.bvsgt(&b), a.bvslt(&b)].map(|relation| relation & unordered.not());
                let wanted =
                    relations.into_iter().chain([unordered]).zip(0..).filter(|(_, at)| (test as u8 + 1) >> at & 1 == 1);
                return bit(&Bool::or(&wanted.map(|(relation, _)| relation).collect::<Vec<_>>()));
            }
            // An integer's value is all that counts, not its width.
            Op::Cast(Cast::SiToFp) if bits <= 64 => (op, vec![args[0].sign_ext(65 - bits).simplify()]),
            Op::Cast(Cast::UiToFp) if bits <= 64 => {
                (Op::Cast(Cast::SiToFp), vec![args[0].zero_ext(65 - bits).simplify()])
            }
            _ => (op, args),
        };
        self.costly(op, args, result_bits)
    }
}

/// A division by a constant, as the product with its reciprocal that compilers make of it (Granlund and Montgomery, 1994).
/// `None` for the divisors that are not worth it.
fn quotient(dividend: &BV, divisor: u64, is_signed: bool) -> Option<BV> {
    let (bits, divisor) = (dividend.get_size(), u128::from(divisor));
    let precision = bits - u32::from(is_signed);
    if divisor < 2 || divisor >> (bits - 1) != 0 || (bits > 32 && !divisor.is_power_of_two()) {
        return None;
    }
    if divisor.is_power_of_two() {
        let (shift, raised) = (number(divisor.ilog2().into(), bits), dividend.bvadd(number(divisor - 1, bits)));
        let towards_zero = dividend.bvslt(number(0, bits)).ite(&raised, dividend);
        return Some(if is_signed { towards_zero.bvashr(shift) } else { dividend.bvlshr(shift) });
    }
    // The reciprocal is rounded up, by so little that no dividend's error comes to a whole.
    let reciprocal = |shift: u32| (1u128 << shift).div_ceil(divisor);
    let shift = (bits..).find(|&shift| (reciprocal(shift) * divisor - (1 << shift)) << precision <= 1 << shift)?;
    let wide = 2 * bits + u32::from(reciprocal(shift) >> bits != 0);
    let extended = if is_signed { dividend.sign_ext(wide - bits) } else { dividend.zero_ext(wide - bits) };
    let (product, shift) = (extended.bvmul(number(reciprocal(shift), wide)), number(shift.into(), wide));
    Some(match is_signed {
        true => product.bvashr(shift).extract(bits - 1, 0).bvadd(dividend.bvlshr(number((bits - 1).into(), bits))),
        false => product.bvlshr(shift).extract(bits - 1, 0),
    })
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn a_division_by_a_constant_is_exact() {
        let mut rng = SmallRng::seed_from_u64(0);
        let bytes = (0..256)
            .flat_map(|divisor| [0, 1, 99, 126, 127, 128, 129, 200, 254, 255].map(|dividend| (8, dividend, divisor)));
        let word = |_| {
            let divisor = u128::from(rng.random::<u32>() >> rng.random_range(0..31)).max(1);
            let top = [1 << 31, 1 << 32, u128::from(rng.random::<u32>())][rng.random_range(0..3)];
            // The error is greatest just below the last multiple.
            let dividend = (top / divisor * divisor).wrapping_sub(rng.random_range(0..2));
            (32, if rng.random() { dividend } else { dividend.wrapping_neg() } & low_bits(32), divisor)
        };
        for (bits, dividend, divisor) in bytes.chain((0..1500).map(word)) {
            for op in [Binary::UDiv, Binary::SDiv, Binary::URem, Binary::SRem].map(Op::Binary) {
                let (ty, args) = (Ty::int(bits), [dividend, divisor].map(|value| number(value, bits)));
                let expected = crate::effect::apply(op, ty, ty, [dividend, divisor, 0, 0]) as u64;
                assert_eq!(
                    Terms::default().apply(op, ty, ty, &args).as_u64(),
                    Some(expected),
                    "{op:?} {dividend} {divisor}"
                );
            }
        }
    }
}
