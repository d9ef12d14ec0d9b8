//! What is found out of functions that no header declares.

use std::collections::BTreeSet;

use super::call::Signature;
use super::demand::Demand;
use crate::headers::Prototype;
use crate::inferred::{Doubt, Guess};
use crate::isa::SlotSet;

/// What a function leaves in the scratch registers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Results {
    /// What a caller in C would take. A need is firm unless the value is only passed on from an import.
    pub likely: Demand,
    /// What might be a result too, though it looks like an argument or a value made for another use.
    pub leftovers: Demand,
    /// All that may hold anything of use.
    pub possible: SlotSet,
    /// Those that unknown code changes on some way out.
    pub lost: SlotSet,
    /// Those of them that the ABI has no result in, and that it sets only for its own use.
    pub spoiled: SlotSet,
    /// The possible ones that only hold what an import with no prototype left there.
    pub unseen: SlotSet,
    /// Whether a result of 8 bits is 0 or 1.
    pub is_truth: bool,
    /// Whether a result may fill a vector register.
    pub is_vector: bool,
    /// Whether only a guess says that it has no result.
    pub may_be_nonvoid: bool,
}

/// How a global function that no header declares is offered to native code.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Export {
    pub prototype: Prototype,
    pub guesses: Vec<Guess>,
}

/// A function that the program calls, and that neither it nor a header knows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Import {
    pub signature: Signature,
    pub prototype: Prototype,
    pub doubts: BTreeSet<Doubt>,
}
