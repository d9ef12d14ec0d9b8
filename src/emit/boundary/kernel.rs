//! What stands in for the kernel: the stack that `_start` finds, and system calls.

use crate::effect::Ty;
use crate::emit::builder::{Builder, Operand};
use crate::emit::convention::{CallSite, Registers, StackArguments};
use crate::emit::writer::Writer;
use crate::headers::boundary::PREFIX;
use crate::ir::{Callee, FunctionId};
use crate::isa::SlotSet;

impl Writer<'_> {
    /// A `main` that gives `_start` the stack that the kernel laid out, which begins just before the arguments.
    pub fn export_start(&self, function: FunctionId) -> String {
        let (mut builder, skipped) = (Builder::default(), self.isa().abi.arguments_offset);
        let measure = self.declare(&format!("{PREFIX}start_bytes"), "i64", "ptr");
        let bytes = builder.assign(format_args!("call i64 {measure}(ptr %argv)"));
        let size = builder.assign(format_args!("sub i64 {bytes}, {skipped}"));
        let stack = &StackArguments { pointer: builder.offset("%argv", skipped - 8), size };
        let callee = Callee::Lifted(function);
        let (function, signature) = (&self.function(&callee), self.module.signature(&callee));
        self.call(
            &mut builder,
            &CallSite { function, signature, registers: &Registers::new(), stack, parked: SlotSet::EMPTY },
        );
        self.abort(&mut builder, "_start returned");
        builder.define("i32 @main(i32 %argc, ptr %argv)")
    }

    /// `words` are its number and its arguments.
    pub fn system_call(&self, builder: &mut Builder, words: &[Operand]) -> Operand {
        let function = self.declare(&format!("{PREFIX}system_call"), "i64", &vec!["i64"; words.len()].join(", "));
        let arguments: Vec<String> = words.iter().map(Operand::to_string).collect();
        builder.value(Ty::I64, format_args!("call i64 {function}({})", arguments.join(", ")))
    }
}
