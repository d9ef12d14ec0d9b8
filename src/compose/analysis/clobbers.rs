//! Finds the registers that a call leaves holding nothing of use.
//!
//! A variadic or indirect call might take any argument register. Taken at its word, that would have every
//! function before it return them all. But a compiler's function returns only in result registers.

use super::demand::Demand;
use super::frame::Value;
use super::trace::{Body, Callee, Edge, Node};
use crate::compose::Analysis;
use crate::isa::SlotSet;

impl Analysis<'_> {
    /// By function: the scratch registers that it changes and does not save, itself or through its callees.
    pub fn find_clobbers(&self) -> Vec<SlotSet> {
        let scratch = self.program.isa.scratch();
        // A jump that has cases may never be the tail call that it could be.
        let is_certain = |node: &&Node| !matches!(node.taken, Some(Edge::Among(..)));
        let callees =
            |body: &Body| body.nodes.values().filter(is_certain).flat_map(Node::callees).map(Callee::lifted).collect();
        let callees: Vec<Vec<Option<usize>>> = self.bodies.iter().map(callees).collect();
        let unsaved: Vec<SlotSet> = self.bodies.iter().map(|body| scratch - self.saved_by(body)).collect();
        let mut clobbers: Vec<SlotSet> =
            self.bodies.iter().zip(&unsaved).map(|(body, &unsaved)| self.written_by(body) & unsaved).collect();
        let mut stale: Vec<usize> = (0..self.bodies.len()).collect();
        let mut callers = vec![Vec::new(); self.bodies.len()];
        for (caller, callees) in callees.iter().enumerate() {
            callees.iter().flatten().for_each(|&callee| callers[callee].push(caller));
        }
        while let Some(function) = stale.pop() {
            let of_callees = callees[function].iter().map(|callee| callee.map_or(scratch, |index| clobbers[index]));
            let all = of_callees.fold(clobbers[function], |all, more| all | more) & unsaved[function];
            if std::mem::replace(&mut clobbers[function], all) != all {
                stale.extend(&callers[function]);
            }
        }
        // What has no branch may be a piece that the compiler moved out of its caller, for the registers that it sets.
        let is_whole = |function: usize| {
            let has_branch = self.bodies[function].nodes.values().any(|node| node.edges().count() > 1);
            has_branch && self.is_compiled(function)
        };
        clobbers
            .into_iter()
            .enumerate()
            .map(|(function, slots)| if is_whole(function) { slots } else { SlotSet::EMPTY })
            .collect()
    }

    /// Those of `onward` that are only perhaps needed, and that cannot outlast the call at `site`.
    pub fn lost_in_call(&self, site: usize, callee: &Callee, onward: Demand) -> SlotSet {
        // An object does not show which of its calls are inline assembly, with a convention of its own.
        let is_object = self.program.source_of(self.program.instructions[site].place).is_object;
        let callee = callee.lifted().filter(|_| self.is_compiled_at(site) && !is_object);
        callee.map_or(SlotSet::EMPTY, |callee| self.clobbers[callee] - self.program.isa.abi.results - onward.firm())
    }

    /// The preserved registers that a call through a pointer may change, since hand-written code need not follow the ABI.
    pub fn preserved_changed_by_pointers(&self) -> SlotSet {
        let by_hand =
            self.address_taken.iter().filter_map(Callee::lifted).filter(|&function| !self.is_compiled(function));
        by_hand.fold(SlotSet::EMPTY, |all, function| all | self.bodies[function].summary.modified)
            & self.program.isa.abi.preserved
    }

    pub fn written_by(&self, body: &Body) -> SlotSet {
        body.nodes.keys().flat_map(|&index| &self.steps[index]).fold(SlotSet::EMPTY, |all, step| all | step.written())
    }

    /// Conventions such as `preserve_most` have a callee save scratch registers too.
    pub fn saved_by(&self, body: &Body) -> SlotSet {
        let steps = self.steps_of(body).map(|(node, step)| (&node.state, step));
        let stores =
            steps.flat_map(|(state, step)| step.stores().map(|(to, value)| (state.value(to), state.value(value))));
        let saved = stores.filter_map(|store| match store {
            (Value::Frame(offset), Value::Entry(slot)) => body.extent.loaded.contains(&offset).then_some(slot),
            (_, Value::Entry(slot)) => body.extent.dynamic.then_some(slot),
            _ => None,
        });
        saved.collect()
    }
}
