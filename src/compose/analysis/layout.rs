//! Lays out each function's frame on the real stack. Offsets count from the stack pointer on entry.

use std::collections::BTreeMap;

use super::signatures::Signature;
use super::step::Step;
use super::trace::{Body, Node};
use crate::compose::Analysis;
use crate::effect::{Binary, Expr, Op};
use crate::read::Role;

/// What every ABI aligns its stack to.
pub const STACK_ALIGNMENT: i64 = 16;

/// Where a function finds its stack arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arguments {
    /// In its caller's frame. It only loads and stores them, at fixed offsets.
    Accessed,
    /// The same, and it takes their addresses too, having no variables that one could be meant for.
    Addressed,
    /// The same, and it keeps their addresses only in a `va_list`, apart from that of its saved argument registers.
    Listed,
    /// In a copy just above its own frame, since an address may run from the one into the other.
    Copied,
}

#[derive(Debug)]
pub struct Frame {
    pub arguments: Arguments,
    /// Whether what it changes in such a copy must be written back.
    pub writes_back: bool,
    /// The offsets of the frame's fixed part. `low` is aligned.
    pub low: i64,
    pub high: i64,
    /// By call: how many bytes its stack arguments can span, where that is known to be less than all above them.
    pub passed_bytes: BTreeMap<usize, i64>,
}

impl Analysis<'_> {
    pub fn lay_out(&self, function: usize) -> Frame {
        let (abi, body) = (&self.program.isa.abi, &self.bodies[function]);
        let arguments = match (body.extent.dynamic, body.extent.open) {
            (false, false) => Arguments::Accessed,
            (false, true) if self.has_no_variables(body) && !self.reads_linkage(function) => Arguments::Addressed,
            (false, true) if self.only_lists_arguments(function) => Arguments::Listed,
            _ => Arguments::Copied,
        };
        // By the ABI a caller has no more use for its arguments, but the callee of a tail call has.
        let Signature { stack, shared, .. } = self.signatures[function];
        let hands_over = shared && body.tail_callees().any(|callee| self.signature(callee).stack);
        let is_seen = stack && !body.has_start_stack && (hands_over || !self.is_compiled(function));

        let (mut low, mut high) = (self.lowest_used(body), abi.arguments_offset);
        if arguments != Arguments::Copied && self.is_compiled(function) && !self.reads_linkage(function) {
            // The port saves registers in a frame of its own, so room for these would double it.
            let is_idle = |offset: i64| self.live[function].idle_saves.contains(&offset);
            while high > low && is_idle(high - 8) {
                high -= 8;
            }
            while low < high && is_idle(low) {
                low += 8;
            }
        }
        let below = abi.arguments_offset.abs_diff(low).min(1 << 62).next_multiple_of(STACK_ALIGNMENT as u64);
        Frame {
            arguments,
            writes_back: arguments == Arguments::Copied && is_seen,
            low: abi.arguments_offset - below as i64,
            high,
            passed_bytes: self.passed_bytes(function),
        }
    }

    /// Whether `step` moves the stack pointer to or from a height that is not fixed. What a call pushes is never stored.
    pub fn resizes_frame(&self, node: &Node, step: &Step) -> bool {
        let isa = self.program.isa;
        let is_fixed = |new: &Expr| node.state.height(isa).and(node.state.value(new).offset()).is_some();
        step.role != Role::Call && step.set_to(isa.abi.stack_pointer).is_some_and(|new| !is_fixed(new))
    }

    /// The most that any function aligns its stack pointer to, and so may align the arguments that it passes.
    pub fn largest_stack_alignment(&self) -> i64 {
        let (isa, dynamic) = (self.program.isa, self.bodies.iter().filter(|body| body.extent.dynamic));
        let mask = |(node, step): (&Node, &Step)| {
            let masked = step.set_to(isa.abi.stack_pointer).filter(|value| value.op == Op::Binary(Binary::And))?;
            masked.args.iter().find_map(|arg| node.state.value(arg).constant())
        };
        let masks = dynamic.flat_map(|body| self.steps_of(body).filter_map(mask));
        masks.map(|mask| 1 << mask.trailing_zeros().min(12)).fold(STACK_ALIGNMENT, i64::max)
    }

    fn has_no_variables(&self, body: &Body) -> bool {
        let (isa, extent) = (self.program.isa, &body.extent);
        let is_own = |offset: i64| offset < isa.abi.arguments_offset;
        let only_saves = |(node, step): (&Node, &Step)| {
            let mut own = step.stores().filter(|(address, _)| node.state.value(address).offset().is_some_and(is_own));
            step.role == Role::Call || own.all(|(_, value)| node.state.value(value).is_worth_saving(isa))
        };
        // A chain of frame pointers leads to saves.
        !self.walks_frames
            && !extent.spans_arguments
            && !body.has_start_stack
            && !extent.escaped.first().copied().is_some_and(is_own)
            && self.steps_of(body).all(only_saves)
    }

    fn lowest_used(&self, body: &Body) -> i64 {
        let (isa, extent) = (self.program.isa, &body.extent);
        // A call would overwrite the red zone, so compilers use it only where there is none.
        if (body.is_leaf() && extent.escapes) || extent.reaches_below {
            return extent.lowest.saturating_sub(isa.abi.red_zone);
        }
        // What a call pushes is never stored.
        let is_push = |offset: i64| {
            body.nodes.values().any(|node| {
                node.call.is_some() && node.state.height(isa) == Some(offset.wrapping_add(isa.abi.return_address_bytes))
            })
        };
        let is_used = |offset: i64| {
            extent.loaded.contains(&offset) || body.nodes.values().any(|node| node.state.height(isa) == Some(offset))
        };
        if is_push(extent.lowest) && !is_used(extent.lowest) {
            extent.lowest + isa.abi.return_address_bytes
        } else {
            extent.lowest
        }
    }

    fn passed_bytes(&self, function: usize) -> BTreeMap<usize, i64> {
        let body = &self.bodies[function];
        let mut calls = body
            .nodes
            .iter()
            .filter(|(_, node)| node.call.as_ref().is_some_and(|callee| self.signature(callee).stack))
            .peekable();
        if calls.peek().is_none() || !self.is_compiled(function) {
            return BTreeMap::new();
        }
        let filled = self.filled(body);
        let bytes = |node: &Node| {
            let first = self.first_argument(node);
            let is_save = |offset: &i64| node.state.has_saved(*offset);
            let save = first
                .and_then(|first| Some(self.live[function].idle_saves.range(first..).copied().find(is_save)? - first));
            filled.bytes_from(first).min(save.unwrap_or(i64::MAX))
        };
        calls.filter(|&(&site, _)| self.is_compiled_at(site)).map(|(&site, node)| (site, bytes(node))).collect()
    }
}
