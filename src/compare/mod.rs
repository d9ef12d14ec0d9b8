//! Compares two typed functions: a reference, and a candidate to take its place. It knows nothing of any ISA.
//!
//! Both take their inputs from a call and hand their results to one, so all that a function does is a *trace*:
//! its calls with their arguments, and between them what it writes to memory. A call may return anything and
//! change any memory. The candidate must leave the same trace, touch the same bytes, and branch on nothing more.

mod child;
mod cuts;
mod facts;
mod induction;
mod machine;
mod path;
mod proof;
mod repair;
mod solver;
#[cfg(test)]
mod tests;
mod trials;
mod verdict;
mod world;

pub use child::isolated;
pub use repair::{Filling, fill_holes};
pub use trials::{agree_on_plain_inputs, differ_somewhere};
pub use verdict::Verdict;

use crate::typed::TypedFunction;

pub fn compare(reference: &TypedFunction, candidate: &TypedFunction) -> Verdict {
    let (functions, named) = ([reference, candidate], trials::constants(&[reference, candidate]));
    match trials::passed(reference, candidate, &named) {
        None => Verdict::Differs,
        Some(mut trials) if reference.has_loop() => induction::prove(functions, &mut trials),
        Some(_) => proof::Prover::new(functions, &[]).follow(None, |_, _| Some(())),
    }
}
