//! Compares two typed functions: a reference, and a candidate to take its place. It knows nothing of any ISA.
//!
//! All that a function does is a *trace*: its calls with their arguments, what it writes to memory between them, and
//! what it returns. A call may return anything and change any memory. The candidate must leave the same trace, touch the same bytes, and branch on nothing more.

mod child;
mod conjectures;
mod cuts;
mod facts;
mod guide;
mod induction;
mod integers;
mod machine;
mod memory;
mod pace;
mod path;
mod proof;
mod repair;
mod solver;
mod terms;
#[cfg(test)]
mod tests;
mod trials;
mod verdict;
mod world;

pub use child::isolated;
pub use guide::Guide;
pub use repair::fill_holes;
pub use trials::{agree_in_trials, agree_on_plain_inputs, differ_somewhere};
pub use verdict::Verdict;

use crate::typed::TypedFunction;

/// Both must have been verified by LLVM, and have the same prototype.
pub fn compare(reference: &TypedFunction, candidate: &TypedFunction) -> Verdict {
    let (functions, named) = ([reference, candidate], trials::constants(&[reference, candidate]));
    match trials::passed(reference, candidate, &named) {
        None => Verdict::Differs,
        Some(mut trials) if reference.has_loop() => induction::prove(functions, &mut trials),
        Some(_) => proof::Prover::new(functions, &pace::Pace::without_cuts()).follow(None, |_, _| Some(())),
    }
}
