//! A lifted function's frame: an `alloca` in the source's layout, on the thread's own stack.

use super::state::FunctionWriter;
use crate::effect::Ty;
use crate::emit::builder::Operand;
use crate::emit::tidy::SEPARABLE;
use crate::headers::boundary::PREFIX;
use crate::ir::{Arguments, Frame, STACK_ALIGNMENT};

impl FunctionWriter<'_> {
    /// Defines `%frame`, and `%arguments`, which lies where the stack arguments would follow it.
    pub fn open_frame(&mut self) {
        let (abi, frame) = (&self.isa.abi, &self.function.frame);
        let below = abi.arguments_offset.abs_diff(frame.low);
        if frame.arguments == Arguments::Copied {
            self.allocate_with_arguments(below);
        } else {
            let (bytes, mark) = (frame.high.abs_diff(frame.low), self.mark());
            self.builder.line(format_args!("%frame = alloca [{bytes} x i8], align 16{mark}"));
            self.builder.line(format_args!("%arguments = getelementptr i8, ptr %frame, i64 {below}"));
        }
        self.settle_contents();
        if self.function.spills_registers {
            // Callers keep their values in the target's registers now.
            self.builder.line("call void @llvm.eh.unwind.init()");
        }
        if frame.arguments == Arguments::Copied && self.function.signature.stack {
            self.builder.copy("%arguments", "%stack", "%stack.size");
        }
        let start = self.builder.offset("%arguments", -abi.arguments_offset);
        if frame.copies_linkage {
            let from = self.builder.offset("%stack", -abi.arguments_offset);
            self.builder.copy(&start, &from, abi.arguments_offset);
        } else if frame.holds_return_address
            && let Some(address) = &self.return_address
        {
            self.builder.line(format_args!("store {address}, ptr {start}"));
        }
        let start = self.frame_address(0);
        self.set(abi.stack_pointer, start);
    }

    /// The address of `offset`, as the program sees it.
    pub fn frame_address(&mut self, offset: i64) -> Operand {
        let is_callers = self.function.frame.arguments.is_addressed_in_caller(&self.isa.abi, offset);
        let pointer = self.writer.in_frame(&mut self.builder, is_callers, offset);
        self.builder.integer(&pointer)
    }

    fn allocate_with_arguments(&mut self, below: u64) {
        let (&Frame { least_copy, slack, writes_back, .. }, takes_stack) =
            (&self.function.frame, self.function.signature.stack);
        if writes_back {
            self.builder.line("%pristine = alloca i8, i64 %stack.size");
            self.builder.copy("%pristine", "%stack", "%stack.size");
        }
        let passed = if takes_stack { "%stack.size" } else { "0" };
        let above = self.builder.assign(format_args!("call i64 @llvm.umax(i64 {passed}, i64 {least_copy})"));
        let size = self.builder.assign(format_args!("add i64 {above}, {}", below.saturating_add(slack as u64)));
        if self.function.stack.is_dynamic {
            // LLVM puts an `alloca` of unknown size below all else, where it can grow. Nor may it know where that ends.
            let size = self.hidden("i64", &size);
            let bottom = self.builder.assign(format_args!("alloca i8, i64 {size}, align 16"));
            let bottom = self.hidden("ptr", &bottom);
            self.builder.line(format_args!("%frame = getelementptr i8, ptr {bottom}, i64 0"));
        } else {
            self.builder.line(format_args!("%frame = alloca i8, i64 {size}, align 16"));
        }
        let mut distance = Operand::constant(Ty::I64, below.into());
        // The copy must be aligned as the original is.
        if slack > 0 {
            let least = self.builder.offset("%frame", below);
            let [original, least] = ["%stack", &least].map(|pointer| self.builder.integer(pointer));
            let gap = self.builder.plain("sub", &original, &least);
            let skew = self.builder.plain("and", &gap, &Operand::constant(Ty::I64, slack as u128));
            distance = self.builder.plain("add", &distance, &skew);
        }
        self.builder.line(format_args!("%arguments = getelementptr i8, ptr %frame, {distance}"));
    }

    /// Keeps LLVM from taking bytes that were never written for `undef`.
    fn settle_contents(&mut self) {
        let frame = &self.function.frame;
        let bytes = frame.high.saturating_sub(frame.low);
        if frame.is_hidden {
            // Nothing is in a frame of fixed size yet, so it can hold its own address.
            let holder = if frame.arguments == Arguments::Copied {
                self.builder.variable("hidden", "i64")
            } else {
                "%frame".into()
            };
            self.expose("%frame", &holder);
        } else if bytes > 0 {
            self.builder.line(format_args!("call void @llvm.memset(ptr %frame, i8 0, i64 {bytes}, i1 false)"));
        }
    }

    /// Has LLVM assume that something else has filled `memory`. The fence makes no code.
    fn expose(&mut self, memory: &str, holder: &str) {
        let mark = self.mark();
        self.builder.line(format_args!("store volatile ptr {memory}, ptr {holder}{mark}"));
        self.builder.line(r#"fence syncscope("singlethread") seq_cst"#);
    }

    fn mark(&self) -> String {
        if self.function.frame.is_separable { format!(", !{SEPARABLE} !{{}}") } else { String::new() }
    }

    /// The same value, of which LLVM knows nothing.
    fn hidden(&mut self, ty: &str, value: &str) -> String {
        let variable = self.builder.variable("hidden", "i64");
        self.builder.line(format_args!("store volatile {ty} {value}, ptr {variable}"));
        self.builder.assign(format_args!("load volatile {ty}, ptr {variable}"))
    }

    /// Has a frame of no fixed size end at `stack_pointer`. This comes before any store there, since a signal
    /// handler may run at any time.
    pub fn resize_frame(&mut self, stack_pointer: &Operand) {
        let word = |number: i64| Operand::constant(Ty::I64, number as u128);
        let lowest = self.builder.plain("sub", stack_pointer, &word(self.function.frame.red_zone));
        let (aligned, fixed) =
            (self.builder.plain("and", &lowest, &word(-STACK_ALIGNMENT)), self.builder.integer("%frame"));
        let end = self.builder.intrinsic("umin", Ty::I64, &[aligned, fixed]);
        let current = self.builder.assign("call ptr @llvm.stacksave()");
        let current = self.builder.integer(&current);
        let growth = self.builder.intrinsic("usub.sat", Ty::I64, &[current, end.clone()]);
        let grown = self.builder.assign(format_args!("alloca i8, {growth}, align 16"));
        let holder = self.builder.variable("hidden", "i64");
        self.expose(&grown, &holder);
        let end = self.builder.pointer(&end);
        self.builder.line(format_args!("call void @llvm.stackrestore(ptr {end})"));
    }

    /// Only what has changed in the copy is written, since the caller's variables may lie among its arguments.
    pub fn write_back_arguments(&mut self) {
        if self.function.frame.writes_back {
            let write = self.writer.declare(&format!("{PREFIX}write_back"), "void", "ptr, ptr, ptr, i64");
            self.builder
                .line(format_args!("call void {write}(ptr %stack, ptr %arguments, ptr %pristine, i64 %stack.size)"));
        }
    }
}
