//! The function unit: the model writes each function again, and its guess is used if it is proved to do the same.
//!
//! ```text
//! LLVM function ─► draft ─ model ─► guesses ─ tidy ─► candidates ─ proof ─► LLVM function
//! ```

mod adopt;
mod draft;
pub mod guesser;
mod guided;
mod install;
pub mod judge;
mod published;
mod source_ir;
mod standing;
#[cfg(test)]
mod tests;

use anyhow::{Result, anyhow};
use cranelift_entity::PrimaryMap;
use inkwell::context::Context;
use rayon::prelude::*;

pub use draft::Draft;
pub use source_ir::SourceIr;
pub use standing::Standing;

use crate::emit::Names;
use crate::ir::{FunctionId, Module};
use crate::read::Lister;
use guesser::{Guesser, Subject};
use judge::Candidate;

pub const REFUSED: &str = "it was refused";

/// For each function of `module`, its draft in `written`, or why no guess could take its place.
pub fn drafts(
    written: &inkwell::module::Module,
    module: &Module,
) -> PrimaryMap<FunctionId, Result<Draft, &'static str>> {
    let names = Names::of(module);
    let draft = |id: FunctionId| match module.functions[id].faults[..] {
        // Such a frame has volatile accesses of its own, which would be blamed on threads.
        [] if module.functions[id].stack.is_dynamic => Err("its frame has no fixed size, or extra alignment"),
        [] => Draft::read(written, names.function(id)),
        _ => Err(REFUSED),
    };
    module.functions.keys().map(draft).collect()
}

/// Replaces functions in `written`, and returns the name and the standing of each. Without `gamma` nothing is repaired.
pub fn rewrite<'c>(
    context: &'c Context,
    written: &inkwell::module::Module<'c>,
    module: &Module,
    guesser: &Guesser,
    gamma: Option<f32>,
) -> Result<Vec<(String, Standing)>> {
    let (drafts, lister) = (Vec::from_iter(drafts(written, module)), Lister::new(module.program));
    let choose = |(id, draft): &(FunctionId, Result<Draft, &'static str>)| {
        let draft = draft.as_ref().map_err(|cause| Standing::Instructions(cause))?;
        let subject = Subject { draft, function: &module.functions[*id], lister: &lister };
        let guesses = guesser.guess(&subject).map_err(Standing::Instructions)?;
        let finished = guesses.iter().filter_map(|guess| guess.finished(&subject, gamma));
        judge::choose(draft, finished.filter_map(|guess| Candidate::new(draft, &guess)).collect())
    };
    let (chosen, mut standings): (Vec<_>, _) = (drafts.par_iter().with_max_len(1).map(choose).collect(), Vec::new());
    for ((id, draft), chosen) in drafts.iter().zip(chosen) {
        if let (Ok(draft), Ok(candidate)) = (draft, &chosen) {
            install::install(context, written, draft, candidate)?;
        }
        standings.push((module.functions[*id].name.clone(), chosen.err().unwrap_or(Standing::Proved)));
    }
    written
        .verify()
        .map_err(|error| anyhow!("the model's functions do not fit the module, which is a bug: {error}"))?;
    Ok(standings)
}
