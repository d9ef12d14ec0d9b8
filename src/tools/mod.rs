//! Compilers, assemblers and emulators.

mod compiler;
mod dependencies;
mod header_cache;

use std::fs;
use std::io::ErrorKind;
use std::process::{Command, Output, Stdio};

use anyhow::{Result, bail};

pub use compiler::Compiler;
use dependencies::compile;
pub use dependencies::noting_link_inputs;
pub use header_cache::HeaderCache;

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

/// Gives C `source` to a compiler, and returns what it wrote.
pub fn compile_text(compiler: &mut Command, source: &str) -> Result<String> {
    let file = tempfile::Builder::new().suffix(".c").tempfile()?;
    fs::write(&file, source)?;
    Ok(String::from_utf8_lossy(&compile(compiler.arg(file.path()))?).into_owned())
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

/// Fails, naming the package, unless `compiler` finds the C library of `isa`.
pub fn require_sysroot(isa: &Isa, mut compiler: Command) -> Result<()> {
    let Err(error) = compile_text(compiler.arg("-E"), "#include <stdio.h>") else { return Ok(()) };
    error.downcast::<Failure>()?;
    let package = isa.description.tools.sysroot_package.as_deref().unwrap_or("its libc6-dev package");
    bail!("the C library's headers for {} are not installed; on Debian, install {package}", isa.architecture())
}

/// A compiler's own complaint of a missing header or library does not say what to install.
pub fn or_missing_sysroot<T>(outcome: Result<T>, isa: &Isa, compiler: Command) -> Result<T> {
    outcome.or_else(|error| require_sysroot(isa, compiler).and(Err(error)))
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
