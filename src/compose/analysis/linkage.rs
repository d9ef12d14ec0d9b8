//! The foot of a caller's frame, which some ABIs lend to the callee.
//!
//! A function that follows the ABI only reads back what it wrote there, so its own frame can hold that area.
//! But Clang passes arguments in it to functions that nothing else can call.

use super::trace::{Body, Callee};
use crate::compose::Analysis;

impl Analysis<'_> {
    /// Whether the function needs a copy of what its caller left there.
    pub fn reads_linkage(&self, function: usize) -> bool {
        let body = &self.bodies[function];
        let follows_abi = || {
            let is_it = |place| self.functions.at(place) == Some(function);
            self.address_taken.contains(&Callee::Lifted(function))
                || self.main == Some(function)
                || self.exported().any(|symbol| is_it(symbol.place))
        };
        self.has_home(body.extent.loaded.iter().chain(&body.extent.escaped)) && !follows_abi()
    }

    /// Whether it may leave arguments there for a tail call.
    pub fn passes_linkage_on(&self, body: &Body) -> bool {
        self.has_home(body.extent.stored.iter()) && body.tail_callees().next().is_some()
    }

    /// Only the upper part counts, which has a word for each argument register.
    fn has_home<'o>(&self, mut offsets: impl Iterator<Item = &'o i64>) -> bool {
        let abi = &self.program.isa.abi;
        let first = abi.return_address_bytes.max(abi.arguments_offset - 8 * abi.integer_arguments.len() as i64);
        offsets.any(|offset| (first..abi.arguments_offset).contains(offset))
    }
}
