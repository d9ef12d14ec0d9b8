//! Finds how many turns the candidate takes while the reference goes from one cut to the next: one if they are in step,
//! and more where the reference is peeled, unrolled or vectorised. Like the cuts, this is only a suggestion.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::cuts::{Cut, Odometer, Progress};
use super::machine::Words;
use super::trials::{Trial, bytes};
use crate::typed::{Kind, TypedFunction};

/// The most turns of the candidate's for one of the reference's.
const MAX_TURNS: usize = 40;
/// How many of a trial's first visits to a cut are kept. So is its last, which shows the bounds.
const N_EARLY_VISITS: usize = 3;

/// A stretch of the reference's run, from its entry or a cut to a cut.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leg {
    pub from: Option<usize>,
    pub to: usize,
    pub blocks: Vec<usize>,
}

pub struct Pace {
    pub cuts: Vec<Cut>,
    /// How often trials have suggested each number of turns.
    votes: BTreeMap<(Leg, usize), usize>,
}

/// Both functions at a cut, in one trial.
pub struct Meeting {
    pub trial: usize,
    pub words: [Words<u128>; 2],
    /// The reference's calls so far, and its reads and writes since the last.
    pub accesses: [usize; 3],
}

struct Arrival {
    /// Those that it may be at. The reference is at just one.
    cuts: Vec<usize>,
    progress: Progress,
    accesses: [usize; 3],
    words: Words<u128>,
    /// Since the arrival before.
    blocks: Vec<usize>,
    touched: Vec<u64>,
}

impl Pace {
    pub fn without_cuts() -> Pace {
        Pace { cuts: Vec::new(), votes: BTreeMap::new() }
    }

    /// With the meetings at each cut.
    pub fn find(functions: [&TypedFunction; 2], cuts: Vec<Cut>, trials: &mut [Trial]) -> (Pace, Vec<Vec<Meeting>>) {
        let runs: Vec<[Vec<Arrival>; 2]> =
            trials.iter_mut().map(|trial| [0, 1].map(|side| arrivals(functions[side], side, &cuts, trial))).collect();
        let is_in_step = runs.iter().all(|[own, other]| {
            own.len() == other.len() && own.iter().zip(other).all(|(own, other)| other.cuts.contains(&own.cuts[0]))
        });
        let mut pace = Pace { cuts, votes: BTreeMap::new() };
        for run in runs.iter().filter(|_| !is_in_step) {
            let mut vote = |leg, own: &Arrival, later: &[Arrival]| {
                let turns = likeliest_turns(functions, own, later)?;
                *pace.votes.entry((leg, turns)).or_default() += 1;
                Some(turns)
            };
            pair_up(run, &mut vote);
        }
        let mut meetings = Vec::from_iter(pace.cuts.iter().map(|_| Vec::new()));
        for (trial, run) in runs.iter().enumerate() {
            let pairs = pair_up(run, |leg, _, _| Some(pace.turns(&leg)));
            for (cut, meetings) in meetings.iter_mut().enumerate() {
                let here: Vec<_> = pairs.iter().filter(|[own, _]| own.cuts[0] == cut).collect();
                let kept = here.iter().take(N_EARLY_VISITS).chain(here.iter().skip(N_EARLY_VISITS).last());
                meetings.extend(kept.map(|pair| Meeting {
                    trial,
                    words: pair.map(|at| at.words.clone()),
                    accesses: pair[0].accesses,
                }));
            }
        }
        (pace, meetings)
    }

    /// How often the candidate comes to its point of the cut that `leg` ends at.
    pub fn turns(&self, leg: &Leg) -> usize {
        let mut tally: BTreeMap<usize, [usize; 2]> = BTreeMap::new();
        for ((other, turns), count) in
            self.votes.iter().filter(|((other, _), _)| (other.from, other.to) == (leg.from, leg.to))
        {
            tally.entry(*turns).or_default()[usize::from(other != leg)] += count;
        }
        tally.into_iter().max_by_key(|&(turns, counts)| (counts, Reverse(turns))).map_or(1, |(turns, _)| turns)
    }
}

/// Goes along both runs for as long as `turns` leads the candidate to where it has got as far as the reference.
fn pair_up<'r>(
    [expected, found]: &'r [Vec<Arrival>; 2],
    mut turns: impl FnMut(Leg, &Arrival, &[Arrival]) -> Option<usize>,
) -> Vec<[&'r Arrival; 2]> {
    let (mut from, mut later) = (None, &found[..]);
    let partner = |own: &'r Arrival| {
        let to = own.cuts[0];
        let turns = turns(Leg { from: from.replace(to), to, blocks: own.blocks.clone() }, own, later)?;
        let (at, other) = later.iter().enumerate().filter(|(_, other)| other.cuts.contains(&to)).nth(turns - 1)?;
        later = &later[at + 1..];
        (other.progress == own.progress).then_some([own, other])
    };
    expected.iter().map_while(partner).collect()
}

/// Progress settles it, unless the loop touches nothing new. Then it is the bytes that this leg touches, or else the values.
fn likeliest_turns(functions: [&TypedFunction; 2], own: &Arrival, later: &[Arrival]) -> Option<usize> {
    let phis = |side: usize, words: &Words<u128>| -> FxHashSet<u32> {
        let all = functions[side].nodes.iter().zip(words).filter(|(node, _)| matches!(node.kind, Kind::Phi(_)));
        all.filter_map(|(_, word)| Some((*word)? as u32)).collect()
    };
    let (values, mut left) = (phis(0, &own.words), FxHashSet::from_iter(&own.touched));
    let (mut turns, mut scores) = (0, Vec::new());
    for other in later.iter().take_while(|other| other.progress <= own.progress) {
        other.touched.iter().for_each(|byte| _ = left.remove(byte));
        turns += usize::from(other.cuts.contains(&own.cuts[0]));
        if turns > MAX_TURNS {
            break;
        }
        if other.cuts.contains(&own.cuts[0]) && other.progress == own.progress {
            let n_alike = if own.touched.is_empty() { phis(1, &other.words).intersection(&values).count() } else { 0 };
            scores.push((left.len(), Reverse(n_alike), turns));
        }
    }
    scores.into_iter().min().map(|best| best.2)
}

fn arrivals(function: &TypedFunction, side: usize, cuts: &[Cut], trial: &mut Trial) -> Vec<Arrival> {
    let (mut all, mut odometer, mut blocks) = (Vec::<Arrival>::new(), Odometer::default(), Vec::new());
    trial.replay(function, |step| {
        blocks.push(step.to);
        let here: Vec<usize> = (0..cuts.len()).filter(|&cut| cuts[cut][side].is_at(step)).collect();
        if !here.is_empty() {
            let earlier =
                all.last().map(|last| last.accesses).filter(|last| last[0] == step.n_calls).unwrap_or_default();
            all.push(Arrival {
                cuts: here,
                progress: odometer.read(step),
                accesses: [step.n_calls, step.now.reads.len(), step.now.writes.len()],
                words: step.words.clone(),
                blocks: std::mem::take(&mut blocks),
                touched: bytes(&step.now.reads[earlier[1]..]).chain(bytes(&step.now.writes[earlier[2]..])).collect(),
            });
        }
    });
    all
}
