//! Programs with no C library: they begin at `_start`, and make their own system calls.

use std::collections::BTreeSet;

use super::Analysis;
use super::convention::{Call, Registers, StackArguments};
use super::frame::{State, Value};
use super::ir::{Builder, Operand};
use super::module::Writer;
use super::trace::{Callee, Node};
use crate::effect::Ty;
use crate::headers::boundary::PREFIX;

pub const START: &str = "_start";
/// The calls that never return.
const EXITS: [&str; 2] = ["exit", "exit_group"];

impl Analysis<'_> {
    /// Gives the kernel's stack to `_start`, and to each function that it jumps to and that looks there.
    pub fn pass_on_start_stack(&mut self) {
        let (mut pending, mut seen) = (Vec::from_iter(self.start), BTreeSet::new());
        while let Some(function) = pending.pop() {
            if seen.insert(function) {
                let body = &mut self.bodies[function];
                pending.extend(body.nodes.values().flat_map(Node::tail_callees).filter_map(Callee::lifted));
                let looks = body.extent.loaded.iter().chain(&body.extent.escaped).any(|&offset| offset >= 0);
                body.has_start_stack = looks || body.extent.open || self.start == Some(function);
                body.extent.open |= body.has_start_stack;
            }
        }
    }

    /// The error says why it is refused. A freestanding program's wrappers take the number as an argument, so there
    /// the boundary tests it as the program runs.
    pub fn system_call_returns(&self, state: &State) -> Result<bool, String> {
        let isa = self.program.isa;
        let numbers = || isa.description.system_calls.iter().flat_map(|calls| &calls.numbers);
        let unsupported = |this_one: String| {
            let names: Vec<&str> = numbers().map(|(name, _)| name.as_str()).collect();
            format!(
                "system calls other than {} are not supported, and {this_one}; call the C library instead",
                names.join(", ")
            )
        };
        match state.get(isa.abi.system_call[0]) {
            Value::Constant(number) => match numbers().find(|(_, known)| **known == number) {
                Some((name, _)) => Ok(!EXITS.contains(&name.as_str())),
                None => Err(unsupported(format!("this is number {number}"))),
            },
            _ if self.start.is_some() => Ok(true),
            _ => Err(unsupported("this one's number is not fixed".into())),
        }
    }
}

impl Writer<'_> {
    /// A `main` that gives `_start` the stack that the kernel laid out, which begins just before the arguments.
    pub fn export_start(&self, function: usize) -> String {
        let (mut builder, skipped) = (Builder::default(), self.isa().abi.arguments_offset);
        let measure = self.declare(&format!("{PREFIX}start_bytes"), "i64", "ptr");
        let bytes = builder.assign(format_args!("call i64 {measure}(ptr %argv)"));
        let size = builder.assign(format_args!("sub i64 {bytes}, {skipped}"));
        let stack = &StackArguments { pointer: builder.offset("%argv", skipped - 8), size };
        let callee = Callee::Lifted(function);
        let (function, signature) = (&self.function(&callee), self.analysis.signature(&callee));
        self.call(&mut builder, &Call { function, signature, registers: &Registers::new(), stack });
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
