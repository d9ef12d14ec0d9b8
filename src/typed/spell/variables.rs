//! Gives a phi and the values that it takes one name, where they are never needed at once. Beside a draft, a function
//! is thus spelled with variables, as C is, and says nothing of those that a block leaves as they are.

use std::collections::BTreeSet;

use petgraph::unionfind::UnionFind;

use super::schedule::Schedule;
use crate::typed::{Kind, TypedFunction, Value};

/// For each node that has a variable, the node that stands for all which share it.
pub fn variables(function: &TypedFunction, schedule: &Schedule) -> Vec<Option<usize>> {
    let (clashes, mut sets) = (clashes(function, schedule), UnionFind::new(function.nodes.len()));
    let phis = || function.blocks.iter().flat_map(|block| phis_of(function, &block.nodes));
    for phi in phis() {
        for arg in &function.nodes[phi].args {
            let Value::Node(other) = *arg else { continue };
            let is_between = |&(a, b): &(usize, usize)| sets.equiv(a, phi) && sets.equiv(b, other);
            if schedule.has_name(function, other) && !clashes.iter().any(is_between) {
                sets.union(phi, other);
            }
        }
    }
    let with_phis = BTreeSet::from_iter(phis().map(|phi| sets.find(phi)));
    (0..function.nodes.len()).map(|node| Some(sets.find(node)).filter(|set| with_phis.contains(set))).collect()
}

fn phis_of(function: &TypedFunction, nodes: &[usize]) -> Vec<usize> {
    nodes.iter().copied().filter(|&node| matches!(function.nodes[node].kind, Kind::Phi(_))).collect()
}

/// The pairs of which one is set while the other is still needed, in both orders.
fn clashes(function: &TypedFunction, schedule: &Schedule) -> BTreeSet<(usize, usize)> {
    let (mut needed_at, mut clashes) = (vec![BTreeSet::new(); function.blocks.len()], BTreeSet::new());
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for (index, block) in function.blocks.iter().enumerate().rev() {
            let leaving = super::schedule::leaving(function, index)
                .into_iter()
                .flat_map(|value| schedule.names_in(function, value));
            let mut needed: BTreeSet<usize> =
                block.exit.targets().into_iter().flat_map(|to| &needed_at[to]).copied().chain(leaving).collect();
            let mut set = |nodes: Vec<usize>, needed: &mut BTreeSet<usize>| {
                for (&a, &b) in nodes.iter().flat_map(|a| needed.iter().chain(&nodes).map(move |b| (a, b))) {
                    clashes.extend([(a, b), (b, a)].into_iter().filter(|_| a != b));
                }
                needed.retain(|node| !nodes.contains(node));
            };
            for &node in schedule.statements[index].iter().rev() {
                set([node].into_iter().chain(function.fields(node)).collect(), &mut needed);
                needed.extend(function.nodes[node].args.iter().flat_map(|arg| schedule.names_in(function, arg)));
            }
            set(phis_of(function, &block.nodes), &mut needed);
            has_grown |= needed != needed_at[index];
            needed_at[index] = needed;
        }
    }
    clashes
}
