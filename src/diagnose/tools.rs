//! Whether the programs that a description names are there.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::isa::Isa;
use crate::tools::{self, Compiler};

pub fn check(isa: &Isa) -> Result<()> {
    let tools = &isa.description.tools;
    let programs =
        tools.assemblers.iter().map(|words| &words[0]).chain([&tools.compiler]).chain(isa.emulator().first());
    let missing = programs.filter_map(|program| tools::attempt(Command::new(program).arg("--version")).err());
    let missing = Vec::from_iter(missing.map(|error| error.to_string()).collect::<BTreeSet<_>>());
    ensure!(missing.is_empty(), "{}", missing.join("\n"));
    Compiler::ALL.into_iter().try_for_each(|compiler| tools::require_sysroot(isa, compiler.start(isa, "")))
}
