//! Finds the signs that a program reads its own stack, as a conservative garbage collector does.

use super::frame::Value;
use super::trace::{Body, Callee};
use crate::compose::Analysis;

/// A compiler may save a register or two that it never uses, to align the stack.
const MOST_SPARE_SAVES: usize = 2;

impl Analysis<'_> {
    /// Whether it learns where a stack ends: it asks, or keeps an address in a frame in a static variable.
    pub fn may_scan_stack(&self) -> bool {
        let asks = |callee: &Callee| callee.library() == Some("pthread_getattr_np");
        let keeps = |body: &Body| {
            self.steps_of(body).any(|(node, step)| {
                let state = &node.state;
                step.stores().any(|(to, value)| state.value(value).is_in_frame() && state.place(step, to).is_some())
            })
        };
        self.bodies.iter().any(|body| keeps(body) || body.callees().any(asks))
    }

    /// Whether `function` puts its callers' registers where a scan can find them.
    pub fn spills_registers(&self, function: usize) -> bool {
        let (body, preserved) = (&self.bodies[function], self.program.isa.abi.preserved);
        let saved = preserved & self.saved_by(body);
        let unused =
            saved.iter().filter(|&slot| body.nodes.values().all(|node| node.state.get(slot) == Value::Entry(slot)));
        unused.count() > MOST_SPARE_SAVES || self.set_jumps(function).next().is_some()
    }
}
