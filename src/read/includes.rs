//! Puts included files in place, so that the assembler opens none, and errors in them name their own lines.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::{limits, text};
use crate::program::Line;
use crate::refusal::Refusal;
use crate::system;

/// The folders that a file may read from, with all below them.
pub struct Reach(Vec<PathBuf>);

impl Reach {
    pub fn new(file: &Path, include_folders: &[PathBuf]) -> Reach {
        Reach([system::folder_of(file).to_owned()].into_iter().chain(include_folders.iter().cloned()).collect())
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.0
    }

    /// Links are followed first.
    pub fn holds(&self, file: &Path) -> bool {
        let mut roots = self.0.iter().flat_map(|folder| folder.canonicalize());
        file.canonicalize().is_ok_and(|real| roots.any(|root| real.starts_with(root)))
    }

    /// The error is the same whether a file out of reach exists or not.
    fn read(&self, name: &Path, includer: &Path) -> Result<(PathBuf, Vec<u8>), String> {
        let folders = [system::folder_of(includer)].into_iter().chain(self.0.iter().map(PathBuf::as_path));
        let path = folders.map(|folder| folder.join(name)).find(|path| self.holds(path) && path.is_file());
        let path = path.ok_or_else(|| {
            format!("there is no file {} in the input's folder; name its folder with -I", name.display())
        })?;
        let bytes = limits::read_limited(&path).map_err(|error| format!("{error:#}"))?;
        Ok((path, bytes))
    }
}

/// How much one input has included so far, by any directive.
#[derive(Default)]
pub struct Tally {
    n_files: usize,
    n_bytes: usize,
    n_lines: usize,
}

impl Tally {
    /// The error is a whole cause, fit for a refusal.
    pub fn add(&mut self, bytes: &[u8], is_text: bool) -> Result<(), String> {
        self.n_files += 1;
        self.n_bytes += bytes.len();
        self.n_lines += if is_text { text::lines(bytes).count() } else { 0 };
        if self.n_files > limits::INCLUDES || self.n_bytes > limits::FILE_BYTES || self.n_lines > limits::LINES {
            return Err(too_much());
        }
        Ok(())
    }
}

fn too_much() -> String {
    let (files, mebibytes, lines) = (limits::INCLUDES, limits::FILE_BYTES >> 20, limits::LINES);
    format!("what is included is past the limit of {files} files, {mebibytes} MiB or {lines} lines")
}

pub fn too_deep() -> String {
    format!("it is past the limit of {} nested includes", limits::INCLUDE_DEPTH)
}

pub fn expand(lines: Vec<Line>, reach: &Reach, tally: Tally) -> Result<Vec<Line>, Refusal> {
    let mut expander = Expander { reach, lines: Vec::with_capacity(lines.len()), tally };
    expander.add(lines, 0)?;
    Ok(expander.lines)
}

struct Expander<'a> {
    reach: &'a Reach,
    lines: Vec<Line>,
    tally: Tally,
}

impl Expander<'_> {
    fn add(&mut self, lines: Vec<Line>, depth: usize) -> Result<(), Refusal> {
        static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
            let number = r"(?:,\s*(0x[0-9a-f]+|[1-9]\d*|0)\s*)?";
            Regex::new(&format!(r#"(?i-u)^((?:\s*[\w.$]+:)*)\s*\.(include|incbin)\s+"([^"\\]*)"\s*{number}{number}(?:$|\#|//|/\*.*\*/\s*$)"#)).expect("valid")
        });
        for mut line in lines {
            let Some(found) = DIRECTIVE.captures(&line.text) else {
                self.lines.push(line);
                continue;
            };
            let read = match depth < limits::INCLUDE_DEPTH {
                true => self.reach.read(Path::new(std::ffi::OsStr::from_bytes(&found[3])), &line.file),
                false => Err(too_deep()),
            };
            let is_text = found[2].eq_ignore_ascii_case(b"include");
            let bytes = read.as_ref().map_or(&[][..], |(_, bytes)| bytes);
            self.tally.add(bytes, is_text).map_err(|cause| line.refusal(cause))?;
            let (labels, mut included) = (found[1].to_vec(), Vec::new());
            match read {
                Ok((path, bytes)) if is_text => (line.text, included) = (labels, Line::all(&path, &bytes)?),
                Ok((_, bytes)) => match part(&bytes, &found) {
                    Some(part) => line.text = [labels, as_string(part)].concat(),
                    None => line.condemn("the file is too short"),
                },
                Err(cause) => line.condemn(&cause),
            }
            self.lines.push(line);
            self.add(included, depth + 1)?;
        }
        Ok(())
    }
}

/// What `.incbin` takes, given how much to skip and a count.
fn part<'a>(bytes: &'a [u8], directive: &Captures) -> Option<&'a [u8]> {
    let [skipped, count] = [4, 5].map(|group| {
        let digits =
            directive.get(group).map_or("0".into(), |digits| String::from_utf8_lossy(digits.as_bytes()).to_lowercase());
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| usize::from_str_radix(hex, 16)).ok()
    });
    let rest = bytes.get(skipped?..)?;
    if count? == 0 { Some(rest) } else { rest.get(..count?) }
}

fn as_string(bytes: &[u8]) -> Vec<u8> {
    let escaped = bytes.iter().flat_map(|byte| [b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]);
    b" .ascii \"".iter().copied().chain(escaped).chain([b'"']).collect()
}
