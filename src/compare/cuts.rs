//! Finds where to cut the reference's loops, and where the candidate is at those moments.
//! Trials only suggest the places: a poor choice fails the proof.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use petgraph::algo::{dominators, tarjan_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashSet;

use super::machine::Step;
use super::trials::{Trial, bytes};
use crate::typed::{Kind, TypedFunction, Value};

/// The start of a block, as it is entered from anywhere or from one other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub block: usize,
    from: Option<usize>,
}

/// A point in the reference, and one in the candidate. Several cuts may have the same one in the candidate.
pub type Cut = [Point; 2];

/// How far a run has got: its calls so far, and how many bytes it has written and touched since the last.
pub type Progress = [usize; 3];

/// Follows the [`Progress`] of one run.
#[derive(Default)]
pub struct Odometer {
    n_calls: usize,
    /// How many reads and writes have been counted.
    n_seen: [usize; 2],
    written: FxHashSet<u64>,
    touched: FxHashSet<u64>,
}

impl Odometer {
    pub fn read(&mut self, step: &Step<u128>) -> Progress {
        if step.n_calls != self.n_calls {
            *self = Odometer { n_calls: step.n_calls, ..Odometer::default() };
        }
        let (reads, writes) = (&step.now.reads[self.n_seen[0]..], &step.now.writes[self.n_seen[1]..]);
        self.written.extend(bytes(writes));
        self.touched.extend(bytes(reads).chain(bytes(writes)));
        self.n_seen = [step.now.reads.len(), step.now.writes.len()];
        [self.n_calls, self.written.len(), self.touched.len()]
    }
}

impl Point {
    pub fn is_at<W>(self, step: &Step<W>) -> bool {
        self.is_on(step.from, step.to)
    }

    fn is_on(self, from: usize, to: usize) -> bool {
        self.block == to && self.from.is_none_or(|own| own == from)
    }

    /// The nodes that have a result whenever a run gets here, and then those that follow from them alone.
    pub fn known(self, function: &TypedFunction) -> Vec<usize> {
        let dominators = dominators::simple_fast(&graph(function, &[]), NodeIndex::new(0));
        let before: Vec<usize> = dominators
            .strict_dominators(NodeIndex::new(self.block))
            .into_iter()
            .flatten()
            .map(NodeIndex::index)
            .collect();
        let mut known = Vec::new();
        for (index, block) in function.blocks.iter().enumerate() {
            for (&node, found) in block.nodes.iter().map(|node| (node, &function.nodes[*node])) {
                let is_known = |arg: &Value| !matches!(arg, Value::Node(other) if !known.contains(other));
                let has_run = before.contains(&index) || (index == self.block && matches!(found.kind, Kind::Phi(_)));
                if found.ty.is_some() && (has_run || (found.kind.is_pure() && found.args.iter().all(is_known))) {
                    known.push(node);
                }
            }
        }
        known
    }
}

/// Sets of cuts that each leave no loop of the reference whole, the likeliest first.
pub fn choices(functions: [&TypedFunction; 2], trials: &mut [Trial]) -> Vec<Vec<Cut>> {
    let [expected, found] = functions.map(|function| visits(function, trials));
    let mut pairs: Vec<(Cut, bool)> = Vec::new();
    for (&point, own) in &expected {
        let fitting = found.iter().filter(|(_, other)| is_subsequence(own, other));
        pairs.extend(fitting.map(|(&other, visits)| ([point, other], own == visits)));
    }
    // A candidate that is behind can catch up, but one that is ahead has branched on what the reference has not.
    let earliest = sorted(&pairs, |&(cut, _)| cut);
    let in_step = sorted(&pairs, |&(cut, is_in_step)| (!is_in_step, cut));
    let in_step_and_late = sorted(&pairs, |&(cut, is_in_step)| (!is_in_step, Reverse(cut[0]), cut));
    let mut choices: Vec<Vec<Cut>> = Vec::new();
    for order in [earliest, in_step, in_step_and_late] {
        choices.extend(fewest_cuts(functions[0], &order).filter(|cuts| !choices.contains(cuts)));
    }
    choices
}

fn sorted<Key: Ord>(pairs: &[(Cut, bool)], key: impl Fn(&(Cut, bool)) -> Key) -> Vec<Cut> {
    let mut pairs = pairs.to_vec();
    pairs.sort_by_key(key);
    pairs.into_iter().map(|pair| pair.0).collect()
}

/// Of the `possible` that cut as much, the first is taken.
fn fewest_cuts(reference: &TypedFunction, possible: &[Cut]) -> Option<Vec<Cut>> {
    let n_left = |cuts: &[Cut]| edges_in_loops(reference, &Vec::from_iter(cuts.iter().map(|cut| cut[0]))).len();
    let mut cuts: Vec<Cut> = Vec::new();
    while let left @ 1.. = n_left(&cuts) {
        // Two cuts share a block only if each is on its own way in.
        let is_new = |cut: &Cut| {
            cuts.iter().all(|other| other[0].block != cut[0].block || other[0].from.is_some() && cut[0].from.is_some())
        };
        let with = |cut: Cut| (n_left(&[&cuts[..], &[cut]].concat()), cut);
        let best = possible.iter().copied().filter(is_new).map(with).min_by_key(|found| found.0);
        cuts.push(best.filter(|found| found.0 < left)?.1);
    }
    cuts.sort();
    Some(cuts)
}

fn is_subsequence<T: PartialEq>(some: &[T], all: &[T]) -> bool {
    let mut rest = all.iter();
    some.iter().all(|wanted| rest.any(|other| other == wanted))
}

/// For each point in a loop, the trial and the progress of each visit.
fn visits(function: &TypedFunction, trials: &mut [Trial]) -> BTreeMap<Point, Vec<(usize, Progress)>> {
    let ways_in = |to: usize| function.blocks.iter().filter(|block| block.exit.targets().contains(&to)).count();
    let points = edges_in_loops(function, &[]).into_iter().flat_map(|(from, block)| {
        [Point { block, from: None }, Point { block, from: (ways_in(block) > 1).then_some(from) }]
    });
    let mut all = BTreeMap::from_iter(points.map(|point| (point, Vec::new())));
    for (number, trial) in trials.iter_mut().enumerate() {
        let mut odometer = Odometer::default();
        trial.replay(function, |step| {
            let progress = odometer.read(step);
            for from in [None, Some(step.from)] {
                all.get_mut(&Point { block: step.to, from })
                    .into_iter()
                    .for_each(|visits| visits.push((number, progress)));
            }
        });
    }
    all
}

fn graph(function: &TypedFunction, without: &[Point]) -> DiGraph<(), ()> {
    let mut graph = DiGraph::new();
    let blocks: Vec<NodeIndex> = function.blocks.iter().map(|_| graph.add_node(())).collect();
    for (from, block) in function.blocks.iter().enumerate() {
        let kept = block.exit.targets().into_iter().filter(|&to| !without.iter().any(|point| point.is_on(from, to)));
        graph.extend_with_edges(kept.map(|to| (blocks[from], blocks[to])));
    }
    graph
}

fn edges_in_loops(function: &TypedFunction, without: &[Point]) -> Vec<(usize, usize)> {
    let (graph, mut components) = (graph(function, without), vec![0; function.blocks.len()]);
    for (number, blocks) in tarjan_scc(&graph).into_iter().enumerate() {
        blocks.into_iter().for_each(|block| components[block.index()] = number);
    }
    let edges = graph.raw_edges().iter().map(|edge| (edge.source().index(), edge.target().index()));
    edges.filter(|&(from, to)| components[from] == components[to]).collect()
}
