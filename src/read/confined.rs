//! Runs an assembler or a preprocessor on untrusted text.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use anyhow::{Context, Result};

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
pub fn run(command: &mut Command, text: &[u8], opens_files: bool) -> Result<Outcome> {
    let (mut input, mut messages) = (scratch(text)?, scratch(&[])?);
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
    command.env("LC_ALL", "C").stdin(input).stdout(messages.try_clone()?).stderr(messages.try_clone()?);
    let status = command.status().map_err(|error| tools::cannot_start(command, error))?;
    let mut printed = Vec::new();
    messages.rewind().and_then(|()| messages.take(MOST_MESSAGE_BYTES).read_to_end(&mut printed))?;
    let printed = String::from_utf8_lossy(&printed).into_owned();
    let is_starved = ["out of memory", "memory exhausted", "bad_alloc", "Cannot allocate memory"]
        .iter()
        .any(|sign| printed.contains(sign));
    let past = |what: String| Outcome::PastLimit(format!("it expands too far, past the limit of {what}"));
    Ok(match status.signal() {
        _ if status.success() => Outcome::Finished,
        Some(libc::SIGXFSZ) => past(format!("{} MiB of output", limits::OUTPUT_BYTES >> 20)),
        Some(libc::SIGXCPU | libc::SIGKILL | libc::SIGALRM) => past(format!("{seconds} seconds")),
        _ if is_starved => past(format!("{} GiB of memory", limits::MEMORY_BYTES >> 30)),
        _ => Outcome::Failed(printed),
    })
}

fn scratch(bytes: &[u8]) -> Result<File> {
    let file = tempfile::tempfile().and_then(|mut file| file.write_all(bytes).map(|()| file));
    file.with_context(|| format!("cannot write in {}", std::env::temp_dir().display()))
}
