//! Runs both functions on generated inputs.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::machine::{self, Access, End, Epoch, Step, Trace};
use super::world::{World, address_of};
use crate::effect::signed;
use crate::typed::{Exit, Local, TypedFunction, Value};

/// Trials save a proof time, and show it what to try. Loops need more, to be seen in all their states.
const N_WITHOUT_LOOPS: u64 = 100;
const N_WITH_LOOPS: u64 = 300;
const N_THOROUGH: u64 = 4500;
const N_PLAIN: u64 = 100;
const N_QUICK: u64 = 60;
/// A comparison says nothing unless the reference ends in so many trials.
const LEAST_FINISHED: usize = 10;
const MAX_BLOCKS: usize = 600;
/// How many times as many blocks as the reference a candidate may run: one of its turns may do the work of 32.
const PATIENCE: usize = 64;
/// A candidate may write a byte at a time what the reference writes as a vector.
const MAX_WRITE_BYTES: usize = 16;

pub struct Trial<'a> {
    pub world: World<'a>,
    pub expected: Trace<'a, u128>,
    is_plain: bool,
}

impl<'a> Trial<'a> {
    /// `None` if the reference does not end soon.
    pub fn new(reference: &'a TypedFunction, named: &'a [u128], seed: u64, is_plain: bool) -> Option<Self> {
        let mut world = World::new(&reference.prototype, seed, named, is_plain);
        let expected = machine::run(reference, &mut world, MAX_BLOCKS)?;
        Some(Trial { world, expected, is_plain })
    }

    /// Whether the candidate does what the reference did.
    pub fn is_passed_by(&mut self, candidate: &TypedFunction) -> bool {
        self.route_of(candidate).is_some()
    }

    /// `None` unless the candidate does what the reference did.
    fn route_of(&mut self, candidate: &TypedFunction) -> Option<u64> {
        let max_blocks = PATIENCE * self.expected.n_blocks_run;
        let Trace { epochs, n_blocks_run, .. } = &self.expected;
        // A run that has lost its way would otherwise spend long on looking through its own writes.
        let is_lost = |step: &Step<u128>| {
            let most = |epoch: &Epoch<u128>| n_blocks_run + epoch.reads.len() + MAX_WRITE_BYTES * epoch.writes.len();
            epochs.get(step.n_calls).is_none_or(|epoch| step.now.writes.len() > most(epoch)).then_some(0)
        };
        let trace = machine::resume(candidate, &mut self.world, (0, Vec::new()), max_blocks, is_lost)?;
        (trace.has_outline_of(&self.expected)
            && trace.epochs.iter().enumerate().all(|(at, found)| self.expects(at, found)))
        .then_some(trace.route)
    }

    /// Whether `found` is like the whole of the reference's epoch number `at`.
    pub fn expects(&mut self, at: usize, found: &Epoch<u128>) -> bool {
        let Some(expected) = self.expected.epochs.get(at) else { return false };
        let is_same =
            |address| self.world.byte(at, &expected.writes, address) == self.world.byte(at, &found.writes, address);
        let is_touched_alike =
            || self.is_plain || expected.reads == found.reads || footprint(expected)[1] == footprint(found)[1];
        expected.call == found.call
            && match expected.writes == found.writes {
                true => is_touched_alike(),
                false => {
                    (self.is_plain || footprint(expected) == footprint(found))
                        && bytes(&expected.writes).chain(bytes(&found.writes)).all(is_same)
                }
            }
    }

    /// Runs the reference again, or a candidate that has passed, and shows `watch` each step.
    pub fn replay(&mut self, function: &TypedFunction, mut watch: impl FnMut(&Step<u128>)) {
        machine::resume(function, &mut self.world, (0, Vec::new()), PATIENCE * self.expected.n_blocks_run, |step| {
            watch(step);
            None
        });
    }
}

/// For each route of the reference's, the candidate's. A second one shows a branch that the reference does not have.
#[derive(Default)]
pub struct Routes(FxHashMap<u64, u64>);

impl Routes {
    pub fn allow(&mut self, trial: &Trial, route: u64) -> bool {
        *self.0.entry(trial.expected.route).or_insert(route) == route
    }

    fn are_kept(&mut self, trial: &mut Trial, candidate: &TypedFunction) -> bool {
        trial.route_of(candidate).is_some_and(|route| self.allow(trial, route))
    }
}

pub fn bytes(accesses: &[Access<u128>]) -> impl Iterator<Item = u64> {
    accesses.iter().flat_map(|access| (0..access.bytes).map(|at| (access.address as u64).wrapping_add(at.into())))
}

/// The bytes that are written, and those that are touched at all.
pub fn footprint(epoch: &Epoch<u128>) -> [FxHashSet<u64>; 2] {
    [bytes(&epoch.writes).collect(), bytes(&epoch.writes).chain(bytes(&epoch.reads)).collect()]
}

/// Every constant in `functions`, as it is and sign-extended, and negated, since `x - 5` is held as `x + -5`.
pub fn constants(functions: &[&TypedFunction]) -> Vec<u128> {
    let of_value = |value: &Value| match *value {
        Value::Constant(ty, all) => {
            let (ty, lane) = (ty.held(), ty.held().get(all, 0));
            vec![lane, signed(lane, ty.lane_bits) as u128, signed(lane, ty.lane_bits).wrapping_neg() as u128]
        }
        Value::Address(ref name, offset) if Local::named(name).is_none() => vec![address_of(name, offset)],
        _ => Vec::new(),
    };
    let blocks = functions.iter().flat_map(|function| &function.blocks);
    let cases = blocks.flat_map(|block| if let Exit::Switch(_, cases, _) = &block.exit { &cases[..] } else { &[] });
    let all =
        functions.iter().flat_map(|function| function.values()).flat_map(of_value).chain(cases.map(|case| case.0));
    BTreeSet::from_iter(all).into_iter().collect()
}

/// The trials in which the reference ends, unless the candidate fails one.
pub fn passed<'a>(
    reference: &'a TypedFunction,
    candidate: &TypedFunction,
    named: &'a [u128],
) -> Option<Vec<Trial<'a>>> {
    let seeds = 0..if reference.has_loop() { N_WITH_LOOPS } else { N_WITHOUT_LOOPS };
    let trials = seeds.filter_map(|seed| Trial::new(reference, named, seed, false));
    let mut routes = Routes::default();
    trials.map(|mut trial| routes.are_kept(&mut trial, candidate).then_some(trial)).collect()
}

/// Whether a few trials fail to tell them apart.
pub fn agree_in_trials(reference: &TypedFunction, candidate: &TypedFunction) -> bool {
    let named = constants(&[reference, candidate]);
    let mut trials = (0..N_QUICK).filter_map(|seed| Trial::new(reference, &named, seed, false)).peekable();
    let mut routes = Routes::default();
    trials.peek().is_some() && trials.all(|mut trial| routes.are_kept(&mut trial, candidate))
}

/// Input and output accuracy, as papers measure it: objects do not overlap, runs in which the reference aborts
/// do not count unless all do, and nothing is asked of which bytes are touched.
pub fn agree_on_plain_inputs(reference: &TypedFunction, candidate: &TypedFunction) -> bool {
    let named = constants(&[reference]);
    let mut trials: Vec<Trial> = (0..N_PLAIN).filter_map(|seed| Trial::new(reference, &named, seed, true)).collect();
    let aborts = |trial: &Trial| trial.expected.end == End::Stopped;
    if !trials.iter().all(aborts) {
        trials.retain(|trial| !aborts(trial));
    }
    trials.len() >= LEAST_FINISHED && trials.iter_mut().all(|trial| trial.is_passed_by(candidate))
}

/// Whether some input shows two functions to differ. It tries more inputs than [`passed`], and none of the same.
pub fn differ_somewhere(a: &TypedFunction, b: &TypedFunction) -> bool {
    let named = constants(&[a, b]);
    let mut trials = (N_WITH_LOOPS..N_WITH_LOOPS + N_THOROUGH).filter_map(|seed| Trial::new(a, &named, seed, false));
    // Reading more or less is no change of behaviour.
    trials.any(|trial| !Trial { is_plain: true, ..trial }.is_passed_by(b))
}
