//! Compares two typed functions: a reference, and a candidate to take its place. It knows nothing of any ISA.
//!
//! Both take their inputs from a call and hand their results to one, so all that a function does is a *trace*:
//! its calls with their arguments, and between them what it writes to memory. A call may return anything and
//! change any memory. The candidate must leave the same trace, and touch only memory that the reference touches.

mod child;
mod machine;
mod proof;
mod repair;
#[cfg(test)]
mod tests;
mod trials;
mod world;

use serde::{Deserialize, Serialize};

pub use child::isolated;
pub use repair::{Filling, fill_holes};
pub use trials::{agree_on_plain_inputs, differ_somewhere};

use crate::typed::Function;

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Neither has a loop, and Z3 found no input on which they differ.
    Proved,
    /// They agreed on inputs that took every branch of both.
    Tested,
    Uncovered,
    Undecided,
    Differs,
}

impl Verdict {
    pub fn is_accepted(self) -> bool {
        matches!(self, Verdict::Proved | Verdict::Tested)
    }
}

pub fn compare(reference: &Function, candidate: &Function) -> Verdict {
    let has_loop = reference.has_loop() || candidate.has_loop();
    match trials::run(reference, candidate, has_loop) {
        Verdict::Differs => Verdict::Differs,
        // A proof covers every branch that any input takes.
        _ if !has_loop => proof::explore(reference, candidate, false),
        // The first few turns are explored too, for the values that no trial would hit on.
        Verdict::Tested if proof::explore(reference, candidate, true) == Verdict::Differs => Verdict::Differs,
        verdict => verdict,
    }
}
