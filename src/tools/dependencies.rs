//! Asks compilers and linkers which files they read.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use anyhow::Result;
use regex::bytes::Regex;

use super::command::{attempt, gcc, run};
use crate::isa::Isa;
use crate::system;

static HEADERS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Returns what `compiler` wrote, and notes as inputs the files that it read.
pub(super) fn compile(compiler: &mut Command) -> Result<Vec<u8>> {
    let list = tempfile::NamedTempFile::new()?.into_temp_path();
    let output = run(compiler.args(["-o", "-", "-MD", "-MF"]).arg(&list));
    // One that failed may have listed none.
    let mut files = prerequisites(&std::fs::read(&list).unwrap_or_default());
    files.iter().for_each(|file| system::note_input(file));
    files.retain(|file| file.extension().is_some_and(|found| found == "h"));
    HEADERS.lock().expect("no holder panics").extend(files);
    output
}

/// Those that any call of [`compile`] has read.
pub(super) fn headers_read() -> BTreeSet<PathBuf> {
    HEADERS.lock().expect("no holder panics").clone()
}

/// Runs `link` with `arguments` and some more, and notes as inputs the files that they lead the C compiler to.
pub fn noting_link_inputs<T>(
    isa: &Isa,
    mut arguments: Vec<String>,
    link: impl FnOnce(Vec<String>) -> Result<T>,
) -> Result<T> {
    note_named(&arguments);
    // With several C files, a list made on the way would be only that of the last.
    let rules = attempt(gcc(isa).args(&arguments).args(["-M", "-o", "-"]))?.stdout;
    prerequisites(&rules).iter().for_each(|file| system::note_input(file));

    let list = tempfile::NamedTempFile::new()?.into_temp_path();
    arguments.extend(["-Xlinker".into(), format!("--dependency-file={}", list.display())]);
    let linked = link(arguments)?;
    // Each file also gets a line as a target. GNU's linker does not escape its name, and others do.
    for name in system::read(&list)?.split(|&byte| byte == b'\n').filter_map(|line| line.strip_suffix(b":")) {
        system::note_input(&path(name));
        system::note_input(&unescaped(name));
    }
    Ok(linked)
}

/// No tool lists a file of arguments, or assembly that needs no preprocessor.
fn note_named(arguments: &[String]) {
    let (mut to_do, mut seen) = (arguments.to_vec(), Vec::new());
    while let Some(argument) = to_do.pop() {
        if let Some(name) = argument.strip_prefix('@').filter(|_| !seen.contains(&argument)) {
            let text = system::read(name.as_ref()).unwrap_or_default();
            to_do.extend(shlex::Shlex::new(&String::from_utf8_lossy(&text)));
            seen.push(argument);
        } else if argument.starts_with("-W") {
            to_do.extend(argument.split(',').filter(|part| part.starts_with('@')).map(String::from));
        } else if argument.ends_with(".s") {
            system::note_input(Path::new(&argument));
        }
    }
}

/// `rules` are for `make`.
fn prerequisites(rules: &[u8]) -> Vec<PathBuf> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)(?:\\ |[^ \n])+").expect("valid"));
    let words = WORD.find_iter(rules).map(|word| word.as_bytes());
    words.filter(|word| !word.ends_with(b":")).map(unescaped).collect()
}

fn unescaped(name: &[u8]) -> PathBuf {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\([ #])|\$(\$)").expect("valid"));
    path(&ESCAPE.replace_all(name, &b"$1$2"[..]))
}

fn path(name: &[u8]) -> PathBuf {
    OsString::from_vec(name.into()).into()
}
