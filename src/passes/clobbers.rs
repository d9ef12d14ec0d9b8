//! Finds the scratch registers that each function changes and does not save, itself or through its callees.
//!
//! A variadic or indirect call might take any argument register. Taken at its word, that would have every
//! function before it return them all. But a compiler's function returns only in result registers.

use std::collections::BTreeSet;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::ir::{Callee, Function, FunctionId, Module};
use crate::isa::SlotSet;

pub fn run(module: &mut Module) {
    let (scratch, functions) = (module.isa.scratch(), &module.functions);
    let unsaved: PrimaryMap<FunctionId, SlotSet> =
        functions.values().map(|function| scratch - function.saved()).collect();
    let mut callers = SecondaryMap::<FunctionId, Vec<FunctionId>>::new();
    let mut clobbered: PrimaryMap<FunctionId, SlotSet> = PrimaryMap::new();
    for (id, function) in functions {
        let mut own = function.written();
        for callee in certain_callees(function) {
            callee.lifted().map_or_else(|| own = scratch, |callee| callers[callee].push(id));
        }
        clobbered.push(own & unsaved[id]);
    }
    let mut stale: Vec<FunctionId> = functions.keys().collect();
    while let Some(callee) = stale.pop() {
        for &caller in &callers[callee] {
            let all = clobbered[caller] | (clobbered[callee] & unsaved[caller]);
            stale.extend((std::mem::replace(&mut clobbered[caller], all) != all).then_some(caller));
        }
    }
    module.find_and_apply(
        |module, id| if is_whole(module, &module.functions[id]) { clobbered[id] } else { SlotSet::EMPTY },
        |function, slots| function.clobbered = slots,
    );
}

/// A jump that has cases may never be the tail call that it could be.
fn certain_callees(function: &Function) -> impl Iterator<Item = &Callee> {
    let last_resorts = BTreeSet::from_iter(function.last_resorts());
    let certain = function.blocks.iter().filter(move |(id, _)| !last_resorts.contains(id));
    certain.filter_map(|(_, block)| Some(&block.terminator.call()?.callee))
}

/// What has no branch may be a piece that the compiler moved out of its caller, for the registers that it sets.
fn is_whole(module: &Module, function: &Function) -> bool {
    module.is_compiled(function) && function.has_branch()
}
