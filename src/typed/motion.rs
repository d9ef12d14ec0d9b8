//! Undoes what a spelling does to a function: it gives every variable a phi in every block, and sinks arithmetic into loops.

use petgraph::algo::dominators;
use petgraph::graphmap::DiGraphMap;

use super::{Kind, TypedFunction, Value};

impl TypedFunction {
    /// Drops each phi that has only one value to take, or that nothing needs.
    pub(super) fn drop_idle_phis(&mut self) {
        let is_phi = |function: &TypedFunction, node: usize| matches!(function.nodes[node].kind, Kind::Phi(_));
        let sole_value = |function: &TypedFunction, phi: usize| {
            let mut others = function.nodes[phi].args.iter().filter(|arg| **arg != Value::Node(phi));
            let first = others.next().filter(|_| is_phi(function, phi))?;
            others.all(|other| other == first).then(|| (phi, first.clone()))
        };
        while let Some((phi, only)) = (0..self.nodes.len()).find_map(|phi| sole_value(self, phi)) {
            self.nodes[phi].args.clear();
            self.values_mut().filter(|value| **value == Value::Node(phi)).for_each(|value| *value = only.clone());
        }
        let used = (0..self.nodes.len()).filter(|&node| !is_phi(self, node)).flat_map(|node| &self.nodes[node].args);
        let mut open: Vec<&Value> = used.chain(self.blocks.iter().flat_map(|block| block.exit.values())).collect();
        let mut is_needed: Vec<bool> = (0..self.nodes.len()).map(|node| !is_phi(self, node)).collect();
        while let Some(value) = open.pop() {
            if let Value::Node(phi) = *value
                && !std::mem::replace(&mut is_needed[phi], true)
            {
                open.extend(&self.nodes[phi].args);
            }
        }
        self.blocks.iter_mut().for_each(|block| block.nodes.retain(|&node| is_needed[node]));
        self.nodes
            .iter_mut()
            .zip(is_needed)
            .filter(|found| !found.1)
            .for_each(|(phi, _)| (phi.kind, phi.args) = (Kind::Phi(Vec::new()), Vec::new()));
    }

    /// Moves arithmetic out of the loops that do not change it. It is total, so it may run where it did not.
    pub fn hoist_invariants(&mut self) {
        let edges = self
            .blocks
            .iter()
            .enumerate()
            .flat_map(|(from, block)| block.exit.targets().into_iter().map(move |to| (from, to)));
        let (graph, depths) = (DiGraphMap::<usize, ()>::from_edges(edges.chain([(0, 0)])), self.loop_depths());
        let dominators = dominators::simple_fast(&graph, 0);
        for block in 0..self.blocks.len() {
            let pure = self.blocks[block].nodes.iter().copied().filter(|&node| self.nodes[node].kind.is_pure());
            for node in Vec::from_iter(pure) {
                let has_operand = |other: usize| {
                    self.blocks[other].nodes.iter().any(|&own| self.nodes[node].args.contains(&Value::Node(own)))
                };
                let upwards = std::iter::successors(Some(block), |&last| {
                    dominators.immediate_dominator(last).filter(|_| !has_operand(last))
                });
                if let Some(home) = upwards.min_by_key(|&other| depths[other]).filter(|&home| home != block) {
                    self.blocks[block].nodes.retain(|&other| other != node);
                    self.blocks[home].nodes.push(node);
                }
            }
        }
    }
}
