//! Finds what each function would touch of a signal's context, were it given one. A port cannot fill in most registers.

use std::collections::BTreeMap;
use std::ops::Range;

use super::pointers::Follower;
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
        let mut follower = Follower::new(self);
        let spans = |function: usize| {
            let uses = follower.argument(function, slot);
            // Whatever gets it in the same register tests for itself.
            let is_passed_on = uses.passed_blindly.iter().any(|&other| other != slot);
            let is_unknown = uses.is_indexed || uses.is_kept || uses.is_lost || is_passed_on;
            let accessed = uses.accessed.into_iter().map(|(offset, bytes)| offset..offset.saturating_add(bytes));
            let lent = uses.lent.into_iter().map(|offset| offset..i64::MAX);
            (function, if is_unknown { vec![EVERYTHING] } else { accessed.chain(lent).collect() })
        };
        self.address_taken.iter().filter_map(Callee::lifted).map(spans).collect()
    }
}
