//! Which functions call which.

use petgraph::graph::DiGraph;

use super::trace::Callee;
use crate::compose::Analysis;

impl Analysis<'_> {
    /// The graph of `calls`, each from a function. Its nodes are the functions, and then one for all that pointers lead to.
    pub fn call_graph<'c>(&self, calls: impl Iterator<Item = (usize, &'c Callee)>) -> DiGraph<(), (), usize> {
        let pointer = self.n_functions();
        let node = |callee: &Callee| callee.lifted().or((*callee == Callee::Pointer).then_some(pointer));
        let through_pointers = self.address_taken.iter().filter_map(node).map(|to| (pointer, to));
        DiGraph::from_edges(calls.filter_map(|(from, to)| Some((from, node(to)?))).chain(through_pointers))
    }
}
