//! Turns a lifted module into code for a target: adds the target's part of the libc boundary,
//! optimises, generates code and links.

mod boundary;
mod bundle;
mod compile;
mod data_folders;
mod doubts;
mod faithful;
mod growth;
mod inferred;
mod mistaken;
mod options;
mod ordering;
mod parts;
mod sanitize;
mod sums;
mod switches;
mod target;

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::targets::FileType;

pub use bundle::Bundler;
pub use compile::{Unportable, ident};
pub use data_folders::DATA_SUFFIX;
pub use mistaken::reject_other_kinds;
pub use options::{Emit, Level, RecompileOptions, Sanitizer};

use crate::headers::Externals;
use crate::isa::Isa;
use crate::llvm::parse_and_verify;
use crate::llvm::value::resolve_aliases;
use crate::metadata::Metadata;
use crate::system;
use crate::tools;
use compile::{Kind, adapt, full_pipeline, optimise};
use target::Target;

/// Recompiles the lifted module `ir`, which messages call `name`, and returns the output file's bytes.
pub fn recompile(ir: &[u8], name: &str, target: &Isa, options: &RecompileOptions) -> Result<Vec<u8>> {
    ensure!(options.emit == Emit::Exe || options.linker_arguments.is_empty(), "linker arguments need --emit exe");
    target.require_target()?;
    reject_other_kinds(ir, name)?;
    let context = Context::create();
    let module = parse_and_verify(&context, ir, name)?;
    let metadata = Metadata::read(&module).with_context(|| name.to_owned())?;
    ensure!(
        metadata.shares_words.is_empty() || metadata.word_extension == target.abi.word_extension(),
        Unportable(format!(
            "{name}: `{}` shares, through memory, pointers to functions that take or return 32-bit integers; \
             {} and {} pass those differently",
            metadata.shares_words,
            metadata.triple.split('-').next().unwrap_or_default(),
            target.architecture()
        ))
    );
    if metadata.linked.is_some() {
        return Bundler::new(target, options, true)?.recompile(&context, module, &metadata, name);
    }
    let has_main = module.get_function("main").is_some_and(|main| main.count_basic_blocks() > 0);
    ensure!(
        has_main || options.emit != Emit::Exe || !options.linker_arguments.is_empty(),
        "{name} has no `main`; lift the file that holds it too, or use --emit obj"
    );
    if options.sanitize.is_some() && options.emit == Emit::Exe {
        sanitize::require_runtime(target)?;
    }

    let generator = Target::new(target, options)?;
    let is_for_executable = options.emit == Emit::Exe;
    let kind =
        Kind { is_for_executable, is_closed: has_main && is_for_executable && options.linker_arguments.is_empty() };
    adapt(&context, &module, &metadata, &generator, kind, options).with_context(|| name.to_owned())?;
    optimise(&context, &module, &generator, &full_pipeline(options), options).with_context(|| name.to_owned())?;

    let bytes = |kind| generator.emit(&module, kind);
    match options.emit {
        Emit::Llvm => Ok(module.print_to_string().to_bytes().to_vec()),
        Emit::Asm => bytes(FileType::Assembly),
        Emit::Obj => bytes(FileType::Object),
        Emit::Exe => {
            let libraries = companions(&module);
            let generate = |part: &str| {
                generator.emit(&parse_and_verify(&Context::create(), part.as_bytes(), name)?, FileType::Object)
            };
            // The sanitizer adds aliases of its own, which its data refers to.
            let objects = if options.sanitize.is_some() || !parts::is_large(&module) {
                vec![bytes(FileType::Object)?]
            } else {
                resolve_aliases(&module, true);
                parts::compile(module, "", false, generate)?
            };
            link(target, &objects, &libraries, metadata.needs_low_addresses, options)
        }
    }
}

/// The linker's arguments for the compiler's own libraries that `module` uses.
fn companions(module: &Module) -> BTreeSet<String> {
    let (externals, imports) =
        (Externals::empty(), module.get_functions().filter(|function| function.count_basic_blocks() == 0));
    imports.filter_map(|import| Some(format!("-l{}", externals.companion(import.get_name().to_str().ok()?)?))).collect()
}

fn link(
    isa: &Isa,
    objects: &[Vec<u8>],
    libraries: &BTreeSet<String>,
    needs_low_addresses: bool,
    options: &RecompileOptions,
) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    let (mut linker, output) = (tools::gcc(isa), scratch.path().join("program"));
    for (index, object) in objects.iter().enumerate() {
        let input = scratch.path().join(format!("lifted-{index}.o"));
        std::fs::write(&input, object)?;
        linker.arg(input);
    }
    linker.args(needs_low_addresses.then_some("-no-pie"));
    linker.args(options.sanitize.map(|Sanitizer::Address| sanitize::LINKER_FLAG)).args(&options.linker_arguments);
    let linked = tools::run(linker.args(libraries).arg("-lm").arg("-o").arg(&output));
    tools::or_missing_sysroot(linked, isa, tools::gcc(isa))?;
    system::read(&output)
}
