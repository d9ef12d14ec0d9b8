//! What one run of the real instruction demands of a sketch.
//!
//! The demands only steer the solver. Whether a filling is right is for the check to say.

use z3::ast::{BV, Bool};

use super::holes::Holes;
use super::terms::{Opaque, Terms};
use crate::check::{After, CODE_ADDRESS_BITS, Outcome, REACH, Run};
use crate::effect::bits::{is_set, number};
use crate::effect::{Effect, Expr, Op, Reg, Site, Statement, Upper};
use crate::isa::{Class, Isa, Slot};

pub struct Demands<'a> {
    isa: &'a Isa,
    holes: &'a Holes,
    run: &'a Run,
    terms: Terms<'a>,
    /// Holds when flags count.
    with_flags: &'a Bool,
    conditions: Vec<Bool>,
}

impl<'a> Demands<'a> {
    /// `None` if no filling can meet them.
    pub fn of(
        isa: &'a Isa,
        effect: &Effect,
        holes: &'a Holes,
        run: &'a Run,
        with_flags: &'a Bool,
    ) -> Option<(Bool, Vec<Opaque<'a>>)> {
        let mut demands =
            Demands { isa, holes, run, terms: Terms::new(holes, run), with_flags, conditions: Vec::new() };
        demands.effect(effect)?;
        for address in &demands.terms.addresses {
            let starts = run.subject.layout.accesses.iter().map(|access| access.address(&run.before));
            let within = starts.map(|start| address.bvsub(number(start.into(), 64)).bvult(number(REACH.into(), 64)));
            demands.conditions.push(Bool::or(&within.collect::<Vec<_>>()));
        }
        Some((Bool::and(&demands.conditions), demands.terms.opaque))
    }

    fn effect(&mut self, effect: &Effect) -> Option<()> {
        let run = self.run;
        let (mut traps, mut next, mut writes) = (Bool::from_bool(false), number(run.next_pc().into(), 64), Vec::new());
        for (index, statement) in effect.statements.iter().enumerate() {
            let mut root = |nth, expr| self.terms.of(expr, &Site::Root(index, nth));
            match (statement, run.after()) {
                (Statement::Skip(condition), _) => {
                    let skips = is_set(&root(0, condition)?[0]);
                    self.conditions.push(skips.iff(Bool::from_bool(run.is_idle())));
                    if run.is_idle() {
                        return Some(());
                    }
                }
                (Statement::Trap(condition), _) => traps |= is_set(&root(0, condition)?[0]),
                (_, None) => {}
                (Statement::Unknown(reg), _) => writes.push((Bool::from_bool(true), run.slot(*reg)?)),
                (Statement::Set { reg, upper, value }, Some(after)) => {
                    let lanes = root(0, value)?;
                    for (is_taken, slot) in self.destinations(index, *reg) {
                        let is_right = self.writes(slot, *upper, value, &lanes, after);
                        self.conditions.push((&is_taken & self.counts(slot)).implies(is_right));
                        writes.push((is_taken, slot));
                    }
                }
                (Statement::Store { address, value }, _) => {
                    let (address, lanes) = (root(0, address)?.remove(0), root(1, value)?);
                    let read = move |at, bytes| run.read(at, bytes, |word| run.word_after(word));
                    let stored = self.terms.memory(value.ty, &address, read);
                    self.conditions.extend(lanes.iter().zip(stored).map(|(lane, stored)| lane.eq(stored)));
                }
                (Statement::Jump { condition, target }, _) => {
                    next = is_set(&root(0, condition)?[0]).ite(&root(1, target)?[0], &next);
                }
            }
        }
        self.conditions.push(traps.iff(Bool::from_bool(matches!(run.outcome, Outcome::Trapped))));
        let Some(after) = run.after() else { return Some(()) };
        self.conditions.push(next.extract(CODE_ADDRESS_BITS - 1, 0).eq(number(after.pc.into(), CODE_ADDRESS_BITS)));
        for slot in run.changed().iter() {
            let writers: Vec<&Bool> = writes.iter().filter(|write| write.1 == slot).map(|write| &write.0).collect();
            self.conditions.push(self.counts(slot).implies(Bool::or(&writers)));
        }
        let stores = effect.statements.iter().any(|statement| matches!(statement, Statement::Store { .. }));
        (stores || after.changed_words.is_empty()).then_some(())
    }

    fn counts(&self, slot: Slot) -> Bool {
        if self.isa.register(slot).class == Class::Flag { self.with_flags.clone() } else { Bool::from_bool(true) }
    }

    fn destinations(&self, index: usize, guessed: Reg) -> Vec<(Bool, Slot)> {
        let cases = match self.holes.at(&Site::Destination(index)) {
            Some(hole) => hole.cases().collect(),
            None => vec![(Bool::from_bool(true), Op::Read(guessed))],
        };
        let slot = |leaf| if let Op::Read(reg) = leaf { self.run.slot(reg) } else { None };
        cases.into_iter().filter_map(|(is_taken, leaf)| Some((is_taken, slot(leaf)?))).collect()
    }

    /// Whether writing `lanes`, the value of `value`, leaves `slot` as the instruction did.
    fn writes(&self, slot: Slot, upper: Upper, value: &Expr, lanes: &[BV], after: &After) -> Bool {
        let (old, new) = (self.run.before.registers[usize::from(slot)], after.registers[usize::from(slot)]);
        let (ty, width) = (value.ty, self.isa.register(slot).bits);
        let mut conditions =
            vec![Bool::from_bool(ty.bits() <= width && upper.write(old, width, new, ty.bits()) == new)];
        for (lane, real) in lanes.iter().zip((0..).map(|index| ty.get(new, index))) {
            if !ty.float || ty.lane().canonical_nans(real) != ty.nan() {
                conditions.push(lane.eq(number(real, ty.lane_bits)));
            }
        }
        Bool::and(&conditions)
    }
}
