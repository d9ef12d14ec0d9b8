//! Starts other programs, and says what to install when one is missing.

use std::io::ErrorKind;
use std::process::{Command, Output, Stdio};

use anyhow::{Result, bail};

use crate::isa::Isa;

pub const CLANG: &str = "clang-19";

pub fn gcc(isa: &Isa) -> Command {
    Command::new(&isa.description.tools.compiler)
}

pub fn clang(isa: &Isa) -> Command {
    clang_for(&isa.description.triple)
}

pub fn clang_for(triple: &str) -> Command {
    let mut command = Command::new(CLANG);
    command.arg(format!("--target={triple}"));
    command
}

/// It then complains in English, and keeps its temporary files with this program's.
pub fn prepare(command: &mut Command) -> &mut Command {
    command.env("LC_ALL", "C").env("TMPDIR", tempfile::env::temp_dir())
}

/// Runs a program to its end, whatever its exit status.
pub fn attempt(command: &mut Command) -> Result<Output> {
    prepare(command).stdin(Stdio::null()).output().map_err(|error| cannot_start(command, error))
}

/// The complaint of a program that ran, as opposed to one that could not be started.
#[derive(Debug)]
pub struct Failure(String);

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// Runs a program that must succeed, and returns what it printed.
pub fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = attempt(command)?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        bail!(Failure(format!("{} failed:\n{}", command.get_program().display(), complaint.trim_end())));
    }
    Ok(output.stdout)
}

fn package_of(program: &str) -> String {
    let native = format!("{}-linux-gnu", std::env::consts::ARCH);
    match program.rsplit_once('-') {
        _ if program.starts_with("qemu-") => "qemu-user".into(),
        Some((triple, "as")) => format!("binutils-{}", triple.replace('_', "-")),
        Some((triple, "gcc")) if triple == native => "gcc".into(),
        Some((triple, "gcc")) => format!("gcc-{}", triple.replace('_', "-")),
        _ => program.into(),
    }
}

pub fn cannot_start(command: &Command, error: std::io::Error) -> anyhow::Error {
    let program = command.get_program().to_string_lossy();
    match error.kind() {
        ErrorKind::NotFound => {
            anyhow::anyhow!("{program} is not installed; on Debian, install {}", package_of(&program))
        }
        _ => anyhow::anyhow!("cannot run {program}: {error}"),
    }
}
