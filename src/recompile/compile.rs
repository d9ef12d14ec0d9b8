//! Takes one module from a lifted one to an optimised one for the target.

use anyhow::{Result, ensure};
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::passes::PassBuilderOptions;

use super::inferred::Wrapper;
use super::options::{Emit, Level, RecompileOptions, Sanitizer};
use super::target::Target;
use super::{boundary, doubts, faithful, growth, ordering, sanitize, sums, switches};
use crate::isa::Isa;
use crate::llvm::value::resolve_aliases;
use crate::metadata::Metadata;

/// Marks an output as forklift's: in `.comment`, or as `.ident` or `!llvm.ident`.
pub fn ident(emit: Emit) -> String {
    format!("forklift {emit:?}").to_lowercase()
}

/// Why a sound module cannot run on a target, as opposed to a tool's failure.
#[derive(Debug)]
pub struct Unportable(pub(super) String);

impl std::fmt::Display for Unportable {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a module is to be part of.
#[derive(Clone, Copy)]
pub struct Kind {
    pub is_for_executable: bool,
    /// Whether nothing outside calls into it.
    pub is_closed: bool,
}

/// Makes `module` one for the target, with all that it needs of the boundary.
pub fn adapt<'c>(
    context: &'c Context,
    module: &Module<'c>,
    metadata: &Metadata,
    generator: &Target,
    kind: Kind,
    options: &RecompileOptions,
) -> Result<()> {
    let (target, machine) = (generator.isa, generator.machine()?);
    if target.abi.total_store_order {
        faithful::drop_fences_after_updates(module);
    }
    module.set_triple(&machine.get_triple());
    module.set_data_layout(&machine.get_target_data().get_data_layout());
    if target.description.llvm.has_ordered_accesses {
        ordering::absorb_fences(module);
    }
    sums::forget_objects(module);
    meet_native_code(context, module, metadata, target, kind.is_closed)?;
    growth::limit_inlining(context, module);
    boundary::link(context, module, metadata, generator)?;
    generator.prepare(module, kind.is_for_executable);
    let mark = context.metadata_node(&[context.metadata_string(&ident(options.emit)).into()]);
    module.add_global_metadata("llvm.ident", &mark).expect("it is a node");
    resolve_aliases(module, false);
    Ok(())
}

/// LLVM's own passes for the level.
pub fn full_pipeline(options: &RecompileOptions) -> String {
    format!("default<{:?}>", options.level)
}

/// For a module that has been [adapted](adapt), or a part of one.
pub fn optimise<'c>(
    context: &'c Context,
    module: &Module<'c>,
    generator: &Target,
    pipeline: &str,
    options: &RecompileOptions,
) -> Result<()> {
    let machine = generator.machine()?;
    let passes = PassBuilderOptions::create();
    let is_fast = matches!(options.level, Level::O2 | Level::O3);
    passes.set_loop_unrolling(growth::may_unroll(module));
    passes.set_loop_vectorization(is_fast);
    passes.set_loop_slp_vectorization(is_fast);
    let optimise =
        || growth::without_large_data(module, || crate::llvm::run_passes(module, pipeline, &machine, passes));
    match options.sanitize {
        Some(Sanitizer::Address) => sanitize::addresses(module, &machine, optimise)?,
        None => optimise()?,
    }
    ordering::test_alignments(context, module, &machine)?;
    switches::make_dense(module);
    faithful::count_zeros_without_branches(context, module)?;
    faithful::select_floats_as_integers(context, module)?;
    growth::cut_long_lives(context, module)?;
    generator.simplify_names(module);
    Ok(())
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
    let unsure = doubts::of_exports(metadata, target);
    let mut refused = if is_closed || inferred.has_headers { Default::default() } else { unsure.clone() };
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
            Some(function) if is_closed || unsure.contains_key(name) => function.set_linkage(Linkage::Internal),
            Some(function) => wrapper.export(function, guesses)?,
            None => {}
        }
    }
    Ok(())
}
