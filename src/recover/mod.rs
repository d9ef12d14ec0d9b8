//! Finds a program's functions, their blocks and jump tables, and the calls that never return.
//!
//! It works from bytes and the facts in a [`Program`], never from text or names. Stack heights and constants belong
//! to the same fixed point as the control flow, since they tell a jump from a tail call and find a table.

mod arithmetic;
mod blocks;
mod bounds;
mod explorer;
mod graph;
mod image;
mod indirect;
mod lost_cases;
mod lost_labels;
mod numbering;
mod outline;
mod own_library;
mod resolve;
mod resumption;
mod slice;
mod splices;
mod summaries;
mod system_calls;
mod tables;
mod tracer;
mod untyped;
mod unwinding;

use std::collections::BTreeSet;

use anyhow::Result;
use cranelift_entity::SecondaryMap;

pub use explorer::{Code, roots};

use crate::headers::Externals;
use crate::ir::{Callee, FunctionId, Module};
use crate::isa::SlotSet;
use crate::program::{Place, Program};
use explorer::Explorer;
use outline::Outline;
use summaries::trace_all;
use tables::Tables;
use tracer::Surroundings;

pub fn recover<'a>(program: &'a Program, externals: &'a Externals, code: &mut dyn Code) -> Result<Module<'a>> {
    if let Some(image) = &program.image {
        return image::recover(program, image, externals, code);
    }
    let (mut module, mut explorer) = (Module::new(program, externals), Explorer::new(program, externals, code));
    let (mut tables, mut untyped) = (Tables::new(program), BTreeSet::new());
    explorer.explore(roots(program))?;
    // Each round may show more code, more entries or more of what a pointer can do, and any of those calls for another.
    loop {
        let outline = Outline::find(program, &explorer, &untyped);
        module.process.is_freestanding = program.start.is_some_and(|start| outline.function_at(start).is_some());
        let graphs = trace_all(&module, &outline, &mut tables, &mut explorer)?;
        if Outline::find(program, &explorer, &untyped) != outline {
            trace_new(&module, outline, &untyped, &mut tables, &mut explorer)?;
            continue;
        }
        let entries = untyped::entries(program, &outline, &graphs, &tables.starts, &mut explorer)?;
        if !entries.is_empty() {
            untyped.extend(&entries);
            untyped::explore(program, &outline, &mut explorer, entries)?;
            continue;
        }
        module.functions = graphs.iter().map(|(id, graph)| blocks::function(program, &outline[id], graph)).collect();
        module.pointers.targets =
            module.named_addresses().filter_map(|found| module.callee_at(found.referent())).collect();
        let changed = changed_by_hand(&module) - module.pointers.may_change;
        if !changed.is_empty() {
            module.pointers.may_change |= changed;
            continue;
        }
        for (id, graph) in &graphs {
            module.functions[id].faults.extend(lost_cases::fault(program, &outline, id, graph, &mut explorer)?);
        }
        module.process.main = [program.start, program.main].into_iter().find_map(|entry| outline.function_at(entry?));
        return Ok(module);
    }
}

/// Traces just the functions that `known` lacks, for the code that they show. A chain of functions, each called from
/// behind a computed jump, then takes one round.
fn trace_new(
    module: &Module,
    mut known: Outline,
    untyped: &BTreeSet<Place>,
    tables: &mut Tables,
    explorer: &mut Explorer,
) -> Result<()> {
    loop {
        let outline = Outline::find(module.program, explorer, untyped);
        let surroundings = Surroundings { module, outline: &outline, summaries: &SecondaryMap::new() };
        let new: Vec<FunctionId> = outline.functions().filter(|&id| !known.has_same(&outline[id])).collect();
        if new.is_empty() {
            return Ok(());
        }
        new.into_iter().try_for_each(|function| tracer::trace(surroundings, function, tables, explorer).map(drop))?;
        known = outline;
    }
}

/// The preserved registers that a call through a pointer may change, since hand-written code need not follow the ABI.
fn changed_by_hand(module: &Module) -> SlotSet {
    let targets = module.pointers.targets.iter().filter_map(Callee::lifted).map(|id| &module.functions[id]);
    let by_hand = targets.filter(|function| !module.is_compiled(function));
    by_hand.fold(SlotSet::EMPTY, |all, function| all | function.summary.modified) & module.isa.abi.preserved
}
