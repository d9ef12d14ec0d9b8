//! Writes one lifted function. Registers start as local variables, which LLVM then turns into SSA values.
//!
//! The frame keeps the source's layout. Stack arguments are copied to just above it, where the
//! source expects them. Where the stack pointer moves by amounts that are not fixed, the frame lies
//! on a stack of the module's own.

use std::collections::BTreeMap;

use super::frame::Value;
use super::ir::{Builder, Leaves, Operand, llvm, quoted};
use super::liveness::matters;
use super::module::{StackArguments, Writer, integer};
use super::step::{Step, slot_of};
use super::trace::{Body, Callee, Edge, Node};
use crate::effect::{Expr, Op, Statement, Ty};
use crate::isa::{Isa, Slot, SlotSet};
use crate::read::Place;

/// Eight times Linux's usual limit; pages that are never touched cost nothing.
const GENERAL_STACK_BYTES: u64 = 64 << 20;

pub fn write(writer: &Writer, function: usize) -> String {
    let analysis = writer.analysis;
    let (isa, body, signature) = (analysis.program.isa, &analysis.bodies[function], analysis.signatures[function]);
    let mut output = FunctionWriter { writer, isa, function, body, builder: Builder::default() };
    output.builder.label("entry");
    let parameters = writer.parameters(signature);
    for slot in isa.slots().iter() {
        let ty = writer.register_type(slot);
        output.builder.line(format_args!("{} = alloca {}", variable(isa, slot), llvm(ty)));
        output.set(slot, &parameters.get(&slot).cloned().unwrap_or_else(|| Operand::constant(ty, 0)));
    }
    output.open_frame();
    let entry =
        analysis.program.instruction_at(analysis.functions.all[function].entry).expect("an entry is an instruction");
    output.follow(&Edge::To(entry), entry, None);
    for (&index, node) in &body.nodes {
        output.instruction(index, node);
    }
    let linkage = if analysis.main.is_none() && analysis.functions.all[function].is_global { "" } else { "internal " };
    output
        .builder
        .define(&format!("{linkage}{}", writer.heading(&writer.function(&Callee::Lifted(function)), signature)))
}

struct FunctionWriter<'a> {
    writer: &'a Writer<'a>,
    isa: &'a Isa,
    function: usize,
    body: &'a Body,
    builder: Builder,
}

impl FunctionWriter<'_> {
    /// Defines `%arguments`, where the stack arguments start, and `%arguments.size`.
    fn open_frame(&mut self) {
        let (abi, extent) = (&self.isa.abi, self.body.extent);
        let reads_stack = self.writer.analysis.signatures[self.function].stack;
        let fixed = (extent.highest - abi.return_address_bytes).max(0);
        let size = match (reads_stack, extent.open) {
            (false, _) => "add i64 0, 0".into(),
            (true, true) => "add i64 %stack.size, 0".into(),
            (true, false) => format!("call i64 @llvm.umin(i64 %stack.size, i64 {fixed})"),
        };
        self.builder.line(format_args!("%arguments.size = {size}"));
        let above = if extent.open {
            self.builder.assign(format_args!("call i64 @llvm.umax(i64 %arguments.size, i64 {fixed})"))
        } else {
            fixed.to_string()
        };
        if extent.dynamic {
            self.builder.line(format_args!("%outer.top = load ptr, ptr {}", self.general_stack()));
            let down = self.builder.assign(format_args!("sub i64 0, {above}"));
            let unaligned = self.builder.assign(format_args!("getelementptr i8, ptr %outer.top, i64 {down}"));
            self.builder.line(format_args!("%arguments = call ptr @llvm.ptrmask(ptr {unaligned}, i64 -16)"));
        } else {
            let below = (abi.return_address_bytes + abi.red_zone).abs_diff(extent.lowest).next_multiple_of(16);
            let size = if extent.open {
                self.builder.assign(format_args!("add i64 {above}, {below}"))
            } else {
                (below + fixed as u64).to_string()
            };
            self.builder.line(format_args!("%frame = alloca i8, i64 {size}, align 16"));
            self.builder.line(format_args!("%arguments = getelementptr i8, ptr %frame, i64 {below}"));
        }
        if reads_stack {
            self.builder.line("call void @llvm.memcpy(ptr %arguments, ptr %stack, i64 %arguments.size, i1 false)");
        }
        let start = frame_pointer(&mut self.builder, self.isa, 0);
        let start = self.builder.value(Ty::I64, format_args!("ptrtoint ptr {start} to i64"));
        self.set(abi.stack_pointer, &start);
    }

    /// The variable that holds the top of the general stack.
    fn general_stack(&self) -> String {
        self.writer.require("general stack top", |top| {
            let stack = self.writer.require("general stack", |stack| {
                format!("{stack} = internal global [{GENERAL_STACK_BYTES} x i8] zeroinitializer, align 16")
            });
            format!("{top} = internal global ptr getelementptr (i8, ptr {stack}, i64 {GENERAL_STACK_BYTES})")
        })
    }

    fn instruction(&mut self, index: usize, node: &Node) {
        let analysis = self.writer.analysis;
        let step = analysis.steps[index].as_ref().expect("a refused program is not written");
        let site = Site { writer: self.writer, step, node };
        self.builder.label(&self.label(index));
        self.builder.start_instruction();

        let (mut writes, mut stores, mut skipped) = (Vec::new(), Vec::new(), None);
        let live = analysis.live[self.function][&index];
        for statement in step.effect.statements.iter().filter(|statement| matters(statement, live)) {
            match statement {
                Statement::Skip(condition) => {
                    let target = skipped.get_or_insert_with(|| self.builder.fresh_label()).clone();
                    let condition = self.builder.lower(condition, &site);
                    self.leave_if(&condition, &target);
                }
                Statement::Trap(condition) => {
                    let condition = self.builder.lower(condition, &site);
                    self.only_if(&condition, |this| this.arithmetic_fault());
                }
                Statement::Set { reg, upper, value } => {
                    writes.push((slot_of(*reg), *upper, self.builder.lower(value, &site)))
                }
                Statement::Store { address, value } => {
                    stores.push((site.pointer(&mut self.builder, address), self.builder.lower(value, &site)))
                }
                Statement::Unknown(_) | Statement::Jump { .. } => {}
            }
        }
        let condition = step.jump().map(|(condition, _)| self.builder.lower(condition, &site));
        let target =
            step.jump().filter(|_| step.destination().is_none()).map(|(_, target)| self.builder.lower(target, &site));
        for (pointer, value) in stores {
            self.builder.line(format_args!("store {value}, ptr {pointer}, align 1"));
        }
        for (slot, upper, value) in writes {
            let old = get(&mut self.builder, self.writer, slot);
            let new = self.builder.widen(&value, upper, &old);
            self.set(slot, &new);
        }

        if let Some(callee) = &node.call {
            self.call_and_pop(callee, target.as_ref());
        }
        match (&node.taken, &node.onward, condition) {
            (Some(taken), Some(_), Some(condition)) => {
                self.only_if(&condition, |this| this.follow(taken, index, target.as_ref()))
            }
            (Some(taken), ..) => self.follow(taken, index, target.as_ref()),
            _ => {}
        }
        if let Some(skipped) = skipped {
            self.builder.line(format_args!("br label %{skipped}"));
            self.builder.label(&skipped);
        }
        if let Some(onward) = &node.onward {
            self.follow(onward, index, None);
        }
    }

    fn label(&self, index: usize) -> String {
        let program = self.writer.analysis.program;
        format!("line{}.{index}", program.origin(program.instructions[index].place).1)
    }

    fn leave_if(&mut self, condition: &Operand, target: &str) {
        let rest = self.builder.fresh_label();
        self.builder.line(format_args!("br {condition}, label %{target}, label %{rest}"));
        self.builder.label(&rest);
    }

    /// `write` must end its block.
    fn only_if(&mut self, condition: &Operand, write: impl FnOnce(&mut Self)) {
        let (then, rest) = (self.builder.fresh_label(), self.builder.fresh_label());
        self.builder.line(format_args!("br {condition}, label %{then}, label %{rest}"));
        self.builder.label(&then);
        write(self);
        self.builder.label(&rest);
    }

    /// Ends the block. `from` is the instruction that the edge leaves, and `target` its computed address.
    fn follow(&mut self, edge: &Edge, from: usize, target: Option<&Operand>) {
        let program = self.writer.analysis.program;
        match edge {
            Edge::To(next) => self.builder.line(format_args!("br label %{}", self.label(*next))),
            Edge::Among(labels, otherwise) => {
                let place = |label: &usize| program.instructions[*label].place;
                for labels in labels.chunk_by(|a, b| place(a).section == place(b).section) {
                    let start =
                        Operand::new(Ty::I64, integer(&self.writer.place(Place { offset: 0, ..place(&labels[0]) })));
                    let offset = self.builder.plain("sub", target.expect("an indirect jump has a target"), &start);
                    let cases: String = labels
                        .iter()
                        .map(|label| format!("i64 {}, label %{} ", place(label).offset, self.label(*label)))
                        .collect();
                    let default = self.builder.fresh_label();
                    self.builder.line(format_args!("switch {offset}, label %{default} [ {cases}]"));
                    self.builder.label(&default);
                }
                self.follow(otherwise, from, target);
            }
            Edge::TailCall(callee) => {
                self.call(
                    callee,
                    target,
                    StackArguments { pointer: "%arguments".into(), size: "%arguments.size".into() },
                );
                self.follow(&Edge::Return, from, None);
            }
            Edge::Return => {
                if self.body.extent.dynamic {
                    self.builder.line(format_args!("store ptr %outer.top, ptr {}", self.general_stack()));
                }
                let signature = self.writer.analysis.signatures[self.function];
                let registers = self.registers(signature.outputs);
                self.writer.ret(&mut self.builder, signature, &registers);
            }
            Edge::Abort(what) => {
                let (source, line) = program.origin(program.instructions[from].place);
                self.abort(&format!("{}:{line}: {what}\n", source.path.file_name().unwrap_or_default().display()));
            }
        }
    }

    /// The call's own effect has pushed the return address, where the ISA does that.
    fn call_and_pop(&mut self, callee: &Callee, target: Option<&Operand>) {
        let abi = &self.isa.abi;
        let pushed = get(&mut self.builder, self.writer, abi.stack_pointer);
        let popped = self.builder.plain("add", &pushed, &Operand::constant(Ty::I64, abi.return_address_bytes as u128));
        let pointer = self.builder.assign(format_args!("inttoptr {popped} to ptr"));
        let top = self.builder.value(Ty::I64, "ptrtoint ptr %arguments to i64");
        let size = self.builder.plain("sub", &top, &popped).name;
        self.call(callee, target, StackArguments { pointer, size });
        self.set(abi.stack_pointer, &popped);
    }

    fn call(&mut self, callee: &Callee, target: Option<&Operand>, stack: StackArguments) {
        if self.body.extent.dynamic {
            self.builder.line(format_args!("store ptr {}, ptr {}", stack.pointer, self.general_stack()));
        }
        let function = match (callee, target) {
            (Callee::Pointer, Some(target)) => self.builder.assign(format_args!("inttoptr {target} to ptr")),
            _ => self.writer.function(callee),
        };
        let signature = self.writer.analysis.signature(callee);
        let registers = self.registers(signature.inputs);
        for (slot, value) in self.writer.call(&mut self.builder, &function, signature, &registers, &stack) {
            self.set(slot, &value);
        }
    }

    fn abort(&mut self, message: &str) {
        let text = self.writer.require(message.trim_end(), |global| {
            format!("{global} = private unnamed_addr constant [{} x i8] c{}", message.len(), quoted(message))
        });
        let write = self.writer.declare("write", "i64", "i32 signext, ptr, i64");
        self.builder.assign(format_args!("call i64 {write}(i32 signext 2, ptr {text}, i64 {})", message.len()));
        self.builder.line("call void @llvm.trap()\n  unreachable");
    }

    fn arithmetic_fault(&mut self) {
        let raise = self.writer.declare("raise", "i32", "i32 signext");
        self.builder.assign(format_args!("call i32 {raise}(i32 signext {})", libc::SIGFPE));
        self.builder.line("call void @llvm.trap()\n  unreachable");
    }

    fn registers(&mut self, slots: SlotSet) -> BTreeMap<Slot, Operand> {
        slots.iter().map(|slot| (slot, get(&mut self.builder, self.writer, slot))).collect()
    }

    fn set(&mut self, slot: Slot, value: &Operand) {
        self.builder.line(format_args!("store {value}, ptr {}", variable(self.isa, slot)));
    }
}

/// One instruction's view of its operands.
struct Site<'a> {
    writer: &'a Writer<'a>,
    step: &'a Step,
    node: &'a Node,
}

impl Leaves for Site<'_> {
    fn leaf(&self, builder: &mut Builder, leaf: &Expr) -> Operand {
        let whole = match leaf.op {
            Op::Read(reg) => get(builder, self.writer, slot_of(reg)),
            Op::Immediate(index) => {
                Operand::new(Ty::I64, integer(&self.writer.pointer(&self.step.addresses[usize::from(index)])))
            }
            _ => unreachable!("a step has no other leaves"),
        };
        builder.low(&whole, leaf.ty)
    }

    /// Keeps to a `ptr` where the object is known. Elsewhere only an integer says it all: compilers
    /// reach one object from another's address.
    fn pointer(&self, builder: &mut Builder, address: &Expr) -> String {
        if let Some(address) = self.step.address(address) {
            return self.writer.pointer(address);
        }
        if let Value::Frame(offset) = self.node.state.value(address) {
            return frame_pointer(builder, self.writer.analysis.program.isa, offset);
        }
        let integer = builder.lower(address, self);
        builder.assign(format_args!("inttoptr {integer} to ptr"))
    }
}

fn frame_pointer(builder: &mut Builder, isa: &Isa, offset: i64) -> String {
    builder.assign(format_args!(
        "getelementptr i8, ptr %arguments, i64 {}",
        offset.wrapping_sub(isa.abi.return_address_bytes)
    ))
}

fn variable(isa: &Isa, slot: Slot) -> String {
    format!("%{}.at", isa.register(slot).name)
}

fn get(builder: &mut Builder, writer: &Writer, slot: Slot) -> Operand {
    let ty = writer.register_type(slot);
    builder.value(ty, format_args!("load {}, ptr {}", llvm(ty), variable(writer.analysis.program.isa, slot)))
}
