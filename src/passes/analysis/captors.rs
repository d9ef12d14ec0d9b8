//! A *captor* is a static executable's own `setjmp`, or the like: it stores its return address and its stack pointer
//! outside its frame, so that its caller can be resumed.

use std::collections::BTreeSet;

use crate::effect::{Expr, Op, Statement};
use crate::ir::{
    Block, BlockId, Callee, Function, FunctionId, Module, Operation, State, Terminator, Value, slot_of, slots_read,
};
use crate::isa::{Isa, SlotSet};

pub fn captors(module: &Module) -> BTreeSet<FunctionId> {
    with_tail_callers(module, |function| keeps_its_place(module.isa, function), |_| true)
}

/// The functions of a static executable that `is_one` holds of, and those that jump to them and `may_stand_in`.
pub fn with_tail_callers(
    module: &Module,
    is_one: impl Fn(&Function) -> bool,
    may_stand_in: fn(&Function) -> bool,
) -> BTreeSet<FunctionId> {
    let functions = || module.functions.iter().filter(|_| module.program.is_static());
    let mut found: BTreeSet<FunctionId> = functions().filter(|(_, one)| is_one(one)).map(|(id, _)| id).collect();
    loop {
        let jumps = |one: &Function| {
            one.tail_callees().filter_map(Callee::lifted).any(|to| found.contains(&to)) && may_stand_in(one)
        };
        let more = Vec::from_iter(functions().filter(|(id, one)| !found.contains(id) && jumps(one)).map(|(id, _)| id));
        if more.is_empty() {
            return found;
        }
        found.extend(more);
    }
}

/// The captor that `block` calls, if it is one.
pub fn called_by(block: &Block, captors: &BTreeSet<FunctionId>) -> Option<FunctionId> {
    let Terminator::Call { call, .. } = &block.terminator else { return None };
    call.callee.lifted().filter(|callee| captors.contains(callee))
}

/// Whether `function` calls a captor while it has no frame, and so counts on being resumed after it has returned.
pub fn is_relay(isa: &Isa, function: &Function, captors: &BTreeSet<FunctionId>) -> bool {
    function.blocks.values().any(|block| called_by(block, captors).is_some() && block.known.height(isa) >= Some(0))
}

/// The operations that every call of `function` starts with.
pub fn opening(function: &Function) -> impl Iterator<Item = &Operation> {
    let next = |block: &&Block| match block.terminator {
        Terminator::Goto(next) => Some(&function.blocks[next]),
        _ => None,
    };
    let blocks = std::iter::successors(Some(&function.blocks[BlockId::ENTRY]), next);
    blocks.take(function.blocks.len()).flat_map(|block| &block.operations)
}

pub fn keeps_its_place(isa: &Isa, function: &Function) -> bool {
    let stack_pointer = Value::Frame(isa.abi.return_address_bytes);
    stores(function, Value::ReturnAddress) && stores(function, stack_pointer)
}

/// Whether it starts by storing `wanted` outside its frame. A C library may scramble it first.
pub fn stores(function: &Function, wanted: Value) -> bool {
    let mut holders = SlotSet::EMPTY;
    opening(function).any(|Operation { effect, known, .. }| {
        let before = holders;
        let holds = |expr: &Expr| !(slots_read(expr) & before).is_empty() || mentions(known, expr, wanted);
        effect.statements.iter().any(|statement| match statement {
            Statement::Set { reg, value, .. } => {
                let slot = SlotSet::of(slot_of(*reg));
                holders = if holds(value) { holders | slot } else { holders - slot };
                false
            }
            Statement::Store { address, value } => holds(value) && !known.value(address).is_in_frame(),
            _ => false,
        })
    })
}

/// An address that is only loaded from, or measured from, does not count.
fn mentions(known: &State, expr: &Expr, wanted: Value) -> bool {
    match known.value(expr) {
        Value::Unknown if expr.op != Op::Load => expr.args.iter().any(|arg| mentions(known, arg, wanted)),
        value => value == wanted,
    }
}
