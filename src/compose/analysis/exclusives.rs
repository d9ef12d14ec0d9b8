//! Finds the load-linked and store-conditional pairs that a compare-and-swap cannot replace.
//!
//! The swap succeeds if memory holds the linked value again, even after other writes. That cannot show if all that
//! happens between the two is to work out a new value from the old.

use std::collections::{BTreeMap, BTreeSet};

use super::step::Step;
use super::trace::{Edge, Node};
use crate::compose::Analysis;
use crate::read::Role;

impl Analysis<'_> {
    pub fn unswappable_stores(&self, function: usize) -> impl Iterator<Item = usize> {
        let nodes = &self.bodies[function].nodes;
        let step = |index: usize| self.steps[index].as_ref().ok();
        let is_store = |&index: &usize| step(index).is_some_and(|step| matches!(step.role, Role::StoreConditional(_)));
        let stores: Vec<usize> = nodes.keys().copied().filter(is_store).collect();
        let mut predecessors = BTreeMap::<usize, Vec<usize>>::new();
        for (&index, node) in nodes.iter().filter(|_| !stores.is_empty()) {
            node.edges().flat_map(Edge::targets).for_each(|&next| predecessors.entry(next).or_default().push(index));
        }
        stores.into_iter().filter(move |&store| {
            let (mut pending, mut seen) = (vec![store], BTreeSet::new());
            while let Some(index) = pending.pop() {
                let Some(earlier) = predecessors.get(&index).filter(|_| index != self.entry_of(function)) else {
                    return true;
                };
                for &before in earlier.iter().filter(|&&before| seen.insert(before)) {
                    match step(before) {
                        Some(step) if step.role == Role::LoadLinked => {}
                        Some(step) if only_computes(step, &nodes[&before]) => pending.push(before),
                        _ => return true,
                    }
                }
            }
            false
        })
    }
}

fn only_computes(step: &Step, node: &Node) -> bool {
    let loads = step.loads();
    let mut addresses = loads.iter().map(|load| &load.args[0]).chain(step.stores().map(|(address, _)| address));
    step.role == Role::Plain && addresses.all(|address| node.state.value(address).is_in_frame())
}
