//! Programs with no C library: they begin at `_start`, and make their own system calls.

use std::collections::BTreeSet;

use super::frame::{State, Value};
use super::trace::Callee;
use crate::compose::Analysis;

pub const START: &str = "_start";
/// The calls that never return.
const EXITS: [&str; 2] = ["exit", "exit_group"];

impl Analysis<'_> {
    /// Gives the kernel's stack to `_start`, and to each function that it jumps to and that looks there.
    pub fn pass_on_start_stack(&mut self) {
        let (mut pending, mut seen) = (Vec::from_iter(self.start), BTreeSet::new());
        while let Some(function) = pending.pop() {
            if seen.insert(function) {
                let body = &mut self.bodies[function];
                let pointed_to =
                    self.address_taken.iter().filter(|_| body.tail_callees().any(|to| *to == Callee::Pointer));
                pending.extend(body.tail_callees().chain(pointed_to).filter_map(Callee::lifted));
                let looks = body.extent.loaded.iter().chain(&body.extent.escaped).any(|&offset| offset >= 0);
                body.has_start_stack = looks || body.extent.open || self.start == Some(function);
                body.extent.open |= body.has_start_stack;
                // It has no caller to go back to.
                body.checks_return = false;
            }
        }
    }

    /// The error says why it is refused. A freestanding program's wrappers take the number as an argument, so there
    /// the boundary tests it as the program runs.
    pub fn system_call_returns(&self, state: &State) -> Result<bool, String> {
        let isa = self.program.isa;
        let numbers = || isa.description.system_calls.iter().flat_map(|calls| &calls.numbers);
        let unsupported = |this_one: String| {
            let names: Vec<&str> = numbers().map(|(name, _)| name.as_str()).collect();
            format!(
                "system calls other than {} are not supported, and {this_one}; call the C library instead",
                names.join(", ")
            )
        };
        match state.get(isa.abi.system_call[0]) {
            Value::Constant(number) => match numbers().find(|(_, known)| **known == number) {
                Some((name, _)) => Ok(!EXITS.contains(&name.as_str())),
                None => Err(unsupported(format!("this is number {number}"))),
            },
            _ if self.start.is_some() => Ok(true),
            _ => Err(unsupported("this one's number is not fixed".into())),
        }
    }
}
