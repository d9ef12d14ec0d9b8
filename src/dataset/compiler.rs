//! The two C compilers whose output is learned from and tested on.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::isa::Isa;
use crate::system;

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

    pub fn command(self, isa: &Isa) -> Vec<String> {
        match self {
            Compiler::Gcc => vec![isa.description.tools.compiler.clone()],
            Compiler::Clang => vec![system::CLANG.to_owned(), format!("--target={}", isa.description.triple)],
        }
    }

    /// `flags` are separated by spaces.
    pub fn start(self, isa: &Isa, flags: &str) -> Command {
        let words = self.command(isa);
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(flags.split_whitespace()).arg("-w");
        command
    }

    pub fn assembly(self, isa: &Isa, source: &Path, flags: &str) -> Result<Vec<u8>> {
        system::run(self.start(isa, flags).args(["-S", "-o", "-"]).arg(source))
    }
}
