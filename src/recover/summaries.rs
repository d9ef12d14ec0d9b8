//! Traces all the functions, each again whenever more is known of what it calls.

use std::collections::BTreeSet;

use anyhow::Result;
use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::explorer::Explorer;
use super::graph::Graph;
use super::outline::Outline;
use super::tables::Tables;
use super::tracer::{self, Surroundings};
use crate::ir::{Callee, FunctionId, Module, Summary};

pub fn trace_all(
    module: &Module,
    outline: &Outline,
    tables: &mut Tables,
    explorer: &mut Explorer,
) -> Result<PrimaryMap<FunctionId, Graph>> {
    let mut graphs: PrimaryMap<FunctionId, Graph> = outline.functions().map(|_| Graph::default()).collect();
    trace_some(module, outline, &mut graphs, &outline.functions().collect(), tables, explorer)?;
    Ok(graphs)
}

/// The summaries of `some` start from "does nothing, never returns", and only grow. The others' are taken as they are.
pub fn trace_some(
    module: &Module,
    outline: &Outline,
    graphs: &mut PrimaryMap<FunctionId, Graph>,
    some: &BTreeSet<FunctionId>,
    tables: &mut Tables,
    explorer: &mut Explorer,
) -> Result<()> {
    let others = graphs.iter().filter(|(id, _)| !some.contains(id));
    let mut summaries: SecondaryMap<FunctionId, Summary> = others.map(|(id, graph)| (id, graph.summary)).collect();
    let mut callers = SecondaryMap::<FunctionId, BTreeSet<FunctionId>>::new();
    // The smallest goes first, so that a large caller waits for many callees, and does not start over for each.
    let mut stale: BTreeSet<(usize, FunctionId)> = some.iter().map(|&function| (0, function)).collect();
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
    Ok(())
}
