//! A callee may read past its caller's frame. The caller then takes its own stack arguments, and lends them on.

use std::collections::BTreeSet;

use petgraph::algo::tarjan_scc;

use super::pointers::Follower;
use super::trace::{Body, Node};
use crate::compose::Analysis;

impl Analysis<'_> {
    /// For a callee that reads them at fixed offsets, as outlined pieces do.
    pub fn lend_arguments(&mut self) {
        let start = self.program.isa.abi.arguments_offset;
        let mut has_news = true;
        while std::mem::take(&mut has_news) {
            for function in 0..self.bodies.len() {
                let reach = |node: &Node| {
                    let callee = &self.bodies[node.call.as_ref()?.lifted()?].extent;
                    let end = self.first_argument(node)?.saturating_add(callee.highest - start);
                    // Recursion must not push it further for ever.
                    (callee.highest > start && end > start).then_some(end.min(callee.highest))
                };
                let Some(end) = self.bodies[function].nodes.values().filter_map(reach).max() else { continue };
                let extent = &mut self.bodies[function].extent;
                has_news |= end > extent.highest;
                (extent.highest, extent.open, extent.spans_arguments) = (extent.highest.max(end), true, true);
            }
        }
    }

    /// For hand-written code that indexes the stack above its frame, and so may reach any hand-written caller's.
    /// Recursion lends nothing, since each level would copy all those before it.
    pub fn lend_whole_stacks(&mut self) {
        let by_hand = || (0..self.n_functions()).filter(|&function| !self.is_compiled(function));
        let mut follower = Follower::new(self);
        let indexes = |&function: &usize| {
            self.bodies[function].extent.open && follower.frame(function, |offset| offset >= 0).is_indexed
        };
        let mut reaching: BTreeSet<usize> = by_hand().filter(indexes).collect();
        let graph = self.call_graph(by_hand().flat_map(|from| self.bodies[from].callees().map(move |to| (from, to))));
        // Callees come first.
        for group in tarjan_scc(&graph) {
            let [caller] = group[..] else { continue };
            if !graph.contains_edge(caller, caller) && graph.neighbors(caller).any(|to| reaching.contains(&to.index()))
            {
                reaching.insert(caller.index());
                if let Some(Body { extent, .. }) = self.bodies.get_mut(caller.index()) {
                    (extent.open, extent.spans_arguments) = (true, true);
                }
            }
        }
    }
}
