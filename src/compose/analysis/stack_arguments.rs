//! Finds the functions that are passed a struct on the stack.
//!
//! Such a function may reach the struct through an address that seems to lie in its own frame, as in
//! `s.digits[c - '0']`. Only its callers show that the struct is there.

use std::collections::BTreeSet;

use super::step::Step;
use super::trace::{Body, Callee};
use crate::compose::Analysis;
use crate::isa::AggregateRule;

impl Analysis<'_> {
    pub fn given_structs(&self) -> BTreeSet<usize> {
        // The other ABIs pass a large struct by address.
        if !matches!(self.program.isa.abi.aggregates, AggregateRule::Words | AggregateRule::Image) {
            return BTreeSet::new();
        }
        let mut pending: Vec<&Callee> = self.bodies.iter().flat_map(|body| self.callees_given_structs(body)).collect();
        let mut given = BTreeSet::new();
        while let Some(callee) = pending.pop() {
            match callee {
                _ if !given.insert(callee) => {}
                Callee::Lifted(index) => pending.extend(self.bodies[*index].tail_callees()),
                Callee::Pointer => pending.extend(&self.address_taken),
                Callee::Library(_) | Callee::Formatted(_) => {}
            }
        }
        let exported = self.exported().filter_map(|symbol| {
            self.library_signature(&symbol.name).stack.then(|| self.functions.at(symbol.place))?
        });
        given.into_iter().filter_map(Callee::lifted).chain(exported).collect()
    }

    /// An argument is a word at the foot of the frame that the caller fills, and has no use for itself.
    fn callees_given_structs<'b>(&self, body: &'b Body) -> Vec<&'b Callee> {
        let (isa, extent) = (self.program.isa, &body.extent);
        let repeats = |&index: &usize| self.steps[index].as_ref().is_ok_and(Step::may_skip);
        let is_copier = |callee: &Callee| matches!(callee, Callee::Library(name) if name.starts_with("mem"));
        let copies_blocks = body.nodes.keys().any(repeats) || body.callees().any(is_copier);
        let is_argument = |height: i64| {
            let first = height.wrapping_add(isa.abi.arguments_offset - isa.abi.return_address_bytes);
            match extent.escaped.contains(&first) {
                true => copies_blocks,
                false => extent.stored.contains(&first) && !extent.loaded.contains(&first),
            }
        };
        let calls = body.nodes.values().filter(|node| node.state.height(isa).is_none_or(is_argument));
        calls.filter_map(|node| node.call.as_ref()).collect()
    }
}
