//! A callee may read past its caller's frame. The caller then takes its own stack arguments, and lends them on.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::analysis::call_graph::CallGraph;
use super::analysis::pointers::Follower;
use crate::ir::{Block, Call, Callee, FunctionId, Module};

pub fn run(module: &mut Module) {
    lend_arguments(module);
    for function in lenders_of_whole_stacks(module) {
        let stack = &mut module.functions[function].stack;
        (stack.is_open, stack.spans_arguments) = (true, true);
    }
}

/// For a callee that reads them at fixed offsets, as outlined pieces do.
fn lend_arguments(module: &mut Module) {
    let (start, mut callers) = (module.isa.abi.arguments_offset, SecondaryMap::<FunctionId, Vec<FunctionId>>::new());
    for (caller, function) in &module.functions {
        function.callees().filter_map(Callee::lifted).for_each(|callee| callers[callee].push(caller));
    }
    let mut stale: BTreeSet<FunctionId> = module.functions.keys().collect();
    while let Some(id) = stale.pop_first() {
        let reach = |(block, call): (&Block, &Call)| {
            let highest = module.functions[call.callee.lifted()?].stack.highest;
            let end = block.known.first_argument(module.isa)?.saturating_add(highest - start);
            // Recursion must not push it further for ever.
            (highest > start && end > start).then_some(end.min(highest))
        };
        let function = &module.functions[id];
        let lent = function.calls().filter_map(reach).max();
        let tail_callees = function.tail_callees().filter_map(Callee::lifted);
        let handed_on = tail_callees.map(|callee| module.functions[callee].stack.highest).filter(|&end| end > start);
        let Some(end) = handed_on.chain(lent).max() else { continue };
        let stack = &mut module.functions[id].stack;
        if end > stack.highest {
            stale.extend(&callers[id]);
        }
        stack.highest = stack.highest.max(end);
        stack.is_open |= lent.is_some();
        stack.spans_arguments |= lent.is_some();
    }
}

/// Hand-written code that indexes the stack above its frame may reach that of any hand-written caller.
/// Recursion lends nothing, since each level would copy all those before it.
fn lenders_of_whole_stacks(module: &Module) -> Vec<FunctionId> {
    let by_hand = || module.functions.iter().filter(|(_, function)| !module.is_compiled(function));
    let mut follower = Follower::before_signatures(module);
    let indexing = by_hand()
        .filter(|(id, function)| function.stack.is_open && follower.frame(*id, |offset| offset >= 0).is_indexed);
    let (mut reaching, mut lenders): (BTreeSet<_>, _) = (indexing.map(|(id, _)| Some(id)).collect(), Vec::new());
    let graph =
        CallGraph::of(module, by_hand().flat_map(|(from, function)| function.callees().map(move |to| (from, to))));
    for group in graph.components() {
        let [caller] = group[..] else { continue };
        if graph.callees(caller).all(|to| to != caller) && graph.callees(caller).any(|to| reaching.contains(&to)) {
            reaching.insert(caller);
            lenders.extend(caller);
        }
    }
    lenders
}
