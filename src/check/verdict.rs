//! Compares what an effect predicts with what the reference machine did.

use super::layout::REACH;
use super::run::{Outcome, Run};
use crate::effect::{Effect, Environment, Expr, Op, Reg, Statement, Ty, low_bits};
use crate::isa::{Class, Isa, SlotSet};
use crate::read::Decoded;

/// Above this, machines differ on what a jump keeps of its target. No program's code lies there.
pub const CODE_ADDRESS_BITS: u32 = 47;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// It agreed with every run. That is a test, not a proof.
    Passed,
    /// It agreed on everything but these flags.
    WrongFlags(SlotSet),
    /// A counterexample.
    Wrong(String),
}

pub fn judge<'a>(isa: &Isa, effect: &Effect, runs: impl IntoIterator<Item = &'a Run>) -> Verdict {
    let mut runs = runs.into_iter().peekable();
    if let Some(fault) = runs.peek().and_then(|run| malformed(isa, effect, &run.subject.instruction)) {
        return Verdict::Wrong(fault.to_owned());
    }
    let (mut wrong_flags, mut first_finished, mut has_written) = (SlotSet::EMPTY, None, false);
    let stores = effect.statements.iter().any(|statement| matches!(statement, Statement::Store { .. }));
    for run in runs {
        let wrong = |difference: &str| Verdict::Wrong(format!("`{}` {difference}", describe(isa, run)));
        match compare(isa, effect, run, &|expr| expr.eval(run)) {
            Ok(flags) => wrong_flags |= flags,
            Err(difference) => return wrong(&difference),
        }
        if run.is_atomic_write() && !stores {
            return wrong("writes memory, and the effect does not");
        }
        let Some(after) = run.after() else { continue };
        // An effect has the same accesses in every state, so one run tells.
        if first_finished.is_none() && omitted_access(effect, run).is_some() {
            return wrong("reads memory that the effect does not");
        }
        first_finished.get_or_insert(run);
        has_written |= run.subject.layout.writes || !after.changed_words.is_empty();
    }
    // Putting back what was there would fault on a constant, or undo another thread's store.
    if let Some(run) = first_finished.filter(|_| stores && !has_written) {
        return Verdict::Wrong(format!("`{}` does not write memory, and the effect does", describe(isa, run)));
    }
    if wrong_flags.is_empty() { Verdict::Passed } else { Verdict::WrongFlags(wrong_flags) }
}

/// Whether `effect` gives all that `run` did, under the run's own modes.
pub(super) fn agrees_under(isa: &Isa, effect: &Effect, run: &Run, environment: &Environment) -> bool {
    compare(isa, effect, run, &|expr| environment.eval(expr, run)) == Ok(SlotSet::EMPTY)
}

/// The index of an access that the instruction makes, and `effect` does not. Even an unused load may fault.
pub fn omitted_access(effect: &Effect, run: &Run) -> Option<usize> {
    run.subject.layout.accesses.iter().position(|access| {
        let start = access.address(&run.before);
        let is_near = |address: &Expr| address.eval(run).is_some_and(|at| start.abs_diff(at as u64) < REACH);
        let stores = |statement: &Statement| matches!(statement, Statement::Store { address, .. } if is_near(address));
        let loads =
            |expr: &Expr| expr.any(&|part| part.op == Op::Gather || (part.op == Op::Load && is_near(&part.args[0])));
        !effect.statements.iter().any(stores) && !effect.expressions().any(loads)
    })
}

/// Says that `flags` are unknown, in place of whatever the effect said of them.
pub fn forget_flags(effect: &Effect, flags: SlotSet) -> Effect {
    let forgotten =
        |statement: &Statement| matches!(statement.written(), Some(Reg::Slot(slot)) if flags.contains(slot));
    let kept = effect.statements.iter().filter(|statement| !forgotten(statement)).cloned();
    Effect { statements: kept.chain(flags.iter().map(|slot| Statement::Unknown(Reg::Slot(slot)))).collect() }
}

/// Why `effect` cannot be that of `instruction`, if that shows without running it.
pub fn malformed(isa: &Isa, effect: &Effect, instruction: &Decoded) -> Option<&'static str> {
    let register = |reg| isa.registers.get(usize::from(instruction.slot(reg)?));
    let is_missing = |expr: &Expr| match expr.op {
        Op::Read(reg) => register(reg).is_none(),
        Op::Immediate(index) => usize::from(index) >= instruction.immediates.len(),
        _ => false,
    };
    if effect.expressions().any(|expr| expr.any(&is_missing)) {
        return Some("it reads an operand that the form lacks");
    }
    effect.statements.iter().find_map(|statement| match (statement, register(statement.written()?)) {
        (_, None) => Some("it writes an operand that the form lacks"),
        (Statement::Unknown(_), Some(register)) if register.class != Class::Flag => Some("only a flag may be unknown"),
        (Statement::Set { value, .. }, Some(register)) if value.ty.bits() > register.bits => {
            Some("it overfills a register")
        }
        _ => None,
    })
}

type Evaluator<'a> = &'a dyn Fn(&Expr) -> Option<u128>;

struct Prediction {
    pc: u64,
    registers: Vec<u128>,
    words: Vec<(u64, u64)>,
}

/// The flags that differ, or the first difference in anything else.
fn compare(isa: &Isa, effect: &Effect, run: &Run, eval: Evaluator) -> Result<SlotSet, String> {
    let (predicted, after) = match (predict(isa, effect, run, eval), &run.outcome) {
        // An effect may leave out the part of a load that goes unused; it may never touch more.
        (_, Outcome::Faulted) | (Some(None), Outcome::Trapped) => return Ok(SlotSet::EMPTY),
        (Some(Some(predicted)), Outcome::Finished(after)) => (predicted, after),
        (None, _) => return Err("does not touch all the memory that the effect does".into()),
        (_, Outcome::Trapped) => return Err("traps, and the effect does not".into()),
        (_, Outcome::Finished(_)) => return Err("does not trap, and the effect does".into()),
    };
    if u128::from(predicted.pc ^ after.pc) & low_bits(CODE_ADDRESS_BITS) != 0 {
        return Err(format!("goes to {:#x}, not {:#x}", after.pc, predicted.pc));
    }
    let touched = predicted.words.iter().chain(&after.changed_words).map(|word| word.0);
    for address in touched {
        let expected = predicted
            .words
            .iter()
            .find(|word| word.0 == address)
            .map_or_else(|| run.word_before(address), |word| word.1);
        if run.word_after(address) != expected {
            return Err(format!("leaves {:#x} at {address:#x}, not {expected:#x}", run.word_after(address)));
        }
    }
    let mut wrong_flags = SlotSet::EMPTY;
    for ((expected, actual), slot) in predicted.registers.iter().zip(&after.registers).zip(0..) {
        match isa.register(slot) {
            _ if expected == actual => {}
            register if register.class == Class::Flag => wrong_flags.insert(slot),
            register => return Err(format!("leaves {actual:#x} in {}, not {expected:#x}", register.name)),
        }
    }
    Ok(wrong_flags)
}

/// `None` for a memory fault, `Some(None)` for a trap. Where the effect leaves bits open (unknown
/// flags, computed NaNs), the prediction takes the machine's.
fn predict(isa: &Isa, effect: &Effect, run: &Run, eval: Evaluator) -> Option<Option<Prediction>> {
    let mut predicted = Prediction { pc: run.next_pc(), registers: run.before.registers.clone(), words: Vec::new() };
    let actual = |slot: usize| run.after().map_or(0, |after| after.registers[slot]);
    for statement in &effect.statements {
        match statement {
            Statement::Skip(condition) if eval(condition)? == 1 => break,
            Statement::Trap(condition) if eval(condition)? == 1 => return Some(None),
            Statement::Skip(_) | Statement::Trap(_) => {}
            Statement::Unknown(reg) => {
                let slot = usize::from(run.slot(*reg)?);
                predicted.registers[slot] = actual(slot);
            }
            Statement::Set { reg, upper, value } => {
                let slot = usize::from(run.slot(*reg)?);
                let (computed, real) = (eval(value)?, actual(slot) & value.ty.mask());
                let is_right = run.accepts(value, computed, real) && has_likely_nans(value, run, computed, real);
                let bits = if is_right { real } else { computed };
                predicted.registers[slot] =
                    upper.write(predicted.registers[slot], isa.registers[slot].bits, bits, value.ty.bits());
            }
            Statement::Store { address, value } => {
                let (start, bytes) = (eval(address)? as u64, eval(value)?.to_le_bytes());
                for (offset, &byte) in bytes[..value.ty.bits() as usize / 8].iter().enumerate() {
                    predicted.store(run, start.wrapping_add(offset as u64), byte)?;
                }
            }
            Statement::Jump { condition, target } => {
                let (taken, target) = (eval(condition)? == 1, eval(target)? as u64);
                predicted.pc = if taken { target } else { predicted.pc };
            }
        }
    }
    Some(Some(predicted))
}

/// A NaN that a machine computes is quiet, and has no payload or that of one which went in. Other bits
/// only look like one: a mask, a single in a double's register, or a signalling NaN that was just moved.
fn has_likely_nans(value: &Expr, run: &Run, computed: u128, real: u128) -> bool {
    // Without the quiet bit, and aligned at the top, where a conversion keeps it.
    let payload = |ty: Ty, lane: u128| (lane << (64 - ty.nan().trailing_zeros())) as u64;
    let ty = value.ty;
    let went_in = |wanted: u64| {
        value.any(&|part| {
            let lanes =
                part.eval(run).into_iter().flat_map(|all| (0..part.ty.lanes).map(move |lane| part.ty.get(all, lane)));
            let mut nans = lanes.filter(|&bits| part.ty.float && part.ty.lane().canonical_nans(bits) == part.ty.nan());
            // It may have been a single on the way.
            nans.any(|bits| {
                [ty, Ty::float(32)].iter().any(|&kept| payload(part.ty, bits) & payload(kept, u128::MAX) == wanted)
            })
        })
    };
    let lanes = (0..ty.lanes).map(|lane| (ty.get(computed, lane), ty.get(real, lane)));
    let mut open = lanes.filter(|&(computed, real)| computed != real && ty.lane().canonical_nans(computed) == ty.nan());
    open.all(|(_, real)| real & ty.nan() == ty.nan() && (payload(ty, real) == 0 || went_in(payload(ty, real))))
}

impl Prediction {
    fn store(&mut self, run: &Run, address: u64, byte: u8) -> Option<()> {
        let (aligned, shift) = (address & !7, 8 * (address % 8));
        if self.words.iter().all(|word| word.0 != aligned) {
            self.words.push((aligned, run.is_mapped(address).then(|| run.word_before(aligned))?));
        }
        let (_, word) = self.words.iter_mut().find(|word| word.0 == aligned)?;
        *word = *word & !(0xff << shift) | u64::from(byte) << shift;
        Some(())
    }
}

fn describe(isa: &Isa, run: &Run) -> String {
    let instruction = &run.subject.instruction;
    let operand = |&slot| format!(", {} = {:#x}", isa.register(slot).name, run.before.registers[usize::from(slot)]);
    instruction.text.clone() + &instruction.registers.iter().map(operand).collect::<String>()
}
