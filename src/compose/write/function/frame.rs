//! A lifted function's frame: an `alloca` in the source's layout, on the thread's own stack.

use super::FunctionWriter;
use crate::compose::analysis::layout::{Arguments, Frame, STACK_ALIGNMENT};
use crate::compose::write::ir::{Builder, Operand};
use crate::effect::Ty;
use crate::headers::boundary::PREFIX;
use crate::isa::Abi;

/// Zeroing a larger frame would cost more than hiding it from the optimiser.
const MOST_ZEROED_BYTES: i64 = 256;

impl Frame {
    /// Where an access at `offset` goes.
    pub(super) fn access(&self, builder: &mut Builder, abi: &Abi, offset: i64) -> String {
        let is_callers = self.arguments != Arguments::Copied && offset >= abi.arguments_offset;
        builder.offset(if is_callers { "%stack" } else { "%arguments" }, offset.wrapping_sub(abi.arguments_offset))
    }

    /// The address of `offset`, as the program sees it.
    pub(super) fn address(&self, builder: &mut Builder, abi: &Abi, offset: i64) -> String {
        let is_callers = match self.arguments {
            Arguments::Addressed => true,
            Arguments::Listed => offset >= abi.arguments_offset,
            Arguments::Accessed | Arguments::Copied => false,
        };
        builder.offset(if is_callers { "%stack" } else { "%arguments" }, offset.wrapping_sub(abi.arguments_offset))
    }
}

impl FunctionWriter<'_> {
    /// Defines `%frame`, and `%arguments`, which lies where the stack arguments would follow it.
    pub(super) fn open_frame(&mut self) {
        let (abi, frame) = (&self.isa.abi, self.frame);
        let below = abi.arguments_offset.abs_diff(frame.low);
        if frame.arguments == Arguments::Copied {
            self.allocate_with_arguments(below);
        } else {
            self.builder.line(format_args!("%frame = alloca i8, i64 {}, align 16", frame.high.abs_diff(frame.low)));
            self.builder.line(format_args!("%arguments = getelementptr i8, ptr %frame, i64 {below}"));
        }
        self.settle_contents();
        if self.writer.analysis.spills_registers(self.function) {
            // Callers keep their values in the target's registers now.
            self.builder.line("call void @llvm.eh.unwind.init()");
        }
        if frame.arguments == Arguments::Copied && self.signature().stack {
            self.builder.copy("%arguments", "%stack", "%stack.size");
        }
        let start = self.builder.offset("%arguments", -abi.arguments_offset);
        if self.body.has_start_stack || self.writer.analysis.reads_linkage(self.function) {
            let from = self.builder.offset("%stack", -abi.arguments_offset);
            self.builder.copy(&start, &from, abi.arguments_offset);
        } else if abi.link_register.is_none()
            && !self.live.idle_saves.contains(&0)
            && let Some(address) = &self.return_address
        {
            self.builder.line(format_args!("store {address}, ptr {start}"));
        }
        let start = frame.address(&mut self.builder, abi, 0);
        let start = self.builder.integer(&start);
        self.set(abi.stack_pointer, start);
    }

    fn allocate_with_arguments(&mut self, below: u64) {
        let (analysis, takes_stack) = (self.writer.analysis, self.signature().stack);
        if self.frame.writes_back {
            self.builder.line("%pristine = alloca i8, i64 %stack.size");
            self.builder.copy("%pristine", "%stack", "%stack.size");
        }
        let fixed = (self.body.extent.highest - self.isa.abi.arguments_offset).max(0);
        let passed = if takes_stack { "%stack.size" } else { "0" };
        let above = self.builder.assign(format_args!("call i64 @llvm.umax(i64 {passed}, i64 {fixed})"));
        // The copy must be aligned as the original is. The kernel aligns the stack in another way than a caller does.
        let is_skewed = takes_stack && (self.body.has_start_stack || analysis.stack_alignment > STACK_ALIGNMENT);
        let slack = if is_skewed { analysis.stack_alignment - 1 } else { 0 };
        let size = self.builder.assign(format_args!("add i64 {above}, {}", below.saturating_add(slack as u64)));
        if self.body.extent.dynamic {
            // LLVM puts an `alloca` of unknown size below all else, where it can grow. Nor may it know where that ends.
            let size = self.hidden("i64", &size);
            let bottom = self.builder.assign(format_args!("alloca i8, i64 {size}, align 16"));
            let bottom = self.hidden("ptr", &bottom);
            self.builder.line(format_args!("%frame = getelementptr i8, ptr {bottom}, i64 0"));
        } else {
            self.builder.line(format_args!("%frame = alloca i8, i64 {size}, align 16"));
        }
        let mut distance = Operand::constant(Ty::I64, below.into());
        if is_skewed {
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
        let (extent, bytes) = (&self.body.extent, self.frame.high.saturating_sub(self.frame.low));
        if extent.dynamic || (extent.is_addressed() && bytes > MOST_ZEROED_BYTES && !self.writer.is_probing) {
            self.expose("%frame");
        } else if bytes > 0 {
            self.builder.line(format_args!("call void @llvm.memset(ptr %frame, i8 0, i64 {bytes}, i1 false)"));
        }
    }

    /// Has LLVM assume that something else has filled `memory`. The fence makes no code.
    fn expose(&mut self, memory: &str) {
        let variable = self.builder.variable("hidden", "i64");
        self.builder.line(format_args!("store volatile ptr {memory}, ptr {variable}"));
        self.builder.line(r#"fence syncscope("singlethread") seq_cst"#);
    }

    /// The same value, of which LLVM knows nothing.
    fn hidden(&mut self, ty: &str, value: &str) -> String {
        let variable = self.builder.variable("hidden", "i64");
        self.builder.line(format_args!("store volatile {ty} {value}, ptr {variable}"));
        self.builder.assign(format_args!("load volatile {ty}, ptr {variable}"))
    }

    /// Has a frame of no fixed size end at `stack_pointer`. This comes before any store there, since a signal
    /// handler may run at any time.
    pub(super) fn resize_frame(&mut self, stack_pointer: &Operand) {
        let word = |number: i64| Operand::constant(Ty::I64, number as u128);
        // A call would overwrite the red zone, so compilers use it only where there is none.
        let has_red_zone = self.body.is_leaf() || !self.writer.analysis.is_compiled(self.function);
        let lowest =
            self.builder.plain("sub", stack_pointer, &word(if has_red_zone { self.isa.abi.red_zone } else { 0 }));
        let (aligned, fixed) =
            (self.builder.plain("and", &lowest, &word(-STACK_ALIGNMENT)), self.builder.integer("%frame"));
        let end = self.builder.intrinsic("umin", Ty::I64, &[aligned, fixed]);
        let current = self.builder.assign("call ptr @llvm.stacksave()");
        let current = self.builder.integer(&current);
        let growth = self.builder.intrinsic("usub.sat", Ty::I64, &[current, end.clone()]);
        let grown = self.builder.assign(format_args!("alloca i8, {growth}, align 16"));
        self.expose(&grown);
        let end = self.builder.pointer(&end);
        self.builder.line(format_args!("call void @llvm.stackrestore(ptr {end})"));
    }

    /// Only what has changed in the copy is written, since the caller's variables may lie among its arguments.
    pub(super) fn write_back_arguments(&mut self) {
        if self.frame.writes_back {
            let write = self.writer.declare(&format!("{PREFIX}write_back"), "void", "ptr, ptr, ptr, i64");
            self.builder
                .line(format_args!("call void {write}(ptr %stack, ptr %arguments, ptr %pristine, i64 %stack.size)"));
        }
    }
}
