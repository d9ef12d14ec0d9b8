//! Works an expression backwards through instructions, until it is in terms of earlier registers.

use crate::effect::{Cast, Expr, Op, Statement, Ty, Upper};
use crate::ir::{Operation, replace, slot_of};

/// Each step could double an expression.
const MOST_NODES: u32 = 400;

/// What `expr`, read after `operation`, is in terms of the registers before it.
pub fn before(operation: &Operation, expr: &Expr) -> Option<Expr> {
    let mut is_lost = false;
    let earlier = replace(expr, &mut |part| {
        let Op::Read(reg) = part.op else { return None };
        let mut statements = operation.effect.statements.iter();
        let write = statements.rfind(|statement| statement.written().map(slot_of) == Some(slot_of(reg)))?;
        let value = read_back(write, part.ty);
        is_lost |= value.is_none();
        value
    });
    (!is_lost && earlier.size <= MOST_NODES).then_some(earlier)
}

/// What a read of type `ty` finds in the register that `write` has written.
fn read_back(write: &Statement, ty: Ty) -> Option<Expr> {
    let Statement::Set { upper, value, .. } = write else { return None };
    let is_integer = |ty: Ty| ty == Ty::int(ty.bits()) && ty.bits() <= 64;
    match upper {
        _ if !is_integer(ty) || !is_integer(value.ty) => None,
        _ if ty.bits() <= value.ty.bits() => Some(narrowed(value, ty)),
        Upper::Zero => Some(value.cast(Cast::ZExt, ty)),
        Upper::Sign => Some(value.cast(Cast::SExt, ty)),
        Upper::Ones | Upper::Keep => None,
    }
}

/// The low bits of the integer `value`, spelled as they were before any extension.
pub fn narrowed(value: &Expr, ty: Ty) -> Expr {
    match (value.op, &value.args[..]) {
        (Op::Cast(Cast::ZExt | Cast::SExt | Cast::Trunc), [inner]) if inner.ty.bits() >= ty.bits() => {
            narrowed(inner, ty)
        }
        (Op::Cast(extension @ (Cast::ZExt | Cast::SExt)), [inner]) => inner.cast(extension, ty),
        _ => value.cast(Cast::Trunc, ty),
    }
}
