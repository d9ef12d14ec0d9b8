//! Finds the functions that pass arguments in the foot of a caller's frame, which some ABIs lend to the callee.
//!
//! A function that follows the ABI only reads back what it wrote there, so its own frame can hold that area.
//! But Clang passes arguments in it to functions that nothing else can call.

use std::collections::BTreeSet;

use crate::ir::{Callee, FunctionId, Module};

pub fn run(module: &mut Module) {
    let exported = module.exports.iter().filter_map(|symbol| module.function_at(symbol.place));
    let pointed_to = module.pointers.targets.iter().filter_map(Callee::lifted);
    let follow_abi: BTreeSet<FunctionId> = exported.chain(pointed_to).chain(module.process.main).collect();
    let has_home = |offsets: &BTreeSet<i64>| offsets.range(module.isa.abi.argument_homes()).next().is_some();
    for (id, function) in &mut module.functions {
        let stack = &function.stack;
        function.reads_linkage = (has_home(&stack.loaded) || has_home(&stack.escaped)) && !follow_abi.contains(&id);
        function.passes_linkage_on = has_home(&stack.stored) && function.tail_callees().next().is_some();
        function.stack.is_open |= function.passes_linkage_on;
    }
}
