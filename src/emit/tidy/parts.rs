//! Tidies a large module's functions a run at a time, on all cores. LLVM then never holds all of the scaffolding.

use anyhow::Result;
use inkwell::context::Context;
use rayon::prelude::*;

use crate::llvm::quoted;
use crate::llvm::text::{Entity, Kind, Role, Text};
use crate::metadata::DESCRIPTION;

/// Of untidied text, which is about four times as long as what it becomes.
pub const LINES_PER_PART: usize = 30_000;
/// An address in a frame is followed into a function of another part, if that is no longer than this.
const MOST_LINES_SHOWN: usize = 100;

/// `module`, with each function as `tidy` leaves it. That gets the text of a part, and prints what it makes of it.
pub fn tidied(module: &str, tidy: impl Fn(&Context, &str) -> Result<String> + Sync) -> Result<String> {
    let text = Text::of(module);
    let role = |entity: &Entity| match entity.kind {
        Kind::Function if entity.must_be_inlined() => Role::Shown,
        Kind::Function if entity.text.starts_with("define internal") && entity.n_lines() <= MOST_LINES_SHOWN => {
            Role::Shown
        }
        Kind::Function => Role::Declared,
        // It would bring in every function that a pointer may lead to.
        _ if entity.name[1..] == quoted(DESCRIPTION) => Role::Declared,
        // An alias must show what it stands for, or LLVM would take them for two objects.
        _ => Role::Own,
    };
    let tidy_run = |mut run: Vec<usize>| {
        // Tidying would drop these once it has inlined them.
        run.retain(|&index| !text.entities[index].must_be_inlined());
        let part = text.write(&text.excerpt(&run, role), |index| text.entities[index].text.into());
        let printed = tidy(&Context::create(), &part)?;
        let printed = Text::of(&printed);
        let own =
            printed.all(Kind::Function).filter(|&index| !printed.entities[index].text.starts_with("define available"));
        Ok(run.into_iter().zip(own.map(|index| printed.standing_alone(index))).collect())
    };
    let runs: Vec<Vec<(usize, String)>> =
        text.runs(LINES_PER_PART).into_par_iter().map(tidy_run).collect::<Result<_>>()?;
    Ok(text.replacing(runs.into_iter().flatten()))
}
