//! The variables that carry the registers which an inferred prototype does not name.

use super::crossing::Crossing;
use crate::effect::{Ty, Upper};
use crate::emit::builder::Operand;
use crate::inferred::{N_UNNAMED, Unnamed};
use crate::ir::placement::Home;
use crate::isa::Slot;

impl Crossing<'_> {
    pub fn fetch(&mut self, unnamed: Unnamed, slot: Slot) {
        if !matches!(unnamed, Unnamed::Integer(N_UNNAMED..) | Unnamed::Float(N_UNNAMED..)) {
            let variable = self.variable(unnamed);
            let word = self.builder.value(Ty::I64, format_args!("load i64, ptr {variable}"));
            let whole = self.builder.widen(&word, Upper::Zero, &Operand::constant(self.writer.register_type(slot), 0));
            self.registers.insert(slot, whole);
        }
    }

    /// Only so many `bits` of it mean anything. The rest is filled in the way that every target accepts.
    pub fn leave_behind(&mut self, unnamed: Unnamed, slot: Slot, bits: u32) {
        let (mut word, variable) = (self.word(Home::Register(slot)), self.variable(unnamed));
        if bits <= 32 {
            let upper = if matches!(unnamed, Unnamed::Float(_)) { Upper::Ones } else { Upper::Sign };
            let low = self.builder.low(&word, Ty::int(32));
            word = self.builder.widen(&low, upper, &word);
        }
        self.builder.line(format_args!("store {word}, ptr {variable}"));
    }

    fn variable(&self, unnamed: Unnamed) -> String {
        self.writer.require(&unnamed.to_string(), |global| format!("{global} = internal thread_local global i64 0"))
    }
}
