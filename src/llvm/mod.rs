//! What every stage that uses LLVM needs of it.

pub mod text;
pub mod value;

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fmt::Write;
use std::sync::{Mutex, Once};

use anyhow::{Context as _, Result, anyhow};
use inkwell::context::Context;
use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{InitializationConfig, Target, TargetMachine, TargetMachineOptions, TargetTriple};
use inkwell::values::InstructionValue;

/// What all the 64-bit little-endian targets have in common.
pub const DATA_LAYOUT: &str = "e-p:64:64-i64:64-i128:128-n32:64-S128";

/// Registers LLVM's targets. Doing so again would race with threads that are using them.
pub fn initialize() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| Target::initialize_all(&InitializationConfig::default()));
}

/// Reads IR, as text or bitcode. `name` is for messages.
pub fn parse_and_verify<'c>(context: &'c Context, ir: &[u8], name: &str) -> Result<Module<'c>> {
    let buffer = MemoryBuffer::create_from_memory_range_copy(ir, name);
    let module = context
        .create_module_from_ir(buffer)
        .map_err(|error| anyhow!("{}", error.to_string_lossy().replacen(" error:", "", 1).trim_end()))?;
    module.verify().map_err(|error| anyhow!("{name}: {}", error.to_string_lossy().trim_end()))?;
    Ok(module)
}

pub fn target_machine(triple: &TargetTriple, options: TargetMachineOptions) -> Result<TargetMachine> {
    initialize();
    let target = Target::from_triple(triple).map_err(|error| anyhow!("{error}"))?;
    target.create_target_machine_from_options(triple, options).with_context(|| format!("LLVM cannot target {triple}"))
}

pub fn run_passes(module: &Module, passes: &str, machine: &TargetMachine, options: PassBuilderOptions) -> Result<()> {
    module.run_passes(passes, machine, options).map_err(|error| anyhow!("{error}"))
}

/// Options hold for the whole process, and each is set once.
pub fn set_option(option: &str) {
    static SET: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut set = SET.lock().expect("setting an option does not panic");
    if set.insert(option.into()) {
        let option = CString::new(option).expect("descriptions hold no NUL");
        // SAFETY: there are as many strings as it is told, and they outlive the call.
        unsafe { LLVMParseCommandLineOptions(2, [c"forklift".as_ptr(), option.as_ptr()].as_ptr(), c"".as_ptr()) };
    }
}

/// Any bytes as an LLVM string, so that no name can be read as syntax.
pub fn quoted(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::from('"');
    for &byte in bytes.as_ref() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:02X}"),
        }
    }
    text + "\""
}

pub fn instructions<'c>(module: &Module<'c>) -> Vec<InstructionValue<'c>> {
    let blocks = module.get_functions().flat_map(|function| function.get_basic_blocks());
    blocks.flat_map(|block| block.get_instructions()).collect()
}
