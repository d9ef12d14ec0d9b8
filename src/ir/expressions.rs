//! The effect language's expressions, as the IR uses them: registers are slots, and holes are a few special values.

use crate::effect::{Binary, Cast, Expr, Op, Reg, Ty};
use crate::isa::{Slot, SlotSet};

/// The result of a system call, or the outcome of a store-conditional: 0 if it stored.
pub const STATUS: Op = Op::Hole(0);
/// The stack pointer on entry, as an address in the function's own frame.
pub const FRAME: Op = Op::Hole(1);
/// The same as an address in its caller's frame, where its stack arguments lie unless it copies them.
pub const ARGUMENTS: Op = Op::Hole(2);
/// What the unwinder gives a landing pad: the exception, and a number that tells which of its handlers is meant.
pub const EXCEPTION: Op = Op::Hole(3);
pub const SELECTOR: Op = Op::Hole(4);

pub fn slot_of(reg: Reg) -> Slot {
    match reg {
        Reg::Slot(slot) => slot,
        _ => unreachable!("an operation has only slots"),
    }
}

pub fn slots_read(expr: &Expr) -> SlotSet {
    let mut read = SlotSet::EMPTY;
    expr.visit(&mut |part| {
        if let Op::Read(reg) = part.op {
            read.insert(slot_of(reg));
        }
    });
    read
}

/// The parts of a word that is another plus a constant.
pub fn displacement(expr: &Expr) -> Option<(&Expr, i64)> {
    let [a, b] = &expr.args[..] else { return None };
    match (expr.op, a.op, b.op) {
        _ if expr.ty != Ty::I64 => None,
        (Op::Binary(Binary::Add), _, Op::Const(by)) => Some((a, by as i64)),
        (Op::Binary(Binary::Add), Op::Const(by), _) => Some((b, by as i64)),
        (Op::Binary(Binary::Sub), _, Op::Const(by)) => Some((a, (by as i64).wrapping_neg())),
        _ => None,
    }
}

/// Whether it makes a `float` of a double, or a double of a `float`.
pub fn is_float_resize(expr: &Expr) -> bool {
    matches!(expr.op, Op::Cast(Cast::FpExt | Cast::FpTrunc)) && !expr.ty.is_vector()
}

/// `expr` with each outermost part that `with` has an answer for replaced.
pub fn replace(expr: &Expr, with: &mut impl FnMut(&Expr) -> Option<Expr>) -> Expr {
    with(expr).unwrap_or_else(|| match &expr.args[..] {
        [] => expr.clone(),
        args => Expr::new(expr.op, expr.ty, args.iter().map(|arg| replace(arg, with)).collect()),
    })
}

/// What is left of `address` without all the constants that are added to it, and their sum.
pub fn base_and_offset(address: &Expr) -> (&Expr, i64) {
    let Some((inner, offset)) = displacement(address) else { return (address, 0) };
    let (base, more) = base_and_offset(inner);
    (base, more.wrapping_add(offset))
}
