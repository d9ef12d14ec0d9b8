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
pub mod sketch;
mod statements;
mod values;

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use crate::check::{After, Machine, Run, Verdict, judge};
use crate::effect::{Effect, Expr, Reg, Ty};
use crate::isa::{Class, Isa, SlotSet};
use crate::read::Decoded;
use pools::{Half, Input, Kind, Pools};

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
    let search = Search { borrowed, ..Search::new(isa, runs, hidden)? };
    let addresses = search.addresses()?;
    let is_right = |effect: &Effect| judge(isa, effect, runs) == Verdict::Passed;
    let exact = search.memory_shapes().into_iter().map(|shapes| (addresses.clone(), shapes));
    let mut all: Vec<_> = exact.collect();
    if let Some(rounded) = search.rounded_access(&addresses) {
        all.insert(0, rounded);
    }
    all.into_iter().find_map(|(addresses, shapes)| search.effect(&addresses, &shapes).filter(is_right))
}

struct Search<'a> {
    isa: &'a Isa,
    instruction: &'a Decoded,
    runs: Vec<&'a Run>,
    /// The runs in which the instruction finished, and was not skipped.
    active: Vec<(&'a Run, &'a After)>,
    /// The unnamed registers, other than flags, that it reads or writes.
    implicit: SlotSet,
    repeats: bool,
    borrowed: &'a [Expr],
    n_tried: Rc<Cell<u64>>,
}

impl<'a> Search<'a> {
    fn new(isa: &'a Isa, all: &'a [Run], hidden: SlotSet) -> Option<Self> {
        let named = |run: &Run| run.subject.instruction.slots();
        let mut implicit = hidden;
        for run in all {
            let addressing =
                run.subject.layout.accesses.iter().flat_map(|access| &access.terms).filter_map(|term| term.slot);
            implicit |= (run.changed() | addressing.collect())
                - run.subject.instruction.whole_slots()
                - isa.slots_of(Class::Flag);
        }
        // Where two operands, named or not, are one register, either would explain a value.
        let n_distinct = |run: &Run| (named(run) - implicit).len();
        let most_distinct = all.iter().map(n_distinct).max();
        let mut runs: Vec<&Run> = all.iter().filter(|run| Some(n_distinct(run)) == most_distinct).collect();
        let most_accesses = runs.iter().map(|run| run.n_accesses()).max();
        runs.retain(|run| Some(run.n_accesses()) == most_accesses);
        runs.shuffle(&mut SmallRng::seed_from_u64(0));

        let repeats = !runs.first()?.subject.layout.accesses.is_empty()
            && runs.iter().any(|run| run.after().is_some_and(|after| after.pc == run.before.pc));
        let finished = runs.iter().filter_map(|&run| Some((run, run.after()?)));
        let active: Vec<_> = finished.filter(|(run, _)| !(repeats && run.is_idle())).collect();
        Some(Search {
            isa,
            instruction: &active.first()?.0.subject.instruction,
            runs,
            active,
            implicit,
            repeats,
            borrowed: &[],
            n_tried: Rc::default(),
        })
    }

    fn register_pools(&self) -> Pools {
        let instruction = self.instruction;
        let input = |reg, slot, bits: u32| {
            let register = self.isa.register(slot);
            let kind = if register.class == Class::Float { Kind::Lanes } else { Kind::Integer };
            let half =
                (bits > register.bits).then_some(if matches!(reg, Reg::Above(_)) { Half::High } else { Half::Low });
            Input { whole: Expr::read(reg, Ty::int(bits.min(register.bits))), kind, half }
        };
        let operands = instruction.registers.iter().zip(&instruction.widths).zip(0..);
        let operands = operands.flat_map(|((&slot, &bits), index)| {
            let above = (bits > self.isa.register(slot).bits).then(|| input(Reg::Above(index), slot, bits));
            [input(Reg::Operand(index), slot, bits)].into_iter().chain(above)
        });
        let implicit = self.implicit.iter().map(|slot| input(Reg::Slot(slot), slot, self.isa.register(slot).bits));
        Pools {
            inputs: operands.chain(implicit).collect(),
            n_immediates: instruction.immediates.len() as u8,
            literals: instruction.literals.clone(),
            flags: self.isa.slots_of(Class::Flag),
            results: Vec::new(),
            borrowed: self.borrowed.to_vec(),
            n_tried: self.n_tried.clone(),
        }
    }
}
