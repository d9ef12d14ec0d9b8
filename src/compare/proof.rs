//! Follows every path through both functions with Z3, and asks at the end of each whether the traces can differ.

use std::collections::BTreeMap;

use z3::ast::{Ast, BV, Bool};
use z3::{Model, Solver};

use super::Verdict;
use super::cuts::{self, Cut};
use super::machine::{self, Access, Epoch, Trace, Words};
use super::path::{Path, beyond, contents, start_of};
use super::solver::{self, EFFORT, limited};
use super::trials::MAX_BLOCKS;
use crate::effect::bits::number;
use crate::typed::TypedFunction;

const MAX_PATHS: usize = 400;

pub struct Prover<'a> {
    solver: Solver,
    pub functions: [&'a TypedFunction; 2],
    /// Paths end at these.
    cuts: &'a [Cut],
    /// The start and size of each.
    locals: Vec<(BV, u64)>,
}

impl<'a> Prover<'a> {
    /// All that it takes for granted is that locals are aligned, and that they and the module's own globals lie apart.
    pub fn new(functions: [&'a TypedFunction; 2], cuts: &'a [Cut]) -> Self {
        // A proof by induction asks many more questions, and the hard ones are asked afresh anyway.
        let solver = limited(Solver::new(), if cuts.is_empty() { EFFORT } else { EFFORT / 100 });
        let placed = |sizes: BTreeMap<String, u64>| -> Vec<(BV, u64)> {
            sizes.into_iter().map(|(name, bytes)| (start_of(&name), bytes)).collect()
        };
        let frame = || functions.iter().flat_map(|function| &function.frame);
        let locals = placed(frame().map(|local| (local.name(), local.bytes)).collect());
        let globals = placed(functions.iter().flat_map(|function| function.sizes.clone()).collect());
        for local in frame() {
            solver.assert(start_of(&local.name()).bvand(number((local.alignment - 1).into(), 64)).eq(number(0, 64)));
        }
        let objects = [&locals[..], &globals].concat();
        for (index, object) in objects.iter().enumerate() {
            objects[..index].iter().for_each(|other| solver.assert(are_apart(object, other)));
        }
        Prover { solver, functions, cuts, locals }
    }

    pub fn assume(&self, fact: &Bool) {
        self.solver.assert(fact);
    }

    /// For working out terms, where no branch is taken.
    pub fn terms(&self) -> Path<'_> {
        Path::new(&self.solver, Vec::new())
    }

    /// Follows each path from a block of each function, or else from their entries.
    /// `arrive` sees the traces while their path is assumed, and may give up.
    pub fn follow(
        &self,
        starts: Option<[(usize, Words<BV>); 2]>,
        mut arrive: impl FnMut(&Self, &[Trace<BV>; 2]) -> Option<()>,
    ) -> Verdict {
        let mut scripts = vec![Vec::new()];
        for _ in 0..MAX_PATHS {
            let Some(script) = scripts.pop() else { return Verdict::Proved };
            let mut path = Path::new(&self.solver, script);
            self.solver.push();
            let run = |side: usize, path: &mut Path| {
                let start = starts.as_ref().map(|starts| starts[side].clone()).unwrap_or_default();
                machine::resume(self.functions[side], path, start, MAX_BLOCKS, |step| cuts::at(self.cuts, side, step))
            };
            let Some(expected) = run(0, &mut path) else { break };
            scripts.append(&mut path.others);
            if starts.is_none() {
                self.keep_from_frame(&expected.epochs[0]);
            }
            let Some(found) = run(1, &mut path) else { break };
            // A branch on what the reference does not branch on would show a secret in the running time.
            if !path.others.is_empty() {
                return Verdict::Differs;
            }
            match self.example(can_differ(&expected, &found)) {
                Some(Some(_)) => return Verdict::Differs,
                Some(None) if arrive(self, &[expected, found]).is_some() => self.solver.pop(1),
                _ => break,
            }
        }
        Verdict::Undecided
    }

    /// A case in which `question` holds, if there is one. `None` if Z3 cannot tell.
    pub fn example(&self, question: Bool) -> Option<Option<Model>> {
        solver::example(&self.solver, question)
    }

    /// Until the first call, only an address that is worked out from a local's can lead to it.
    fn keep_from_frame(&self, epoch: &Epoch<BV>) {
        for Access { address, bytes, .. } in epoch.reads.iter().chain(&epoch.writes) {
            for local in &self.locals {
                if address.substitute(&[(&local.0, &number(0, 64))]).ast_eq(address) {
                    self.solver.assert(are_apart(&(address.clone(), (*bytes).into()), local));
                }
            }
        }
    }
}

fn can_differ(expected: &Trace<BV>, found: &Trace<BV>) -> Bool {
    let mut ways = vec![Bool::from_bool(!found.has_outline_of(expected))];
    for (epoch, (expected, found)) in expected.epochs.iter().zip(&found.epochs).enumerate() {
        let arguments = |epoch: &'_ Epoch<BV>| epoch.call.iter().flat_map(|call| call.1.clone()).collect::<Vec<_>>();
        let differs =
            |(a, b): (BV, BV)| if a.get_size() == b.get_size() { a.eq(b).not() } else { Bool::from_bool(true) };
        ways.extend(arguments(expected).into_iter().zip(arguments(found)).map(differs));
        for write in expected.writes.iter().chain(&found.writes) {
            let [a, b] = [expected, found].map(|side| contents(epoch, &side.writes, &write.address, write.bytes));
            ways.push(a.eq(b).not());
        }
        // Any byte may fault, so neither side may touch one more than the other.
        for (own, other) in [(expected, found), (found, expected)] {
            ways.extend(own.writes.iter().map(|write| strays(write, other.writes.iter())));
            ways.extend(own.reads.iter().map(|read| strays(read, other.reads.iter().chain(&other.writes))));
        }
    }
    Bool::or(&ways).simplify()
}

/// Whether a byte of `access` is in none of `others`.
fn strays<'a>(access: &Access<BV>, others: impl Iterator<Item = &'a Access<BV>> + Clone) -> Bool {
    if others.clone().any(|other| other.address.ast_eq(&access.address) && other.bytes >= access.bytes) {
        return Bool::from_bool(false);
    }
    let is_outside = |offset| {
        let byte = beyond(&access.address, offset);
        let holders = others.clone().map(|other| is_within(&byte, &other.address, other.bytes.into()));
        Bool::or(&holders.collect::<Vec<_>>()).not()
    };
    Bool::or(&(0..access.bytes).map(is_outside).collect::<Vec<_>>())
}

fn is_within(address: &BV, start: &BV, bytes: u64) -> Bool {
    address.bvsub(start).bvult(number(bytes.into(), 64))
}

fn are_apart(a: &(BV, u64), b: &(BV, u64)) -> Bool {
    (is_within(&a.0, &b.0, b.1) | is_within(&b.0, &a.0, a.1)).not()
}
