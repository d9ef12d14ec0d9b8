//! Instruments a module with AddressSanitizer.

use std::path::Path;

use anyhow::{Result, ensure};
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::{Linkage, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::TargetMachine;
use inkwell::values::GlobalValue;

use crate::isa::Isa;
use crate::{llvm, tools};

/// Has GCC link the runtime.
pub const LINKER_FLAG: &str = "-fsanitize=address";
const RUNTIME: &str = "libasan.so";

const OPTIONS: [&str; 2] = [
    // Frames must stay side by side on the real stack: they grow in pieces, and callees read their callers'.
    "-asan-stack=0",
    // This would put each variable in a section group of its name, which not every assembler can read.
    "-asan-globals-live-support=0",
];

/// The linker would only name the files that it misses, and after all the compiling.
pub fn require_runtime(isa: &Isa) -> Result<()> {
    let found = tools::run(tools::gcc(isa).arg(format!("-print-file-name={RUNTIME}")))?;
    ensure!(
        Path::new(String::from_utf8_lossy(&found).trim_end()).is_absolute(),
        "AddressSanitizer's runtime for {} is not installed: {} finds no {RUNTIME}; \
         install that compiler's libasan, or use --emit obj and link elsewhere",
        isa.architecture(),
        isa.description.tools.compiler
    );
    Ok(())
}

/// The checks go in after `optimise` has run, but it must know of them, or it would add loads that fail them.
pub fn addresses(module: &Module, machine: &TargetMachine, optimise: impl FnOnce() -> Result<()>) -> Result<()> {
    mark_functions(module);
    // LLVM drops a store to a private variable that is never read, and the block it pointed to would seem leaked.
    let is_root = |variable: &GlobalValue| variable.get_linkage() == Linkage::Internal && !variable.is_constant();
    let roots: Vec<GlobalValue> = module.get_globals().filter(is_root).collect();
    roots.iter().for_each(|root| root.set_linkage(Linkage::External));
    optimise()?;
    roots.iter().for_each(|root| root.set_linkage(Linkage::Internal));

    OPTIONS.into_iter().for_each(llvm::set_option);
    llvm::run_passes(module, "asan", machine, PassBuilderOptions::create())
}

fn mark_functions(module: &Module) {
    let context = module.get_context();
    let attributes = [
        context.create_enum_attribute(Attribute::get_named_enum_kind_id("sanitize_address"), 0),
        // The runtime traces the stack by frame pointers at an allocation.
        context.create_string_attribute("frame-pointer", "all"),
    ];
    for function in module.get_functions().filter(|function| function.count_basic_blocks() > 0) {
        attributes.iter().for_each(|&attribute| function.add_attribute(AttributeLoc::Function, attribute));
    }
}
