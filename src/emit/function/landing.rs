//! Calls that return twice: `setjmp`, `getcontext` and `vfork`. They are made in the lifted function's own frame, and the source's
//! registers wait in memory, so that no value but the frame's address outlives the call.

use super::state::FunctionWriter;
use crate::effect::{Ty, Upper};
use crate::emit::builder::Operand;
use crate::headers::boundary::PREFIX;
use crate::ir::{BlockId, Call, SecondReturn};
use crate::isa::SlotSet;

/// The boundary's `struct landing` holds the address of the source's buffer, then the target's own.
const TARGET_BUFFER_OFFSET: u64 = 16;
/// In the source's buffer, whose first word is the landing's address.
const REGISTERS_OFFSET: usize = 8;

impl FunctionWriter<'_> {
    pub fn allocate_landings(&mut self) {
        for (site, call) in self.function.blocks.iter().filter_map(|(id, block)| Some((id, block.terminator.call()?))) {
            let mut size_of = |name: &str| {
                let declare = |global: &str| format!("{global} = external constant i64");
                let size = self.writer.require(&format!("{PREFIX}{name}_bytes"), declare);
                self.builder.assign(format_args!("load i64, ptr {size}"))
            };
            let bytes = match call.second_return {
                Some(SecondReturn::Resumed) => size_of("continuation"),
                None if call.fills_buffer => size_of("landing"),
                None if !call.returns_twice => continue,
                _ => (REGISTERS_OFFSET + 8 * self.kept_registers().len()).to_string(),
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
        self.follow_stack_pointer();
    }

    /// One landing serves every buffer that its call fills, each with a stack pointer of its own.
    pub fn follow_stack_pointer(&mut self) {
        if self.function.stack.is_dynamic {
            let stack_pointer = self.get(self.isa.abi.stack_pointer);
            self.resize_frame(&stack_pointer);
        }
    }

    pub fn call_twice(&mut self, name: &str, ty: &str, argument: &str) -> Operand {
        let function = self.writer.require(name, |global| format!("declare i32 {global}({ty}) returns_twice"));
        self.builder.value(Ty::int(32), format_args!("call i32 {function}({ty} {argument}) returns_twice"))
    }

    fn kept_registers(&self) -> SlotSet {
        self.isa.abi.preserved | SlotSet::of(self.isa.abi.stack_pointer)
    }

    pub fn save_registers(&mut self, buffer: &str) {
        let words = self.builder.offset(buffer, REGISTERS_OFFSET);
        self.store_registers(&words, self.kept_registers());
    }

    pub fn restore_registers(&mut self, buffer: &str) {
        let words = self.builder.offset(buffer, REGISTERS_OFFSET);
        self.load_registers(&words, self.kept_registers());
    }
}
