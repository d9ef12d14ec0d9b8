//! A lifted function's frame, and its calls.
//!
//! The frame keeps the source's layout. Stack arguments are copied to just above it, where the
//! source expects them. Where the size of the two is not fixed, they lie on a second
//! stack, which the boundary keeps for each thread.

use super::{FunctionWriter, frame_pointer};
use crate::compose::analysis::trace::Callee;
use crate::compose::write::convention::{Call, StackArguments};
use crate::compose::write::ir::Operand;
use crate::effect::{Ty, Upper};
use crate::headers::boundary::PREFIX;
use crate::isa::{Slot, SlotSet};

/// The boundary's `struct landing`: the source's buffer, then the target's.
const LANDING_BYTES: u64 = 512;
const TARGET_BUFFER_OFFSET: u64 = 16;

impl FunctionWriter<'_> {
    /// Defines `%arguments`, where the stack arguments start, and `%arguments.size`.
    pub(super) fn open_frame(&mut self) {
        let (abi, extent) = (&self.isa.abi, &self.body.extent);
        let fixed = (extent.highest - abi.arguments_offset).max(0);
        let size = match (self.signature().stack, extent.open) {
            (false, _) => "add i64 0, 0".into(),
            (true, true) => "add i64 %stack.size, 0".into(),
            (true, false) => format!("call i64 @llvm.umin(i64 %stack.size, i64 {fixed})"),
        };
        self.builder.line(format_args!("%arguments.size = {size}"));
        if extent.needs_second_stack() || self.restores_second_stack() {
            let find = self.writer.declare(&format!("{PREFIX}stack_top"), "ptr", "");
            self.builder.line(format_args!("%top = call ptr {find}()"));
            self.builder.line("%outer.top = load volatile ptr, ptr %top");
        }
        if extent.needs_second_stack() {
            let above = self.builder.assign(format_args!("call i64 @llvm.umax(i64 %arguments.size, i64 {fixed})"));
            let down = self.builder.assign(format_args!("sub i64 0, {above}"));
            let unaligned = self.builder.assign(format_args!("getelementptr i8, ptr %outer.top, i64 {down}"));
            let aligned = self.builder.assign(format_args!("call ptr @llvm.ptrmask(ptr {unaligned}, i64 -16)"));
            // The kernel aligns the stack pointer, where a caller aligns what lies above its return address.
            let skew = if self.body.has_start_stack { -abi.return_address_bytes } else { 0 };
            self.builder.line(format_args!("%arguments = getelementptr i8, ptr {aligned}, i64 {skew}"));
        } else {
            // A call would overwrite the red zone, so compilers use it only where there is none.
            let is_leaf = self.body.nodes.values().all(|node| node.call.is_none());
            let red_zone = if is_leaf || extent.reaches_below { abi.red_zone } else { 0 };
            let below = (abi.arguments_offset + red_zone).abs_diff(extent.lowest).next_multiple_of(16);
            self.builder.line(format_args!("%frame = alloca i8, i64 {}, align 16", below + fixed as u64));
            self.builder.line(format_args!("%arguments = getelementptr i8, ptr %frame, i64 {below}"));
        }
        let start = frame_pointer(&mut self.builder, self.isa, 0);
        let start = self.builder.integer(&start);
        self.claim_stack(&start);
        self.set(abi.stack_pointer, start);
        if self.signature().stack && (extent.open || fixed > 0) {
            self.builder.copy("%arguments", "%stack", "%arguments.size");
        }
        if self.body.has_start_stack || self.writer.analysis.reads_linkage(self.function) {
            let (to, from) =
                (frame_pointer(&mut self.builder, self.isa, 0), self.builder.offset("%stack", -abi.arguments_offset));
            self.builder.copy(&to, &from, abi.arguments_offset);
        }
    }

    /// Comes before the frame grows down to `stack_pointer`, since a signal handler may run at any time.
    pub(super) fn claim_stack(&mut self, stack_pointer: &Operand) {
        if self.body.extent.needs_second_stack() {
            let red_zone = Operand::constant(Ty::I64, self.isa.abi.red_zone as u128);
            let lowest = self.builder.plain("sub", stack_pointer, &red_zone);
            self.builder.line(format_args!("store volatile {lowest}, ptr %top"));
        }
    }

    fn close_frame(&mut self) {
        if self.body.extent.needs_second_stack() {
            self.builder.line("store volatile ptr %outer.top, ptr %top");
        }
    }

    pub(super) fn ret(&mut self) {
        self.close_frame();
        let registers = self.registers(self.signature().outputs.slots());
        self.writer.ret(&mut self.builder, self.writer.analysis.signatures[self.function], &registers);
    }

    /// The call's own effect has pushed the return address, where the ISA does that.
    pub(super) fn call_and_pop(&mut self, callee: &Callee, target: Option<&Operand>, site: usize) {
        let abi = &self.isa.abi;
        let pushed = self.get(abi.stack_pointer);
        let popped = self.builder.plain("add", &pushed, &Operand::constant(Ty::I64, abi.return_address_bytes as u128));
        self.set(abi.stack_pointer, popped);
        if self.writer.analysis.returns_twice(callee) {
            return self.set_jump(callee, site);
        }
        let stack = self.passed_arguments(site, &pushed);
        self.call(callee, target, &stack, site, false);
    }

    /// Those of the call at `site`, which leaves the stack pointer at `pushed`. They may reach to the top of the frame.
    fn passed_arguments(&mut self, site: usize, pushed: &Operand) -> StackArguments {
        let abi = &self.isa.abi;
        // At a fixed offset, they need not keep the frame in memory.
        if let Some(height) = self.body.nodes[&site].state.height(self.isa).filter(|_| !self.body.has_start_stack) {
            let pushed = height.wrapping_sub(abi.return_address_bytes);
            let pointer = frame_pointer(&mut self.builder, self.isa, pushed.wrapping_add(abi.arguments_offset));
            return StackArguments { pointer, size: pushed.wrapping_neg().to_string() };
        }
        let first = self.builder.plain("add", pushed, &Operand::constant(Ty::I64, abi.arguments_offset as u128));
        // `_start` may have popped some of its own.
        let top = self.builder.offset("%arguments", if self.body.has_start_stack { "%arguments.size" } else { "0" });
        let (pointer, top) = (self.builder.pointer(&first), self.builder.integer(&top));
        StackArguments { pointer, size: self.builder.plain("sub", &top, &first).name }
    }

    /// Ends the block.
    pub(super) fn tail_call(&mut self, callee: &Callee, target: Option<&Operand>, site: usize) {
        let (analysis, extent) = (self.writer.analysis, &self.body.extent);
        let stack = if extent.open {
            StackArguments { pointer: "%arguments".into(), size: "%arguments.size".into() }
        } else {
            // The callee takes over the caller's own arguments, with what this function wrote there.
            let written = extent.highest_written - self.isa.abi.arguments_offset;
            if written > 0 {
                let size = self.builder.assign(format_args!("call i64 @llvm.umin(i64 %arguments.size, i64 {written})"));
                self.builder.copy("%stack", "%arguments", size);
            }
            StackArguments::parameters()
        };
        // Through a pointer, only the ABI's results come back.
        let loses_outputs =
            *callee == Callee::Pointer && !(self.signature().outputs.slots() & self.isa.abi.preserved).is_empty();
        if self.signature().shared && analysis.signature(callee).shared && !extent.open && !loses_outputs {
            self.close_frame();
            self.call(callee, target, &stack, site, true);
        } else {
            self.call(callee, target, &stack, site, false);
            self.ret();
        }
    }

    fn call(&mut self, callee: &Callee, target: Option<&Operand>, stack: &StackArguments, site: usize, is_final: bool) {
        let analysis = self.writer.analysis;
        let function = &match (callee, target) {
            (Callee::Pointer, Some(target)) => {
                self.stop_at_loose_labels(target, site);
                self.builder.pointer(target)
            }
            _ => self.writer.function(callee),
        };
        let passed = analysis.passed(site, &self.body.nodes[&site], callee);
        let call =
            Call { function, signature: analysis.signature(callee), registers: &self.registers(passed.slots()), stack };
        if is_final {
            return self.writer.tail_call(&mut self.builder, &call);
        }
        let onward = self.live.points[&site].onward | self.signature().outputs;
        let modified = analysis.summary(callee).modified;
        self.clear(onward.slots() & (modified | analysis.lost_in_call(self.function, callee, onward)));
        let results = self.writer.call(&mut self.builder, &call);
        results
            .into_iter()
            .filter(|(slot, _)| modified.contains(*slot))
            .for_each(|(slot, value)| self.set(slot, value));
    }

    /// Reserves a landing for each call of `setjmp`.
    pub(super) fn allocate_landings(&mut self) {
        for site in self.writer.analysis.set_jumps(self.function) {
            self.builder.line(format_args!("%landing.{site} = alloca [{LANDING_BYTES} x i8], align 16"));
        }
    }

    /// The source's registers go in its own buffer, so no value but the frame's address outlives the call.
    fn set_jump(&mut self, callee: &Callee, site: usize) {
        let (abi, landing) = (&self.isa.abi, format!("%landing.{site}"));
        let kept: Vec<Slot> = (abi.preserved | SlotSet::of(abi.stack_pointer)).iter().collect();
        let [buffer, saves_mask] = [0, 1].map(|index| self.get(abi.integer_arguments[index]));
        let buffer = self.builder.pointer(&buffer);
        self.builder.line(format_args!("store volatile ptr {buffer}, ptr {landing}"));
        self.builder.line(format_args!("store volatile ptr {landing}, ptr {buffer}"));
        for (&slot, offset) in kept.iter().zip((8..).step_by(8)) {
            let (whole, place) = (self.get(slot), self.builder.offset(&buffer, offset));
            let word = self.builder.low(&whole, Ty::I64);
            self.builder.line(format_args!("store volatile {word}, ptr {place}"));
        }

        let name = self.writer.name_of(callee);
        let function =
            self.writer.require(name, |global| format!("declare i32 {global}(ptr, i32 signext) returns_twice"));
        let (target, saves_mask) =
            (self.builder.offset(&landing, TARGET_BUFFER_OFFSET), self.builder.low(&saves_mask, Ty::int(32)));
        let call = format!("call i32 {function}(ptr {target}, i32 signext {}) returns_twice", saves_mask.name);
        let result = self.builder.value(Ty::int(32), call);

        self.clear(self.isa.slots());
        self.write(abi.integer_results[0], Upper::Sign, &result);
        let buffer = self.builder.assign(format_args!("load volatile ptr, ptr {landing}"));
        for (&slot, offset) in kept.iter().zip((8..).step_by(8)) {
            let place = self.builder.offset(&buffer, offset);
            let word = self.builder.value(Ty::I64, format_args!("load volatile i64, ptr {place}"));
            let low = self.builder.low(&word, Ty::int(self.isa.register(slot).bits.min(64)));
            self.write(slot, Upper::Zero, &low);
        }
        if self.body.extent.needs_second_stack() {
            let stack_pointer = self.get(abi.stack_pointer);
            self.claim_stack(&stack_pointer);
        } else if self.restores_second_stack() {
            self.builder.line("store volatile ptr %outer.top, ptr %top");
        }
    }

    /// A long jump to here may leave frames on the second stack behind.
    fn restores_second_stack(&self) -> bool {
        self.has_set_jump && self.writer.analysis.bodies.iter().any(|body| body.extent.needs_second_stack())
    }
}
