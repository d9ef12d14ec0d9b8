//! A static executable has its own `longjmp`: a function that takes a stack pointer from a buffer, and leaves on that
//! stack. Its last instruction is no return and no tail call.

use super::graph::{Graph, Visit};
use crate::effect::{Binary, Effect, Expr, Op, Reg, Statement, Ty, Upper};
use crate::ir::{Kind, Operation, slots_read};
use crate::isa::{Isa, SlotSet};
use crate::program::Place;

/// The instruction at `place` as a [`Kind::Resumption`], if it is one.
pub fn at(isa: &Isa, graph: &Graph, place: Place) -> Option<Operation> {
    let Visit { operation, state, .. } = &graph.visits[&place];
    let leaves = (operation.kind == Kind::Return || operation.is_indirect_jump()) && !operation.goes_on();
    if !leaves || state.height(isa).is_some() || !is_on_foreign_stack(isa, graph, place) {
        return None;
    }
    let effect = if operation.kind == Kind::Return { returning(isa) } else { operation.effect.clone() };
    Some(Operation { kind: Kind::Resumption, effect, carries: isa.abi.resumed(), ..Operation::clone(operation) })
}

/// A function that has only lost track of its own stack pointer gets it back from a register or from its frame.
fn is_on_foreign_stack(isa: &Isa, graph: &Graph, last: Place) -> bool {
    // The registers that the stack pointer is worked out from, and those that point to where it is loaded from.
    let (mut values, mut pointers) = (SlotSet::of(isa.abi.stack_pointer), SlotSet::EMPTY);
    let mut visit = &graph.visits[&last];
    while let Some(source) = visit.first_source {
        visit = &graph.visits[&source];
        let Visit { operation, state, .. } = visit;
        let sources = |slots: SlotSet| Vec::from_iter(slots.iter().filter_map(|slot| operation.set_to(slot)));
        let (of_values, of_pointers) = (sources(values), sources(pointers));
        (values, pointers) = (values - operation.written(), pointers - operation.written());
        for expr in of_values {
            values |= outside_loads(expr);
            expr.visit(&mut |part| pointers |= if part.op == Op::Load { slots_read(part) } else { SlotSet::EMPTY });
        }
        of_pointers.into_iter().for_each(|expr| pointers |= outside_loads(expr));
        if (values | pointers).iter().any(|slot| state.get(slot).is_in_frame()) {
            return false;
        }
    }
    visit.state.height(isa).is_some()
}

fn outside_loads(expr: &Expr) -> SlotSet {
    match expr.op {
        Op::Load => SlotSet::EMPTY,
        Op::Read(_) => slots_read(expr),
        _ => expr.args.iter().fold(SlotSet::EMPTY, |all, arg| all | outside_loads(arg)),
    }
}

/// What a return does, as a jump.
fn returning(isa: &Isa) -> Effect {
    let (abi, read) = (&isa.abi, |slot| Expr::read(Reg::Slot(slot), Ty::I64));
    let target = abi.link_register.map_or_else(|| Expr::new(Op::Load, Ty::I64, vec![read(abi.stack_pointer)]), read);
    let popped =
        read(abi.stack_pointer).binary(Binary::Add, &Expr::constant(Ty::I64, abi.return_address_bytes as u128));
    let pop = Statement::Set { reg: Reg::Slot(abi.stack_pointer), upper: Upper::Zero, value: popped };
    Effect { statements: vec![pop, Statement::Jump { condition: Expr::constant(Ty::BOOL, 1), target }] }
}
