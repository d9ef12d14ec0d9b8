//! The meaning of each operation.

use super::routines::MOST_ARGUMENTS;
use super::soft::Soft;
use super::{
    Binary, Cast, Compare, Expr, FixedPoint, FloatBinary, FloatUnary, Funnel, Op, Overflow, Ty, Unary, low_bits, signed,
};

/// The machine state that an expression reads. `None` means that a value is not to be had.
pub trait Inputs {
    /// The value of a register, immediate, code address or hole.
    fn leaf(&self, leaf: Op) -> Option<u128>;

    fn load(&self, _address: u64, _bytes: u32) -> Option<u128> {
        None
    }
}

/// The arguments of an idiom. With none, only constant expressions have a value.
impl Inputs for [u128] {
    fn leaf(&self, leaf: Op) -> Option<u128> {
        match leaf {
            Op::Hole(index) => self.get(usize::from(index)).copied(),
            _ => None,
        }
    }
}

impl Expr {
    pub fn eval<I: Inputs + ?Sized>(&self, inputs: &I) -> Option<u128> {
        let ty = self.ty;
        match self.op {
            Op::Const(lane) => Some(ty.build(|_| lane)),
            Op::Immediate(_) => inputs.leaf(self.op).map(|value| ty.build(|_| value)),
            Op::Read(_) | Op::Pc | Op::Next | Op::Hole(_) => Some(inputs.leaf(self.op)? & ty.mask()),
            Op::Load => inputs.load(self.args[0].eval(inputs)? as u64, ty.bits() / 8),
            op => {
                let mut values = [0; MOST_ARGUMENTS];
                for (value, arg) in values.iter_mut().zip(&self.args) {
                    *value = arg.eval(inputs)?;
                }
                if op == Op::Gather {
                    gather(ty, self.source(), values, inputs)
                } else {
                    Some(apply(op, ty, self.source(), values))
                }
            }
        }
    }
}

fn gather<I: Inputs + ?Sized>(ty: Ty, source: Ty, [indices, mask, base, scale]: [u128; 4], inputs: &I) -> Option<u128> {
    (0..ty.lanes).filter(|lane| mask >> lane & 1 == 1).try_fold(0, |all, lane| {
        let distance = (signed(source.get(indices, lane), source.lane_bits) as u64).wrapping_mul(scale as u64);
        Some(all | inputs.load((base as u64).wrapping_add(distance), ty.lane_bits / 8)? << (lane * ty.lane_bits))
    })
}

/// Applies `op`, whose [source](Expr::source) has type `source`, to give a `ty`.
pub fn apply(op: Op, ty: Ty, source: Ty, values @ [a, b, c, _]: [u128; MOST_ARGUMENTS]) -> u128 {
    match op {
        Op::Routine(routine) => routine.apply(ty, source, values),
        Op::Cast(Cast::Bitcast) => a,
        Op::Splat => ty.build(|_| a),
        Op::Select => ty.build(|lane| ty.get(if a >> lane & 1 == 1 { b } else { c }, lane)),
        Op::Extract(lane) => source.get(a, lane.into()),
        Op::Insert(at) => ty.build(|lane| if lane == u32::from(at) { b } else { ty.get(a, lane) }),
        Op::Reduce(op) => (1..source.lanes)
            .fold(source.get(a, 0), |sum, lane| binary(op, ty.lane_bits, sum, source.get(a, lane)) & ty.mask()),
        Op::Shuffle(picks) => ty.build(|lane| {
            let pick = u32::from(picks[lane as usize]);
            source.get(if pick < source.lanes { a } else { b }, pick % source.lanes)
        }),
        Op::Lookup => ty.build(|lane| match ty.get(b, lane) {
            pick if pick < ty.lanes.into() => ty.get(a, pick as u32),
            _ => 0,
        }),
        _ if let Some(soft) = Soft::needed(op, ty, source) => soft.apply(values, soft.direction_bits()).0,
        _ if !ty.is_vector() => scalar(op, ty.lane_bits, source.lane_bits, a, b, c) & ty.mask(),
        _ => ty.build(|lane| {
            scalar(op, ty.lane_bits, source.lane_bits, source.get(a, lane), source.get(b, lane), source.get(c, lane))
        }),
    }
}

#[inline]
fn scalar(op: Op, result_bits: u32, bits: u32, a: u128, b: u128, c: u128) -> u128 {
    let float = |value| to_float(value, bits);
    match op {
        Op::Binary(op) => binary(op, bits, a, b),
        Op::Unary(op) => unary(op, bits, a),
        Op::FixedPoint(op) => fixed_point(op, bits, a, b),
        Op::Funnel(direction) => match (direction, c as u32 % bits) {
            (Funnel::Left, 0) => a,
            (Funnel::Right, 0) => b,
            (Funnel::Left, count) => a << count | b >> (bits - count),
            (Funnel::Right, count) => a << (bits - count) | b >> count,
        },
        Op::FloatBinary(op) => float_binary(op, bits, a, b),
        Op::FloatUnary(op) => float_unary(op, bits, a),
        Op::Fma if bits == 32 => from_float((float(a) as f32).mul_add(float(b) as f32, float(c) as f32).into(), bits),
        Op::Fma => from_float(float(a).mul_add(float(b), float(c)), bits),
        Op::Compare(op) => compare(op, bits, a, b).into(),
        Op::Overflow(op) => overflows(op, bits, a, b).into(),
        Op::FloatCompare(op) => {
            let relation = float(a).partial_cmp(&float(b)).map_or(8, |order| [4, 1, 2][(order as i8 + 1) as usize]);
            (op.outcomes() & relation != 0).into()
        }
        Op::Cast(cast) => convert(cast, bits, result_bits, a),
        _ => unreachable!("{op:?} does not work lane by lane"),
    }
}

#[inline]
fn binary(op: Binary, bits: u32, a: u128, b: u128) -> u128 {
    let (sa, sb) = (signed(a, bits), signed(b, bits));
    let clamp = |value: i128| {
        let max = low_bits(bits - 1) as i128;
        value.clamp(-max - 1, max) as u128
    };
    match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::UDiv | Binary::SDiv if b == 0 => 0,
        Binary::URem | Binary::SRem if b == 0 => a,
        Binary::UDiv => a / b,
        Binary::SDiv => sa.wrapping_div(sb) as u128,
        Binary::URem => a % b,
        Binary::SRem => sa.wrapping_rem(sb) as u128,
        Binary::Shl | Binary::LShr if b >= bits.into() => 0,
        Binary::Shl => a << b,
        Binary::LShr => a >> b,
        Binary::AShr => (sa >> b.min(127)) as u128,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::SMin => sa.min(sb) as u128,
        Binary::SMax => sa.max(sb) as u128,
        Binary::UMin => a.min(b),
        Binary::UMax => a.max(b),
        Binary::SAddSat => clamp(sa.saturating_add(sb)),
        Binary::SSubSat => clamp(sa.saturating_sub(sb)),
        Binary::UAddSat => a.saturating_add(b).min(low_bits(bits)),
        Binary::USubSat => a.saturating_sub(b),
    }
}

fn fixed_point(op: FixedPoint, bits: u32, a: u128, b: u128) -> u128 {
    let shifted = binary(Binary::Shl, bits, a, b) & low_bits(bits);
    let comes_back = |back: Binary| binary(back, bits, shifted, b) & low_bits(bits) == a;
    match op {
        FixedPoint::SMulHigh => ((signed(a, bits) * signed(b, bits)) >> bits) as u128,
        FixedPoint::UMulHigh => (a * b) >> bits,
        FixedPoint::SShlSat if !comes_back(Binary::AShr) => low_bits(bits - 1) + (a >> (bits - 1)),
        FixedPoint::UShlSat if !comes_back(Binary::LShr) => u128::MAX,
        FixedPoint::SShlSat | FixedPoint::UShlSat => shifted,
    }
}

fn unary(op: Unary, bits: u32, a: u128) -> u128 {
    match op {
        Unary::Abs => signed(a, bits).unsigned_abs(),
        Unary::CtPop => a.count_ones().into(),
        Unary::Ctlz => (a.leading_zeros() - (128 - bits)).into(),
        Unary::Cttz => a.trailing_zeros().min(bits).into(),
        Unary::BSwap => a.swap_bytes() >> (128 - bits),
        Unary::BitReverse => a.reverse_bits() >> (128 - bits),
    }
}

fn compare(op: Compare, bits: u32, a: u128, b: u128) -> bool {
    let (sa, sb) = (signed(a, bits), signed(b, bits));
    match op {
        Compare::Eq => a == b,
        Compare::Ne => a != b,
        Compare::Ult => a < b,
        Compare::Ule => a <= b,
        Compare::Ugt => a > b,
        Compare::Uge => a >= b,
        Compare::Slt => sa < sb,
        Compare::Sle => sa <= sb,
        Compare::Sgt => sa > sb,
        Compare::Sge => sa >= sb,
    }
}

/// Overflow tests take at most 64 bits, so the exact result fits.
fn overflows(op: Overflow, bits: u32, a: u128, b: u128) -> bool {
    let (sa, sb) = (signed(a, bits), signed(b, bits));
    let too_wide = |exact: i128| exact != signed(exact as u128, bits);
    match op {
        Overflow::SAdd => too_wide(sa + sb),
        Overflow::SSub => too_wide(sa - sb),
        Overflow::SMul => too_wide(sa * sb),
        Overflow::UAdd => a + b > low_bits(bits),
        Overflow::UMul => a * b > low_bits(bits),
    }
}

/// Single precision is worked in double: for these operations, rounding twice changes nothing.
fn float_binary(op: FloatBinary, bits: u32, a: u128, b: u128) -> u128 {
    let (x, y) = (to_float(a, bits), to_float(b, bits));
    let result = match op {
        FloatBinary::CopySign => return a & low_bits(bits - 1) | b & !low_bits(bits - 1),
        FloatBinary::Add => x + y,
        FloatBinary::Sub => x - y,
        FloatBinary::Mul => x * y,
        FloatBinary::Div => x / y,
        FloatBinary::Minimum | FloatBinary::Maximum if x.is_nan() || y.is_nan() => f64::NAN,
        FloatBinary::Minimum => std::cmp::min_by(x, y, f64::total_cmp),
        FloatBinary::Maximum => std::cmp::max_by(x, y, f64::total_cmp),
    };
    from_float(result, bits)
}

fn float_unary(op: FloatUnary, bits: u32, a: u128) -> u128 {
    let x = to_float(a, bits);
    let result = match op {
        FloatUnary::Neg => return a ^ 1 << (bits - 1),
        FloatUnary::Abs => return a & low_bits(bits - 1),
        FloatUnary::Sqrt => x.sqrt(),
        FloatUnary::Floor => x.floor(),
        FloatUnary::Ceil => x.ceil(),
        FloatUnary::Trunc => x.trunc(),
        FloatUnary::Round => x.round(),
        FloatUnary::RoundEven => x.round_ties_even(),
    };
    from_float(result, bits)
}

fn convert(cast: Cast, from: u32, to: u32, a: u128) -> u128 {
    // Straight to single precision: going through double would round twice.
    let from_integer = |value: i128| from_float(if to == 32 { (value as f32).into() } else { value as f64 }, to);
    let saturated = |min: i128, max: i128| (to_float(a, from) as i128).clamp(min, max) as u128;
    match cast {
        Cast::ZExt | Cast::Trunc | Cast::Bitcast => a,
        Cast::SExt => signed(a, from) as u128,
        Cast::SiToFp => from_integer(signed(a, from)),
        Cast::UiToFp => from_integer(a as i128),
        Cast::FpToSi => saturated(-1 << (to - 1), low_bits(to - 1) as i128),
        Cast::FpToUi => saturated(0, low_bits(to) as i128),
        Cast::FpExt | Cast::FpTrunc => from_float(to_float(a, from), to),
    }
}

fn to_float(value: u128, bits: u32) -> f64 {
    if bits == 32 { f32::from_bits(value as u32).into() } else { f64::from_bits(value as u64) }
}

pub fn from_float(value: f64, bits: u32) -> u128 {
    match bits {
        _ if value.is_nan() => Ty::float(bits).nan(),
        32 => (value as f32).to_bits().into(),
        64 => value.to_bits().into(),
        _ => apply(Op::Cast(Cast::FpExt), Ty::float(bits), Ty::float(64), [value.to_bits().into(); MOST_ARGUMENTS]),
    }
}
