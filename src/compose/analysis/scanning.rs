//! Finds the signs that a program reads its own stack, as a conservative garbage collector does.

use super::frame::Value;
use super::pointers::{Follower, Uses};
use super::trace::Callee;
use crate::compose::Analysis;

/// A compiler may save a register or two that it never uses, to align the stack.
const MOST_SPARE_SAVES: usize = 2;

impl Analysis<'_> {
    /// Whether it learns where a stack ends, by asking or by keeping an address in a frame, or is seen to sweep one.
    pub fn may_scan_stack(&self) -> bool {
        let mut follower = Follower::new(self);
        let asks = |callee: &Callee| callee.library().is_some_and(|name| self.externals.bounds_stack(name));
        self.bodies.iter().enumerate().any(|(function, body)| {
            let uses = if body.extent.is_addressed() { follower.frame(function, |_| true) } else { Uses::default() };
            let is_outermost = self.main == Some(function);
            body.callees().any(asks) || uses.is_swept || uses.is_kept_in_variable || (is_outermost && uses.is_kept)
        })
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
