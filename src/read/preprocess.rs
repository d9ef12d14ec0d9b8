//! Runs the C preprocessor on a `.S` file, and keeps each line's origin.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use regex::bytes::{Captures, Regex};

use super::confined::{self, Outcome};
use super::includes::{Reach, Tally, too_deep};
use super::limits;
use crate::isa::Isa;
use crate::program::Line;
use crate::refusal::{Refusal, Refusals};
use crate::system;
use crate::tools;

const STANDARD_INPUT: &str = "<stdin>";
/// The flag of a line marker that goes into a file. The other comes back from one.
const ENTERS: &[u8] = b"1";
/// With `-dE`, Clang leaves an `#embed` in place and adds this. No marker would show where its bytes came from.
const AFTER_EMBED: &[u8] = b"/* clang -E -dE */";
const NO_EMBED: &str = "`#embed` is not supported; use `.incbin`";
/// Where the system's headers are, which any file may include.
const SYSTEM_FOLDER: &str = "/usr";
const OUT_OF_REACH: &str = "it includes a file outside the input's folder; name that file's folder with -I";

/// A file that the preprocessor went into.
pub(super) struct Inclusion {
    file: PathBuf,
    depth: usize,
    /// The input's line that led to it.
    number: usize,
}

/// `path` names the file that `lines` came from. A definition is `NAME` or `NAME=VALUE`.
pub fn preprocess(
    isa: &Isa,
    path: &Path,
    lines: &[Line],
    reach: &Reach,
    definitions: &[String],
    tally: &mut Tally,
) -> Result<Vec<Line>> {
    let scratch = tempfile::tempdir()?;
    let (mut clang, output) = (tools::clang(isa), scratch.path().join("output.s"));
    // Its own folder is searched first, and must be empty.
    clang
        .current_dir(&scratch)
        .args(["-E", "-w", "-Xclang", "-dE", "-fno-crash-diagnostics", "-x", "assembler-with-cpp", "-", "-o"])
        .arg(&output);
    for folder in reach.folders() {
        clang.arg("-I").arg(std::path::absolute(folder)?);
    }
    clang.args(definitions.iter().map(|definition| format!("-D{definition}")));
    let text: Vec<u8> = lines.iter().flat_map(|line| line.text.iter().chain(b"\n")).copied().collect();
    let refusal = match confined::run(&mut clang, &text, true, None)? {
        Outcome::Finished => {
            let (output, included) = with_origins(Line::all(path, &system::read(&output)?).map_err(Refusals::from)?);
            let fault = |inclusion: &Inclusion| {
                let cause = inclusion.admit(reach, tally).err()?;
                Some(lines[inclusion.number.clamp(1, lines.len()) - 1].refusal(cause))
            };
            let embedding =
                || output.iter().find(|line| line.text.ends_with(AFTER_EMBED)).map(|line| line.refusal(NO_EMBED));
            let Some(refusal) = included.iter().find_map(fault).or_else(embedding) else { return Ok(output) };
            refusal
        }
        Outcome::PastLimit(cause) => Refusal::of_file(path, cause),
        Outcome::Failed(messages) => complaint(&messages, lines, reach),
    };
    Err(Refusals::from(refusal).into())
}

fn is_allowed(file: &Path, reach: &Reach) -> bool {
    reach.holds(file)
        || file
            .canonicalize()
            .is_ok_and(|real| real.starts_with(SYSTEM_FOLDER) && real.extension().is_some_and(|found| found == "h"))
}

impl Inclusion {
    fn admit(&self, reach: &Reach, tally: &mut Tally) -> Result<(), String> {
        if !is_allowed(&self.file, reach) {
            return Err(OUT_OF_REACH.into());
        }
        if self.depth > limits::INCLUDE_DEPTH {
            return Err(too_deep());
        }
        // A pipe has been drained.
        let bytes = self.file.is_file().then(|| limits::read_limited(&self.file)).transpose();
        let cause = |error: anyhow::Error| error.to_string();
        tally.add(&bytes.map_err(cause)?.unwrap_or_default(), true)
    }
}

pub(super) fn with_origins(output: Vec<Line>) -> (Vec<Line>, Vec<Inclusion>) {
    static MARKER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)^\# (\d+) "(.*)"(?: ([12]))?( \d)*$"#).expect("valid"));
    let input = output[0].file.clone();
    let (mut lines, mut file, mut number, mut own_number) = (Vec::new(), input.clone(), 1usize, 1);
    let (mut included, mut depth) = (Vec::new(), 0usize);
    for line in output {
        let Some(marker) = MARKER.captures(&line.text) else {
            lines.push(Line { file: file.clone(), number, ..line });
            number = number.saturating_add(1);
            own_number = if file == input { number } else { own_number };
            continue;
        };
        let name = unescaped(&marker[2]);
        match marker.get(3).map(|flag| flag.as_bytes()) {
            Some(ENTERS) => {
                depth += 1;
                included.extend(name.exists().then(|| Inclusion { file: name.clone(), depth, number: own_number }));
            }
            Some(_) => depth = depth.saturating_sub(1),
            None => {}
        }
        file = if name == Path::new(STANDARD_INPUT) { input.clone() } else { Arc::from(name) };
        number = String::from_utf8_lossy(&marker[1]).parse().unwrap_or(1);
        own_number = if file == input { number } else { own_number };
    }
    (lines, included)
}

fn unescaped(name: &[u8]) -> PathBuf {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\\(?:([0-3][0-7]{2})|(.))").expect("valid"));
    let byte = |found: &Captures| match found.get(1) {
        Some(octal) => [octal.as_bytes().iter().fold(0, |value, digit| value * 8 + (digit - b'0'))],
        None if &found[2] == b"n" => *b"\n",
        None if &found[2] == b"t" => *b"\t",
        None => [found[2][0]],
    };
    OsString::from_vec(ESCAPE.replace_all(name, byte).into_owned()).into()
}

/// The first error, at the input's line that led to it. Nothing is quoted from a file out of reach.
fn complaint(messages: &str, lines: &[Line], reach: &Reach) -> Refusal {
    let pattern = |text| regex::Regex::new(text).expect("valid");
    let number = pattern(r"<stdin>:(\d+)").captures(messages).and_then(|found| found[1].parse().ok());
    let line = &lines[number.unwrap_or(1usize).clamp(1, lines.len()) - 1];
    line.refusal(match pattern(r"(?m)^(.*?):(\d+):\d+: (?:fatal )?error: (.*)$").captures(messages) {
        Some(found)
            if found[3].ends_with("file not found")
                && (&found[1] == STANDARD_INPUT || is_allowed(found[1].as_ref(), reach)) =>
        {
            format!("{}; name its folder with -I", &found[3])
        }
        Some(found) if &found[1] == STANDARD_INPUT => found[3].into(),
        Some(found) if is_allowed(found[1].as_ref(), reach) => format!("{}:{}: {}", &found[1], &found[2], &found[3]),
        Some(_) => OUT_OF_REACH.into(),
        None => "the preprocessor failed".into(),
    })
}
