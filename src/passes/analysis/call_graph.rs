//! Which functions call which.

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::ir::{Callee, FunctionId, Module};

/// The node `None` stands for all that pointers lead to.
pub struct CallGraph(DiGraphMap<Option<FunctionId>, ()>);

impl CallGraph {
    pub fn of<'c>(module: &Module, calls: impl Iterator<Item = (FunctionId, &'c Callee)>) -> CallGraph {
        let direct = calls.filter(|(_, to)| to.library().is_none()).map(|(from, to)| (Some(from), to.lifted()));
        let through_pointers = module.pointers.targets.iter().filter_map(Callee::lifted).map(|to| (None, Some(to)));
        CallGraph(DiGraphMap::from_edges(direct.chain(through_pointers)))
    }

    /// The groups of nodes that lead to one another, callees first.
    pub fn components(&self) -> Vec<Vec<Option<FunctionId>>> {
        kosaraju_scc(&self.0)
    }

    pub fn contains(&self, function: FunctionId) -> bool {
        self.0.contains_node(Some(function))
    }

    pub fn callees(&self, node: Option<FunctionId>) -> impl Iterator<Item = Option<FunctionId>> {
        self.0.neighbors(node)
    }
}
