//! Writes one lifted function, an instruction at a time.

mod atomics;
mod calls;
mod flow;
mod frame;
mod landing;
mod memory;
mod registers;

use std::rc::Rc;

use super::convention::Registers;
use super::ir::{Builder, Operand};
use super::module::Writer;
use crate::compose::analysis::layout::Frame;
use crate::compose::analysis::liveness::Live;
use crate::compose::analysis::signatures::Signature;
use crate::compose::analysis::step::{Step, slot_of};
use crate::compose::analysis::trace::{Body, Callee, Edge, Node};
use crate::effect::{Statement, Ty, Upper};
use crate::headers::Concurrency;
use crate::headers::boundary::PREFIX;
use crate::isa::{Isa, Slot, SlotSet};
use crate::read::Role;
use flow::Flow;
use memory::Site;
use registers::Values;

/// The `si_code` of a division that faults.
const FPE_INTDIV: i32 = 1;

pub fn write(writer: &Writer, function: usize) -> String {
    let (analysis, isa) = (writer.analysis, writer.isa());
    let mut output = FunctionWriter {
        writer,
        isa,
        function,
        body: &analysis.bodies[function],
        live: &analysis.live[function],
        frame: &analysis.frames[function],
        return_address: None,
        has_set_jump: analysis.set_jumps(function).next().is_some(),
        flow: Flow::of(writer, function),
        values: Rc::new(Values::at_label(isa, Default::default())),
        builder: Builder::default(),
    };
    let entry = analysis.entry_of(function);
    output.locate(entry);
    let parameters = writer.parameters(&mut output.builder, analysis.signatures[function]);
    if analysis.signatures[function].shared {
        writer.enter_by_pointer(&mut output.builder, &Callee::Lifted(function), &parameters);
    }
    output.return_address = parameters.get(&isa.abi.return_address_slot()).cloned();
    for (slot, value) in parameters {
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
    frame: &'a Frame,
    /// As it was on entry, if anything needs it.
    return_address: Option<Operand>,
    has_set_jump: bool,
    flow: Flow,
    values: Rc<Values>,
    builder: Builder,
}

impl<'a> FunctionWriter<'a> {
    fn step(&self, index: usize) -> &'a Step {
        self.writer.analysis.steps[index].as_ref().expect("a refused function is not written")
    }

    fn signature(&self) -> Signature {
        self.writer.analysis.signatures[self.function]
    }

    fn instruction(&mut self, index: usize, node: &Node) {
        self.start_block_if_labelled(index);
        self.locate(index);
        let (condition, target) = self.apply_effect(index, node);
        if let Some(signal) = self.writer.analysis.signal_of(index).filter(|signal| signal.resumes) {
            self.raise("signal", signal.number, signal.code);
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
        if let Some(onward) = &node.onward {
            self.follow(onward, index, None);
        }
    }

    /// Returns the condition of the instruction's jump, and its target if that is computed.
    fn apply_effect(&mut self, index: usize, node: &Node) -> (Option<Operand>, Option<Operand>) {
        let (analysis, step) = (self.writer.analysis, self.step(index));
        let others = if self.body.extent.escapes { analysis.concurrency } else { Concurrency::None };
        // After a long jump, the frame must hold what was last stored.
        let in_frame = if self.has_set_jump { others.max(Concurrency::Signals) } else { others };
        let site = Site { writer: self.writer, step, node, frame: self.frame, in_frame, values: self.values.clone() };
        self.builder.start_instruction();
        if let Some((start, load)) = self.flow.table_read_by(index).map(|table| (table.start, table.load.clone())) {
            let address = self.builder.lower(&load.args[0], &site);
            self.note_table_index(start, &address, load.ty.bits() / 8);
        }
        // Where nothing can come between its load and its store, an atomic may as well work at any address.
        let is_atomic =
            step.is_atomic() && !(self.isa.abi.misaligned_atomics && analysis.concurrency == Concurrency::None);
        if is_atomic {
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
        if self.isa.abi.widened_floats {
            site.keep_moved_nans(&mut self.builder);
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
                    self.only_if(&condition, |this| this.fault(libc::SIGFPE, FPE_INTDIV));
                }
                Statement::Set { reg, upper, value } => {
                    let is_pointer = after.get(slot_of(*reg)).is_some_and(|need| need.is_pointer);
                    writes.push((slot_of(*reg), *upper, site.value(&mut self.builder, value, is_pointer)))
                }
                Statement::Store { address, value } if !is_atomic && step.role != Role::Masked => {
                    stores.push((address, site.pointer(&mut self.builder, address), self.builder.lower(value, &site)))
                }
                Statement::Store { .. } | Statement::Unknown(_) | Statement::Jump { .. } => {}
            }
        }
        let condition = step.jump().map(|(condition, _)| self.builder.lower(condition, &site));
        let target =
            step.jump().filter(|_| step.destination().is_none()).map(|(_, target)| self.builder.lower(target, &site));
        site.make_unused_loads(&mut self.builder);
        if let Some((.., new)) = writes.iter().find(|(slot, ..)| *slot == self.isa.abi.stack_pointer)
            && analysis.resizes_frame(node, step)
        {
            let new = self.builder.low(new, Ty::I64);
            self.resize_frame(&new);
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

    /// Ends the block.
    fn fault(&mut self, signal: i32, code: i32) {
        self.raise("fault", signal, code);
        self.builder.line("unreachable");
    }

    fn raise(&mut self, how: &str, signal: i32, code: i32) {
        let function = self.writer.declare(&format!("{PREFIX}{how}"), "void", "i64, i64");
        self.builder.line(format_args!("call void {function}(i64 {signal}, i64 {code}) cold"));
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
