//! Writes one lifted function. Registers start as local variables, which LLVM then turns into SSA values.

mod memory;
mod stack;

use super::convention::Registers;
use super::ir::{Builder, Operand, llvm};
use super::liveness::{Signature, matters};
use super::module::{Writer, integer};
use super::step::slot_of;
use super::trace::{Body, Edge, Node};
use crate::effect::{Statement, Ty, Upper};
use crate::headers::Concurrency;
use crate::isa::{Isa, Slot, SlotSet};
use crate::read::{Place, Role};
use memory::Site;

pub fn write(writer: &Writer, function: usize) -> String {
    let (analysis, isa) = (writer.analysis, writer.isa());
    let (body, has_set_jump) = (&analysis.bodies[function], analysis.set_jumps(function).next().is_some());
    let mut output = FunctionWriter { writer, isa, function, body, has_set_jump, builder: Builder::default() };
    output.builder.label("entry");
    let parameters = writer.parameters(&mut output.builder, analysis.signatures[function]);
    for slot in isa.slots().iter() {
        output.builder.line(format_args!("{} = alloca {}", variable(isa, slot), llvm(writer.register_type(slot))));
        output.set(slot, &writer.value(slot, &parameters));
    }
    output.builder.line("%linked = alloca i64");
    output.allocate_landings();
    output.open_frame();
    let entry =
        analysis.program.instruction_at(analysis.functions.all[function].entry).expect("an entry is an instruction");
    output.follow(&Edge::To(entry), entry, None);
    for (&index, node) in &body.nodes {
        output.instruction(index, node);
    }
    writer.define(function, output.builder)
}

struct FunctionWriter<'a> {
    writer: &'a Writer<'a>,
    isa: &'a Isa,
    function: usize,
    body: &'a Body,
    has_set_jump: bool,
    builder: Builder,
}

impl FunctionWriter<'_> {
    fn signature(&self) -> Signature {
        self.writer.analysis.signatures[self.function]
    }

    fn instruction(&mut self, index: usize, node: &Node) {
        let analysis = self.writer.analysis;
        let step = analysis.steps[index].as_ref().expect("a refused function is not written");
        let others = if self.body.extent.escapes { analysis.concurrency } else { Concurrency::None };
        // After a long jump, the frame must hold what was last stored.
        let frame = if self.has_set_jump { others.max(Concurrency::Signals) } else { others };
        let site = Site { writer: self.writer, step, node, frame };
        self.builder.label(&self.label(index));
        self.builder.start_instruction();
        if step.is_atomic() {
            self.atomic_access(&site);
        } else if step.role == Role::Masked {
            self.masked_accesses(&site);
        } else if step.role == Role::Fence {
            self.builder.line("fence seq_cst");
        }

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
                Statement::Store { address, value } if !step.is_atomic() && step.role != Role::Masked => {
                    stores.push((address, site.pointer(&mut self.builder, address), self.builder.lower(value, &site)))
                }
                Statement::Store { .. } | Statement::Unknown(_) | Statement::Jump { .. } => {}
            }
        }
        let condition = step.jump().map(|(condition, _)| self.builder.lower(condition, &site));
        let target =
            step.jump().filter(|_| step.destination().is_none()).map(|(_, target)| self.builder.lower(target, &site));
        for (slot, upper, value) in writes {
            let new = self.write(slot, upper, &value);
            if slot == self.isa.abi.stack_pointer {
                self.claim_stack(&new);
            }
        }
        for (address, pointer, value) in stores {
            site.store(&mut self.builder, address, &pointer, &value);
        }

        if let Some(callee) = &node.call {
            self.call_and_pop(callee, target.as_ref(), index);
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
            Edge::TailCall(callee) => self.tail_call(callee, target),
            Edge::Return => self.ret(),
            Edge::Abort(what) => {
                let (source, line) = program.origin(program.instructions[from].place);
                let message = format!("{}:{line}: {what}", source.path.file_name().unwrap_or_default().display());
                self.writer.abort(&mut self.builder, &message);
            }
        }
    }

    fn arithmetic_fault(&mut self) {
        let raise = self.writer.declare("raise", "i32", "i32 signext");
        self.builder.assign(format_args!("call i32 {raise}(i32 signext {})", libc::SIGFPE));
        self.builder.line("call void @llvm.trap()\n  unreachable");
    }

    fn registers(&mut self, slots: SlotSet) -> Registers {
        slots.iter().map(|slot| (slot, self.get(slot))).collect()
    }

    fn get(&mut self, slot: Slot) -> Operand {
        get(&mut self.builder, self.writer, slot)
    }

    fn set(&mut self, slot: Slot, value: &Operand) {
        self.builder.line(format_args!("store {value}, ptr {}", variable(self.isa, slot)));
    }

    /// Writes the low bits of a register, and returns all that it then holds.
    fn write(&mut self, slot: Slot, upper: Upper, value: &Operand) -> Operand {
        let old = self.get(slot);
        let new = self.builder.widen(value, upper, &old);
        self.set(slot, &new);
        new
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
    builder.value(ty, format_args!("load {}, ptr {}", llvm(ty), variable(writer.isa(), slot)))
}
