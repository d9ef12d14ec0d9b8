//! Where a static executable's own code comes back to a call, or starts a thread. The registers cross in memory.
//!
//! A function such as `setjmp` is given the address of a *continuation* for its return address. That lies in its
//! caller's frame, and `configs/kernel/continuations.c` finds there what a jump to it needs.

use std::rc::Rc;

use super::flow::TARGET;
use super::registers::Values;
use super::state::FunctionWriter;
use crate::effect::{Ty, Upper};
use crate::emit::builder::Operand;
use crate::headers::boundary::PREFIX;
use crate::ir::{Block, BlockId, Call, Operation};
use crate::isa::SlotSet;

/// In the kernel's `struct continuation`.
const REGISTERS_OFFSET: u64 = 16;

impl FunctionWriter<'_> {
    /// For the call that ends `site`, which goes to a captor. That may be an ordinary function, so its first return is
    /// an ordinary one. No value but the frame's address lasts until the second.
    pub fn call_captor(&mut self, site: BlockId, call: &Call) {
        let (block, continuation) = (&self.function.blocks[site], format!("%landing.{site}"));
        let (resumed, registers) = (self.isa.abi.resumed(), self.builder.offset(&continuation, REGISTERS_OFFSET));
        let stack_pointer = if self.function.stack.is_dynamic { "null".into() } else { self.lent(&call.lent).pointer };
        let prepare = self.writer.declare(&format!("{PREFIX}prepare_continuation"), "ptr", "ptr, ptr");
        let target = self.builder.assign(format_args!("call ptr {prepare}(ptr {continuation}, ptr {stack_pointer})"));
        let result = self.call_twice("_setjmp", "ptr", &target);
        let (is_first, joined) =
            (self.builder.compare("eq", &result, &Operand::constant(result.ty, 0)), self.builder.fresh_label());
        let needs = self.function.blocks[block.terminator.onward().expect("it is no tail call")].needs;
        self.only_if(&is_first, |this| {
            let address = this.builder.integer(&continuation);
            this.call_returning_to(block, call, Some(address));
            this.values.carry(&mut this.builder, &joined, needs);
        });
        self.clear(self.isa.slots());
        self.load_registers(&registers, resumed);
        self.values.carry(&mut self.builder, &joined, needs);
        self.builder.label(&joined);
        self.values = Rc::new(Values::at_label(self.isa, needs));
        self.follow_stack_pointer();
    }

    /// Forks in the caller's own frame, which outlives the child. The callee's system call then only gives the result.
    pub fn call_forker(&mut self, site: BlockId, block: &Block, call: &Call) {
        let landing = format!("%landing.{site}");
        self.save_registers(&landing);
        let result = self.call_twice("vfork", "", "");
        let note = self.writer.declare(&format!("{PREFIX}note_vfork"), "void", "i32 signext");
        self.builder.line(format_args!("call void {note}(i32 signext {})", result.name));
        self.clear(self.isa.slots());
        self.restore_registers(&landing);
        self.call_and_return(block, call);
    }

    /// It comes back only if its target is no continuation.
    pub fn resume(&mut self, operation: &Operation) {
        let (target, registers) = (self.recall(TARGET), self.carried(operation));
        let stack_pointer = self.get(self.isa.abi.stack_pointer);
        let resume = self.writer.declare(&format!("{PREFIX}resume"), "void", "i64, i64, ptr, i64");
        self.builder.line(format_args!("call void {resume}({target}, {stack_pointer}, {registers})"));
    }

    /// The address and the number of the registers that `operation` carries, as arguments.
    pub fn carried(&mut self, operation: &Operation) -> String {
        let count = operation.carries.len();
        let words = self.builder.variable(&format!("carried.{count}"), format_args!("[{count} x i64]"));
        self.store_registers(&words, operation.carries);
        format!("ptr {words}, i64 {count}")
    }

    pub fn store_registers(&mut self, words: &str, slots: SlotSet) {
        for (slot, offset) in slots.iter().zip((0..).step_by(8)) {
            let (whole, place) = (self.get(slot), self.builder.offset(words, offset));
            let word = self.builder.low(&whole, Ty::I64);
            self.builder.line(format_args!("store volatile {word}, ptr {place}"));
        }
    }

    pub fn load_registers(&mut self, words: &str, slots: SlotSet) {
        for (slot, offset) in slots.iter().zip((0..).step_by(8)) {
            let place = self.builder.offset(words, offset);
            let word = self.builder.value(Ty::I64, format_args!("load volatile i64, ptr {place}"));
            let low = self.builder.low(&word, Ty::int(self.isa.register(slot).bits.min(64)));
            self.write(slot, Upper::Zero, &low);
        }
    }
}
