//! Finds the functions of a linked file, which need have no symbols, relocations in code or unwind entries.
//!
//! An entry is *firm* if the file or a call shows it. Any other is *tentative*: an address that the program holds, or
//! code that nothing else reaches. A false one costs only size, since other functions run through it as if it were none.

mod entries;
mod gaps;
mod reuse;
mod start;
mod targets;

use std::collections::BTreeSet;

use anyhow::Result;

use super::blocks;
use super::explorer::{Code, Explorer};
use super::summaries::trace_all;
use super::tables::Tables;
use crate::headers::Externals;
use crate::ir::Module;
use crate::program::{Image, Program};
use entries::Entries;

pub fn recover<'a>(
    program: &'a Program,
    image: &Image,
    externals: &'a Externals,
    code: &mut dyn Code,
) -> Result<Module<'a>> {
    let (mut module, mut explorer) = (Module::new(program, externals), Explorer::new(program, externals, code));
    let (mut tables, start) = (Tables::new(program), start::find(program, &mut explorer)?);
    module.process.is_freestanding = start.as_ref().is_some_and(|start| start.skipped.is_empty());
    explorer.taken.extend(targets::in_data(program, image));
    let mut entries = Entries { program, image, start, in_gaps: BTreeSet::new(), rejected: BTreeSet::new() };
    let mut outline = entries.outline(&mut explorer)?;
    let mut graphs = trace_all(&module, &outline, &mut tables, &mut explorer)?;
    loop {
        entries.learn(&outline, &graphs, &mut explorer)?;
        let next = entries.outline(&mut explorer)?;
        if next != outline || graphs.values().any(|graph| tables.has_overread(graph, &explorer.taken)) {
            graphs = reuse::trace_again(&module, (&outline, graphs), &next, &mut tables, &mut explorer)?;
            outline = next;
            continue;
        }
        module.functions = graphs.iter().map(|(id, graph)| blocks::function(program, &outline[id], graph)).collect();
        module.process.main = entries.start.and_then(|start| outline.function_at(start.main));
        if let Some(main) = module.process.main.filter(|_| !module.process.is_freestanding) {
            module.functions[main].name = "main".into();
        }
        module.pointers.targets = targets::all(&module, image, &explorer.taken);
        return Ok(module);
    }
}
