//! Finds the registers that each call leaves holding nothing to hand on.
//!
//! Compiled code reads registers that hold nothing, such as the unused part of a Rust enum. Taken at its word, one such
//! read would have every function that may run before it return that register.

use super::analysis::idle::{Idle, Outside};
use crate::ir::{Block, Call, Function, Module};
use crate::isa::SlotSet;

pub fn run(module: &mut Module) {
    module.find_and_apply(
        |module, id| discards(module, &module.functions[id]),
        |function, found| {
            let calls = function.blocks.values_mut().filter_map(|block| block.terminator.call_mut());
            calls.zip(found).for_each(|(call, slots)| call.discarded = slots);
        },
    );
}

/// A callee may have a convention of its own, so a register that its caller reads is kept.
fn discards(module: &Module, function: &Function) -> Vec<SlotSet> {
    let Idle { used, .. } = Idle::of(module, function, Outside { returned: SlotSet::EMPTY, passed: SlotSet::EMPTY });
    let discarded = |(block, call): (&Block, &Call)| {
        let spoiled = call.callee.lifted().map_or(SlotSet::EMPTY, |callee| module.functions[callee].results.spoiled);
        spoiled - block.terminator.onward().map_or(SlotSet::EMPTY, |next| used[next])
    };
    function.calls_and_tail_calls().map(discarded).collect()
}
