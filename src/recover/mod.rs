//! Finds a program's functions, their blocks and jump tables, and the calls that never return.
//!
//! It works from bytes and the facts in a [`Program`], never from text or names. Stack heights and constants belong
//! to the same fixed point as the control flow, since they tell a jump from a tail call and find a table.

mod arithmetic;
mod blocks;
mod bounds;
mod explorer;
mod graph;
mod indirect;
mod lost_cases;
mod numbering;
mod outline;
mod slice;
mod system_calls;
mod tables;
mod tracer;
mod untyped;

use std::collections::BTreeSet;

use anyhow::Result;
use cranelift_entity::{PrimaryMap, SecondaryMap};

pub use explorer::{Code, roots};

use crate::headers::Externals;
use crate::ir::{Callee, FunctionId, Module, Summary};
use crate::isa::SlotSet;
use crate::program::{Place, Program};
use explorer::Explorer;
use graph::Graph;
use outline::Outline;
use tables::Tables;
use tracer::Surroundings;

pub fn recover<'a>(program: &'a Program, externals: &'a Externals, code: &mut dyn Code) -> Result<Module<'a>> {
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

/// Summaries start from "does nothing, never returns", and only grow.
fn trace_all(
    module: &Module,
    outline: &Outline,
    tables: &mut Tables,
    explorer: &mut Explorer,
) -> Result<PrimaryMap<FunctionId, Graph>> {
    let mut graphs: PrimaryMap<FunctionId, Graph> = outline.functions().map(|_| Graph::default()).collect();
    let mut summaries = SecondaryMap::<FunctionId, Summary>::new();
    let mut callers = SecondaryMap::<FunctionId, BTreeSet<FunctionId>>::new();
    // The smallest goes first, so that a large caller waits for many callees, and does not start over for each.
    let mut stale: BTreeSet<(usize, FunctionId)> = outline.functions().map(|function| (0, function)).collect();
    while let Some((_, function)) = stale.pop_first() {
        let surroundings = Surroundings { module, outline, summaries: &summaries };
        let (mut graph, old) = (tracer::trace(surroundings, function, tables, explorer)?, summaries[function]);
        graph.callees().filter_map(Callee::lifted).for_each(|callee| _ = callers[callee].insert(function));
        graph.summary.returns |= old.returns;
        graph.summary.modified |= old.modified;
        graph.summary.writes_arguments |= old.writes_arguments;
        summaries[function] = graph.summary;
        graphs[function] = graph;
        if summaries[function] != old {
            stale.extend(callers[function].iter().map(|&caller| (graphs[caller].visits.len(), caller)));
        }
    }
    Ok(graphs)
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
