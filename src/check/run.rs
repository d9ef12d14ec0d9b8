//! One run of an instruction: what it could read, and what it left.

use std::sync::Arc;

use super::layout::Layout;
use super::state::{After, PAGE, State, Window};
use crate::effect::{Expr, Inputs, Op, Reg, Ty};
use crate::isa::{Slot, SlotSet};
use crate::read::{Decoded, Role};

/// An instruction, and where it reaches into memory.
#[derive(Debug)]
pub struct Subject {
    pub instruction: Decoded,
    pub layout: Layout,
    /// If its results are estimates, their relative error.
    pub tolerance: Option<f64>,
}

/// What the reference machine did with one instruction in one state.
#[derive(Clone, Debug)]
pub struct Run {
    pub subject: Arc<Subject>,
    pub before: State,
    pub outcome: Outcome,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Finished(After),
    Trapped,
    /// An access ran off the mapped pages.
    Faulted,
}

impl Run {
    pub fn changed(&self) -> SlotSet {
        let pairs =
            self.after().into_iter().flat_map(|after| self.before.registers.iter().zip(&after.registers).zip(0..));
        pairs.filter(|((old, new), _)| old != new).map(|(_, slot)| slot).collect()
    }

    pub fn is_idle(&self) -> bool {
        self.changed().is_empty()
            && self.after().is_some_and(|after| after.changed_words.is_empty() && after.pc == self.next_pc())
    }

    /// An instruction whose address falls on the probe's own pages seems to make none.
    pub fn n_accesses(&self) -> usize {
        self.subject.layout.accesses.len()
    }

    /// Whether `real` is as near to what `value` has `computed` as it need be.
    #[inline]
    pub fn accepts(&self, value: &Expr, computed: u128, real: u128) -> bool {
        let is_near = |error: f64, lane: u32| {
            let (ty, bits) = (value.ty, [computed, real].map(|all| value.ty.get(all, lane)));
            let [exact, estimate] = bits.map(|bits| f64::from(f32::from_bits(bits as u32)));
            // An estimate is never a denormal.
            let least = if estimate == 0.0 { f32::MIN_POSITIVE.into() } else { 0.0 };
            let is_close = exact.is_finite() && (estimate - exact).abs() <= error * exact.abs() + least;
            ty.lane().canonical_nans(bits[0]) == ty.lane().canonical_nans(bits[1]) || is_close
        };
        let is_estimate = |error| {
            let divides = value.ty.lane() == Ty::float(32) && value.any(&|part| part.op.computes_float());
            divides && (0..value.ty.lanes).all(|lane| is_near(error, lane))
        };
        value.agrees(computed, real) || self.subject.tolerance.is_some_and(is_estimate)
    }

    /// Such a write orders other accesses, even where it changes nothing.
    pub fn is_atomic_write(&self) -> bool {
        self.subject.layout.writes && self.subject.instruction.role == Role::Atomic
    }

    pub fn after(&self) -> Option<&After> {
        match &self.outcome {
            Outcome::Finished(after) => Some(after),
            _ => None,
        }
    }

    pub fn slot(&self, reg: Reg) -> Option<Slot> {
        self.subject.instruction.slot(reg).filter(|&slot| usize::from(slot) < self.before.registers.len())
    }

    pub fn next_pc(&self) -> u64 {
        self.before.pc + self.subject.instruction.bytes.len() as u64
    }

    pub fn is_mapped(&self, address: u64) -> bool {
        self.subject.layout.pages.contains(&(address & !(PAGE - 1)))
    }

    /// The aligned word at `address`, before the instruction.
    pub fn word_before(&self, address: u64) -> u64 {
        let in_window =
            |window: &Window| window.words.get((address.wrapping_sub(window.address) / 8) as usize).copied();
        let background = (address ^ address >> 7).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.before.windows.iter().rev().find_map(in_window).unwrap_or(background)
    }

    pub fn word_after(&self, address: u64) -> u64 {
        let changed = self.after().and_then(|after| after.changed_words.iter().find(|change| change.0 == address));
        changed.map_or_else(|| self.word_before(address), |change| change.1)
    }

    /// Reads `bytes` at `address` from the memory that `word` gives.
    pub fn read(&self, address: u64, bytes: u32, word: impl Fn(u64) -> u64) -> Option<u128> {
        if !self.is_mapped(address) || !self.is_mapped(address + u64::from(bytes) - 1) {
            return None;
        }
        let mut nearby = [0; 24];
        let skipped = (address % 8) as usize;
        for (chunk, at) in nearby.chunks_mut(8).zip((address & !7..address + u64::from(bytes)).step_by(8)) {
            chunk.copy_from_slice(&word(at).to_le_bytes());
        }
        let value = u128::from_le_bytes(*nearby[skipped..].first_chunk()?);
        Some(value & crate::effect::low_bits(8 * bytes))
    }
}

impl Inputs for Run {
    fn leaf(&self, leaf: Op) -> Option<u128> {
        match leaf {
            Op::Read(reg) => Some(self.before.registers[usize::from(self.slot(reg)?)]),
            Op::Immediate(index) => {
                self.subject.instruction.immediates.get(usize::from(index)).map(|&value| value.into())
            }
            Op::Pc => Some(self.before.pc.into()),
            Op::Next => Some(self.next_pc().into()),
            _ => None,
        }
    }

    fn load(&self, address: u64, bytes: u32) -> Option<u128> {
        self.read(address, bytes, |at| self.word_before(at))
    }
}
