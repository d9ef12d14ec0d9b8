//! Operations on floats as `configs/routines/floats.c` does them. It serves the formats that not every target has,
//! and all formats where the modes or the exception flags matter.

use super::routines::MOST_ARGUMENTS;
use super::{Cast, Direction, Expr, FloatBinary, FloatCompare, FloatRoutine, FloatUnary, Op, Ty};

unsafe extern "C" {
    safe fn forklift_float(values: &mut [u128; MOST_ARGUMENTS], operation: i64, from: i64, to: i64, modes: i64) -> i64;
}

/// Numbered as in `routines.h`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SoftOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    SquareRoot,
    MultiplyAdd,
    Convert,
    FromSigned,
    FromUnsigned,
    ToSigned,
    ToUnsigned,
    ToIntegral,
    Compare,
    Minimum,
    Maximum,
    MinimumNumber,
    MaximumNumber,
    ReciprocalEstimate,
    RootEstimate,
    /// A denormal becomes zero, if inputs are being flushed.
    Flush,
}

/// What to ask of the routine for each lane.
#[derive(Clone, Copy, Debug)]
pub struct Soft {
    pub operation: SoftOp,
    pub source: Ty,
    pub result: Ty,
    /// `None` is to nearest, or else as the current mode says.
    pub direction: Option<Direction>,
    /// For a comparison: the outcomes that count as true.
    pub outcomes: Option<u8>,
}

impl Soft {
    /// `None` unless `op` computes with floats. A change of sign does not.
    pub fn of(op: Op, result: Ty, source: Ty) -> Option<Soft> {
        let (operation, direction) = match op {
            Op::Directed(rounded, direction) => (Soft::of(rounded.plain(), result, source)?.operation, Some(direction)),
            Op::FloatBinary(FloatBinary::Add) => (SoftOp::Add, None),
            Op::FloatBinary(FloatBinary::Sub) => (SoftOp::Subtract, None),
            Op::FloatBinary(FloatBinary::Mul) => (SoftOp::Multiply, None),
            Op::FloatBinary(FloatBinary::Div) => (SoftOp::Divide, None),
            Op::FloatBinary(FloatBinary::Minimum) => (SoftOp::Minimum, None),
            Op::FloatBinary(FloatBinary::Maximum) => (SoftOp::Maximum, None),
            Op::FloatUnary(FloatUnary::Sqrt) => (SoftOp::SquareRoot, None),
            Op::FloatUnary(FloatUnary::Floor) => (SoftOp::ToIntegral, Some(Direction::Down)),
            Op::FloatUnary(FloatUnary::Ceil) => (SoftOp::ToIntegral, Some(Direction::Up)),
            Op::FloatUnary(FloatUnary::Trunc) => (SoftOp::ToIntegral, Some(Direction::Zero)),
            Op::FloatUnary(FloatUnary::Round) => (SoftOp::ToIntegral, Some(Direction::Away)),
            Op::FloatUnary(FloatUnary::RoundEven) => (SoftOp::ToIntegral, None),
            Op::Fma => (SoftOp::MultiplyAdd, None),
            Op::FloatCompare(_) => (SoftOp::Compare, None),
            Op::Cast(Cast::FpExt | Cast::FpTrunc) => (SoftOp::Convert, None),
            Op::Cast(Cast::SiToFp) => (SoftOp::FromSigned, None),
            Op::Cast(Cast::UiToFp) => (SoftOp::FromUnsigned, None),
            Op::Cast(Cast::FpToSi) => (SoftOp::ToSigned, Some(Direction::Zero)),
            Op::Cast(Cast::FpToUi) => (SoftOp::ToUnsigned, Some(Direction::Zero)),
            Op::FloatRoutine(FloatRoutine::MinNum) => (SoftOp::MinimumNumber, None),
            Op::FloatRoutine(FloatRoutine::MaxNum) => (SoftOp::MaximumNumber, None),
            Op::FloatRoutine(FloatRoutine::Reciprocal) => (SoftOp::ReciprocalEstimate, None),
            Op::FloatRoutine(FloatRoutine::ReciprocalRoot) => (SoftOp::RootEstimate, None),
            _ => return None,
        };
        let outcomes = if let Op::FloatCompare(op) = op { Some(FloatCompare::outcomes(op)) } else { None };
        Some(Soft { operation, source, result, direction, outcomes })
    }

    /// The same, if LLVM's own instructions cannot do it everywhere.
    #[inline]
    pub fn needed(op: Op, result: Ty, source: Ty) -> Option<Soft> {
        let is_needed = result.is_soft() || source.is_soft() || matches!(op, Op::Directed(..) | Op::FloatRoutine(_));
        is_needed.then(|| Soft::of(op, result, source)).flatten()
    }

    /// With its arguments. Rounding to an integer and converting that are one step, as they are for the flags.
    pub fn of_expr(expr: &Expr) -> Option<(Soft, &[Expr])> {
        let first = expr.args.first()?;
        let soft = Soft::of(expr.op, expr.ty, first.ty)?;
        let is_to_integer = matches!(soft.operation, SoftOp::ToSigned | SoftOp::ToUnsigned);
        Some(match Soft::of(first.op, first.ty, first.ty) {
            Some(Soft { operation: SoftOp::ToIntegral, direction, .. }) if is_to_integer => {
                (Soft { direction, ..soft }, &first.args)
            }
            _ => (soft, &expr.args),
        })
    }

    pub fn flush(ty: Ty) -> Soft {
        Soft { operation: SoftOp::Flush, source: ty, result: ty, direction: None, outcomes: None }
    }

    /// The bits of the modes that give its own direction.
    pub fn direction_bits(self) -> u32 {
        self.direction.map_or(0, |direction| direction as u32 + 1)
    }

    /// The result, and the flags that it raises.
    pub fn apply(self, values: [u128; MOST_ARGUMENTS], modes: u32) -> (u128, u32) {
        let (Soft { source, result, .. }, mut flags) = (self, 0);
        let value = result.build(|lane| {
            let mut values = values.map(|value| source.get(value, lane));
            let [from, to] = [source, result].map(|ty| ty.lane_bits.into());
            flags |= forklift_float(&mut values, self.operation as i64, from, to, modes.into()) as u32;
            self.outcomes.map_or(values[0], |outcomes| (values[0] as u8 & outcomes != 0).into())
        });
        (value, flags)
    }
}
