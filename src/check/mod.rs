//! Runs real instructions, and tests effects against what they did.
//!
//! Runs are gathered without looking at any effect, so one set of them judges every candidate and
//! also guides the search. The check compares all registers and flags, the next address, every
//! byte of the mapped pages, and traps. An effect must make each access that the instruction does, none
//! wider, and no store where that only loads. Alignment faults are not modelled.

mod draw;
mod layout;
mod machine;
mod manners;
mod probe;
mod run;
mod state;
#[cfg(test)]
pub mod tests;
mod ties;
mod unobservable;
mod variants;
mod verdict;

pub use draw::names_floats;
pub use layout::{Access, EDGES, REACH};
pub use machine::{Machine, Stepped};
pub use manners::usual_manner;
pub use run::{Outcome, Run};
pub use state::{After, PAGE};
pub use unobservable::Unobservable;
pub use variants::mutate;
pub use verdict::{CODE_ADDRESS_BITS, Verdict, forget_flags, judge, malformed, omitted_access};

/// Raise this when the check gets stricter, so that cached verdicts are dropped and labels are checked again.
pub const VERSION: u32 = 3;
