//! Proves two functions with loops alike, for any number of turns.
//!
//! Their loops are cut, and each cut has *facts* about the values there. If, from the entry and from each cut where
//! the facts hold, both do the same and come to the same cut with its facts holding, they do the same for ever.
//! The facts are guessed, and those that cannot be shown are dropped until the rest bear one another out.

use z3::ast::{BV, Bool};

use super::Verdict;
use super::cuts::{self, Cut};
use super::facts::{self, Fact};
use super::machine::{self, End, Trace, Words};
use super::proof::Prover;
use super::trials::Trial;
use crate::typed::{TypedFunction, Value};

const MAX_CHOICES: usize = 3;

/// Never `Differs`, since a state in which they do may be one that no run reaches.
pub fn prove(functions: [&TypedFunction; 2], trials: &mut [Trial]) -> Verdict {
    let mut choices = cuts::choices(functions, trials).into_iter().take(MAX_CHOICES);
    if choices.any(|cuts| keep_in_step(functions, &cuts, trials)) { Verdict::Proved } else { Verdict::Undecided }
}

fn keep_in_step(functions: [&TypedFunction; 2], cuts: &[Cut], trials: &mut [Trial]) -> bool {
    let mut facts: Vec<Vec<Fact>> = (0..cuts.len()).map(|index| facts::guess(functions, cuts, index, trials)).collect();
    // The entry comes first. What follows a cut is followed again whenever the cut has lost a fact.
    let mut open: Vec<Option<usize>> = (0..cuts.len()).rev().map(Some).chain([None]).collect();
    while let Some(from) = open.pop() {
        let prover = Prover::new(functions, cuts);
        let starts = from.map(|index| any_state(&prover, functions, cuts[index], &facts[index]));
        let arrive = |prover: &Prover, traces: &[Trace<BV>; 2]| {
            if let [End::Paused(index), End::Paused(other)] = [traces[0].end, traces[1].end]
                && index == other
            {
                let n_before = facts[index].len();
                keep_proved(prover, &mut facts[index], [&traces[0].words, &traces[1].words])?;
                if facts[index].len() < n_before && !open.contains(&Some(index)) {
                    open.push(Some(index));
                }
            }
            Some(())
        };
        if prover.follow(starts, arrive) != Verdict::Proved {
            return false;
        }
    }
    true
}

/// Both functions at `cut`, with any values of which `facts` hold.
fn any_state(prover: &Prover, functions: [&TypedFunction; 2], cut: Cut, facts: &[Fact]) -> [(usize, Words<BV>); 2] {
    let starts = [0, 1].map(|side| {
        let (function, point) = (functions[side], cut[side]);
        let any =
            |node| BV::new_const(format!("held {side} {node}"), function.type_of(&Value::Node(node)).held().bits());
        (point.block, machine::recall(function, &mut prover.terms(), &point.held(function), any))
    });
    facts.iter().for_each(|fact| prover.assume(&fact.holds(functions, &prover.terms(), [&starts[0].1, &starts[1].1])));
    starts
}

/// Drops the facts that may not hold of `words`. `None` if Z3 cannot tell.
fn keep_proved(prover: &Prover, facts: &mut Vec<Fact>, words: [&Words<BV>; 2]) -> Option<()> {
    let holds = |fact: &Fact| fact.holds(prover.functions, &prover.terms(), words);
    while let Some(example) = prover.example(Bool::and(&facts.iter().map(holds).collect::<Vec<_>>()).not())? {
        let n_before = facts.len();
        facts.retain(|fact| example.eval(&holds(fact), true).and_then(|truth| truth.as_bool()) != Some(false));
        if facts.len() == n_before {
            return None;
        }
    }
    Some(())
}
