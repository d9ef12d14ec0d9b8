//! Clears away the scaffolding that functions are written with.

mod accesses;
mod counters;
mod exits;
mod frames;
mod parts;
mod pointers;
mod preheaders;

use anyhow::{Context as _, Result, anyhow};
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{TargetMachine, TargetMachineOptions};
use inkwell::values::BasicValue;

pub use frames::SEPARABLE;

use crate::headers::Externals;
use crate::llvm::value::{Editor, Value, functions};
use crate::llvm::{self, parse_and_verify};

/// Marks a load that is to stay volatile only if its value goes nowhere, since LLVM would then drop it, and its fault.
pub const MAY_FAULT: &str = "forklift.may_fault";

/// These show which values go nowhere.
const FIRST_PASSES: &str = "function(sroa,instsimplify,adce)";
/// None of these changes what a function does or how its loops run, and none brings in a target.
const PASSES: &str = "always-inline,function(early-cse,simplifycfg,adce,instcombine<no-verify-fixpoint>)";
const POLISH: &str = "function(sroa,adce,early-cse,sccp,reassociate,correlated-propagation,\
                      instcombine<no-verify-fixpoint>,simplifycfg<hoist-common-insts;sink-common-insts>,bdce,dse,\
                      early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce)";
/// These ask nothing of what a pointer may alias.
const LAST_PASSES: &str = "function(early-cse,adce)";

/// LLVM verifies the module as it goes.
pub fn tidy(module: &Module, externals: &Externals) -> Result<()> {
    run(module, FIRST_PASSES)?;
    release_used_loads(module);
    run(module, PASSES)?;
    let editor = Editor::new(module);
    frames::run(module, &editor, externals);
    functions(module).into_iter().for_each(|function| counters::run(&editor, function));
    run(module, POLISH)?;
    functions(module).into_iter().for_each(|function| preheaders::run(&editor, function));
    run(module, "function(simplifycfg)")?;
    for function in functions(module) {
        accesses::run(&editor, function);
        pointers::run(&editor, function);
        exits::run(&editor, function);
    }
    run(module, LAST_PASSES)?;
    drop_unused_messages(module);
    Ok(())
}

/// The same for `text`, which must have no debug information. Each function is tidied knowing less of the others.
pub fn in_parts<'c>(context: &'c Context, text: &str, name: &str, externals: &Externals) -> Result<Module<'c>> {
    let tidy_part = |context: &Context, part: &str| {
        let module = parse(context, part, name)?;
        tidy(&module, externals).map(|()| module.to_string())
    };
    let module = parse(context, &parts::tidied(text, tidy_part)?, name)?;
    // This drops the helpers that the parts have inlined.
    llvm::run_passes(&module, "always-inline", &machine()?, PassBuilderOptions::create())?;
    drop_unused_messages(&module);
    Ok(module)
}

pub fn is_large(text: &str) -> bool {
    text.lines().nth(parts::LINES_PER_PART).is_some()
}

/// They are those of stops that LLVM has shown cannot happen.
fn drop_unused_messages(module: &Module) {
    for text in module.get_globals().filter(|global| global.get_linkage() == Linkage::Private).collect::<Vec<_>>() {
        if text.as_pointer_value().get_first_use().is_none() {
            // SAFETY: nothing refers to it.
            unsafe { text.delete() };
        }
    }
}

pub fn parse<'c>(context: &'c Context, text: &str, name: &str) -> Result<Module<'c>> {
    parse_and_verify(context, text.as_bytes(), name).context("forklift wrote IR that LLVM rejects, which is a bug")
}

fn run(module: &Module, passes: &str) -> Result<()> {
    llvm::run_passes(module, passes, &machine()?, PassBuilderOptions::create())?;
    module.verify().map_err(|error| anyhow!("{error}"))
}

fn machine() -> Result<TargetMachine> {
    llvm::target_machine(&TargetMachine::get_default_triple(), TargetMachineOptions::new())
}

fn release_used_loads(module: &Module) {
    let mark = module.get_context().get_kind_id(MAY_FAULT);
    for load in functions(module).into_iter().flat_map(Value::instructions).filter(|found| found.take_mark(mark)) {
        load.set_volatile(load.users().next().is_none());
    }
}
