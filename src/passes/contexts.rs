//! Finds what each function would touch of a signal's context, were it given one. A port cannot fill in most registers.

use std::collections::BTreeMap;
use std::ops::Range;

use super::analysis::pointers::{Follower, Uses};
use crate::ir::{Callee, FunctionId, Module};
use crate::isa::Slot;

/// Only this gives a handler a context.
const INSTALLER: &str = "sigaction";
const EVERYTHING: Range<i64> = 0..i64::MAX;

pub fn run(module: &mut Module) {
    let has_handlers = module.program.is_static() || module.crossing_symbols().contains(INSTALLER);
    let slot = module.isa.abi.context_argument().filter(|_| has_handlers);
    for (function, spans) in slot.map_or_else(Vec::new, |slot| spans_of_handlers(module, slot)) {
        module.functions[function].context_spans = spans;
    }
}

/// For each function that a pointer may lead to, the bytes that it may touch through the argument `slot`.
fn spans_of_handlers(module: &Module, slot: Slot) -> Vec<(FunctionId, Vec<Range<i64>>)> {
    let (mut follower, mut opened) = (Follower::new(module), BTreeMap::new());
    let spans = |function: FunctionId| {
        let uses = follower.argument(function, slot);
        // Whatever gets it in the same register tests for itself.
        let is_passed_on = uses.passed_blindly.iter().any(|&other| other != slot);
        let is_opened = |&field: &(Slot, i64)| *opened.entry(field).or_insert_with(|| may_open(module, field));
        let is_unknown = is_passed_on || uses.boxed_blindly.iter().any(is_opened);
        (function, if is_unknown { vec![EVERYTHING] } else { spans_of(uses) })
    };
    module.pointers.targets.iter().filter_map(Callee::lifted).map(spans).collect()
}

/// Whether a call through a pointer may use the pointer in that field of an argument.
fn may_open(module: &Module, (slot, offset): (Slot, i64)) -> bool {
    let (mut follower, mut functions) =
        (Follower::new(module), module.pointers.targets.iter().filter_map(Callee::lifted));
    functions.any(|function| !spans_of(follower.field(function, slot, offset)).is_empty())
}

fn spans_of(uses: Uses) -> Vec<Range<i64>> {
    if uses.is_indexed || uses.is_kept || uses.is_lost {
        return vec![EVERYTHING];
    }
    let accessed = uses.accessed.into_iter().map(|(offset, bytes)| offset..offset.saturating_add(bytes));
    accessed.chain(uses.lent.into_iter().map(|offset| offset..i64::MAX)).collect()
}
