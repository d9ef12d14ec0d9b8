//! Clears away the scaffolding that functions are written with.

use anyhow::{Context as _, Result, anyhow};
use inkwell::context::Context;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{Target, TargetMachine, TargetMachineOptions};

use super::parse_and_verify;
use crate::read::initialize_llvm;

/// None of these changes what a function does or how its loops run, and none brings in a target.
const PASSES: &str = "function(mem2reg),always-inline,function(early-cse,simplifycfg,adce,instcombine<no-verify-fixpoint>,\
    sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce)";

/// Returns the module's text, verified by LLVM.
pub fn tidy(text: &str, name: &str) -> Result<String> {
    let context = Context::create();
    let module = parse_and_verify(&context, text.as_bytes(), name)
        .context("forklift wrote IR that LLVM rejects, which is a bug")?;
    initialize_llvm();
    let host = TargetMachine::get_default_triple();
    let target = Target::from_triple(&host).map_err(|error| anyhow!("{error}"))?;
    let machine = target
        .create_target_machine_from_options(&host, TargetMachineOptions::new())
        .context("LLVM has no host target")?;
    module
        .run_passes(PASSES, &machine, PassBuilderOptions::create())
        .and_then(|()| module.verify())
        .map_err(|error| anyhow!("{error}"))?;
    Ok(module.print_to_string().to_string())
}
