//! Whether all that the compilers write for calls, data, tables and thread-local variables can be read.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::isa::Isa;
use crate::read::{self, Decoder};
use crate::tools::{self, Compiler};

const SAMPLE: &str = include_str!("sample.c");

pub fn check(isa: &'static Isa) -> Result<()> {
    let mut faults = BTreeSet::new();
    for (compiler, level) in
        Compiler::ALL.into_iter().flat_map(|compiler| ["-O0", "-O2"].map(|level| (compiler, level)))
    {
        let assembly = tools::compile_text(compiler.start(isa, level).arg("-S"), SAMPLE)?;
        let program = read::assembly(isa, "sample.s", assembly)?;
        let instructions = Decoder::new(&program).sweep();
        let in_code =
            instructions.iter().filter_map(|found| Some(program.refusal(found.place, found.decoded.as_ref().err()?)));
        // Compilers also put tables among the code, which are no instructions.
        let all = in_code.filter(|refusal| !refusal.source.starts_with('.')).chain(program.refusals.iter().cloned());
        faults.extend(all.map(|refusal| format!("{}, in `{}`", refusal.cause, refusal.source)));
    }
    ensure!(faults.is_empty(), "{}\nsee `relocations.kinds` and `syntax.stand_ins`", Vec::from_iter(faults).join("\n"));
    Ok(())
}
