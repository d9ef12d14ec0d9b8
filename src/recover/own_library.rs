//! What the tracer must know of the C library inside a static executable, whose hand-written code bends the ABI.

use super::graph::Visit;
use super::resolve::leaves_by_slot;
use super::resumption;
use super::tracer::Tracer;
use crate::ir::{Operation, State, Value};
use crate::isa::SlotSet;
use crate::program::Place;

impl Tracer<'_, '_, '_> {
    pub(super) fn note_change_of_stack(&mut self, place: Place) {
        let resumption = resumption::at(self.isa, &self.graph, place);
        let Visit { operation, state, .. } = self.graph.visits.get_mut(&place).expect("it has been reached");
        self.explorer.thread_starts.extend(operation.may_start_thread(self.isa, state).then(|| operation.span.end()));
        resumption.into_iter().for_each(|resumption| *operation = resumption.into());
    }

    /// A C library's hand-written code knows what all the functions that a resolver may pick leave alone. It shows that
    /// by keeping its return address in a scratch register, and nowhere else.
    pub(super) fn spared(&self, call: &Operation, state: &State) -> SlotSet {
        let (abi, link) = (&self.isa.abi, SlotSet::from_iter(call.link));
        let spare = self.isa.scratch() - abi.arguments - abi.results - link;
        let is_kept_there = self.program.is_static()
            && leaves_by_slot(self.program, call)
            && spare.iter().any(|slot| state.get(slot) == Value::ReturnAddress)
            && state.saved().values().all(|&value| value != Value::ReturnAddress);
        if is_kept_there { spare } else { SlotSet::EMPTY }
    }
}
