//! Explains each thing that an instruction changes, once its accesses are known.

use super::goal::Goal;
use super::memory::Shape;
use super::pools::{Half, Input, Kind, Pools};
use super::predicates::predicate;
use super::search::{Search, old_and_new};
use super::values::{explain, explain_half, readings};
use crate::check::{After, CODE_ADDRESS_BITS, Outcome, Run, omitted_access};
use crate::effect::{Binary, Effect, Expr, Op, Reg, Statement, Ty, Upper, low_bits};
use crate::isa::Class;

impl<'a> Search<'a> {
    pub(super) fn effect(&self, addresses: &[Expr], shapes: &[Shape]) -> Option<Effect> {
        let mut pools = self.register_pools();
        let (mut pieces, mut first_pieces) = (Vec::new(), Vec::new());
        for (start, shape) in addresses.iter().zip(shapes) {
            first_pieces.push(pieces.len());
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
        let mut effect = Effect { statements };
        for _ in addresses {
            let Some(access) = omitted_access(&effect, self.active[0].0) else { break };
            let after_skips = effect.statements.iter().take_while(|guard| matches!(guard, Statement::Skip(_))).count();
            effect.statements.insert(after_skips, Statement::only_loading(&pieces[first_pieces[access]]));
        }
        Some(effect)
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
            guards.push(Statement::Skip(condition(Run::is_idle)?));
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
            let rewrite = Statement::Store { address: address.clone(), value: load.clone() };
            return Some(self.active.iter().any(|(run, _)| run.is_atomic_write()).then_some(rewrite));
        }
        let goals = readings(bits, false, pools).into_iter().map(|ty| self.goal(ty, |run, _| stored(run).unwrap_or(0)));
        let (_, value) = explain(&goals.collect::<Vec<_>>(), pools)?;
        Some(Some(Statement::Store { address: address.clone(), value }))
    }

    /// Explains the narrowest value that, extended in some way, gives the register.
    fn register(&self, reg: Reg, pools: &Pools) -> Option<Statement> {
        let register = self.isa.register(self.active[0].0.slot(reg)?);
        let changes: Vec<(u128, u128)> =
            self.active.iter().filter_map(|(run, after)| old_and_new(run, after, reg)).collect();
        let (mut uppers, mut goals) = (Vec::new(), Vec::new());
        for bits in [1, 8, 16, 32, 64, 80, 128]
            .into_iter()
            .filter(|&bits| bits == register.bits || (bits < register.bits && bits != 80))
        {
            let fits =
                |upper: &&Upper| changes.iter().all(|&(old, new)| upper.write(old, register.bits, new, bits) == new);
            let Some(&upper) = Upper::ALL.iter().find(fits) else { continue };
            let goal = self.goal(Ty::int(bits), |run, after| old_and_new(run, after, reg).map_or(0, |change| change.1));
            let is_likely = |ty: &Ty| {
                register.class == Class::Float || (!ty.float && (!ty.is_vector() || ty.lane_bits == 16 || bits == 16))
            };
            for ty in readings(bits, register.class == Class::Float, pools).into_iter().filter(is_likely) {
                uppers.push(upper);
                goals.push(goal.with_type(ty));
            }
            // Under ones, any wider float is a NaN, which much would seem to explain.
            if matches!(upper, Upper::Keep | Upper::Ones) && bits > 1 {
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
