//! Runs a candidate while it is still being written, so that a wrong start can be dropped at once.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::machine::{self, Access, End, Epoch};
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
    trials: Vec<(Trial<'a>, Vec<Allowed>)>,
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
        let mut drawn: Vec<Trial> =
            (0..N_DRAWN).filter_map(|seed| Trial::new(reference, &named, seed, false)).collect();
        // Short trials are quick, and each is kept only if it takes some edge, or takes it a second or third time, first.
        drawn.sort_by_key(|trial| trial.expected.n_blocks_run);
        let (mut seen, mut kept, mut spare) = (BTreeSet::new(), Vec::new(), Vec::new());
        for mut trial in drawn {
            let (mut own, n_seen) = (BTreeSet::new(), seen.len());
            trial.replay(reference, |step| _ = (0..3).any(|turn| own.insert((step.from, step.to, turn))));
            seen.extend(own);
            if seen.len() > n_seen { kept.push(trial) } else { spare.push(trial) }
        }
        let is_twin = |trial: &Trial, kept: &[Trial]| {
            (1..=N_TWINS).contains(&kept.iter().filter(|other| other.expected.route == trial.expected.route).count())
        };
        let mut rest = Vec::new();
        spare.into_iter().for_each(|trial| if is_twin(&trial, &kept) { kept.push(trial) } else { rest.push(trial) });
        let stride = (rest.len() * 3 / 4 / N_SPARE).max(1);
        kept.extend(rest.into_iter().step_by(stride).skip(1).take(N_SPARE));
        let with_allowed = |trial| {
            let Trial { expected, .. } = &trial;
            let allowed = expected.epochs.iter().map(Allowed::by).collect();
            (trial, allowed)
        };
        work(Guide { trials: kept.into_iter().take(MAX_KEPT).map(with_allowed).collect() })
    }

    /// Whether `begun` may yet do as the reference does. Where it is unreachable, it is taken to be unwritten.
    pub fn admits(&mut self, begun: &TypedFunction) -> bool {
        let mut routes = Routes::default();
        let fails = |(trial, allowed): &mut (Trial, Vec<Allowed>)| {
            route_so_far(trial, allowed, begun).is_none_or(|route| !routes.allow(trial, route))
        };
        let failed = self.trials.iter_mut().position(fails);
        // A trial that caught one guess will catch its like.
        failed.inspect(|&index| self.trials[..=index].rotate_right(1)).is_none()
    }
}

/// `None` if `begun` has done what the reference does not.
fn route_so_far(trial: &mut Trial, allowed: &[Allowed], begun: &TypedFunction) -> Option<u64> {
    let strays = |at: usize, reads: &[Access<u128>], writes: &[Access<u128>]| {
        allowed.get(at).is_none_or(|allowed| {
            !bytes(reads).all(|address| allowed.touched.contains(&address))
                || !contents(writes).all(|byte| allowed.written.contains(&byte))
        })
    };
    let last = |accesses: &'_ [Access<u128>]| accesses.len().saturating_sub(1);
    let max_blocks = PATIENCE * trial.expected.n_blocks_run;
    let trace = machine::resume(begun, &mut trial.world, (0, Vec::new()), max_blocks, |step| {
        let Epoch { reads, writes, .. } = step.now;
        strays(step.n_calls, &reads[last(reads)..], &writes[last(writes)..]).then_some(0)
    })?;
    let is_right = |(at, epoch): (usize, &Epoch<u128>)| match epoch.call {
        Some(_) => trial.expects(at, epoch),
        None => !strays(at, &epoch.reads, &epoch.writes),
    };
    (!matches!(trace.end, End::Paused(_)) && trace.epochs.iter().enumerate().all(is_right)).then_some(trace.route)
}

fn contents(writes: &[Access<u128>]) -> impl Iterator<Item = (u64, u8)> {
    writes.iter().flat_map(|write| bytes(std::slice::from_ref(write)).zip(write.value.to_le_bytes()))
}

impl Allowed {
    fn by(epoch: &Epoch<u128>) -> Allowed {
        let [_, touched] = footprint(epoch);
        Allowed { touched, written: contents(&epoch.writes).collect() }
    }
}
