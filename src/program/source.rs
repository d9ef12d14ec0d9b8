//! The files that a program came from, kept so that a message can show a line.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cranelift_entity::entity_impl;

use crate::refusal::Refusal;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceId(u32);
entity_impl!(SourceId, "source");

#[derive(Debug, Default)]
pub struct Source {
    pub path: PathBuf,
    /// An object file has no lines.
    pub is_object: bool,
    /// Whether it comes from the compiler's own library, and not from the user.
    pub is_helper: bool,
    /// Elsewhere a *line* is a position among these, counted from 1.
    pub lines: Vec<Line>,
}

#[derive(Debug)]
pub struct Line {
    /// Bytes, since strings in assembly need not be UTF-8.
    pub text: Vec<u8>,
    /// Where the user wrote it.
    pub file: Arc<Path>,
    pub number: usize,
}

impl Line {
    /// Parts what the assembler is given of a line from what the user wrote. No text holds it.
    pub const REPLACED: char = '\0';

    pub fn refusal(&self, cause: impl Into<String>) -> Refusal {
        let text = String::from_utf8_lossy(&self.text[..self.text.len().min(4096)]);
        let source = excerpt(text.rsplit(Line::REPLACED).next().unwrap_or_default());
        Refusal { file: self.file.to_path_buf(), line: self.number, address: None, source, cause: cause.into() }
    }
}

impl Source {
    pub fn of_object(path: PathBuf) -> Source {
        Source { path, is_object: true, ..Source::default() }
    }

    pub fn refusal(&self, line: usize, cause: impl Into<String>) -> Refusal {
        match self.lines.get(line.wrapping_sub(1)) {
            Some(line) => line.refusal(cause),
            None => Refusal::of_file(&self.path, cause),
        }
    }

    /// The file and line that the user would look at.
    pub fn locate(&self, line: usize) -> (&Path, usize) {
        self.lines.get(line.wrapping_sub(1)).map_or((&self.path, 1), |line| (&line.file, line.number))
    }
}

/// `text` as one short line that cannot drive a terminal.
pub fn excerpt(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").chars().filter(|found| !found.is_control()).take(160).collect()
}
