//! Finds the registers that a call leaves holding nothing of use.
//!
//! A variadic or indirect call might take any argument register. Taken at its word, that would have every
//! function before it return them all. But a compiler's function returns only in result registers.

use super::demand::Demand;
use super::frame::Value;
use super::trace::{Body, Callee};
use crate::compose::Analysis;
use crate::isa::SlotSet;

impl Analysis<'_> {
    /// By function: the scratch registers that it changes and does not save, itself or through its callees.
    pub fn find_clobbers(&self) -> Vec<SlotSet> {
        let scratch = self.program.isa.scratch();
        let callees = |body: &Body| body.callees().map(Callee::lifted).collect();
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

    /// Those of `onward` that are only perhaps needed, and that cannot outlast this call from `function`.
    pub fn lost_in_call(&self, function: usize, callee: &Callee, onward: Demand) -> SlotSet {
        let callee = callee.lifted().filter(|_| self.is_compiled(function));
        callee.map_or(SlotSet::EMPTY, |callee| self.clobbers[callee] - self.program.isa.abi.results - onward.firm())
    }

    pub fn written_by(&self, body: &Body) -> SlotSet {
        body.nodes.keys().flat_map(|&index| &self.steps[index]).fold(SlotSet::EMPTY, |all, step| all | step.written())
    }

    /// Conventions such as `preserve_most` have a callee save scratch registers too.
    fn saved_by(&self, body: &Body) -> SlotSet {
        let steps =
            body.nodes.iter().filter_map(|(&index, node)| Some((&node.state, self.steps[index].as_ref().ok()?)));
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
