//! How a comparison ends.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Z3 found that they differ on no input.
    Proved,
    Undecided,
    Differs,
}

impl Verdict {
    pub fn is_accepted(self) -> bool {
        self == Verdict::Proved
    }
}
