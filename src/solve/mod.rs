//! Finds an instruction's effect from its runs alone. This labels the model's training pairs, and
//! is the last resort when none of the model's guesses passes.
//!
//! Each output is explained by itself: addresses first, since loaded bytes are inputs to the rest;
//! then stores, registers, flags and the jump.

pub mod bits;
mod goal;
mod idioms;
mod permute;
mod pools;
mod predicates;
pub mod sketch;
mod values;

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;

use crate::check::{After, CODE_ADDRESS_BITS, EDGES, Machine, Outcome, PAGE, Run, Verdict, judge};
use crate::effect::{Binary, Effect, Expr, Op, Reg, Statement, Ty, Upper, low_bits};
use crate::isa::{Class, Isa, Slot, SlotSet};
use crate::read::{Decoded, Role};
use goal::Goal;
use pools::{Half, Input, Kind, Pools};
use predicates::predicate;
use values::{explain, explain_half, readings};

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

/// The size of an access, and into how many equal values it is cut.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    bytes: u32,
    pieces: u32,
}

impl<'a> Search<'a> {
    fn new(isa: &'a Isa, all: &'a [Run], hidden: SlotSet) -> Option<Self> {
        let named = |run: &Run| run.subject.instruction.slots();
        let mut implicit = hidden;
        for run in all {
            let addressing =
                run.subject.layout.accesses.iter().flat_map(|access| &access.terms).filter_map(|term| term.slot);
            implicit |= (changed(run) | addressing.collect())
                - run.subject.instruction.whole_slots()
                - isa.slots_of(Class::Flag);
        }
        // Where two operands, named or not, are one register, either would explain a value.
        let n_distinct = |run: &Run| (named(run) - implicit).len();
        let most_distinct = all.iter().map(n_distinct).max();
        let mut runs: Vec<&Run> = all.iter().filter(|run| Some(n_distinct(run)) == most_distinct).collect();
        // An instruction whose address falls on the probe's own pages seems to make no access.
        let most_accesses = runs.iter().map(|run| run.subject.layout.accesses.len()).max();
        runs.retain(|run| Some(run.subject.layout.accesses.len()) == most_accesses);
        runs.shuffle(&mut SmallRng::seed_from_u64(0));

        let repeats = !runs.first()?.subject.layout.accesses.is_empty()
            && runs.iter().any(|run| run.after().is_some_and(|after| after.pc == run.before.pc));
        let finished = runs.iter().filter_map(|&run| Some((run, run.after()?)));
        let active: Vec<_> = finished.filter(|(run, _)| !(repeats && is_idle(run))).collect();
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

    fn addresses(&self) -> Option<Vec<Expr>> {
        let pools = self.register_pools();
        let address = |index: usize| {
            let samples = self.runs.iter().map(|&run| (run, address_of(run, index).into()));
            Some(explain(&[Goal::new(Ty::I64, samples)], &pools)?.1)
        };
        (0..self.runs[0].subject.layout.accesses.len()).map(address).collect()
    }

    /// Some vector accesses ignore the low bits of their address, and so never run off a page.
    fn rounded_access(&self, addresses: &[Expr]) -> Option<(Vec<Expr>, Vec<Shape>)> {
        const BYTES: u32 = 16;
        let [address] = addresses else { return None };
        let is_at_edge = |(run, _): &(&Run, &After)| address_of(run, 0) % PAGE == PAGE - 1;
        let mask = Expr::constant(Ty::I64, u128::from(BYTES).wrapping_neg());
        let is_vector = self.instruction.widths.first() == Some(&(8 * BYTES));
        (is_vector
            && self.instruction.literals.is_empty()
            && self.instruction.immediates.is_empty()
            && self.active.iter().any(is_at_edge))
        .then(|| (vec![address.binary(Binary::And, &mask)], vec![Shape { bytes: BYTES, pieces: 1 }]))
    }

    /// The likely shapes of the accesses. An access is as wide as the least room it has made do with.
    fn memory_shapes(&self) -> Vec<Vec<Shape>> {
        let accesses = &self.runs[0].subject.layout.accesses;
        let size = |index: usize| {
            let aimed = self.active.iter().filter(|(run, _)| run.subject.layout.accesses[index].can_be_aimed());
            let room = aimed.map(|(run, _)| PAGE - address_of(run, index) % PAGE).min()?;
            EDGES.into_iter().rfind(|&edge| edge <= room).map(|edge| edge as u32)
        };
        let addressing: SlotSet =
            accesses.iter().flat_map(|access| &access.terms).filter_map(|term| term.slot).collect();
        let registers = &self.runs[0].subject.instruction.registers;
        let class = |slot| self.isa.register(slot).class;
        let is_data = |&(&slot, _): &(&Slot, u8)| !addressing.contains(slot) && class(slot) == class(registers[0]);
        let data: Vec<bool> =
            registers.iter().zip(0..).filter(is_data).map(|(_, index)| self.writes(Reg::Operand(index))).collect();
        // Registers that are all loaded, or all stored, probably have a piece each.
        let n_moved = if data.iter().all(|&is_written| is_written == data[0]) { data.len().max(1) } else { 1 };

        // A mask hides the width. What the instruction leaves alone of the widest goes unused.
        if self.instruction.role == Role::Masked {
            return vec![vec![Shape { bytes: 32, pieces: 2 }; accesses.len()]];
        }
        let mut shapes = Vec::new();
        for pieces in [n_moved as u32, 1, 2] {
            // The width may be unknown, or overestimated where few runs finish.
            for guess in [None, Some(1), Some(2), Some(4), Some(8), Some(16), Some(32)] {
                let shape: Vec<Shape> = (0..accesses.len())
                    .map(|index| Shape { bytes: size(index).into_iter().chain(guess).min().unwrap_or(1), pieces })
                    .collect();
                let exists =
                    |shape: &Shape| shape.bytes.is_multiple_of(pieces) && Ty::int(8 * shape.bytes / pieces).is_valid();
                if shape.iter().all(exists) && !shapes.contains(&shape) {
                    shapes.push(shape);
                }
            }
        }
        shapes
    }

    fn effect(&self, addresses: &[Expr], shapes: &[Shape]) -> Option<Effect> {
        let mut pools = self.register_pools();
        let mut pieces = Vec::new();
        for (start, shape) in addresses.iter().zip(shapes) {
            let bytes = shape.bytes / shape.pieces;
            for offset in (0..shape.bytes).step_by(bytes as usize) {
                let address = if offset == 0 {
                    start.clone()
                } else {
                    start.binary(Binary::Add, &Expr::constant(Ty::I64, offset.into()))
                };
                pieces.push(Expr::new(Op::Load, Ty::int(8 * bytes), vec![address]));
            }
        }
        let is_halved = pools.inputs.iter().any(|input| input.half.is_some()) && pieces.len() == 2;
        let halves = [Half::Low, Half::High].into_iter().cycle().map(|half| is_halved.then_some(half));
        let loads = pieces.iter().zip(halves);
        pools.inputs.extend(loads.map(|(load, half)| Input { whole: load.clone(), kind: Kind::Memory, half }));

        let mut statements = self.guards(&pools)?;
        for piece in &pieces {
            statements.extend(self.store(piece, &pools)?);
        }
        let operands =
            (0..self.instruction.registers.len() as u8).flat_map(|index| [Reg::Operand(index), Reg::Above(index)]);
        let is_condition = |reg: &Reg| {
            self.instruction.slot(*reg).is_some_and(|slot| self.isa.register(slot).class == Class::Condition)
        };
        let written = self.implicit.iter().map(Reg::Slot).chain(operands).filter(|&reg| self.writes(reg));
        let (conditions, others): (Vec<Reg>, Vec<Reg>) = written.partition(is_condition);
        for reg in others {
            statements.push(self.register(reg, &pools)?);
        }
        for statement in &statements {
            if let Statement::Set { value, .. } | Statement::Store { value, .. } = statement {
                pools.results.push(if matches!(value.op, Op::Insert(_)) { &value.args[1] } else { value }.clone());
            }
        }
        for reg in conditions {
            statements.push(self.register(reg, &pools)?);
        }
        for flag in pools.flags.iter().filter(|&flag| self.writes(Reg::Slot(flag))) {
            let (reg, goal) = (Reg::Slot(flag), self.goal(Ty::BOOL, |_, after| after.registers[usize::from(flag)]));
            let set = |value| Statement::Set { reg, upper: Upper::Zero, value };
            statements.push(predicate(&goal, &pools).map_or(Statement::Unknown(reg), set));
        }
        statements.extend(self.jump(&pools)?);
        Some(Effect { statements })
    }

    fn goal(&self, ty: Ty, value: impl Fn(&Run, &After) -> u128) -> Goal<'a> {
        Goal::new(ty, self.active.iter().map(|&(run, after)| (run, value(run, after))))
    }

    fn guards(&self, pools: &Pools) -> Option<Vec<Statement>> {
        let condition = |holds: fn(&Run) -> bool| {
            let telling = self.runs.iter().filter(|run| !matches!(run.outcome, Outcome::Faulted));
            predicate(&Goal::new(Ty::BOOL, telling.map(|&run| (run, holds(run).into()))), pools)
        };
        let traps = |run: &Run| matches!(run.outcome, Outcome::Trapped);
        let mut guards = Vec::new();
        if self.repeats {
            guards.push(Statement::Skip(condition(is_idle)?));
        }
        if self.runs.iter().any(|run| traps(run)) {
            guards.push(Statement::Trap(condition(traps)?));
        }
        Some(guards)
    }

    /// `Some(None)` if the memory that `load` reads is never written.
    fn store(&self, load: &Expr, pools: &Pools) -> Option<Option<Statement>> {
        let (address, bits) = (&load.args[0], load.ty.bits());
        let stored = |run: &Run| run.read(address.eval(run)? as u64, bits / 8, |at| run.word_after(at));
        if self.active.iter().all(|(run, _)| stored(run) == load.eval(*run)) {
            return Some(None);
        }
        let goals = readings(bits, false).into_iter().map(|ty| self.goal(ty, |run, _| stored(run).unwrap_or(0)));
        let (_, value) = explain(&goals.collect::<Vec<_>>(), pools)?;
        Some(Some(Statement::Store { address: address.clone(), value }))
    }

    fn writes(&self, reg: Reg) -> bool {
        self.active.iter().any(|(run, after)| old_and_new(run, after, reg).is_some_and(|(old, new)| old != new))
    }

    /// Explains the narrowest value that, extended in some way, gives the register.
    fn register(&self, reg: Reg, pools: &Pools) -> Option<Statement> {
        let register = self.isa.register(self.active[0].0.slot(reg)?);
        let changes: Vec<(u128, u128)> =
            self.active.iter().filter_map(|(run, after)| old_and_new(run, after, reg)).collect();
        let (mut uppers, mut goals) = (Vec::new(), Vec::new());
        for bits in [1, 8, 16, 32, 64, 128].into_iter().filter(|&bits| bits <= register.bits) {
            let fits =
                |upper: &&Upper| changes.iter().all(|&(old, new)| upper.write(old, register.bits, new, bits) == new);
            let Some(&upper) = Upper::ALL.iter().find(fits) else { continue };
            let goal = self.goal(Ty::int(bits), |run, after| old_and_new(run, after, reg).map_or(0, |change| change.1));
            let is_likely = |ty: &Ty| {
                register.class == Class::Float || (!ty.float && (!ty.is_vector() || ty.lane_bits == 16 || bits == 16))
            };
            for ty in readings(bits, register.class == Class::Float).into_iter().filter(is_likely) {
                uppers.push(upper);
                goals.push(goal.with_type(ty));
            }
            if upper == Upper::Keep && bits > 1 {
                break;
            }
        }
        let half = if matches!(reg, Reg::Above(_)) { Half::High } else { Half::Low };
        let (index, value) = explain_half(&goals, pools, half)?;
        Some(Statement::Set { reg, upper: uppers[index], value })
    }

    /// `Some(None)` if it never jumps.
    fn jump(&self, pools: &Pools) -> Option<Option<Statement>> {
        let taken = self.active.iter().filter(|(run, after)| after.pc != run.next_pc());
        let mut goal = Goal::new(Ty::I64, taken.map(|&(run, after)| (run, after.pc.into())));
        if goal.samples.is_empty() {
            return Some(None);
        }
        goal.care = low_bits(CODE_ADDRESS_BITS);
        let (_, target) = explain(&[goal], pools)?;
        let telling = self.active.iter().filter(|(run, _)| target.eval(*run) != Some(run.next_pc().into()));
        let goal = Goal::new(Ty::BOOL, telling.map(|&(run, after)| (run, (after.pc != run.next_pc()).into())));
        Some(Some(Statement::Jump { condition: predicate(&goal, pools)?, target }))
    }
}

fn address_of(run: &Run, access: usize) -> u64 {
    run.subject.layout.accesses[access].address(&run.before)
}

fn old_and_new(run: &Run, after: &After, reg: Reg) -> Option<(u128, u128)> {
    let slot = usize::from(run.slot(reg)?);
    Some((run.before.registers[slot], after.registers[slot]))
}

fn changed(run: &Run) -> SlotSet {
    let pairs = run.after().into_iter().flat_map(|after| run.before.registers.iter().zip(&after.registers).zip(0..));
    pairs.filter(|((old, new), _)| old != new).map(|(_, slot)| slot).collect()
}

fn is_idle(run: &Run) -> bool {
    changed(run).is_empty()
        && run.after().is_some_and(|after| after.changed_words.is_empty() && after.pc == run.next_pc())
}
