//! The text of an assembly file, and the little that must be read from it directly.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;

use super::{limits, text};
use crate::program::{Line, Source};
use crate::refusal::{Refusal, Refusals};

/// Starts the labels that tie bytes in the object back to lines.
pub const LINE_LABEL: &str = "forklift.line.";
/// Starts the `.error` that stands for a line which forklift itself refuses, if the assembler gets to it.
pub const OWN_ERROR: &str = "forklift: ";
const INTEGERS: &str = "[248]?byte|[hdx]?word|half|short|value|int|long|quad";
const STRINGS: &str = "asci[iz]|string";

impl Line {
    /// Fails unless `bytes` are text, within the limit.
    pub fn all(file: &Path, bytes: &[u8]) -> Result<Vec<Line>, Refusal> {
        let text = text::decode(bytes).ok_or_else(|| Refusal::of_file(file, "this is not assembly text"))?;
        if text::lines(&text).nth(limits::LINES).is_some() {
            return Err(Refusal::of_file(file, format!("it is past the limit of {} lines", limits::LINES)));
        }
        let file: Arc<Path> = file.into();
        Ok(text::lines(&text)
            .zip(1..)
            .map(|(text, number)| Line { text: text.into(), file: file.clone(), number })
            .collect())
    }

    /// Has the assembler refuse it, unless it lies in a branch that is not assembled.
    pub fn condemn(&mut self, cause: &str) {
        let cause = cause.replace(['"', '\\'], "'").replace(char::is_control, " ");
        let original = String::from_utf8_lossy(&self.text);
        self.text = format!(".error \"{OWN_ERROR}{cause}\"{}{original}", Line::REPLACED).into_bytes();
    }
}

impl Source {
    pub fn new(path: PathBuf, bytes: &[u8]) -> Result<Source, Refusals> {
        Ok(Source::of_lines(Line::all(&path, bytes)?, path))
    }

    pub fn of_lines(lines: Vec<Line>, path: PathBuf) -> Source {
        Source { path, lines, ..Source::default() }
    }

    /// Whether a compiler has signed it.
    pub(super) fn has_ident(&self) -> bool {
        self.lines.iter().any(|line| first_word(&line.text) == b".ident")
    }

    /// The lines at which a compiler's inline assembly begins and ends, in turn.
    pub(super) fn inline_bounds(&self) -> Vec<usize> {
        static MARK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^\s*(?:#|//) ?(?:(APP|Start of file scope inline)|NO_APP|End of file scope inline)")
                .expect("valid")
        });
        let mut bounds = Vec::new();
        for (line, number) in self.lines.iter().zip(1..).filter(|(line, _)| MARK.is_match(&line.text)) {
            let begins = MARK.captures(&line.text).is_some_and(|mark| mark.get(1).is_some());
            bounds.extend((begins == bounds.len().is_multiple_of(2)).then_some(number));
        }
        bounds
    }

    /// The first line that `pattern` matches.
    pub(super) fn find(&self, pattern: &Regex) -> Option<usize> {
        self.lines.iter().position(|line| pattern.is_match(&line.text)).map(|index| index + 1)
    }

    /// The first line with a large count, or else with any repetition.
    pub(super) fn likeliest_to_expand(&self) -> usize {
        let patterns =
            [r"\.(rept|zero|skip|space|fill|org|b?align|ds)\s.*(\d{6}|<<|0x\w{6})", r"\.(rept|irpc?|macro)\s"];
        patterns.into_iter().find_map(|pattern| self.find(&Regex::new(pattern).expect("valid"))).unwrap_or(1)
    }

    fn text(&self, line: usize) -> &[u8] {
        self.lines.get(line.wrapping_sub(1)).map_or(&[], |line| &line.text)
    }

    /// A refusal at the first line that holds `text`.
    pub(super) fn refusal_at(&self, text: &str, cause: &str) -> Refusal {
        let index = self.lines.iter().position(|line| String::from_utf8_lossy(&line.text).contains(text));
        self.refusal(index.unwrap_or(0) + 1, cause)
    }

    /// The text for the assembler, with a label before each statement and the same line numbers.
    pub(super) fn labelled(&self) -> Vec<u8> {
        static LINE_MARKER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"^(# *|//)\d+ +""#).expect("valid"));
        let (mut text, mut depth) = (Vec::new(), 0usize);
        for (index, line) in self.lines.iter().enumerate() {
            let line = line.text.split(|&byte| byte == Line::REPLACED as u8).next().unwrap_or_default();
            let word = &first_word(line).to_ascii_lowercase()[..];
            // A label in a body that is expanded twice would be defined twice.
            if depth == 0 && word.first().is_some_and(|&first| first.is_ascii_alphanumeric() || b"._".contains(&first))
            {
                // GNU's assembler would take it for a macro's name.
                let minds_label = [&b".else"[..], b".endif", b".macro"].iter().any(|start| word.starts_with(start));
                if !minds_label {
                    text.extend(format!("{LINE_LABEL}{}: ", index + 1).bytes());
                }
            }
            depth = depth.saturating_add_signed(bodies_opened(line));
            // The first is a hint for the linker that only Clang's assembler knows. The second would renumber its complaints.
            if !word.starts_with(b".addrsig") && !LINE_MARKER.is_match(line) {
                text.extend(line);
            }
            text.push(b'\n');
        }
        text
    }

    pub fn is_data(&self, line: usize) -> bool {
        static DATA: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!(r"^\s*(\S+:\s*)*\.({INTEGERS}|{STRINGS}|zero|float|double)\s")).expect("valid")
        });
        DATA.is_match(self.text(line))
    }

    /// The names in the data directive on `line`. A difference of two labels leaves no relocation.
    pub(super) fn names_in_data(&self, line: usize) -> Vec<String> {
        static DATA: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!(r"(?:^|[\s:;])\.(?:{INTEGERS})\s(.*)")).expect("valid"));
        let operands = DATA.captures(self.text(line)).and_then(|found| found.get(1));
        operands.map_or_else(Vec::new, |operands| names_in(operands.as_bytes()))
    }

    pub(super) fn has_directive(&self, line: usize) -> bool {
        static DATA: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\s*(\S+:\s*)*\.\w+(\s|$)").expect("valid"));
        DATA.is_match(self.text(line))
    }

    /// Plain numbers may spell out an instruction.
    pub(super) fn holds_string_or_table(&self, line: usize) -> bool {
        static STRING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!(r"^\s*(\S+:\s*)*\.({STRINGS})\s")).expect("valid"));
        STRING.is_match(self.text(line)) || !self.names_in_data(line).is_empty()
    }

    pub fn n_lines(&self) -> usize {
        self.lines.len()
    }

    /// A line without its margins, or any comment that starts with `#`.
    pub fn code(&self, line: usize) -> String {
        static CODE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?-u)^(?:[^"\#]|"(?:[^"\\]|\\.)*")*"#).expect("valid"));
        let code = CODE.find(self.text(line));
        code.map_or(String::new(), |code| String::from_utf8_lossy(code.as_bytes()).trim().into())
    }

    pub(super) fn names(&self, line: usize) -> Vec<String> {
        names_in(self.text(line))
    }

    /// Whether `line` may name one of the assembler's own labels. This is much quicker than finding its names.
    pub(super) fn may_name_label(&self, line: usize) -> bool {
        self.text(line).windows(2).any(|pair| pair == b".L")
    }

    /// Whether `line` tells the assembler something, and has no label that an instruction might follow.
    pub(super) fn is_bare_directive(&self, line: usize) -> bool {
        let word = first_word(self.text(line));
        word.starts_with(b".") && !word.contains(&b':')
    }
}

fn names_in(text: &[u8]) -> Vec<String> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)(\d+[bf]\b|[A-Za-z_.][\w.$]*)|\d\w*").expect("valid"));
    let names = WORD.captures_iter(text).filter_map(|word| word.get(1));
    names.map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned()).collect()
}

/// How many macros and repetitions start on `line`, less those that end there.
fn bodies_opened(line: &[u8]) -> isize {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        let ignored = r#""(?:[^"\\]|\\.)*"|(?:^\s*\#|\#\s|//|/\*).*"#;
        Regex::new(&format!(r"(?i-u){ignored}|(?:^|[;:])\s*\.(?:(macro|rept|irpc?)|(end[mr]))\b")).expect("valid")
    });
    if !line.contains(&b'.') {
        return 0;
    }
    PART.captures_iter(line).map(|part| isize::from(part.get(1).is_some()) - isize::from(part.get(2).is_some())).sum()
}

fn first_word(line: &[u8]) -> &[u8] {
    line.split(u8::is_ascii_whitespace).find(|word| !word.is_empty()).unwrap_or_default()
}
