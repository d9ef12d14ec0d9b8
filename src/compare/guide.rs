//! Runs a candidate while it is still being written, so that a wrong start can be dropped at once.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::machine::{self, Access, End, Epoch, Step};
use super::trials::{Routes, Trial, bytes, constants, footprint};
use crate::typed::TypedFunction;

const N_DRAWN: u64 = 150;
/// Beyond those that are kept for the ways that they take.
const N_SPARE: usize = 6;
/// How many more are kept that go the same way as one of those, to show a branch that the candidate has of its own.
const N_TWINS: usize = 2;
const MAX_KEPT: usize = 48;
/// How many times as many blocks as the reference a candidate may run.
const PATIENCE: usize = 40;

pub struct Guide<'a> {
    examples: Vec<Example<'a>>,
}

/// A trial, with what the reference does in it.
struct Example<'a> {
    trial: Trial<'a>,
    epochs: Vec<Allowed>,
}

/// What the reference does in one epoch.
struct Allowed {
    touched: FxHashSet<u64>,
    /// Each byte that it writes, with its address.
    written: FxHashSet<(u64, u8)>,
}

impl Guide<'_> {
    /// `work` is given a guide to `reference`.
    pub fn with<T>(reference: &TypedFunction, work: impl FnOnce(Guide) -> T) -> T {
        let named = constants(&[reference]);
        let drawn = (0..N_DRAWN).filter_map(|seed| Trial::new(reference, &named, seed, false));
        let kept = telling(reference, drawn.collect()).into_iter().take(MAX_KEPT);
        work(Guide { examples: kept.map(Example::new).collect() })
    }

    /// Whether `begun` may yet do as the reference does. Where it is unreachable, it is taken to be unwritten.
    pub fn admits(&mut self, begun: &TypedFunction) -> bool {
        let mut routes = Routes::default();
        let fails = |example: &mut Example| {
            example.route_so_far(begun).is_none_or(|route| !routes.allow(&example.trial, route))
        };
        let failed = self.examples.iter_mut().position(fails);
        // A trial that caught one guess will catch its like.
        failed.inspect(|&index| self.examples[..=index].rotate_right(1)).is_none()
    }
}

/// Short trials are quick. Most are kept because they are the first to take some edge, or to take it a second or third time.
fn telling<'a>(reference: &TypedFunction, mut drawn: Vec<Trial<'a>>) -> Vec<Trial<'a>> {
    drawn.sort_by_key(|trial| trial.expected.n_blocks_run);
    let (mut seen, mut kept, mut spare) = (BTreeSet::new(), Vec::new(), Vec::new());
    for mut trial in drawn {
        let (mut own, n_seen) = (BTreeSet::new(), seen.len());
        trial.replay(reference, |step| _ = (0..3).any(|turn| own.insert((step.from, step.to, turn))));
        seen.extend(own);
        let n_alike = kept.iter().filter(|other: &&Trial| other.expected.route == trial.expected.route).count();
        if seen.len() > n_seen || (1..=N_TWINS).contains(&n_alike) { kept.push(trial) } else { spare.push(trial) }
    }
    let stride = (spare.len() * 3 / 4 / N_SPARE).max(1);
    kept.extend(spare.into_iter().step_by(stride).skip(1).take(N_SPARE));
    kept
}

impl<'a> Example<'a> {
    fn new(trial: Trial<'a>) -> Self {
        Example { epochs: trial.expected.epochs.iter().map(Allowed::by).collect(), trial }
    }

    /// `None` if `begun` has done what the reference does not.
    fn route_so_far(&mut self, begun: &TypedFunction) -> Option<u64> {
        let Example { trial, epochs } = self;
        let strays = |at: usize, reads: &[Access<u128>], writes: &[Access<u128>]| {
            epochs.get(at).is_none_or(|allowed| !allowed.covers(reads, writes))
        };
        let watch =
            |step: &Step<u128>| strays(step.n_calls, latest(&step.now.reads), latest(&step.now.writes)).then_some(0);
        let trace =
            machine::resume(begun, &mut trial.world, (0, Vec::new()), PATIENCE * trial.expected.n_blocks_run, watch)?;
        let is_right = |(at, epoch): (usize, &Epoch<u128>)| match epoch.call {
            Some(_) => trial.expects(at, epoch),
            None => !strays(at, &epoch.reads, &epoch.writes),
        };
        (!matches!(trace.end, End::Paused(_)) && trace.epochs.iter().enumerate().all(is_right)).then_some(trace.route)
    }
}

fn latest(accesses: &[Access<u128>]) -> &[Access<u128>] {
    &accesses[accesses.len().saturating_sub(1)..]
}

fn contents(writes: &[Access<u128>]) -> impl Iterator<Item = (u64, u8)> {
    writes.iter().flat_map(|write| bytes(std::slice::from_ref(write)).zip(write.value.to_le_bytes()))
}

impl Allowed {
    fn by(epoch: &Epoch<u128>) -> Allowed {
        let [_, touched] = footprint(epoch);
        Allowed { touched, written: contents(&epoch.writes).collect() }
    }

    fn covers(&self, reads: &[Access<u128>], writes: &[Access<u128>]) -> bool {
        bytes(reads).all(|address| self.touched.contains(&address))
            && contents(writes).all(|byte| self.written.contains(&byte))
    }
}
