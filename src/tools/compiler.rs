//! The two C compilers whose output is learned from and tested on.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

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
        let mut command = if self == Compiler::Gcc { super::gcc(isa) } else { super::clang(isa) };
        command.args(flags.split_whitespace()).arg("-w");
        command
    }

    pub fn assembly(self, isa: &Isa, source: &Path, flags: &str) -> Result<Vec<u8>> {
        super::compile(self.start(isa, flags).arg("-S").arg(source))
    }
}
