//! Finds an instruction's effect from its runs alone. This labels the model's training pairs, and
//! is the last resort when none of the model's guesses passes.
//!
//! Each output is explained by itself: addresses first, since loaded bytes are inputs to the rest;
//! then stores, registers, flags and the jump.

mod goal;
mod idioms;
mod memory;
mod permute;
mod pools;
mod predicates;
mod search;
pub mod sketch;
mod statements;
mod values;

use anyhow::Result;

use crate::check::{Machine, Run, Verdict, judge};
use crate::effect::{Effect, Expr};
use crate::isa::{Isa, SlotSet};
use crate::read::Decoded;
use search::Search;

/// An effect that fits `runs` and then passes on fresh runs of the form of `seeds`. Runs that refute
/// a candidate are added to those that the next must fit. `borrowed` are values to try besides the idioms.
pub fn search_and_confirm(
    machine: &Machine,
    seeds: &[&Decoded],
    mut runs: Vec<Run>,
    seed: u64,
    borrowed: &[Expr],
) -> Result<Option<Effect>> {
    let hidden = machine.hidden_inputs(&runs)?;
    for round in 1..=3 {
        let Some(candidate) = search(machine.isa, &runs, hidden, borrowed) else { break };
        let Ok(fresh) = machine.observe_form(seeds, seed.wrapping_add(round))? else { break };
        if judge(machine.isa, &candidate, &fresh) == Verdict::Passed {
            return Ok(Some(candidate));
        }
        runs.extend(fresh);
    }
    Ok(None)
}

/// `hidden` are the registers that are read without being named.
fn search(isa: &Isa, runs: &[Run], hidden: SlotSet, borrowed: &[Expr]) -> Option<Effect> {
    let search = Search::new(isa, runs, hidden, borrowed)?;
    let addresses = search.addresses()?;
    let is_right = |effect: &Effect| judge(isa, effect, runs) == Verdict::Passed;
    let exact = search.memory_shapes().into_iter().map(|shapes| (addresses.clone(), shapes));
    let mut all: Vec<_> = exact.collect();
    if let Some(rounded) = search.rounded_access(&addresses) {
        all.insert(0, rounded);
    }
    all.into_iter().find_map(|(addresses, shapes)| search.effect(&addresses, &shapes).filter(is_right))
}
