//! The operations of the effect language, on Z3's bit vectors.

use z3::Model;
use z3::ast::{BV, Bool};

use super::{Binary, Cast, Compare, Funnel, Op, Overflow, Ty, Unary, low_bits};

/// The lanes that `op` gives, from those of its arguments. `lane_number` gives the lanes that it names,
/// and `float` works out one lane of an operation on floats.
pub fn operation(
    op: Op,
    ty: Ty,
    args: &[Vec<BV>],
    lane_number: impl Fn(usize) -> BV,
    mut float: impl FnMut(Vec<BV>) -> BV,
) -> Vec<BV> {
    let (a, each) = (&args[0], 0..ty.lanes as usize);
    match op {
        Op::Cast(Cast::Bitcast) => split(&join(a), ty),
        Op::Splat => vec![a[0].clone(); each.len()],
        Op::Reduce(op) => vec![a[1..].iter().fold(a[0].clone(), |sum, lane| binary(op, &sum, lane))],
        Op::Extract(_) => vec![pick(a, &lane_number(0))],
        Op::Insert(_) => {
            each.map(|lane| lane_number(0).eq(number(lane as u128, 8)).ite(&args[1][0], &a[lane])).collect()
        }
        Op::Shuffle(_) => each.map(|lane| pick(&args.concat(), &lane_number(lane))).collect(),
        Op::Lookup => args[1].iter().map(|index| pick(a, index)).collect(),
        _ => {
            let lanes = each.map(|lane| args.iter().map(|arg| arg[lane].clone()).collect::<Vec<_>>());
            lanes.map(|args| integer(op, ty.lane_bits, &args).unwrap_or_else(|| float(args))).collect()
        }
    }
}

fn integer(op: Op, result_bits: u32, args: &[BV]) -> Option<BV> {
    let (a, bits) = (&args[0], args[0].get_size());
    Some(match op {
        Op::Binary(op) => binary(op, a, &args[1]),
        Op::Unary(op) => unary(op, a),
        Op::Funnel(direction) => {
            let (both, count) = (a.concat(&args[1]), args[2].bvurem(number(bits.into(), bits)).zero_ext(bits));
            match direction {
                Funnel::Left => both.bvshl(count).extract(2 * bits - 1, bits),
                Funnel::Right => both.bvlshr(count).extract(bits - 1, 0),
            }
        }
        Op::Compare(op) => bit(&compare(op, a, &args[1])),
        Op::Overflow(op) => bit(&overflows(op, a, &args[1])),
        Op::Select => is_set(a).ite(&args[1], &args[2]),
        Op::Cast(Cast::ZExt) => a.zero_ext(result_bits - bits),
        Op::Cast(Cast::SExt) => a.sign_ext(result_bits - bits),
        Op::Cast(Cast::Trunc) => a.extract(result_bits - 1, 0),
        _ => return None,
    })
}

pub fn binary(op: Binary, a: &BV, b: &BV) -> BV {
    let bits = a.get_size();
    let (zero, ones) = (number(0, bits), number(u128::MAX, bits));
    let saturated = |op, wrapped: BV| {
        overflows(op, a, b)
            .ite(&a.bvashr(number((bits - 1).into(), bits)).bvxor(ones.bvlshr(number(1, bits))), &wrapped)
    };
    match op {
        Binary::Add => a.bvadd(b),
        Binary::Sub => a.bvsub(b),
        Binary::Mul => a.bvmul(b),
        Binary::UDiv => b.eq(&zero).ite(&zero, &a.bvudiv(b)),
        Binary::SDiv => b.eq(&zero).ite(&zero, &a.bvsdiv(b)),
        Binary::URem => a.bvurem(b),
        Binary::SRem => a.bvsrem(b),
        Binary::Shl => a.bvshl(b),
        Binary::LShr => a.bvlshr(b),
        Binary::AShr => a.bvashr(b),
        Binary::And => a.bvand(b),
        Binary::Or => a.bvor(b),
        Binary::Xor => a.bvxor(b),
        Binary::SMin => a.bvslt(b).ite(a, b),
        Binary::SMax => a.bvslt(b).ite(b, a),
        Binary::UMin => a.bvult(b).ite(a, b),
        Binary::UMax => a.bvult(b).ite(b, a),
        Binary::SAddSat => saturated(Overflow::SAdd, a.bvadd(b)),
        Binary::SSubSat => saturated(Overflow::SSub, a.bvsub(b)),
        Binary::UAddSat => overflows(Overflow::UAdd, a, b).ite(&ones, &a.bvadd(b)),
        Binary::USubSat => a.bvult(b).ite(&zero, &a.bvsub(b)),
    }
}

fn unary(op: Unary, a: &BV) -> BV {
    let bits = a.get_size();
    let pieces = |width: u32| (0..bits / width).map(move |index| a.extract(width * (index + 1) - 1, width * index));
    let reversed = |width| join(&pieces(width).rev().collect::<Vec<_>>());
    match op {
        Unary::Abs => a.bvslt(number(0, bits)).ite(&a.bvneg(), a),
        Unary::CtPop => pieces(1).fold(number(0, bits), |sum, bit| sum.bvadd(bit.zero_ext(bits - 1))),
        Unary::Ctlz => unary(Unary::Cttz, &reversed(1)),
        Unary::Cttz => unary(Unary::CtPop, &a.bvnot().bvand(a.bvsub(number(1, bits)))),
        Unary::BSwap => reversed(8),
        Unary::BitReverse => reversed(1),
    }
}

fn compare(op: Compare, a: &BV, b: &BV) -> Bool {
    match op {
        Compare::Eq => a.eq(b),
        Compare::Ne => a.eq(b).not(),
        Compare::Ult => a.bvult(b),
        Compare::Ule => a.bvule(b),
        Compare::Ugt => a.bvugt(b),
        Compare::Uge => a.bvuge(b),
        Compare::Slt => a.bvslt(b),
        Compare::Sle => a.bvsle(b),
        Compare::Sgt => a.bvsgt(b),
        Compare::Sge => a.bvsge(b),
    }
}

fn overflows(op: Overflow, a: &BV, b: &BV) -> Bool {
    let (operation, extend): (_, fn(&BV, u32) -> BV) = match op {
        Overflow::SAdd => (Binary::Add, BV::sign_ext),
        Overflow::SSub => (Binary::Sub, BV::sign_ext),
        Overflow::SMul => (Binary::Mul, BV::sign_ext),
        Overflow::UAdd => (Binary::Add, BV::zero_ext),
        Overflow::UMul => (Binary::Mul, BV::zero_ext),
    };
    let wide = |value: &BV| extend(value, a.get_size());
    binary(operation, &wide(a), &wide(b)).eq(wide(&binary(operation, a, b))).not()
}

/// 0 if `index` is out of range.
fn pick(lanes: &[BV], index: &BV) -> BV {
    let case = |rest: BV, (lane, at): (&BV, u128)| index.eq(number(at, index.get_size())).ite(lane, &rest);
    lanes.iter().zip(0..).fold(number(0, lanes[0].get_size()), case)
}

pub fn split(whole: &BV, ty: Ty) -> Vec<BV> {
    (0..ty.lanes).map(|lane| whole.extract((lane + 1) * ty.lane_bits - 1, lane * ty.lane_bits)).collect()
}

pub fn join(lanes: &[BV]) -> BV {
    lanes[1..].iter().fold(lanes[0].clone(), |below, lane| lane.concat(below))
}

pub fn bit(condition: &Bool) -> BV {
    condition.ite(&number(1, 1), &number(0, 1))
}

pub fn is_set(bit: &BV) -> Bool {
    bit.eq(number(1, 1))
}

pub fn number(value: u128, bits: u32) -> BV {
    match bits {
        ..=64 => BV::from_u64((value & low_bits(bits)) as u64, bits),
        _ => number(value >> 64, bits - 64).concat(number(value, 64)),
    }
}

pub fn value_in(model: &Model, term: &BV) -> Option<u128> {
    match term.get_size() {
        ..=64 => model.eval(term, true)?.as_u64().map(u128::from),
        bits => Some(value_in(model, &term.extract(bits - 1, 64))? << 64 | value_in(model, &term.extract(63, 0))?),
    }
}
