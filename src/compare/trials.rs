//! Runs both functions on generated inputs.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::Verdict;
use super::machine::{self, Access, Epoch, Trace};
use super::world::World;
use crate::effect::signed;
use crate::typed::{Exit, Function, Local, Value};

/// Trials only save a proof time, so there are fewer where one follows.
const N_BEFORE_PROOF: u64 = 100;
const N_WITH_LOOPS: u64 = 1500;
const N_PLAIN: u64 = 100;
/// A comparison says nothing unless the reference ends in so many trials.
const LEAST_FINISHED: usize = 10;
const MAX_BLOCKS: usize = 600;
/// How many times as many blocks as the reference a candidate may run: one of its turns may do the work of 64.
const PATIENCE: usize = 200;

pub struct Trial<'a> {
    pub world: World<'a>,
    reference: &'a Function,
    expected: Trace<'a, u128>,
    is_plain: bool,
}

impl<'a> Trial<'a> {
    /// `None` if the reference does not end soon.
    pub fn new(reference: &'a Function, named: &'a [u128], seed: u64, is_plain: bool) -> Option<Self> {
        let mut world = World::new(seed, named, is_plain);
        let expected = machine::run(reference, &mut world, &[], MAX_BLOCKS)?;
        Some(Trial { world, reference, expected, is_plain })
    }

    /// The candidate's trace, if it does what the reference did.
    pub fn passed_by<'f>(&mut self, candidate: &'f Function) -> Option<Trace<'f, u128>> {
        let known = machine::loaded_globals(self.reference);
        let trace = machine::run(candidate, &mut self.world, &known, PATIENCE * self.expected.n_blocks_run)?;
        let is_alike = |(epoch, (expected, found)): (usize, (&Epoch<u128>, &Epoch<u128>))| {
            let bytes = |write: &Access<u128>| {
                (0..write.bytes)
                    .map(move |offset| (write.address as u64).wrapping_add(offset.into()))
                    .collect::<Vec<_>>()
            };
            let mut is_same = |address| {
                self.world.byte(epoch, &expected.writes, address, 0xa5)
                    == self.world.byte(epoch, &found.writes, address, 0xa5)
            };
            let is_within =
                |access: &Access<u128>, others: &[Access<u128>]| others.iter().any(|other| overlap(access, other));
            let is_confined = || {
                found.writes.iter().all(|write| is_within(write, &expected.writes))
                    && found
                        .reads
                        .iter()
                        .all(|read| is_within(read, &expected.reads) || is_within(read, &expected.writes))
            };
            expected.call == found.call
                && expected.writes.iter().chain(&found.writes).flat_map(bytes).all(&mut is_same)
                && (self.is_plain || is_confined())
        };
        let is_passed = trace.has_outline_of(&self.expected)
            && self.expected.epochs.iter().zip(&trace.epochs).enumerate().all(is_alike);
        is_passed.then_some(trace)
    }
}

fn overlap(a: &Access<u128>, b: &Access<u128>) -> bool {
    let [from, to] = [a, b].map(|access| access.address as u64);
    from.wrapping_sub(to) < b.bytes.into() || to.wrapping_sub(from) < a.bytes.into()
}

/// Every constant in `functions`, as it is and sign-extended, and negated, since `x - 5` is held as `x + -5`.
pub fn constants(functions: &[&Function]) -> Vec<u128> {
    let of_value = |value: &Value| match *value {
        Value::Constant(ty, all) => {
            let (ty, lane) = (ty.held(), ty.held().get(all, 0));
            vec![lane, signed(lane, ty.lane_bits) as u128, signed(lane, ty.lane_bits).wrapping_neg() as u128]
        }
        Value::Address(ref name, offset) if Local::named(name).is_none() => vec![machine::address_of(name, offset)],
        _ => Vec::new(),
    };
    let blocks = functions.iter().flat_map(|function| &function.blocks);
    let cases = blocks.flat_map(|block| if let Exit::Switch(_, cases, _) = &block.exit { &cases[..] } else { &[] });
    let all =
        functions.iter().flat_map(|function| function.values()).flat_map(of_value).chain(cases.map(|case| case.0));
    BTreeSet::from_iter(all).into_iter().collect()
}

pub fn run(reference: &Function, candidate: &Function, has_loop: bool) -> Verdict {
    let (named, mut n_finished) = (constants(&[reference, candidate]), 0);
    let mut taken = [FxHashSet::default(), FxHashSet::default()];
    let seeds = 0..if has_loop { N_WITH_LOOPS } else { N_BEFORE_PROOF };
    for mut trial in seeds.filter_map(|seed| Trial::new(reference, &named, seed, false)) {
        let Some(trace) = trial.passed_by(candidate) else { return Verdict::Differs };
        taken[0].extend(trial.expected.edges);
        taken[1].extend(trace.edges);
        n_finished += 1;
    }
    let is_covered = |(function, taken): (&Function, FxHashSet<(usize, usize)>)| {
        function
            .blocks
            .iter()
            .zip(0..)
            .all(|(block, from)| block.exit.targets().into_iter().all(|to| taken.contains(&(from, to))))
    };
    if n_finished >= LEAST_FINISHED && [reference, candidate].into_iter().zip(taken).all(is_covered) {
        Verdict::Tested
    } else {
        Verdict::Uncovered
    }
}

/// Input and output accuracy, as papers measure it: objects do not overlap, runs in which the reference aborts
/// do not count unless all do, and nothing is asked of coverage or of what else is read.
pub fn agree_on_plain_inputs(reference: &Function, candidate: &Function) -> bool {
    let named = constants(&[reference]);
    let mut trials: Vec<Trial> = (0..N_PLAIN).filter_map(|seed| Trial::new(reference, &named, seed, true)).collect();
    let aborts = |trial: &Trial| trial.expected.epochs.iter().any(|epoch| matches!(epoch.call, Some(("abort", _))));
    if !trials.iter().all(aborts) {
        trials.retain(|trial| !aborts(trial));
    }
    trials.len() >= LEAST_FINISHED && trials.iter_mut().all(|trial| trial.passed_by(candidate).is_some())
}

/// Whether some input shows two functions to differ. It tries more inputs than [`run`], and none of the same.
pub fn differ_somewhere(a: &Function, b: &Function) -> bool {
    let named = constants(&[a, b]);
    let mut trials = (N_WITH_LOOPS..4 * N_WITH_LOOPS).filter_map(|seed| Trial::new(a, &named, seed, false));
    // Reading more or less is no change of behaviour.
    trials.any(|trial| Trial { is_plain: true, ..trial }.passed_by(b).is_none())
}
