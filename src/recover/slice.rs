//! Works an expression backwards through instructions, until it is in terms of earlier registers.

use super::graph::{Edge, Graph, Visit};
use super::numbering::{Numbering, RELOADED};
use crate::effect::{Cast, Expr, Op, Statement, Ty, Upper};
use crate::ir::{Kind, Operation, replace, slot_of};
use crate::program::Place;

/// Each step could double an expression.
const MOST_NODES: u32 = 400;
/// How many instructions before a jump are looked at.
const REACH: usize = 32;

/// An instruction on the only way to a jump, and the truth that its own jump's condition has on that way.
pub type Step<'g> = (&'g Visit, Option<bool>);

/// The instructions that must come before the one at `last`, the nearest first.
pub fn steps_to(graph: &Graph, mut last: Place) -> impl Iterator<Item = Step<'_>> {
    let step = move || {
        let visit = &graph.visits[&graph.visits[&last].only_source?];
        let (operation, here) =
            (&visit.operation, Some(Edge::To(std::mem::replace(&mut last, visit.operation.span.start))));
        let (is_taken, is_onward) = (visit.exits.taken == here, visit.exits.onward == here);
        let is_plain = operation.kind == Kind::Plain && !operation.may_skip();
        (is_plain && operation.refusal.is_none()).then_some((visit, (is_taken != is_onward).then_some(is_taken)))
    };
    std::iter::from_fn(step).fuse().take(REACH)
}

/// An address, and what is known to hold as it is used, in terms of the registers at some earlier point.
#[derive(Default)]
pub struct Slice {
    pub address: Option<Expr>,
    pub conditions: Vec<(Expr, bool)>,
}

impl Slice {
    pub fn of(address: Expr) -> Slice {
        Slice { address: Some(address), conditions: Vec::new() }
    }

    pub fn step_back(&mut self, numbers: &Numbering, (visit, is_taken): Step) -> &Slice {
        let operation = &visit.operation;
        // Two loads that are spelled alike differ if a store comes between them.
        let is_stale = |expr: &Expr| operation.store().is_some() && expr.any(&|part| part.op == Op::Load);
        let earlier = |expr: &Expr| Some(numbers.settle(visit, &before(operation, expr)?));
        self.conditions.retain_mut(|(condition, _)| {
            !is_stale(condition) && earlier(condition).map(|new| *condition = new).is_some()
        });
        self.conditions.extend(
            operation.jump().zip(is_taken).map(|((condition, _), holds)| (numbers.settle(visit, condition), holds)),
        );
        self.address = self.address.as_ref().and_then(|address| {
            earlier(&replace(address, &mut |part| {
                (part.op == Op::Load && is_stale(part)).then(|| Expr::leaf(RELOADED, part.ty))
            }))
        });
        self
    }
}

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
