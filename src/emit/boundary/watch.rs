//! Stops a call across the boundary through a pointer that a header hides as data, since nothing can adapt it.
//!
//! Lifted code announces each call of the shared type, so an entry that finds no announcement has a native caller.
//! `configs/boundary/pointers.c` keeps the record.

use crate::effect::Ty;
use crate::emit::builder::{Builder, Operand};
use crate::emit::writer::Writer;
use crate::headers::boundary::PREFIX;
use crate::ir::Watch;

impl Writer<'_> {
    /// For a function pointer that crosses as it is, and that either side may call.
    pub(super) fn note_typed(&self, builder: &mut Builder, pointer: &Operand) {
        if self.module.pointers.watch.is_some() {
            let note = self.declare(&format!("{PREFIX}crosses_typed"), "void", "i64");
            builder.line(format_args!("call void {note}({pointer})"));
        }
    }

    /// For a `void *` that is `sent` or `received`.
    pub(super) fn note_void(&self, builder: &mut Builder, direction: &str, pointer: &Operand) {
        if self.module.pointers.watch.is_some_and(Watch::trusts_unseen) {
            let note = self.declare(&format!("{PREFIX}{direction}_as_void"), "void", "i64");
            builder.line(format_args!("call void {note}({pointer})"));
        }
    }

    /// Goes just before each call of the shared type.
    pub fn announce_call(&self, builder: &mut Builder, function: &str) {
        self.report(builder, "calling", function);
    }

    /// Starts each function of the shared type.
    pub fn test_caller(&self, builder: &mut Builder, function: &str) {
        self.report(builder, "entered", function);
    }

    /// The attribute of those functions that tells their addresses from native ones.
    pub fn entry_section(&self) -> String {
        self.module.pointers.watch.map(|_| format!(r#" section "{PREFIX}entries""#)).unwrap_or_default()
    }

    fn report(&self, builder: &mut Builder, event: &str, function: &str) {
        let Some(watch) = self.module.pointers.watch else { return };
        let guard = self.declare(&format!("{PREFIX}{event}"), "void", "i64, i64");
        let trusts_unseen = Operand::constant(Ty::I64, watch.trusts_unseen().into());
        let address = builder.integer(function);
        builder.line(format_args!("call void {guard}({address}, {trusts_unseen})"));
    }
}
