//! The two C compilers whose output is learned from and tested on.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};

use super::command::{Failure, clang, gcc};
use super::dependencies::compile;
use crate::isa::Isa;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Compiler {
    Gcc,
    Clang,
}

impl Compiler {
    pub const ALL: [Compiler; 2] = [Compiler::Gcc, Compiler::Clang];

    pub fn name(self) -> &'static str {
        match self {
            Compiler::Gcc => "gcc",
            Compiler::Clang => "clang",
        }
    }

    /// `flags` are separated by spaces.
    pub fn start(self, isa: &Isa, flags: &str) -> Command {
        let mut command = if self == Compiler::Gcc { gcc(isa) } else { clang(isa) };
        command.args(flags.split_whitespace()).arg("-w");
        command
    }

    pub fn assembly(self, isa: &Isa, source: &Path, flags: &str) -> Result<Vec<u8>> {
        compile(self.start(isa, flags).arg("-S").arg(source))
    }
}

/// Gives C `source` to a compiler, and returns what it wrote.
pub fn compile_text(compiler: &mut Command, source: &str) -> Result<String> {
    let file = tempfile::Builder::new().suffix(".c").tempfile()?;
    fs::write(&file, source)?;
    Ok(String::from_utf8_lossy(&compile(compiler.arg(file.path()))?).into_owned())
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
