//! Compiles the libc boundary for one source and one target, and links what a module needs of it.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::values::GlobalValue;
use regex::Regex;

use crate::headers::boundary::{self, PREFIX};
use crate::isa::Isa;
use crate::llvm::parse_and_verify;
use crate::metadata::Metadata;
use crate::tools;

/// `module` must already have the target's triple and data layout.
pub fn link<'c>(context: &'c Context, module: &Module<'c>, metadata: &Metadata, target: &Isa) -> Result<()> {
    let add = |triple: &str, source: &str, is_lazy: bool| {
        let part = compile(context, triple, source)?;
        part.set_triple(&module.get_triple());
        part.set_data_layout(&module.get_data_layout());
        // LLVM links these only if something uses them.
        own_symbols(&part)
            .filter(|own| is_lazy && !own.is_declaration())
            .for_each(|own| own.set_linkage(Linkage::LinkOnceODR));
        module.link_in_module(part).map_err(|error| anyhow!("{error}"))
    };
    let target = &target.description.triple;
    if !metadata.glue.is_empty() {
        add(target, &metadata.glue, false)?;
    }
    for (triple, source) in [(target, boundary::for_target()), (&metadata.triple, boundary::for_source())] {
        if own_symbols(module).any(GlobalValue::is_declaration) {
            add(triple, &source, true)?;
        }
    }
    // Two lifted libraries in one program share the registers' block, and nothing else.
    let is_private =
        |own: &GlobalValue| !own.is_declaration() && (!own.is_thread_local() || module.get_function("main").is_some());
    own_symbols(module).filter(is_private).for_each(|own| own.set_linkage(Linkage::Internal));
    Ok(())
}

fn own_symbols<'c>(module: &Module<'c>) -> impl Iterator<Item = GlobalValue<'c>> {
    let all = module.get_functions().map(|function| function.as_global_value()).chain(module.get_globals());
    all.filter(|symbol| symbol.get_name().to_bytes().starts_with(PREFIX.as_bytes()))
}

/// IR with the ABI and layouts of `triple`, and nothing else that ties it there.
fn compile<'c>(context: &'c Context, triple: &str, source: &str) -> Result<Module<'c>> {
    static TIES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^!llvm\.(module\.flags|ident).*$| "(target|tune)-[a-z]+"="[^"]*""#).expect("valid")
    });
    let cache = tools::HeaderCache::new("boundary", &[triple, source, TIES.as_str()].map(str::as_bytes));
    let parse = |ir: &[u8]| parse_and_verify(context, ir, "the libc boundary");
    if let Some(ir) = cache.read() {
        return parse(&ir);
    }
    let mut clang = tools::clang_for(triple);
    clang.args(["-w", "-O2", "-fPIC", "-fno-strict-aliasing", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"]);
    let mut compiled = tools::compile_text(&mut clang, source);
    if compiled.is_err()
        && let Some(isa) = Isa::known().into_iter().find(|isa| isa.description.triple == triple)
    {
        compiled = tools::or_missing_sysroot(compiled, isa, tools::clang(isa));
    }
    let ir = TIES.replace_all(&compiled?, "").into_owned().into_bytes();
    cache.write(&ir);
    parse(&ir)
}
