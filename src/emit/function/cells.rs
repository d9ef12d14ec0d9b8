//! The words of a port's own state, which `configs/boundary/environment.c` keeps: modes, flags and the counter.

use super::memory::Site;
use crate::effect::{Manner, Ty};
use crate::emit::builder::{Builder, Operand};
use crate::headers::boundary::PREFIX;
use crate::isa::Cell;

impl Site<'_> {
    pub fn read_cell(&self, builder: &mut Builder, cell: Cell, ty: Ty) -> Operand {
        if self.is_idle(cell) {
            return Operand::constant(ty, 0);
        }
        if let Some(variable) = self.variable(cell) {
            let word = builder.value(Ty::I64, format_args!("load i64, ptr {variable}"));
            return builder.low(&word, ty);
        }
        let read = self.writer.declare(&format!("{PREFIX}read_cell"), "i64", "i64");
        let word = builder.value(Ty::I64, format_args!("call i64 {read}(i64 {})", cell as u8));
        builder.low(&word, ty)
    }

    pub fn write_cell(&self, builder: &mut Builder, cell: Cell, value: &Operand) {
        if let Some(variable) = self.variable(cell) {
            builder.line(format_args!("store {value}, ptr {variable}"));
        } else if !self.is_idle(cell) {
            let write = self.writer.declare(&format!("{PREFIX}write_cell"), "void", "i64, i64");
            let word = builder.low(value, Ty::I64);
            builder.line(format_args!("call void {write}(i64 {}, {word})", cell as u8));
        }
    }

    /// Tells the boundary what the check could not show of this operation.
    pub fn note_manner(&self, builder: &mut Builder) {
        let Some(Manner { is_extended, needs_usual_modes, loses_flags, may_saturate, .. }) = self.operation.manner
        else {
            return;
        };
        let unit = u8::from(is_extended);
        let notes = [
            (needs_usual_modes, "require_usual_modes"),
            (loses_flags, "lose_flags"),
            (may_saturate, "lose_saturation"),
        ];
        for (_, name) in notes.into_iter().filter(|(holds, _)| *holds) {
            let note = self.writer.declare(&format!("{PREFIX}{name}"), "void", "i64");
            builder.line(format_args!("call void {note}(i64 {unit})"));
        }
    }

    /// A static executable's pointers are used too often for a call.
    fn variable(&self, cell: Cell) -> Option<String> {
        match cell {
            Cell::ThreadPointer => Some(self.writer.kernel_variable("own_thread_pointer")),
            Cell::GlobalPointer => Some(self.writer.kernel_variable("own_global_pointer")),
            _ => None,
        }
    }

    /// Nothing looks at the main flags, unless the program uses the environment.
    fn is_idle(&self, cell: Cell) -> bool {
        matches!(cell, Cell::Flags | Cell::SavedFlags | Cell::Saturation)
            && !self.writer.module.process.uses_environment
    }
}
