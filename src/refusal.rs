//! Why a program was not lifted, line by line.

use std::fmt;
use std::path::PathBuf;

/// One cause, at one line of the input.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Refusal {
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
    /// The text of that line.
    pub source: String,
    pub cause: String,
}

/// The error of a refused lift: every cause found, in source order.
#[derive(Debug)]
pub struct Refusals(Vec<Refusal>);

impl Refusals {
    pub fn iter(&self) -> impl Iterator<Item = &Refusal> {
        self.0.iter()
    }

    /// Fails if there is anything to refuse.
    pub(crate) fn check(mut refusals: Vec<Refusal>) -> Result<(), Refusals> {
        refusals.sort();
        refusals.dedup();
        if refusals.is_empty() { Ok(()) } else { Err(Refusals(refusals)) }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}: {}\n    {}", self.file.display(), self.line, self.cause, self.source)
    }
}

impl fmt::Display for Refusals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<String> = self.iter().map(Refusal::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Refusals {}
