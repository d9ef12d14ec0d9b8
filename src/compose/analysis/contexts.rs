//! Finds what each function would touch of a signal's context, were it given one. A port cannot fill in most registers.

use std::collections::BTreeMap;
use std::ops::Range;

use super::pointers::{Follower, Uses};
use super::trace::Callee;
use crate::compose::Analysis;
use crate::isa::Slot;

/// Only this gives a handler a context.
const INSTALLER: &str = "sigaction";
const CONTEXT_ARGUMENT: usize = 2;
const EVERYTHING: Range<i64> = 0..i64::MAX;

impl Analysis<'_> {
    pub fn context_slot(&self) -> Option<Slot> {
        self.program.isa.abi.integer_arguments.get(CONTEXT_ARGUMENT).copied()
    }

    /// By function that a pointer may lead to: the spans of bytes that it may touch through that argument.
    pub fn find_context_spans(&self) -> BTreeMap<usize, Vec<Range<i64>>> {
        let Some(slot) = self.context_slot().filter(|_| self.crossing_symbols().contains(INSTALLER)) else {
            return BTreeMap::new();
        };
        let (mut follower, mut opened) = (Follower::new(self), BTreeMap::new());
        let spans = |function: usize| {
            let uses = follower.argument(function, slot);
            // Whatever gets it in the same register tests for itself.
            let is_passed_on = uses.passed_blindly.iter().any(|&other| other != slot);
            let is_opened = |&field: &(Slot, i64)| *opened.entry(field).or_insert_with(|| self.may_open(field));
            let is_unknown = is_passed_on || uses.boxed_blindly.iter().any(is_opened);
            (function, if is_unknown { vec![EVERYTHING] } else { spans_of(uses) })
        };
        self.address_taken.iter().filter_map(Callee::lifted).map(spans).collect()
    }

    /// Whether a call through a pointer may use the pointer in that field of an argument.
    fn may_open(&self, (slot, offset): (Slot, i64)) -> bool {
        let (mut follower, mut functions) = (Follower::new(self), self.address_taken.iter().filter_map(Callee::lifted));
        functions.any(|function| !spans_of(follower.field(function, slot, offset)).is_empty())
    }
}

fn spans_of(uses: Uses) -> Vec<Range<i64>> {
    if uses.is_indexed || uses.is_kept || uses.is_lost {
        return vec![EVERYTHING];
    }
    let accessed = uses.accessed.into_iter().map(|(offset, bytes)| offset..offset.saturating_add(bytes));
    accessed.chain(uses.lent.into_iter().map(|offset| offset..i64::MAX)).collect()
}
