//! Runs an assembler or a preprocessor on untrusted text.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use regex::Regex;

use super::limits;
use crate::system;
use crate::tools;

const FIRST_FREE_DESCRIPTOR: i32 = 3;
const MOST_MESSAGE_BYTES: u64 = 1 << 20;

pub enum Outcome {
    Finished,
    /// With what it printed.
    Failed(String),
    /// With a whole cause, fit for a refusal.
    PastLimit(String),
}

/// `text` is its standard input. Unless it `opens_files`, it has room for just one: the output, which an assembler
/// holds open as it reads. So no macro can spell out a directive that reads another.
/// It is stopped, and has failed, once it prints a line that `last_straw` matches.
pub fn run(command: &mut Command, text: &[u8], opens_files: bool, last_straw: Option<&Regex>) -> Result<Outcome> {
    let mut input = scratch(text)?;
    input.rewind()?;
    let seconds = limits::SECONDS + (text.len() >> 20) as u32;
    // SAFETY: between fork and exec this only makes system calls, and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            system::set_limit(libc::RLIMIT_CORE, 0);
            system::set_limit(libc::RLIMIT_AS, limits::MEMORY_BYTES);
            system::set_limit(libc::RLIMIT_FSIZE, limits::OUTPUT_BYTES);
            system::set_limit(libc::RLIMIT_CPU, seconds.into());
            // For one that waits on a pipe. It is long, since the machine may be busy.
            libc::alarm(6 * seconds);
            if !opens_files {
                libc::fcntl(FIRST_FREE_DESCRIPTOR, libc::F_SETFD, libc::FD_CLOEXEC);
                system::set_limit(libc::RLIMIT_NOFILE, FIRST_FREE_DESCRIPTOR as u64 + 1);
            }
            Ok(())
        });
    }
    let started = tools::prepare(command).stdin(input).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let mut child = started.map_err(|error| tools::cannot_start(command, error))?;
    let (printed, is_stopped) = listen(child.stderr.take().expect("it is piped"), last_straw)?;
    if is_stopped {
        child.kill()?;
    }
    let status = child.wait()?;
    let is_starved = ["out of memory", "memory exhausted", "bad_alloc", "Cannot allocate memory"]
        .iter()
        .any(|sign| printed.contains(sign));
    let past = |what: String| Outcome::PastLimit(format!("it expands too far, past the limit of {what}"));
    Ok(match status.signal() {
        _ if is_stopped => Outcome::Failed(printed),
        _ if status.success() => Outcome::Finished,
        Some(libc::SIGXFSZ) => past(format!("{} MiB of output", limits::OUTPUT_BYTES >> 20)),
        Some(libc::SIGXCPU | libc::SIGKILL | libc::SIGALRM) => past(format!("{seconds} seconds")),
        _ if is_starved => past(format!("{} GiB of memory", limits::MEMORY_BYTES >> 30)),
        _ => Outcome::Failed(printed),
    })
}

/// The start of what a tool prints, and whether the last straw came before its end.
fn listen(messages: impl Read, last_straw: Option<&Regex>) -> std::io::Result<(String, bool)> {
    let (mut start, mut printed) = (BufReader::new(messages).take(MOST_MESSAGE_BYTES), String::new());
    for line in start.by_ref().split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned() + "\n";
        printed += &line;
        if last_straw.is_some_and(|pattern| pattern.is_match(&line)) {
            return Ok((printed, true));
        }
    }
    std::io::copy(&mut start.into_inner(), &mut std::io::sink()).map(|_| (printed, false))
}

fn scratch(bytes: &[u8]) -> Result<File> {
    let file = tempfile::tempfile().and_then(|mut file| file.write_all(bytes).map(|()| file));
    file.with_context(|| format!("cannot write in {}", std::env::temp_dir().display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_stopped_at_the_last_straw() {
        let mut endless = Command::new("sh");
        endless.args(["-c", "echo warning >&2; echo error >&2; while :; do :; done"]);
        let outcome = run(&mut endless, b"", true, Some(&Regex::new("^error").unwrap())).unwrap();
        assert!(matches!(outcome, Outcome::Failed(printed) if printed == "warning\nerror\n"));
    }
}
