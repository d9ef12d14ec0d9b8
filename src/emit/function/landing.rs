//! Calls that return twice: `setjmp`, `getcontext` and `vfork`. They are made in the lifted function's own frame, and the source's
//! registers wait in memory, so that no value but the frame's address outlives the call.

use super::state::FunctionWriter;
use crate::effect::{Ty, Upper};
use crate::emit::builder::Operand;
use crate::headers::boundary::PREFIX;
use crate::ir::{BlockId, Call};
use crate::isa::{Slot, SlotSet};

/// The boundary's `struct landing` holds the address of the source's buffer, then the target's own.
const TARGET_BUFFER_OFFSET: u64 = 16;

impl FunctionWriter<'_> {
    pub fn allocate_landings(&mut self) {
        for (site, block) in &self.function.blocks {
            let Some(call) = block.terminator.call().filter(|call| call.returns_twice) else { continue };
            let bytes = if call.fills_buffer {
                let declare = |global: &str| format!("{global} = external constant i64");
                let size = self.writer.require(&format!("{PREFIX}landing_bytes"), declare);
                self.builder.assign(format_args!("load i64, ptr {size}"))
            } else {
                self.kept_registers().fold(0, |bytes, (_, offset)| bytes.max(offset + 8)).to_string()
            };
            self.builder.line(format_args!("%landing.{site} = alloca i8, i64 {bytes}, align 16"));
        }
    }

    pub fn call_returning_twice(&mut self, site: BlockId, call: &Call) {
        let (abi, name, landing) = (&self.isa.abi, self.writer.name_of(&call.callee), format!("%landing.{site}"));
        let (result, buffer) = if !call.fills_buffer {
            self.save_registers(&landing);
            (self.call_twice(name, "", ""), landing)
        } else {
            let [buffer, saves_mask] = [0, 1].map(|index| self.get(abi.integer_arguments[index]));
            let (mut buffer, is_context) =
                (self.builder.pointer(&buffer), self.writer.module.externals.saves_context(name));
            if is_context {
                let find = self.writer.declare(&format!("{PREFIX}buffer_of_context"), "ptr", "ptr");
                buffer = self.builder.assign(format_args!("call ptr {find}(ptr {buffer})"));
            }
            self.save_registers(&buffer);
            let prepare = self.writer.declare(&format!("{PREFIX}before_{name}"), "void", "ptr, ptr, i64");
            self.builder.line(format_args!("call void {prepare}(ptr {buffer}, ptr {landing}, {saves_mask})"));
            let target = self.builder.offset(&landing, TARGET_BUFFER_OFFSET);
            let result = self.call_twice("_setjmp", "ptr", &target);
            let result = if is_context { Operand::constant(result.ty, 0) } else { result };
            (result, self.builder.assign(format_args!("load volatile ptr, ptr {landing}")))
        };
        self.clear(self.isa.slots());
        self.write(abi.integer_results[0], Upper::Sign, &result);
        self.restore_registers(&buffer);
        if self.function.stack.is_dynamic {
            // One landing serves every buffer that this call fills, each with a stack pointer of its own.
            let stack_pointer = self.get(abi.stack_pointer);
            self.resize_frame(&stack_pointer);
        }
    }

    fn call_twice(&mut self, name: &str, ty: &str, argument: &str) -> Operand {
        let function = self.writer.require(name, |global| format!("declare i32 {global}({ty}) returns_twice"));
        self.builder.value(Ty::int(32), format_args!("call i32 {function}({ty} {argument}) returns_twice"))
    }

    /// Each with its offset in a buffer, whose first word is the landing's address.
    fn kept_registers(&self) -> impl Iterator<Item = (Slot, u64)> + use<> {
        let abi = &self.isa.abi;
        (abi.preserved | SlotSet::of(abi.stack_pointer)).iter().zip((8..).step_by(8))
    }

    fn save_registers(&mut self, buffer: &str) {
        for (slot, offset) in self.kept_registers() {
            let (whole, place) = (self.get(slot), self.builder.offset(buffer, offset));
            let word = self.builder.low(&whole, Ty::I64);
            self.builder.line(format_args!("store volatile {word}, ptr {place}"));
        }
    }

    fn restore_registers(&mut self, buffer: &str) {
        for (slot, offset) in self.kept_registers() {
            let place = self.builder.offset(buffer, offset);
            let word = self.builder.value(Ty::I64, format_args!("load volatile i64, ptr {place}"));
            let low = self.builder.low(&word, Ty::int(self.isa.register(slot).bits.min(64)));
            self.write(slot, Upper::Zero, &low);
        }
    }
}
