//! Turns a lifted module into code for a target: adds the target's part of the libc boundary,
//! optimises, generates code and links.

mod boundary;
mod codegen;
mod doubts;
mod faithful;
mod growth;
mod inferred;
mod mistaken;
mod options;
mod sanitize;
mod sums;
mod target;

use anyhow::{Context as _, Result, ensure};
use inkwell::context::Context;
use inkwell::module::{FlagBehavior, Linkage, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::FileType;

pub use mistaken::reject_other_kinds;
pub use options::{Emit, Level, RecompileOptions, Sanitizer};

use crate::isa::Isa;
use crate::llvm::parse_and_verify;
use crate::metadata::Metadata;
use crate::system;
use crate::tools;
use inferred::Wrapper;
use target::Target;

/// Marks an output as forklift's: in `.comment`, or as `.ident` or `!llvm.ident`.
pub fn ident(emit: Emit) -> String {
    format!("forklift {emit:?}").to_lowercase()
}

/// Why a sound module cannot run on a target, as opposed to a tool's failure.
#[derive(Debug)]
pub struct Unportable(String);

impl std::fmt::Display for Unportable {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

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
    let has_main = module.get_function("main").is_some_and(|main| main.count_basic_blocks() > 0);
    ensure!(
        has_main || options.emit != Emit::Exe || !options.linker_arguments.is_empty(),
        "{name} has no `main`; lift the file that holds it too, or use --emit obj"
    );
    if options.sanitize.is_some() && options.emit == Emit::Exe {
        sanitize::require_runtime(target)?;
    }

    let cpu = options.cpu.as_deref().map_or(Ok(&*target.description.llvm.cpu), |cpu| known_cpu(target, cpu))?;
    let generator = Target { isa: target, cpu, level: options.level };
    let machine = generator.machine()?;
    if target.abi.total_store_order {
        faithful::drop_fences_after_updates(&module);
    }
    module.set_triple(&machine.get_triple());
    module.set_data_layout(&machine.get_target_data().get_data_layout());
    sums::forget_objects(&module);
    let is_closed = has_main && options.emit == Emit::Exe && options.linker_arguments.is_empty();
    meet_native_code(&context, &module, &metadata, target, is_closed).with_context(|| name.to_owned())?;
    growth::limit_inlining(&context, &module);
    boundary::link(&context, &module, &metadata, target)?;
    set_flags(&context, &module, target, options.emit);
    generator.mark(&module, &target.description.llvm.features);
    let mark = context.metadata_node(&[context.metadata_string(&ident(options.emit)).into()]);
    module.add_global_metadata("llvm.ident", &mark).expect("it is a node");
    let has_aliases = codegen::resolve_aliases(&module);
    let passes = PassBuilderOptions::create();
    let is_fast = matches!(options.level, Level::O2 | Level::O3);
    passes.set_loop_vectorization(is_fast);
    passes.set_loop_slp_vectorization(is_fast);
    let pipeline = format!("default<{:?}>", options.level);
    let optimise =
        || growth::without_large_data(&module, || crate::llvm::run_passes(&module, &pipeline, &machine, passes));
    match options.sanitize {
        Some(Sanitizer::Address) => sanitize::addresses(&module, &machine, optimise)?,
        None => optimise()?,
    }
    faithful::count_zeros_without_branches(&context, &module)?;
    faithful::select_floats_as_integers(&context, &module)?;
    growth::cut_long_lives(&context, &module)?;
    generator.simplify_names(&module);

    let bytes = |kind| generator.emit(&module, kind);
    match options.emit {
        Emit::Llvm => Ok(module.print_to_string().to_bytes().to_vec()),
        Emit::Asm => bytes(FileType::Assembly),
        Emit::Obj => bytes(FileType::Object),
        Emit::Exe => {
            // Unoptimised, a module keeps the aliases that nothing uses. The sanitizer adds some of its own.
            let is_whole = has_aliases || options.level == Level::O0 || options.sanitize.is_some();
            let objects =
                if is_whole { vec![bytes(FileType::Object)?] } else { codegen::objects(&module, &generator)? };
            link(target, &objects, metadata.needs_low_addresses, options)
        }
    }
}

/// Wraps or refuses what has only an inferred prototype. Nothing outside calls into a program that `is_closed`.
fn meet_native_code<'c>(
    context: &'c Context,
    module: &Module<'c>,
    metadata: &Metadata,
    target: &Isa,
    is_closed: bool,
) -> Result<()> {
    let (inferred, wrapper) =
        (&metadata.inferred, Wrapper::new(context, module, &target.abi, metadata.word_extension[0]));
    wrapper.pass_unnamed()?;
    let doubted = doubts::of_imports(metadata, target)?;
    let mut refused = if is_closed { Default::default() } else { doubts::of_exports(metadata, target) };
    for name in inferred.imports.keys() {
        match (module.get_function(name), doubted.get(name)) {
            (Some(import), Some(cause)) if inferred.keeps_going => wrapper.stub(import, Linkage::Internal, cause)?,
            (_, Some(cause)) => _ = refused.insert(name.clone(), cause.clone()),
            (Some(import), None) => {
                wrapper.import(import)?;
                if inferred.keeps_going {
                    wrapper.stub(import, Linkage::WeakAny, "was not linked in")?;
                }
            }
            (None, None) => {}
        }
    }
    let causes: String = refused.iter().map(|(name, cause)| format!("\n  `{}` {cause}", name.escape_debug())).collect();
    ensure!(
        refused.is_empty(),
        Unportable(format!(
            "on {}, a wrong guess at these would matter:{causes}\n{}",
            target.architecture(),
            doubts::ADVICE
        ))
    );
    for (name, guesses) in &inferred.exports {
        match module.get_function(name).filter(|function| function.count_basic_blocks() > 0) {
            Some(function) if is_closed => function.set_linkage(Linkage::Internal),
            Some(function) => wrapper.export(function, guesses)?,
            None => {}
        }
    }
    Ok(())
}

/// LLVM itself would only warn of a name that it does not know, or abort.
fn known_cpu<'a>(isa: &Isa, cpu: &'a str) -> Result<&'a str> {
    let accepts = |flag: &str| {
        let mut clang = tools::clang(isa);
        clang.arg(format!("{flag}={cpu}")).args(["-Werror", "-fsyntax-only", "-xc", "-"]);
        tools::attempt(&mut clang).map(|output| output.status.success())
    };
    let listing = tools::attempt(tools::clang(isa).arg("--print-supported-cpus"))?.stderr;
    let is_listed = String::from_utf8_lossy(&listing).lines().any(|line| line.trim() == cpu);
    // The list has the 32-bit CPUs too.
    ensure!(
        is_listed && (accepts("-mcpu")? || accepts("-march")?),
        "`{cpu}` is not a known {} CPU; `{} --target={} --print-supported-cpus` lists them",
        isa.architecture(),
        tools::CLANG,
        isa.description.triple
    );
    Ok(cpu)
}

fn set_flags<'c>(context: &'c Context, module: &Module<'c>, isa: &Isa, emit: Emit) {
    let llvm = &isa.description.llvm;
    if let Some(abi) = llvm.abi.as_ref().filter(|_| module.get_flag("target-abi").is_none()) {
        module.add_metadata_flag("target-abi", FlagBehavior::Error, context.metadata_string(abi));
    }
    // An executable reaches its thread-local data without a call.
    if emit == Emit::Exe && module.get_flag("PIE Level").is_none() {
        module.add_basic_value_flag("PIE Level", FlagBehavior::Error, context.i32_type().const_int(2, false));
    }
}

fn link(isa: &Isa, objects: &[Vec<u8>], needs_low_addresses: bool, options: &RecompileOptions) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    let (mut linker, output) = (tools::gcc(isa), scratch.path().join("program"));
    for (index, object) in objects.iter().enumerate() {
        let input = scratch.path().join(format!("lifted-{index}.o"));
        std::fs::write(&input, object)?;
        linker.arg(input);
    }
    linker.args(needs_low_addresses.then_some("-no-pie"));
    linker.args(options.sanitize.map(|Sanitizer::Address| sanitize::LINKER_FLAG)).args(&options.linker_arguments);
    let linked = tools::run(linker.arg("-lm").arg("-o").arg(&output));
    tools::or_missing_sysroot(linked, isa, tools::gcc(isa))?;
    system::read(&output)
}
