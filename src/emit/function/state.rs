//! What the writing of one function keeps track of.

use std::rc::Rc;

use super::labels::{Labels, labels};
use super::registers::Values;
use crate::effect::Upper;
use crate::emit::boundary::Entrance;
use crate::emit::builder::{Builder, Operand};
use crate::emit::convention::Registers;
use crate::emit::writer::Writer;
use crate::ir::{Demand, Function, FunctionId};
use crate::isa::{Isa, Slot, SlotSet};
use crate::program::Place;

pub struct FunctionWriter<'a> {
    pub writer: &'a Writer<'a>,
    pub isa: &'static Isa,
    id: FunctionId,
    /// If it is written as a C function.
    pub entrance: Option<Entrance<'a>>,
    pub function: &'a Function,
    pub labels: Labels,
    /// As it was on entry, if anything needs it.
    pub return_address: Option<Operand>,
    /// What the landing pad that is being written was given.
    pub unwound: Option<String>,
    pub values: Rc<Values>,
    pub builder: Builder,
}

impl<'a> FunctionWriter<'a> {
    pub fn new(writer: &'a Writer<'a>, id: FunctionId, entrance: Option<Entrance<'a>>) -> Self {
        let (isa, function) = (writer.isa(), &writer.module.functions[id]);
        let (labels, values) =
            (labels(writer.module.program, function), Rc::new(Values::at_label(isa, Demand::default())));
        FunctionWriter {
            writer,
            isa,
            id,
            entrance,
            function,
            labels,
            return_address: None,
            unwound: None,
            values,
            builder: Builder::default(),
        }
    }

    /// Has what follows belong to the instruction at `place`, for a debugger.
    pub fn locate(&mut self, place: Place) {
        if let Some(debug) = &self.writer.debug {
            self.builder.locate(debug.location(self.id, place));
        }
    }

    pub fn registers(&mut self, slots: SlotSet) -> Registers {
        slots.iter().map(|slot| (slot, self.get(slot))).collect()
    }

    pub fn get(&mut self, slot: Slot) -> Operand {
        self.values.get(&mut self.builder, slot)
    }

    pub fn set(&mut self, slot: Slot, value: Operand) {
        Rc::make_mut(&mut self.values).written.insert(slot, value);
    }

    pub fn clear(&mut self, slots: SlotSet) {
        slots.iter().for_each(|slot| self.set(slot, Operand::constant(self.writer.register_type(slot), 0)));
    }

    /// Writes the low bits of a register.
    pub fn write(&mut self, slot: Slot, upper: Upper, value: &Operand) {
        let whole = self.writer.register_type(slot);
        let old = if upper == Upper::Keep { self.get(slot) } else { Operand::constant(whole, 0) };
        let new = self.builder.widen(value, upper, &old);
        self.set(slot, new);
    }
}
