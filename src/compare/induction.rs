//! Proves two functions with loops alike, for any number of turns.
//!
//! The reference's loops are cut, and each cut has a point in the candidate and *facts* about the values at both. If,
//! from the entry and from each cut where the facts hold, both do the same and come to the same cut with its facts
//! holding, they do the same for ever. The facts are guessed, and those that cannot be shown are dropped until the rest
//! bear one another out.

use std::collections::BTreeSet;

use z3::ast::{Ast, BV, Bool};

use super::cuts::{self, Cut};
use super::facts::{Fact, State, essential};
use super::machine::{self, End, Trace, Words};
use super::pace::Pace;
use super::path::Path;
use super::proof::{Prover, Start};
use super::trials::Trial;
use super::{Verdict, conjectures};
use crate::typed::{TypedFunction, Value};

/// Never `Differs`, since a state in which they do may be one that no run reaches.
pub fn prove(functions: [&TypedFunction; 2], trials: &mut [Trial]) -> Verdict {
    let mut choices = cuts::choices(functions, trials).into_iter();
    if choices.any(|cuts| keep_together(functions, cuts, trials)) { Verdict::Proved } else { Verdict::Undecided }
}

fn keep_together(functions: [&TypedFunction; 2], cuts: Vec<Cut>, trials: &mut [Trial]) -> bool {
    let (pace, meetings) = Pace::find(functions, cuts, trials);
    let guess = |(&cut, meetings): (&Cut, &Vec<_>)| conjectures::guess(functions, cut, meetings, trials);
    let mut facts: Vec<Vec<Fact>> = pace.cuts.iter().zip(&meetings).map(guess).collect();
    // What follows a cut is followed again whenever the cut has lost a fact.
    let mut open: BTreeSet<Option<usize>> = (0..facts.len()).map(Some).chain([None]).collect();
    while let Some(from) = open.pop_first() {
        let mut prover = Prover::new(functions, &pace);
        let start = from.map(|cut| any_state(&mut prover, cut, &facts[cut]));
        let arrive = |path: &mut Path, traces: &[Trace<BV>; 2]| {
            if let End::Paused(cut) = traces[0].end {
                let n_before = facts[cut].len();
                keep_proved(functions, pace.cuts[cut], path, traces, &mut facts[cut])?;
                open.extend((facts[cut].len() < n_before).then_some(Some(cut)));
            }
            Some(())
        };
        if prover.follow(start, arrive) != Verdict::Proved {
            return false;
        }
    }
    true
}

/// Both functions at the cut, with any values of which `facts` hold.
fn any_state(prover: &mut Prover, cut: usize, facts: &[Fact]) -> Start {
    let (functions, points) = (prover.functions, prover.pace.cuts[cut]);
    let unknown = |side: usize, node| {
        BV::new_const(format!("held {side} {node}"), functions[side].type_of(&Value::Node(node)).held().bits())
    };
    let path = &mut prover.beginning;
    let mut given = [0, 1].map(|side| {
        let known = points[side].known(functions[side]);
        let is_free = |node: usize| known.contains(&node) && !functions[side].nodes[node].kind.is_pure();
        Words::from_iter((0..functions[side].nodes.len()).map(|node| is_free(node).then(|| unknown(side, node))))
    });
    // Where a fact says what an unknown is, that takes its place. Most of what both sides work out is then one term.
    let mut words = with_consequences(functions, points, path, [&given[0], &given[1]]);
    for fact in facts {
        if let Some([total, value]) = fact.equation(State { functions, words: [&words[0], &words[1]] }, path)
            && fact
                .subject()
                .is_some_and(|term| matches!(term.value, Value::Node(node) if total == unknown(term.side, node)))
            && !path.depends_on(&value, &total)
        {
            for word in given.iter_mut().flatten().flatten() {
                *word = word.substitute(&[(&total, &value)]).simplify();
            }
            words = with_consequences(functions, points, path, [&given[0], &given[1]]);
        }
    }
    for at in essential(facts) {
        let holds = facts[at].holds(State { functions, words: [&words[0], &words[1]] }, path, Path::take_as_loaded);
        path.assume(&holds);
    }
    Start { cut, words }
}

/// The values that are known at the cut, worked out from those of the `given` that do not follow from others.
fn with_consequences(
    functions: [&TypedFunction; 2],
    cut: Cut,
    path: &mut Path,
    given: [&Words<BV>; 2],
) -> [Words<BV>; 2] {
    [0, 1].map(|side| {
        let word = |node: usize| given[side][node].clone().expect("every way to the cut passes it");
        machine::recall(functions[side], path, &cut[side].known(functions[side]), word)
    })
}

/// Drops the facts that may not hold where `traces` end. `None` if Z3 cannot tell.
fn keep_proved(
    functions: [&TypedFunction; 2],
    cut: Cut,
    path: &mut Path,
    traces: &[Trace<BV>; 2],
    facts: &mut Vec<Fact>,
) -> Option<()> {
    let words = with_consequences(functions, cut, path, [&traces[0].words, &traces[1].words]);
    let state = State { functions, words: [&words[0], &words[1]] };
    let in_memory = |path: &mut Path, address, value| path.has_loaded(&traces[0].epochs, address, value);
    let mut claims: Vec<Bool> = facts.iter().map(|fact| fact.holds(state, path, in_memory)).collect();
    while let Some(example) =
        path.example(&Bool::and(&Vec::from_iter(essential(facts).into_iter().map(|at| &claims[at]))).not())?
    {
        let (n_before, is_kept) =
            (facts.len(), |claim: &Bool| example.eval(claim, true).and_then(|truth| truth.as_bool()) != Some(false));
        (*facts, claims) = facts.drain(..).zip(claims).filter(|(_, claim)| is_kept(claim)).unzip();
        if facts.len() == n_before {
            return None;
        }
    }
    Some(())
}
