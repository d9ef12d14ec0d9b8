//! Gives the kernel's stack to a freestanding program's `_start`, to the start of each of its threads, and to each
//! function that one of those jumps to and that looks there.

use std::collections::BTreeSet;

use crate::ir::{Callee, Function, Module};

pub fn run(module: &mut Module) {
    let start = module.process.main.filter(|_| module.process.is_freestanding);
    let threads = module.functions.values().flat_map(Function::operations).filter_map(|found| module.thread_of(found));
    let (mut pending, mut seen) = (Vec::from_iter(threads.chain(start)), BTreeSet::new());
    while let Some(id) = pending.pop() {
        if !seen.insert(id) {
            continue;
        }
        let function = &mut module.functions[id];
        let jumps_blindly = function.tail_callees().any(|to| *to == Callee::Pointer);
        let pointed_to = module.pointers.targets.iter().filter(|_| jumps_blindly);
        pending.extend(function.tail_callees().chain(pointed_to).filter_map(Callee::lifted));
        let looks = function.stack.loaded.iter().chain(&function.stack.escaped).any(|&offset| offset >= 0);
        function.has_start_stack = looks || function.stack.is_open || start == Some(id);
        function.stack.is_open |= function.has_start_stack;
        // It has no caller to go back to.
        function.checks_return = false;
    }
}
