//! Finds where to cut the loops of both functions, so that they go from cut to cut in step.
//! Trials only suggest the places: a poor choice fails the proof.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use petgraph::algo::{dominators, has_path_connecting};
use petgraph::graph::{DiGraph, NodeIndex};

use super::machine::Step;
use super::trials::{Trial, footprint};
use crate::typed::{Kind, TypedFunction};

/// How many of a trial's visits to a point are looked at closely.
pub const N_EARLY_VISITS: usize = 3;

/// The start of a block, as it is entered from anywhere or from one other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    from: Option<usize>,
    pub block: usize,
}

/// A point in the reference, and one in the candidate.
pub type Cut = [Point; 2];

/// For each visit to a point: the trial, the calls so far, and how many bytes were written and touched since the last.
type Visits = Vec<(usize, usize, Option<[usize; 2]>)>;

impl Point {
    fn is_on(self, from: usize, to: usize) -> bool {
        self.block == to && self.from.is_none_or(|own| own == from)
    }

    /// The nodes that have a result whenever a run gets here, in the order that they got it.
    pub fn held(self, function: &TypedFunction) -> Vec<usize> {
        let dominators = dominators::simple_fast(&graph(function, &[]), NodeIndex::new(0));
        let mut before: Vec<_> =
            dominators.strict_dominators(NodeIndex::new(self.block)).into_iter().flatten().collect();
        before.reverse();
        let is_phi = |node: &&usize| matches!(function.nodes[**node].kind, Kind::Phi(_));
        let nodes = before.iter().flat_map(|block| &function.blocks[block.index()].nodes);
        let nodes = nodes.chain(function.blocks[self.block].nodes.iter().filter(is_phi));
        nodes.copied().filter(|&node| function.nodes[node].ty.is_some()).collect()
    }
}

/// The number of the cut that one side has come to.
pub fn at<W>(cuts: &[Cut], side: usize, step: &Step<W>) -> Option<usize> {
    cuts.iter().position(|cut| cut[side].is_on(step.from, step.to))
}

/// Sets of cuts that each leave no loop whole, the likeliest first.
pub fn choices(functions: [&TypedFunction; 2], trials: &mut [Trial]) -> Vec<Vec<Cut>> {
    let n_looping = |cuts: &[Cut]| {
        [0, 1].map(|side| n_edges_in_loops(functions[side], &cuts.iter().map(|cut| cut[side]).collect::<Vec<_>>()))
    };
    let [expected, found] = functions.map(|function| visits(function, trials));
    let mut pairs: Vec<Cut> = Vec::new();
    for (&point, visits) in &expected {
        pairs.extend(found.iter().filter(|other| other.1 == visits).map(|other| [point, *other.0]));
    }
    // The later a point is in its loop, the more of the loop's conditions are known there.
    pairs.sort_by_cached_key(|&cut| (n_looping(&[cut]), Reverse(cut[1].block)));
    let mut choices: Vec<Vec<Cut>> = Vec::new();
    for first in 0..pairs.len() {
        let (mut cuts, mut left) = (Vec::new(), n_looping(&[]));
        for &cut in pairs[first..].iter().chain(&pairs[..first]) {
            let fewer = n_looping(&[&cuts[..], &[cut]].concat());
            if fewer[0] < left[0] && fewer[1] < left[1] {
                cuts.push(cut);
                left = fewer;
            }
        }
        cuts.sort();
        if left == [0, 0] && !choices.contains(&cuts) {
            choices.push(cuts);
        }
    }
    choices
}

fn visits(function: &TypedFunction, trials: &mut [Trial]) -> BTreeMap<Point, Visits> {
    let mut all: BTreeMap<Point, Visits> = BTreeMap::new();
    for (number, trial) in trials.iter_mut().enumerate() {
        trial.replay(function, |step| {
            for from in [None, Some(step.from)] {
                let visits = all.entry(Point { from, block: step.to }).or_default();
                let is_early = visits.iter().rev().nth(N_EARLY_VISITS - 1).is_none_or(|visit| visit.0 != number);
                visits.push((number, step.n_calls, is_early.then(|| footprint(step.now).map(|bytes| bytes.len()))));
            }
        });
    }
    // Where a block has one way in, the edge says nothing new.
    let whole = all.clone();
    all.retain(|point, visits| point.from.is_none() || whole[&Point { from: None, ..*point }] != *visits);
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

fn n_edges_in_loops(function: &TypedFunction, without: &[Point]) -> usize {
    let graph = graph(function, without);
    graph.raw_edges().iter().filter(|edge| has_path_connecting(&graph, edge.target(), edge.source(), None)).count()
}
