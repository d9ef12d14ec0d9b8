//! Cuts a large module into parts, which are compiled side by side.

use std::collections::BTreeSet;

use anyhow::Result;
use inkwell::GlobalVisibility;
use inkwell::module::{Linkage, Module};
use inkwell::values::{FunctionValue, GlobalValue};
use rayon::prelude::*;

use super::target::plain_name;
use crate::llvm::text::{Entity, Kind, Role, Text};
use crate::llvm::value::{Value, functions};

/// About a second's work. It is fixed, so that the output does not depend on the machine.
const LINES_PER_PART: usize = 8000;
/// A function no longer than this can be inlined in any part.
const MOST_LINES_SHOWN: usize = 64;

pub fn is_large(module: &Module) -> bool {
    functions(module).into_iter().flat_map(Value::instructions).nth(LINES_PER_PART).is_some()
}

/// Has `compile` make an object of each part's text. `name` must set `module` apart from those that it is linked with.
/// Its aliases must be resolved, since a part takes each for an object of its own.
/// The parts `are_optimised` if `compile` does that, which makes it worth showing them their small callees.
pub fn compile<T: Send>(
    module: Module,
    name: &str,
    are_optimised: bool,
    compile: impl Fn(&str) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let suffix = format!(".{:08x}", crc32fast::hash(name.as_bytes()));
    let symbols = module.get_functions().map(FunctionValue::as_global_value).chain(module.get_globals());
    symbols.for_each(|symbol| share(symbol, &suffix));
    let printed = module.to_string();
    drop(module);

    let text = Text::of(&printed);
    let was_private = |entity: &Entity| entity.name.contains(&suffix) && entity.kind != Kind::Repeatable;
    let role = |entity: &Entity| match entity.kind {
        Kind::Function if are_optimised && was_private(entity) && entity.n_lines() <= MOST_LINES_SHOWN => Role::Shown,
        _ => Role::Declared,
    };
    let parts = [text.runs(LINES_PER_PART), vec![text.all(Kind::Variable).collect()]].concat();
    let excerpts: Vec<_> = parts.par_iter().map(|own| text.excerpt(own, role)).collect();
    let shared: BTreeSet<usize> =
        excerpts.iter().flatten().filter(|(_, role)| **role != Role::Own).map(|(&index, _)| index).collect();
    let define = |index: usize| match &text.entities[index] {
        entity if was_private(entity) && !shared.contains(&index) => entity.with_linkage("internal").into(),
        entity => entity.text.into(),
    };

    // With the largest first, no core is left with one of those at the end.
    let mut order = Vec::from_iter(0..parts.len());
    let bytes = |part: usize| parts[part].iter().map(|&index| text.entities[index].text.len()).sum::<usize>();
    order.sort_by_cached_key(|&part| std::cmp::Reverse(bytes(part)));
    let compile_one = |part: usize| Ok((part, compile(&text.write(&excerpts[part], define))?));
    let mut compiled: Vec<(usize, T)> = order.into_iter().par_bridge().map(compile_one).collect::<Result<_>>()?;
    compiled.sort_by_key(|&(part, _)| part);
    Ok(compiled.into_iter().map(|(_, object)| object).collect())
}

/// Lets the other parts link to a private symbol, under a name that no library or other module has.
fn share(symbol: GlobalValue, suffix: &str) {
    let is_repeatable = symbol.get_linkage() == Linkage::Private && symbol.has_unnamed_addr() && is_constant(symbol);
    if matches!(symbol.get_linkage(), Linkage::Internal | Linkage::Private) && !is_repeatable {
        symbol.set_name(&(plain_name(symbol) + suffix));
        symbol.set_linkage(Linkage::External);
        symbol.set_visibility(GlobalVisibility::Hidden);
    }
}

fn is_constant(symbol: GlobalValue) -> bool {
    !symbol.get_value_type().is_function_type() && symbol.is_constant()
}
