//! The text of an assembly file, and the little that must be read from it directly.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::bytes::Regex;

use crate::refusal::Refusal;
use crate::system;

/// Starts the labels that tie bytes in the object back to lines.
pub const LINE_LABEL: &str = "forklift.line.";

#[derive(Debug)]
pub struct Source {
    pub path: PathBuf,
    /// Whether a compiler has signed it.
    pub is_compiled: bool,
    /// Bytes, since strings in assembly need not be UTF-8.
    lines: Vec<Vec<u8>>,
}

impl Source {
    pub fn open(path: &Path) -> Result<Source> {
        Source::new(path.to_owned(), &system::read(path)?)
    }

    pub fn new(path: PathBuf, bytes: &[u8]) -> Result<Source> {
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        anyhow::ensure!(!text.contains(&0), "{}:1: this is not assembly text", path.display());
        let lines: Vec<Vec<u8>> = text.split(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
        Ok(Source { path, is_compiled: lines.iter().any(|line| first_word(line) == b".ident"), lines })
    }

    pub fn of_line(line: &str) -> Source {
        Source { path: PathBuf::new(), is_compiled: false, lines: vec![line.into()] }
    }

    pub fn refusal(&self, line: usize, cause: impl Into<String>) -> Refusal {
        let text = self.lines.get(line.wrapping_sub(1)).map(|text| String::from_utf8_lossy(text)).unwrap_or_default();
        let source = text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(160).collect();
        Refusal { file: self.path.clone(), line, source, cause: cause.into() }
    }

    /// A refusal at the first line that holds `text`.
    pub fn refusal_at(&self, text: &str, cause: &str) -> Refusal {
        let index = self.lines.iter().position(|line| String::from_utf8_lossy(line).contains(text));
        self.refusal(index.unwrap_or(0) + 1, cause)
    }

    /// The text for the assembler, with a label before each statement and the same line numbers.
    pub fn labelled(&self) -> Vec<u8> {
        let (mut text, mut depth) = (Vec::new(), 0usize);
        for (index, line) in self.lines.iter().enumerate() {
            let word = first_word(line);
            // A label in a body that is expanded twice would be defined twice.
            if depth == 0 && word.first().is_some_and(|&first| first.is_ascii_alphanumeric() || b"._".contains(&first))
            {
                let is_conditional = [&b".else"[..], b".endif"].iter().any(|start| word.starts_with(start));
                if !is_conditional {
                    text.extend(format!("{LINE_LABEL}{}: ", index + 1).bytes());
                }
            }
            match word {
                b".macro" | b".rept" | b".irp" | b".irpc" => depth += 1,
                b".endm" | b".endr" => depth = depth.saturating_sub(1),
                _ => {}
            }
            // A hint for the linker that only Clang's assembler knows.
            if !word.starts_with(b".addrsig") {
                text.extend(line);
            }
            text.push(b'\n');
        }
        text
    }

    /// The names in the data directive on `line`. A difference of two labels leaves no relocation.
    pub fn names_in_data(&self, line: usize) -> Vec<String> {
        static DATA: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:^|[\s:;])\.(?:[248]?byte|[hdx]?word|half|short|value|int|long|quad)\s(.*)").expect("valid")
        });
        let operands = self.lines.get(line.wrapping_sub(1)).and_then(|text| DATA.captures(text)?.get(1));
        operands.map_or_else(Vec::new, |operands| names_in(operands.as_bytes()))
    }

    pub fn n_lines(&self) -> usize {
        self.lines.len()
    }

    /// A line without its margins, or any comment that starts with `#`.
    pub fn code(&self, line: usize) -> String {
        static CODE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?-u)^(?:[^"\#]|"(?:[^"\\]|\\.)*")*"#).expect("valid"));
        let code = self.lines.get(line.wrapping_sub(1)).and_then(|text| CODE.find(text));
        code.map_or(String::new(), |code| String::from_utf8_lossy(code.as_bytes()).trim().into())
    }

    pub fn names(&self, line: usize) -> Vec<String> {
        self.lines.get(line.wrapping_sub(1)).map_or_else(Vec::new, |text| names_in(text))
    }

    /// Whether `line` tells the assembler something, and has no label that an instruction might follow.
    pub fn is_directive(&self, line: usize) -> bool {
        let word = self.lines.get(line.wrapping_sub(1)).map(|text| first_word(text)).unwrap_or_default();
        word.starts_with(b".") && !word.contains(&b':')
    }
}

fn names_in(text: &[u8]) -> Vec<String> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[A-Za-z_.][A-Za-z0-9_.$]*").expect("valid"));
    NAME.find_iter(text).map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned()).collect()
}

fn first_word(line: &[u8]) -> &[u8] {
    line.split(u8::is_ascii_whitespace).find(|word| !word.is_empty()).unwrap_or_default()
}
