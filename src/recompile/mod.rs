//! Turns a lifted module into code for a target: adds the target's part of the libc boundary,
//! optimises, generates code and links.

mod boundary;
mod metadata;

use std::process::Command;

use anyhow::{Context as _, Result, anyhow, ensure};
use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::module::{FlagBehavior, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{FileType, RelocMode, Target, TargetMachine, TargetMachineOptions, TargetTriple};

use crate::compose::parse_and_verify;
use crate::isa::Isa;
use crate::read::initialize_llvm;
use crate::system;
use metadata::Metadata;

/// What [`recompile`] makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Emit {
    /// A linked executable
    #[default]
    Exe,
    /// An object file
    Obj,
    /// Assembly
    Asm,
    /// Optimised LLVM IR for the target
    Llvm,
}

/// How hard LLVM optimises, as with a C compiler's `-O`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Level {
    #[value(name = "0")]
    O0,
    #[value(name = "1")]
    O1,
    #[default]
    #[value(name = "2")]
    O2,
    #[value(name = "3")]
    O3,
    #[value(name = "s")]
    Os,
    #[value(name = "z")]
    Oz,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecompileOptions {
    pub emit: Emit,
    pub level: Level,
    /// Passed to the target's C compiler when it links.
    pub linker_arguments: Vec<String>,
}

/// Recompiles the lifted module `ir`, which messages call `name`, and returns the output file's bytes.
pub fn recompile(ir: &[u8], name: &str, target: &Isa, options: &RecompileOptions) -> Result<Vec<u8>> {
    ensure!(options.emit == Emit::Exe || options.linker_arguments.is_empty(), "linker arguments need --emit exe");
    let context = Context::create();
    let module = parse_and_verify(&context, ir, name)?;
    let metadata = Metadata::read(&module, target).with_context(|| name.to_owned())?;
    let has_main = module.get_function("main").is_some_and(|main| main.count_basic_blocks() > 0);
    ensure!(
        has_main || options.emit != Emit::Exe || !options.linker_arguments.is_empty(),
        "{name} has no `main`; lift the file that holds it too, or use --emit obj"
    );

    let machine = target_machine(target, options.level)?;
    module.set_triple(&machine.get_triple());
    module.set_data_layout(&machine.get_target_data().get_data_layout());
    boundary::link(&context, &module, &metadata, target)?;
    retarget(&context, &module, target, options.emit);
    let passes = PassBuilderOptions::create();
    let is_fast = matches!(options.level, Level::O2 | Level::O3);
    passes.set_loop_vectorization(is_fast);
    passes.set_loop_slp_vectorization(is_fast);
    module
        .run_passes(&format!("default<{:?}>", options.level), &machine, passes)
        .map_err(|error| anyhow!("{error}"))?;

    let bytes = |kind| {
        let buffer = machine.write_to_memory_buffer(&module, kind).map_err(|error| anyhow!("{error}"))?;
        Ok(buffer.as_slice().to_vec())
    };
    match options.emit {
        Emit::Llvm => Ok(module.print_to_string().to_bytes().to_vec()),
        Emit::Asm => bytes(FileType::Assembly),
        Emit::Obj => bytes(FileType::Object),
        Emit::Exe => link(target, &bytes(FileType::Object)?, metadata.needs_low_addresses, &options.linker_arguments),
    }
}

fn target_machine(isa: &Isa, level: Level) -> Result<TargetMachine> {
    initialize_llvm();
    let (triple, llvm) = (TargetTriple::create(&isa.description.triple), &isa.description.llvm);
    let triple = TargetMachine::normalize_triple(&triple);
    let options = TargetMachineOptions::new()
        .set_cpu(&llvm.cpu)
        .set_features(&llvm.features)
        .set_abi(llvm.abi.as_deref().unwrap_or_default())
        .set_reloc_mode(RelocMode::PIC)
        .set_level(if level == Level::O0 { OptimizationLevel::None } else { OptimizationLevel::Default });
    let target = Target::from_triple(&triple).map_err(|error| anyhow!("{error}"))?;
    target
        .create_target_machine_from_options(&triple, options)
        .with_context(|| format!("LLVM cannot target {}", isa.architecture()))
}

fn retarget<'c>(context: &'c Context, module: &Module<'c>, isa: &Isa, emit: Emit) {
    let llvm = &isa.description.llvm;
    if let Some(abi) = llvm.abi.as_ref().filter(|_| module.get_flag("target-abi").is_none()) {
        module.add_metadata_flag("target-abi", FlagBehavior::Error, context.metadata_string(abi));
    }
    // An executable reaches its thread-local data without a call.
    if emit == Emit::Exe && module.get_flag("PIE Level").is_none() {
        module.add_basic_value_flag("PIE Level", FlagBehavior::Error, context.i32_type().const_int(2, false));
    }
    for function in module.get_functions().filter(|function| function.count_basic_blocks() > 0) {
        for (key, value) in [("target-cpu", &llvm.cpu), ("target-features", &llvm.features)] {
            function.add_attribute(AttributeLoc::Function, context.create_string_attribute(key, value));
        }
    }
}

fn link(isa: &Isa, object: &[u8], needs_low_addresses: bool, arguments: &[String]) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    let (input, output) = (scratch.path().join("lifted.o"), scratch.path().join("program"));
    std::fs::write(&input, object)?;
    let mut linker = Command::new(&isa.description.tools.compiler);
    linker.arg(input).args(needs_low_addresses.then_some("-no-pie")).args(arguments);
    system::run(linker.arg("-lm").arg("-o").arg(&output))?;
    system::read(&output)
}
