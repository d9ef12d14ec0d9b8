//! Writes one lifted function, an instruction at a time.

mod flow;
mod memory;
mod registers;
mod stack;

use std::rc::Rc;

use super::convention::Registers;
use super::ir::{Builder, Operand};
use super::module::Writer;
use crate::compose::analysis::liveness::Live;
use crate::compose::analysis::signatures::Signature;
use crate::compose::analysis::step::{Step, slot_of};
use crate::compose::analysis::trace::{Body, Edge, Node};
use crate::effect::{Statement, Ty, Upper};
use crate::headers::Concurrency;
use crate::isa::{Isa, Slot, SlotSet};
use crate::read::Role;
use flow::Flow;
use memory::Site;
use registers::Values;

pub fn write(writer: &Writer, function: usize) -> String {
    let (analysis, isa) = (writer.analysis, writer.isa());
    let mut output = FunctionWriter {
        writer,
        isa,
        function,
        body: &analysis.bodies[function],
        live: &analysis.live[function],
        has_set_jump: analysis.set_jumps(function).next().is_some(),
        flow: Flow::of(writer, function),
        values: Rc::new(Values::at_label(isa, Default::default())),
        builder: Builder::default(),
    };
    let entry = analysis.entry_of(function);
    output.locate(entry);
    for (slot, value) in writer.parameters(&mut output.builder, analysis.signatures[function]) {
        output.set(slot, value);
    }
    output.allocate_landings();
    output.open_frame();
    output.follow(&Edge::To(entry), entry, None);
    for (&index, node) in &analysis.bodies[function].nodes {
        output.instruction(index, node);
    }
    output.write_dispatches();
    writer.define(function, output.builder)
}

struct FunctionWriter<'a> {
    writer: &'a Writer<'a>,
    isa: &'static Isa,
    function: usize,
    body: &'a Body,
    live: &'a Live,
    has_set_jump: bool,
    flow: Flow,
    values: Rc<Values>,
    builder: Builder,
}

impl FunctionWriter<'_> {
    fn signature(&self) -> Signature {
        self.writer.analysis.signatures[self.function]
    }

    fn instruction(&mut self, index: usize, node: &Node) {
        self.start_block_if_labelled(index);
        self.locate(index);
        let (condition, target) = self.apply_effect(index, node);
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
        if let Some(onward) = &node.onward {
            self.follow(onward, index, None);
        }
    }

    /// Returns the condition of the instruction's jump, and its target if that is computed.
    fn apply_effect(&mut self, index: usize, node: &Node) -> (Option<Operand>, Option<Operand>) {
        let analysis = self.writer.analysis;
        let step = analysis.steps[index].as_ref().expect("a refused function is not written");
        let others = if self.body.extent.escapes { analysis.concurrency } else { Concurrency::None };
        // After a long jump, the frame must hold what was last stored.
        let frame = if self.has_set_jump { others.max(Concurrency::Signals) } else { others };
        let site = Site { writer: self.writer, step, node, frame, values: self.values.clone() };
        self.builder.start_instruction();
        if let Some((start, load)) = self.flow.table_read_by(index).map(|table| (table.start, table.load.clone())) {
            let address = self.builder.lower(&load.args[0], &site);
            self.note_table_index(start, &address, load.ty.bits() / 8);
        }
        if step.is_atomic() {
            self.atomic_access(&site);
        } else if step.role == Role::Masked {
            self.masked_accesses(&site);
        } else if step.role == Role::Fence {
            self.builder.line("fence seq_cst");
        } else if let Role::SystemCall(_) = step.role {
            let words: Vec<Operand> = self.isa.abi.system_call.iter().map(|&slot| self.get(slot)).collect();
            let result = self.writer.system_call(&mut self.builder, &words);
            self.builder.assume(&Step::status(), result);
        }

        let (mut writes, mut stores) = (Vec::new(), Vec::new());
        let (live, after) = (self.live, self.live.points[&index].after);
        for statement in step.effect.statements.iter().filter(|found| live.matters(node, step, found, after.slots())) {
            match statement {
                Statement::Skip(condition) => {
                    let condition = self.builder.lower(condition, &site);
                    let onward = node.onward.as_ref().expect("what is skipped goes on");
                    self.only_if(&condition, |this| this.follow(onward, index, None));
                }
                Statement::Trap(condition) => {
                    let condition = self.builder.lower(condition, &site);
                    self.only_if(&condition, |this| this.arithmetic_fault());
                }
                Statement::Set { reg, upper, value } => {
                    let is_pointer = after.get(slot_of(*reg)).is_some_and(|need| need.is_pointer);
                    writes.push((slot_of(*reg), *upper, site.value(&mut self.builder, value, is_pointer)))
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
        if let Some((.., new)) = writes.iter().find(|(slot, ..)| *slot == self.isa.abi.stack_pointer) {
            let new = self.builder.low(new, Ty::I64);
            self.claim_stack(&new);
        }
        for (address, pointer, value) in stores {
            site.store(&mut self.builder, address, &pointer, &value);
        }
        drop(site);
        for (slot, upper, value) in writes {
            self.write(slot, upper, &value);
        }
        (condition, target)
    }

    /// Has what follows belong to the instruction `index`, for a debugger.
    fn locate(&mut self, index: usize) {
        if let Some(debug) = &self.writer.debug {
            self.builder.locate(debug.location(self.function, index));
        }
    }

    fn arithmetic_fault(&mut self) {
        let raise = self.writer.declare("raise", "i32", "i32 signext");
        self.builder.assign(format_args!("call i32 {raise}(i32 signext {})", libc::SIGFPE));
        self.builder.line("call void @llvm.trap()");
        self.builder.line("unreachable");
    }

    fn registers(&mut self, slots: SlotSet) -> Registers {
        slots.iter().map(|slot| (slot, self.get(slot))).collect()
    }

    fn get(&mut self, slot: Slot) -> Operand {
        self.values.get(&mut self.builder, slot)
    }

    fn set(&mut self, slot: Slot, value: Operand) {
        Rc::make_mut(&mut self.values).written.insert(slot, value);
    }

    fn clear(&mut self, slots: SlotSet) {
        slots.iter().for_each(|slot| self.set(slot, Operand::constant(self.writer.register_type(slot), 0)));
    }

    /// Writes the low bits of a register.
    fn write(&mut self, slot: Slot, upper: Upper, value: &Operand) {
        let whole = self.writer.register_type(slot);
        let old = if upper == Upper::Keep { self.get(slot) } else { Operand::constant(whole, 0) };
        let new = self.builder.widen(value, upper, &old);
        self.set(slot, new);
    }
}

fn frame_pointer(builder: &mut Builder, isa: &Isa, offset: i64) -> String {
    builder
        .assign(format_args!("getelementptr i8, ptr %arguments, i64 {}", offset.wrapping_sub(isa.abi.arguments_offset)))
}
