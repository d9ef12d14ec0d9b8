//! What became of a function.

use std::fmt;

use serde::Serialize;

use crate::compare::Verdict;

/// Where a function's IR came from, under [`Unit::Function`](crate::Unit::Function).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "from", content = "cause", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Standing {
    /// It is the model's, and Z3 proved it equal to the function's instructions.
    Proved,
    /// It is put together from the instructions, for this reason.
    Instructions(&'static str),
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Standing::Proved => f.write_str("the model's, proved"),
            Standing::Instructions(cause) => write!(f, "from its instructions: {cause}"),
        }
    }
}

impl From<Verdict> for Standing {
    fn from(verdict: Verdict) -> Standing {
        match verdict {
            Verdict::Proved => Standing::Proved,
            Verdict::Undecided => Standing::Instructions("the proof was not finished"),
            Verdict::Differs => Standing::Instructions("no guess does the same"),
        }
    }
}
