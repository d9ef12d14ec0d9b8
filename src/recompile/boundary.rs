//! Compiles the libc boundary for one source and one target, and links what a module needs of it.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::FileType;
use inkwell::values::GlobalValue;
use regex::Regex;

use super::target::Target;
use crate::effect::Routine;
use crate::headers::boundary::{self, PREFIX};
use crate::isa::Isa;
use crate::llvm::{parse_and_verify, run_passes};
use crate::metadata::{Linked, Metadata};
use crate::tools;

const NAME: &str = "the libc boundary";
static TIES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^!llvm\.(module\.flags|ident).*$| "(target|tune)-[a-z]+"="[^"]*""#).expect("valid")
});

/// `module` must already have the target's triple and data layout.
pub fn link<'c>(context: &'c Context, module: &Module<'c>, metadata: &Metadata, target: &Target) -> Result<()> {
    let add = |triple: &str, source: &str, flags: &[String], is_lazy: bool| {
        let part = compile(context, triple, source, flags)?;
        part.set_triple(&module.get_triple());
        part.set_data_layout(&module.get_data_layout());
        // LLVM links these only if something uses them.
        own_symbols(&part)
            .filter(|own| is_lazy && !own.is_declaration())
            .for_each(|own| own.set_linkage(Linkage::LinkOnceODR));
        module.link_in_module(part).map_err(|error| anyhow!("{error}"))
    };
    let (cpu, target) = (&target.cpu_flags, &target.isa.description.triple);
    let add_routines = || if uses_routines(module) { add(target, &boundary::routines(), cpu, true) } else { Ok(()) };
    let unwound = ["-fexceptions".into()];
    if !metadata.glue.is_empty() {
        add(target, &metadata.glue, if metadata.linked.is_some() { &unwound } else { &[] }, false)?;
    }
    // A linked file finds the rest in the loader.
    if metadata.linked.is_some() {
        add_routines()?;
        add(target, &boundary::for_each_file(), &unwound, true)?;
        let is_glue = |found: &GlobalValue| {
            !found.is_declaration() && matches!(found.get_linkage(), Linkage::External | Linkage::LinkOnceODR)
        };
        own_symbols(module).filter(is_glue).for_each(|own| own.set_linkage(Linkage::Internal));
        return Ok(());
    }
    for (triple, source) in [(target, boundary::for_target()), (&metadata.triple, boundary::for_source())] {
        if own_symbols(module).any(|own| own.is_declaration()) {
            add(triple, &source, &[], true)?;
        }
    }
    add_routines()?;
    // Two lifted libraries in one program share the registers' block, and nothing else.
    let is_private =
        |own: &GlobalValue| !own.is_declaration() && (!own.is_thread_local() || module.get_function("main").is_some());
    own_symbols(module).filter(is_private).for_each(|own| own.set_linkage(Linkage::Internal));
    Ok(())
}

pub fn uses_routines(module: &Module) -> bool {
    let mut names = Routine::ALL.iter().map(|routine| routine.symbol().to_owned()).chain([format!("{PREFIX}float")]);
    names.any(|name| module.get_function(&name).is_some())
}

/// An object with the loader of linked files, and all of the boundary.
pub fn loader(source_triple: &str, target: &Target, root: &Linked) -> Result<Vec<u8>> {
    let (mut own, mut source, routines) = (boundary::with_loader(), boundary::for_source(), boundary::routines());
    if root.is_static {
        own += &boundary::kernel_for_target();
        source += &(boundary::kernel_for_source() + &names_of_system_calls(source_triple)?);
    }
    let is_for_executable = root.is_executable;
    let purpose = format!("{source_triple} {} {is_for_executable}", target.identity());
    let cache = tools::HeaderCache::new("loader", &[&own, &source, &routines, &purpose].map(|text| text.as_bytes()));
    if let Some(object) = cache.read() {
        return Ok(object);
    }
    let (context, machine) = (Context::create(), target.machine()?);
    let triple = &target.isa.description.triple;
    let (module, facts) = (compile_afresh(&context, triple, &own)?, compile_afresh(&context, source_triple, &source)?);
    let routines = compile(&context, triple, &routines, &[])?;
    own_symbols(&routines).for_each(|own| own.set_linkage(Linkage::LinkOnceODR));
    for part in [&module, &facts, &routines] {
        part.set_triple(&machine.get_triple());
        part.set_data_layout(&machine.get_target_data().get_data_layout());
    }
    [facts, routines]
        .into_iter()
        .try_for_each(|part| module.link_in_module(part))
        .map_err(|error| anyhow!("{error}"))?;
    target.prepare(&module, is_for_executable);
    run_passes(&module, "default<O2>", &machine, PassBuilderOptions::create())?;
    target.simplify_names(&module);
    target.emit(&module, FileType::Object).inspect(|object| cache.write(object))
}

/// C that names each by its number, from the kernel's headers.
fn names_of_system_calls(triple: &str) -> Result<String> {
    let macros = tools::compile_text(tools::clang_for(triple).args(["-E", "-dM"]), "#include <asm/unistd.h>")?;
    let names = macros.lines().filter_map(|line| line.strip_prefix("#define __NR_")?.split(' ').next());
    let rows: String = names.map(|name| format!("[__NR_{name}] = \"{name}\",\n")).collect();
    Ok(format!("const char *const {PREFIX}call_names[MOST_CALLS] = {{\n{rows}}};\n"))
}

fn own_symbols<'c>(module: &Module<'c>) -> impl Iterator<Item = GlobalValue<'c>> {
    let all = module.get_functions().map(|function| function.as_global_value()).chain(module.get_globals());
    all.filter(|symbol| symbol.get_name().to_bytes().starts_with(PREFIX.as_bytes()))
}

/// IR with the ABI and layouts of `triple`, and nothing else that ties it there.
fn compile<'c>(context: &'c Context, triple: &str, source: &str, flags: &[String]) -> Result<Module<'c>> {
    let cache =
        tools::HeaderCache::new("boundary", &[triple, source, TIES.as_str(), &flags.join(" ")].map(str::as_bytes));
    let ir = cache.read().map_or_else(|| untied(triple, source, flags).inspect(|ir| cache.write(ir)), Ok)?;
    parse_and_verify(context, &ir, NAME)
}

/// The compiler then says which headers the result depends on.
fn compile_afresh<'c>(context: &'c Context, triple: &str, source: &str) -> Result<Module<'c>> {
    parse_and_verify(context, &untied(triple, source, &[])?, NAME)
}

fn untied(triple: &str, source: &str, flags: &[String]) -> Result<Vec<u8>> {
    let mut clang = tools::clang_for(triple);
    clang
        .args(["-w", "-O2", "-fPIC", "-fno-strict-aliasing", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"])
        .args(flags);
    let mut compiled = tools::compile_text(&mut clang, source);
    if compiled.is_err()
        && let Some(isa) = Isa::known().into_iter().find(|isa| isa.description.triple == triple)
    {
        compiled = tools::or_missing_sysroot(compiled, isa, tools::clang(isa));
    }
    Ok(TIES.replace_all(&compiled?, "").into_owned().into_bytes())
}
