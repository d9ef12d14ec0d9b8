//! What one search starts from: the runs that tell most, and the registers that they use.

use std::cell::Cell;
use std::rc::Rc;

use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use super::pools::{Half, Input, Kind, Pools};
use crate::check::{After, Run};
use crate::effect::{Expr, Reg, Ty};
use crate::isa::{Class, Isa, SlotSet};
use crate::read::Decoded;

pub struct Search<'a> {
    pub isa: &'a Isa,
    pub instruction: &'a Decoded,
    pub runs: Vec<&'a Run>,
    /// The runs in which the instruction finished, and was not skipped.
    pub active: Vec<(&'a Run, &'a After)>,
    /// The unnamed registers, other than flags, that it reads or writes.
    pub implicit: SlotSet,
    pub repeats: bool,
    pub borrowed: &'a [Expr],
    n_tried: Rc<Cell<u64>>,
}

impl<'a> Search<'a> {
    pub fn new(isa: &'a Isa, all: &'a [Run], hidden: SlotSet, borrowed: &'a [Expr]) -> Option<Self> {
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
            borrowed,
            n_tried: Rc::default(),
        })
    }

    pub fn writes(&self, reg: Reg) -> bool {
        self.active.iter().any(|(run, after)| old_and_new(run, after, reg).is_some_and(|(old, new)| old != new))
    }

    pub fn register_pools(&self) -> Pools {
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
            flags: self.isa.slots_of(Class::Flag) & self.isa.slots_for(&instruction.text),
            has_halves: self.isa.description.floats.has_halves(&instruction.text),
            results: Vec::new(),
            borrowed: self.borrowed.to_vec(),
            n_tried: self.n_tried.clone(),
        }
    }
}

pub fn old_and_new(run: &Run, after: &After, reg: Reg) -> Option<(u128, u128)> {
    let slot = usize::from(run.slot(reg)?);
    Some((run.before.registers[slot], after.registers[slot]))
}
