//! Why a program was not lifted, line by line.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::demangle::readable;

/// One cause, at one line of the input.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Refusal {
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
    /// In a linked file, this takes the place of the line.
    pub address: Option<u64>,
    /// The text of that line.
    pub source: String,
    pub cause: String,
}

/// The error of a refused lift: every cause found, in source order.
#[derive(Debug)]
pub struct Refusals(Vec<Refusal>);

impl Refusal {
    /// Where no one line is at fault.
    pub(crate) fn of_file(file: &Path, cause: impl Into<String>) -> Refusal {
        Refusal { file: file.into(), line: 1, address: None, source: String::new(), cause: cause.into() }
    }
}

impl From<Refusal> for Refusals {
    fn from(only: Refusal) -> Refusals {
        Refusals(vec![only])
    }
}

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
        let Refusal { file, line, address, source, cause } = self;
        let line = address.map_or(line.to_string(), |address| format!("{address:#x}"));
        // Names come from the input, and must not drive a terminal.
        write!(f, "{}:{line}: {}", file.display(), readable(cause).replace(char::is_control, "\u{fffd}"))?;
        let (margin, marks) = (" ".repeat(line.len()), "^".repeat(source.chars().count()));
        if source.is_empty() { Ok(()) } else { write!(f, "\n {margin} |\n {line} | {source}\n {margin} | {marks}") }
    }
}

impl fmt::Display for Refusals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<String> = self.iter().map(Refusal::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Refusals {}
