//! Finds the calls that may return twice in a static executable, whose `setjmp` and `vfork` are its own and have no
//! names. A jump to a call that is missed here is a stop, and so is a `vfork` that no call has foreseen.

use super::analysis::captors::{self, captors, with_tail_callers};
use crate::ir::{Function, Kind, Module, Operation, SecondReturn, Terminator, Value};
use crate::isa::Isa;

/// The flags with which `clone` is `vfork`.
const AS_VFORK: u64 = (libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD) as u64;

pub fn run(module: &mut Module) {
    let (isa, captors) = (module.isa, captors(module));
    let forkers = with_tail_callers(module, |function| starts_with_vfork(isa, function), only_jumps);
    captors.iter().for_each(|&id| module.functions[id].is_captor = true);
    module.change_each(|function| {
        let is_relay = captors::is_relay(isa, function, &captors);
        for block in function.blocks.values_mut() {
            let Terminator::Call { call, .. } = &mut block.terminator else { continue };
            call.second_return = match call.callee.lifted() {
                Some(callee) if captors.contains(&callee) && !is_relay => Some(SecondReturn::Resumed),
                Some(callee) if forkers.contains(&callee) => Some(SecondReturn::Forked),
                _ => None,
            };
        }
    });
}

fn only_jumps(function: &Function) -> bool {
    function.is_leaf() && !function.has_branch() && !function.operations().any(matters)
}

fn matters(operation: &Operation) -> bool {
    operation.kind == Kind::SystemCall || operation.store().is_some()
}

/// The port forks before it calls such a function, so nothing that the function does first may matter.
fn starts_with_vfork(isa: &Isa, function: &Function) -> bool {
    let first = captors::opening(function).find(|first| matters(first)).filter(|first| first.kind == Kind::SystemCall);
    let Some((Operation { known, .. }, linked)) = first.zip(isa.description.linked.as_ref()) else { return false };
    let [number, flags, stack] = [0, 1, 2].map(|index| known.get(isa.abi.system_call[index]));
    let is_clone = Some(number) == linked.clone_call.map(Value::Constant) && flags == Value::Constant(AS_VFORK);
    Some(number) == linked.vfork_call.map(Value::Constant)
        || (is_clone && matches!(stack, Value::Constant(0) | Value::Frame(0)))
}
