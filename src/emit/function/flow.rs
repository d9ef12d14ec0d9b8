//! Blocks and their terminators.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::registers::Values;
use super::state::FunctionWriter;
use crate::effect::Ty;
use crate::emit::builder::{Operand, integer};
use crate::headers::boundary::PREFIX;
use crate::ir::{BlockId, Entrance, Signal, Terminator};
use crate::program::Place;

const LIKELY: &str = r#", !prof !{!"branch_weights", i32 2000, i32 1}"#;

/// The variables that hold the target of the last computed jump, and the index of its entry in a table.
pub const TARGET: &str = "target";
pub const INDEX: &str = "index";

impl FunctionWriter<'_> {
    /// Writes a block, unless that is done at the edge that leads to it.
    pub fn block_in_turn(&mut self, id: BlockId) {
        match self.function.blocks[id].entrance {
            Entrance::AtEdge => return,
            Entrance::Straight => {}
            Entrance::Label | Entrance::InRange => {
                self.builder.label(&self.labels[id]);
                self.values = Rc::new(Values::at_label(self.isa, self.function.blocks[id].needs));
                self.function.blocks[id].unwinding.iter().for_each(|unwinding| self.open_pad(unwinding));
            }
        }
        self.block(id);
    }

    fn block(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        block.approaches.into_iter().for_each(|site| self.writer.approach_kernel(&mut self.builder, site));
        let condition =
            block.operations.iter().fold(None, |_, operation| self.operation(operation, block.terminator.onward()));
        self.locate(block.exit.start);
        match &block.terminator {
            Terminator::Goto(_) => {}
            Terminator::Branch { taken, .. } => {
                self.only_if(&condition.expect("the verifier has seen the jump"), |this| this.follow(*taken));
            }
            Terminator::Switch { cases, .. } => {
                let index = self.recall(INDEX);
                self.switch(&index, (0..).zip(cases.iter().copied()));
                if block.entrance == Entrance::InRange {
                    return self.builder.line("unreachable");
                }
            }
            Terminator::Dispatch { labels, .. } => self.dispatch(labels),
            Terminator::Call { call, .. } => self.call_and_go_on(id, call),
            Terminator::TailCall(call) => self.tail_call(block, call),
            Terminator::Return { is_by_jump } => {
                self.check_return(*is_by_jump, block.exit.start);
                self.ret(block.parked);
            }
            Terminator::Raise(signal) => self.fault(*signal),
            Terminator::Stop(what) => self.stop(block.exit.start, what),
        }
        block.terminator.onward().into_iter().for_each(|next| self.follow(next));
    }

    /// Ends LLVM's block, unless `next` is written straight after it.
    pub fn follow(&mut self, next: BlockId) {
        let block = &self.function.blocks[next];
        match (block.entrance, &block.terminator) {
            (Entrance::Straight, _) => {}
            (Entrance::AtEdge, _) => self.block(next),
            (Entrance::InRange, Terminator::Switch { cases, otherwise }) => {
                let index = self.recall(INDEX);
                let is_inside = self.builder.compare("ult", &index, &Operand::constant(Ty::I64, cases.len() as u128));
                self.branch(&is_inside, LIKELY, |this| this.go_to_label(next));
                self.follow(*otherwise);
            }
            _ => self.go_to_label(next),
        }
    }

    fn go_to_label(&mut self, next: BlockId) {
        self.values.carry(&mut self.builder, &self.labels[next], self.function.blocks[next].needs);
    }

    /// `write` must end its block.
    pub fn only_if(&mut self, condition: &Operand, write: impl FnOnce(&mut Self)) {
        self.branch(condition, "", write);
    }

    fn branch(&mut self, condition: &Operand, hint: &str, write: impl FnOnce(&mut Self)) {
        let (then, rest, values) = (self.builder.fresh_label(), self.builder.fresh_label(), self.values.clone());
        self.builder.line(format_args!("br {condition}, label %{then}, label %{rest}{hint}"));
        self.builder.label(&then);
        write(self);
        self.builder.label(&rest);
        self.values = values;
    }

    /// A label's address is its offset into a copy of its section.
    fn dispatch(&mut self, labels: &[BlockId]) {
        let (target, blocks) = (self.recall(TARGET), &self.function.blocks);
        for labels in labels.chunk_by(|&a, &b| blocks[a].start.section == blocks[b].start.section) {
            let start = self.writer.in_section(Place::start_of(blocks[labels[0]].start.section));
            let offset = self.builder.plain("sub", &target, &Operand::new(Ty::I64, integer(&start)));
            self.switch(&offset, labels.iter().map(|&label| (blocks[label].start.offset, label)));
        }
    }

    /// Leaves the default's block open.
    fn switch(&mut self, key: &Operand, cases: impl Iterator<Item = (i64, BlockId)>) {
        let (mut ways, default, values) = (BTreeMap::new(), self.builder.fresh_label(), self.values.clone());
        let case = |(value, block): (i64, BlockId)| {
            format!("i64 {value}, label %{} ", ways.entry(block).or_insert_with(|| self.builder.fresh_label()))
        };
        let cases: String = cases.map(case).collect();
        self.builder.line(format_args!("switch {key}, label %{default} [ {cases}]"));
        for (block, way) in ways {
            self.builder.label(&way);
            self.follow(block);
            self.values = values.clone();
        }
        self.builder.label(&default);
    }

    pub fn remember(&mut self, name: &str, value: &Operand) {
        let variable = self.builder.variable(name, "i64");
        self.builder.line(format_args!("store {value}, ptr {variable}"));
    }

    pub fn recall(&mut self, name: &str) -> Operand {
        let variable = self.builder.variable(name, "i64");
        self.builder.value(Ty::I64, format_args!("load i64, ptr {variable}"))
    }

    /// Ends the block.
    pub fn stop(&mut self, place: Place, what: &str) {
        self.writer.abort(&mut self.builder, &format!("{}: {what}", self.writer.module.program.describe(place)));
    }

    /// Ends the block.
    pub fn fault(&mut self, signal: Signal) {
        self.raise(signal);
        self.builder.line("unreachable");
    }

    pub fn raise(&mut self, Signal { number, code, resumes }: Signal) {
        let name = format!("{PREFIX}{}", if resumes { "signal" } else { "fault" });
        let function = self.writer.declare(&name, "void", "i64, i64");
        self.builder.line(format_args!("call void {function}(i64 {number}, i64 {code}) cold"));
    }
}
