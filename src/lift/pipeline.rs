//! The middle of a lift, from a program to LLVM's IR.
//!
//! ```text
//! Program ─ recover ─► Module ─ passes ─► Module ─ emit ─► text ─ tidy ─► LLVM
//!              ▲▼
//!            effects
//! ```

use std::time::Instant;

use anyhow::{Context as _, Result};
use inkwell::context::Context;

use super::effects::Effects;
use super::observer::{Observer, RECOVER};
use crate::emit::{Style, emit, tidy};
use crate::headers::Externals;
use crate::ir::{Function, Module, Operation, verify};
use crate::isa::SlotSet;
use crate::passes::PASSES;
use crate::program::Place;
use crate::recover::recover;

/// A module that is ready to be written, or that has faults.
pub fn analyse<'a>(
    effects: &mut Effects<'a>,
    externals: &'a Externals,
    is_single_threaded: bool,
    observer: &mut Observer,
) -> Result<Module<'a>> {
    // Which flags are read shows only once the passes have run, and may call for better effects. So does any use of the
    // floating-point environment.
    loop {
        let mut module = functions(effects, externals, observer)?;
        module.process.is_single_threaded = is_single_threaded;
        module.process.uses_environment = effects.uses_environment;
        observer.see(RECOVER, &module);
        for pass in PASSES {
            observer.time(pass.name, || (pass.run)(&mut module));
            observer.see(pass.name, &module);
        }
        if module.process.uses_environment && !effects.uses_environment {
            observer.time("effects", || effects.use_environment())?;
        } else if !observer.time("effects", || effects.retry(shortcomings(effects, &module, true)))? {
            observer.time("verify", || verify(&module)).context("forklift's own IR is ill-formed, which is a bug")?;
            return Ok(module);
        }
    }
}

/// A module on which no pass has run. Only instructions that are reached get a second try for an effect.
pub fn functions<'a>(
    effects: &mut Effects<'a>,
    externals: &'a Externals,
    observer: &mut Observer,
) -> Result<Module<'a>> {
    loop {
        let start = Instant::now();
        let module = recover(effects.done.program, externals, effects)?;
        let translating = std::mem::take(&mut effects.time_spent);
        observer.add("effects", translating);
        observer.add(RECOVER, start.elapsed().saturating_sub(translating));
        if !observer.time("effects", || effects.retry(shortcomings(effects, &module, false)))? {
            return Ok(module);
        }
    }
}

/// The module as LLVM's, tidied and verified.
pub fn write<'c>(
    context: &'c Context,
    module: &Module,
    style: Style,
    observer: &mut Observer,
) -> Result<inkwell::module::Module<'c>> {
    let text = observer.time("emit", || emit(module, style));
    let name = module.program.sources.values().next().and_then(|source| source.path.file_name()).unwrap_or_default();
    let name = name.to_string_lossy();
    observer.time("tidy", || {
        if module.program.is_linked() && !style.has_debug_info && tidy::is_large(&text) {
            return tidy::in_parts(context, &text, &name, module.externals);
        }
        let written = tidy::parse(context, &text, &name)?;
        tidy::tidy(&written, module.externals).map(|()| written)
    })
}

/// The instructions that need a better effect, each with the flags that it must give.
/// An unknown flag is one that is read only once the module `is_pruned`, but for those that the ABI has clear.
fn shortcomings(effects: &Effects, module: &Module, is_pruned: bool) -> Vec<(Place, SlotSet)> {
    let operations = module.functions.values().flat_map(Function::operations);
    let read = |found: &Operation| {
        if is_pruned { found.unknown_flags() } else { found.unknown_flags() & module.isa.abi.cleared }
    };
    let short = operations.filter(|found| found.refusal.is_some() || !read(found).is_empty());
    let lacks_effect = |place: &Place| effects.done.operation(&effects.done.instructions[place]).refusal.is_some();
    let stopped =
        module.functions.values().flat_map(|function| &function.stops).map(|stop| stop.place).filter(lacks_effect);
    short
        .map(|operation| (operation.span.start, read(operation)))
        .chain(stopped.map(|place| (place, SlotSet::EMPTY)))
        .collect()
}
