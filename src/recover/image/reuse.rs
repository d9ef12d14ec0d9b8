//! Traces a linked file again once its functions have changed, keeping each graph that the change does not touch.

use std::collections::BTreeSet;

use anyhow::Result;
use cranelift_entity::PrimaryMap;

use crate::ir::{Callee, FunctionId, Module, Summary};
use crate::program::{Address, Place};
use crate::recover::explorer::Explorer;
use crate::recover::graph::{Edge, Graph, Visit};
use crate::recover::outline::Outline;
use crate::recover::summaries::{trace_all, trace_some};
use crate::recover::tables::Tables;

/// How many levels of callers a new summary is followed through, before all is traced afresh.
const MOST_LEVELS: usize = 6;

type Graphs = PrimaryMap<FunctionId, Graph>;

/// The graphs for `outline`, given those for the `old` one.
pub fn trace_again(
    module: &Module,
    (old, mut old_graphs): (&Outline, Graphs),
    outline: &Outline,
    tables: &mut Tables,
    explorer: &mut Explorer,
) -> Result<Graphs> {
    let changed: BTreeSet<Place> = differences(old, outline).chain(differences(outline, old)).collect();
    let (mut graphs, mut stale) = (Graphs::new(), BTreeSet::new());
    for id in outline.functions() {
        let known = old.function_at(outline[id].place).map(|old_id| std::mem::take(&mut old_graphs[old_id]));
        graphs.push(match known {
            Some(graph) if is_untouched(&graph, &changed) => renumbered(graph, old, outline),
            known => {
                stale.insert(id);
                Graph { summary: known.map(|graph| graph.summary).unwrap_or_default(), ..Graph::default() }
            }
        });
    }
    for _ in 0..MOST_LEVELS {
        let assumed: Vec<(FunctionId, Summary)> = stale.iter().map(|&id| (id, graphs[id].summary)).collect();
        trace_some(module, outline, &mut graphs, &stale, tables, explorer)?;
        let differing = assumed.into_iter().filter(|&(id, summary)| graphs[id].summary != summary);
        let differing: BTreeSet<Callee> = differing.map(|(id, _)| Callee::Lifted(id)).collect();
        let is_misled = |id: &FunctionId| !stale.contains(id) && graphs[*id].callees().any(|to| differing.contains(to));
        stale = outline.functions().filter(is_misled).collect();
        if stale.is_empty() {
            return Ok(graphs);
        }
    }
    trace_all(module, outline, tables, explorer)
}

/// The entries of `one` that `other` lacks, or describes in another way.
fn differences<'o>(one: &'o Outline, other: &'o Outline) -> impl Iterator<Item = Place> + 'o {
    one.functions().filter(|&id| !other.has_same(&one[id])).map(|id| one[id].place)
}

/// Where an indirect jump leads depends on all that is known of the file.
fn is_untouched(graph: &Graph, changed: &BTreeSet<Place>) -> bool {
    let touches = |Visit { operation, .. }: &Visit| {
        let places = [operation.span.start, operation.span.end()];
        places.into_iter().chain(operation.destination().and_then(Address::place)).any(|at| changed.contains(&at))
    };
    graph.forks.is_empty() && graph.is_whole() && !graph.is_stray && !graph.visits.values().any(touches)
}

fn renumbered(mut graph: Graph, old: &Outline, new: &Outline) -> Graph {
    for Visit { exits, .. } in graph.visits.values_mut() {
        let edges = exits.taken.iter_mut().chain(&mut exits.onward);
        let tail = edges.filter_map(|edge| if let Edge::TailCall(callee) = edge { Some(callee) } else { None });
        for callee in exits.call.iter_mut().map(|call| &mut call.callee).chain(tail) {
            if let Callee::Lifted(id) = callee {
                *id = new.function_at(old[*id].place).expect("its entry has not changed");
            }
        }
    }
    graph
}
