//! What stands in for the kernel: the stack that `_start` finds, system calls, and the start of a thread.

use crate::effect::Ty;
use crate::emit::builder::{Builder, Operand, integer};
use crate::emit::convention::{CallSite, Registers, StackArguments};
use crate::emit::writer::Writer;
use crate::headers::boundary::PREFIX;
use crate::ir::{Callee, FunctionId, Operation};
use crate::isa::SlotSet;
use crate::program::Place;

impl Writer<'_> {
    /// A `main` that gives `_start` the stack that the kernel laid out, which begins just before the arguments.
    pub fn export_start(&self, function: FunctionId) -> String {
        let mut builder = Builder::default();
        if self.module.program.is_static() {
            let prepare = self.declare(&format!("{PREFIX}start_static"), "void", "ptr");
            builder.line(format_args!("call void {prepare}(ptr %argv)"));
        }
        let measure = self.declare(&format!("{PREFIX}start_bytes"), "i64", "ptr");
        let (bytes, top) = (builder.assign(format_args!("call i64 {measure}(ptr %argv)")), builder.offset("%argv", -8));
        self.start(&mut builder, function, &Registers::new(), &top, &bytes);
        builder.define("i32 @main(i32 %argc, ptr %argv)")
    }

    /// `words` are its number and its arguments.
    pub fn system_call(&self, builder: &mut Builder, site: Place, words: &[Operand]) -> Operand {
        let (mut name, mut arguments) = ("system_call", Vec::from_iter(words.iter().map(Operand::to_string)));
        if self.module.program.is_static() {
            name = "enter_kernel";
            arguments.push(format!("i64 {}", integer(&self.in_section(site))));
        }
        let function = self.declare(&format!("{PREFIX}{name}"), "i64", &vec!["i64"; arguments.len()].join(", "));
        builder.value(Ty::I64, format_args!("call i64 {function}({})", arguments.join(", ")))
    }

    /// Has a signal's handler take the thread to be at the system call at `site`.
    pub fn approach_kernel(&self, builder: &mut Builder, site: Place) {
        let (site, variable) = (integer(&self.in_section(site)), self.kernel_variable("calling_at"));
        builder.line(format_args!("store volatile i64 {site}, ptr {variable}"));
    }

    /// A word that `configs/kernel` keeps for each thread.
    pub fn kernel_variable(&self, name: &str) -> String {
        self.require(&format!("{PREFIX}{name}"), |global| format!("{global} = external thread_local global i64"))
    }

    /// For a `clone`, whose child runs `thread` with the registers that are `carried`.
    pub fn start_thread(
        &self,
        builder: &mut Builder,
        clone: &Operation,
        thread: FunctionId,
        carried: &str,
        words: &[Operand],
    ) -> Operand {
        let name = format!("{} thread {}", self.names.function(thread), clone.carries.len());
        let start = self.require(&name, |global| self.thread_start(global, thread, clone.carries));
        let arguments = Vec::from_iter(words[1..6].iter().map(Operand::to_string)).join(", ");
        let function = self.declare(&format!("{PREFIX}clone"), "i64", "ptr, ptr, i64, i64, i64, i64, i64, i64");
        builder.value(Ty::I64, format_args!("call i64 {function}(ptr {start}, {carried}, {arguments})"))
    }

    fn thread_start(&self, global: &str, thread: FunctionId, carried: SlotSet) -> String {
        let (abi, mut builder, mut registers) = (&self.isa().abi, Builder::default(), Registers::new());
        // The child's result is 0.
        for (slot, index) in carried.iter().zip(0..).filter(|&(slot, _)| Some(slot) != abi.system_call_result) {
            let place = builder.offset("%registers", 8 * index);
            registers.insert(slot, builder.value(Ty::I64, format_args!("load i64, ptr {place}")));
        }
        let bytes = self.module.functions[thread].stack.highest.max(abi.arguments_offset);
        self.start(&mut builder, thread, &registers, "%top", &bytes.to_string());
        builder.define(&format!("internal void {global}(ptr %registers, ptr %top)"))
    }

    /// Ends the block. The stack pointer is `top`, above which `function` may read so many `bytes`.
    fn start(&self, builder: &mut Builder, function: FunctionId, registers: &Registers, top: &str, bytes: &str) {
        let (skipped, callee) = (self.isa().abi.arguments_offset, Callee::Lifted(function));
        let size = builder.assign(format_args!("sub i64 {bytes}, {skipped}"));
        let stack = &StackArguments { pointer: builder.offset(top, skipped), size };
        let (function, signature) = (&self.function(&callee), self.module.signature(&callee));
        self.call(builder, &CallSite { function, signature, registers, stack, parked: SlotSet::EMPTY });
        self.abort(builder, "_start returned");
    }
}
