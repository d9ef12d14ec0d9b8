//! Follows every path through both functions with Z3, and asks at the end of each whether the traces can differ.

use std::collections::BTreeMap;

use z3::ast::{BV, Bool};

use super::Verdict;
use super::machine::{self, Access, End, Epoch, Step, Trace, Words};
use super::memory::{Memory, Place};
use super::pace::{Leg, Pace};
use super::path::{Path, start_of};
use crate::effect::bits::number;
use crate::typed::TypedFunction;

const MAX_PATHS: usize = 400;
const MAX_BLOCKS: usize = 300;

pub struct Prover<'a> {
    pub functions: [&'a TypedFunction; 2],
    /// Paths end at its cuts.
    pub pace: &'a Pace,
    /// What all paths have in common.
    pub beginning: Path,
    /// The start and size of each.
    locals: Vec<(BV, u64)>,
}

/// Both functions at a cut.
pub struct Start {
    pub cut: usize,
    pub words: [Words<BV>; 2],
}

impl<'a> Prover<'a> {
    /// All that it takes for granted is that locals are aligned, and that they and the module's own globals lie apart.
    pub fn new(functions: [&'a TypedFunction; 2], pace: &'a Pace) -> Self {
        let placed = |sizes: BTreeMap<String, u64>| -> Vec<(BV, u64)> {
            sizes.into_iter().map(|(name, bytes)| (start_of(&name), bytes)).collect()
        };
        let (mut beginning, frame) = (Path::new(), || functions.iter().flat_map(|function| &function.frame));
        let locals = placed(frame().map(|local| (local.name(), local.bytes)).collect());
        let globals = placed(functions.iter().flat_map(|function| function.sizes.clone()).collect());
        for local in frame() {
            beginning
                .assume(&start_of(&local.name()).bvand(number((local.alignment - 1).into(), 64)).eq(number(0, 64)));
        }
        let objects = [&locals[..], &globals].concat();
        for (index, object) in objects.iter().enumerate() {
            objects[..index].iter().for_each(|other| beginning.assume(&are_apart(object, other)));
        }
        Prover { functions, pace, beginning, locals }
    }

    /// Follows each path from `start`, or else from the entries. `arrive` sees where each ends, and may give up.
    pub fn follow(
        &self,
        start: Option<Start>,
        mut arrive: impl FnMut(&mut Path, &[Trace<BV>; 2]) -> Option<()>,
    ) -> Verdict {
        let mut forks = vec![Default::default()];
        for _ in 0..MAX_PATHS {
            let Some(fork) = forks.pop() else { return Verdict::Proved };
            let mut path = self.beginning.by(fork);
            let Some(traces) = self.run(&mut path, start.as_ref()) else { break };
            forks.append(&mut path.forks);
            // A branch on what the reference does not branch on would show a secret in the running time.
            let question = Bool::and(&path.obligations).not() | can_differ(&mut path, &traces);
            match path.counterexample(&question) {
                Some(Some(_)) => return Verdict::Differs,
                Some(None) if arrive(&mut path, &traces).is_some() => {}
                _ => break,
            }
        }
        Verdict::Undecided
    }

    /// The reference goes to its next cut, and the candidate as many turns as the pace has for that.
    fn run(&self, path: &mut Path, start: Option<&Start>) -> Option<[Trace<'a, BV>; 2]> {
        let (cuts, mut blocks) = (&self.pace.cuts, Vec::new());
        let resume = |side: usize, path: &mut Path, watch: &mut dyn FnMut(&Step<BV>) -> Option<usize>| {
            let from = start.map(|start| (cuts[start.cut][side].block, start.words[side].clone()));
            machine::resume(self.functions[side], path, from.unwrap_or_default(), MAX_BLOCKS, watch)
        };
        let expected = resume(0, path, &mut |step| {
            blocks.push(step.to);
            cuts.iter().position(|cut| cut[0].is_at(step))
        })?;
        if start.is_none() {
            self.keep_from_frame(path, &expected.epochs[0]);
        }
        path.follow();
        let End::Paused(to) = expected.end else { return Some([expected, resume(1, path, &mut |_| None)?]) };
        let mut n_turns_left = self.pace.turns(&Leg { from: start.map(|start| start.cut), to, blocks });
        let found = resume(1, path, &mut |step| {
            n_turns_left -= usize::from(cuts[to][1].is_at(step));
            (n_turns_left == 0).then_some(to)
        })?;
        Some([expected, found])
    }

    /// Until the first call, only an address that is worked out from a local's can lead to it.
    fn keep_from_frame(&self, path: &mut Path, epoch: &Epoch<BV>) {
        for Access { address, bytes, .. } in epoch.reads.iter().chain(&epoch.writes) {
            for local in &self.locals {
                if !path.depends_on(address, &local.0) {
                    path.assume(&are_apart(&(address.clone(), (*bytes).into()), local));
                }
            }
        }
    }
}

fn can_differ(path: &mut Path, [expected, found]: &[Trace<BV>; 2]) -> Bool {
    let mut ways = vec![Bool::from_bool(!found.has_outline_of(expected))];
    for (epoch, sides) in expected.epochs.iter().zip(&found.epochs).map(<[_; 2]>::from).enumerate() {
        let [ours, theirs] = sides.map(|side| side.call.iter().flat_map(|call| &call.1));
        ways.extend(ours.zip(theirs).map(|(a, b)| differs(a, b)));
        ways.extend(leaves_other_memory(&mut path.memory, epoch, sides));
        ways.extend(touches_other_bytes(&mut path.memory, sides, if epoch == 0 { &path.touched } else { &[] }));
    }
    Bool::or(&ways)
}

fn differs(a: &BV, b: &BV) -> Bool {
    if a.get_size() == b.get_size() { a.eq(b).not() } else { Bool::from_bool(true) }
}

fn leaves_other_memory(memory: &mut Memory, epoch: usize, sides: [&Epoch<BV>; 2]) -> Vec<Bool> {
    let is_unlike = |write: &Access<BV>| {
        let place = memory.place(&write.address);
        let [a, b] = sides.map(|side| memory.contents(epoch, &side.writes, place, write.bytes));
        differs(&a, &b)
    };
    sides.iter().flat_map(|side| &side.writes).map(is_unlike).collect()
}

/// Any byte may fault, so neither side may touch one more than the other. Both have touched the `earlier` ones.
fn touches_other_bytes(memory: &mut Memory, sides: [&Epoch<BV>; 2], earlier: &[Place]) -> Vec<Bool> {
    let written = sides.map(|side| memory.bytes(&side.writes));
    let read = sides.map(|side| memory.bytes(&side.reads));
    let strays = |(own, other): (usize, usize)| {
        let touched = [&read[other], &written[other], earlier].concat();
        [memory.strays(&written[own], &written[other]), memory.strays(&read[own], &touched)]
    };
    [(0, 1), (1, 0)].into_iter().flat_map(strays).collect()
}

fn are_apart(a: &(BV, u64), b: &(BV, u64)) -> Bool {
    let starts_within = |a: &(BV, u64), b: &(BV, u64)| a.0.bvsub(&b.0).bvult(number(b.1.into(), 64));
    (starts_within(a, b) | starts_within(b, a)).not()
}
