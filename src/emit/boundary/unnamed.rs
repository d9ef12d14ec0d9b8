//! The variables that carry the registers which an inferred prototype does not name.

use super::crossing::Crossing;
use crate::effect::{Ty, Upper};
use crate::emit::builder::{Builder, Operand};
use crate::emit::convention::Registers;
use crate::emit::writer::Writer;
use crate::inferred::{N_UNNAMED, Unnamed};
use crate::ir::placement::Home;
use crate::isa::Slot;

impl Writer<'_> {
    /// The variable for each argument register.
    pub fn unnamed_arguments(&self) -> impl Iterator<Item = (Slot, Unnamed)> {
        let (abi, positions) = (&self.isa().abi, 0..N_UNNAMED);
        let integers = abi.integer_arguments.iter().copied().zip(positions.clone().map(Unnamed::Integer));
        integers.chain(abi.float_arguments.iter().copied().zip(positions.map(Unnamed::Float)))
    }

    /// Goes before a call to an import, for the `registers` that its prototype does not name.
    pub fn pass_unnamed(&self, builder: &mut Builder, registers: Registers) {
        let mut crossing = Crossing { writer: self, builder, registers };
        for (slot, unnamed) in self.unnamed_arguments() {
            if crossing.registers.contains_key(&slot) {
                crossing.leave_behind(unnamed, slot, 64);
            }
        }
    }
}

impl Crossing<'_> {
    pub fn fetch(&mut self, unnamed: Unnamed, slot: Slot) {
        let variable = self.variable(unnamed);
        let word = self.builder.value(Ty::I64, format_args!("load i64, ptr {variable}"));
        let whole = self.builder.widen(&word, Upper::Zero, &Operand::constant(self.writer.register_type(slot), 0));
        self.registers.insert(slot, whole);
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
