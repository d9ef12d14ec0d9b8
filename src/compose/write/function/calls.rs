//! Calls, tail calls and returns.

use super::FunctionWriter;
use crate::compose::analysis::layout::Arguments;
use crate::compose::analysis::trace::{Callee, Edge};
use crate::compose::write::convention::{Call, StackArguments};
use crate::compose::write::ir::Operand;
use crate::compose::write::module::integer;
use crate::effect::Ty;
use crate::isa::SlotSet;

const STRAY_RETURN: &str = "left for somewhere other than its caller, or on another stack, which is not supported";

impl FunctionWriter<'_> {
    pub(super) fn ret(&mut self) {
        self.write_back_arguments();
        let registers = self.registers(self.signature().outputs.slots());
        self.writer.ret(&mut self.builder, self.writer.analysis.signatures[self.function], &registers);
    }

    /// Stops unless the instruction `site` leaves the function with the stack and return address that it came with.
    pub(super) fn check_return(&mut self, site: usize, edge: &Edge) {
        let Some(expected) = self.return_address.clone().filter(|_| self.body.checks_return) else { return };
        let abi = &self.isa.abi;
        // Such a jump is known to go to the return address, and has popped it.
        let is_by_jump = *edge == Edge::Return && self.step(site).is_indirect_jump();
        let start = self.frame.address(&mut self.builder, abi, if is_by_jump { abi.return_address_bytes } else { 0 });
        let (start, stack_pointer) = (self.builder.integer(&start), self.get(abi.stack_pointer));
        let mut strays = self.builder.compare("ne", &stack_pointer, &start);
        if !is_by_jump {
            let found = abi.link_register.map(|link| self.get(link)).unwrap_or_else(|| {
                let pushed = self.frame.access(&mut self.builder, abi, 0);
                self.builder.value(Ty::I64, format_args!("load i64, ptr {pushed}"))
            });
            let is_replaced = self.builder.compare("ne", &found, &expected);
            strays = self.builder.plain("or", &strays, &is_replaced);
        }
        self.only_if(&strays, |this| this.follow(&Edge::Abort(STRAY_RETURN), site, None));
    }

    /// The call's own effect has made room for the return address, where the ISA pushes that.
    pub(super) fn call_and_pop(&mut self, callee: &Callee, target: Option<&Operand>, site: usize) {
        let (abi, node) = (&self.isa.abi, &self.body.nodes[&site]);
        let pushed = self.get(abi.stack_pointer);
        let popped = self.builder.plain("add", &pushed, &Operand::constant(Ty::I64, abi.return_address_bytes as u128));
        self.set(abi.stack_pointer, popped);
        if self.writer.analysis.returns_twice(callee) {
            return self.call_returning_twice(callee, site);
        }
        let mut pushed_address = None;
        match self.step(site).link(self.isa) {
            Some(link) if self.live.points[&site].after.get(link).is_some() => self.set(link, self.address_after(site)),
            None if self.writer.analysis.passed(site, node, callee).get(abi.stack_pointer).is_some() => {
                pushed_address = Some(self.address_after(site));
            }
            _ => {}
        }
        let stack = self.passed_arguments(site, &pushed);
        self.call(callee, target, &stack, pushed_address, site, false);
    }

    fn address_after(&self, site: usize) -> Operand {
        let call = &self.writer.analysis.program.instructions[site];
        Operand::new(Ty::I64, integer(&self.writer.in_section(call.place.plus(call.length))))
    }

    /// Those of the call at `site`, which leaves the stack pointer at `pushed`. They may reach to the top of the frame.
    fn passed_arguments(&mut self, site: usize, pushed: &Operand) -> StackArguments {
        let (abi, frame, analysis) = (&self.isa.abi, self.frame, self.writer.analysis);
        // `_start` may have popped some of its own.
        let lends_own = self.body.has_start_stack || (self.body.extent.spans_arguments && self.signature().stack);
        let most = frame.passed_bytes.get(&site).copied().unwrap_or(i64::MAX);
        let first = analysis.first_argument(&self.body.nodes[&site]);
        // At a fixed offset, they need not keep the frame in memory.
        if let Some(first) = first.filter(|_| !lends_own) {
            let is_empty = first < frame.low || self.live.idle_saves.contains(&first);
            let size = if is_empty { 0 } else { frame.high.saturating_sub(first).clamp(0, most) };
            let pointer = self.builder.offset("%arguments", first.wrapping_sub(abi.arguments_offset));
            return StackArguments { pointer, size: size.to_string() };
        }
        let first = self.builder.plain("add", pushed, &Operand::constant(Ty::I64, abi.arguments_offset as u128));
        let top = self.builder.offset("%arguments", if lends_own { "%stack.size" } else { "0" });
        let (pointer, top) = (self.builder.pointer(&first), self.builder.integer(&top));
        let all = self.builder.intrinsic("usub.sat", Ty::I64, &[top, first]);
        let size = self.builder.intrinsic("umin", Ty::I64, &[all, Operand::constant(Ty::I64, most as u128)]);
        StackArguments { pointer, size: size.name }
    }

    /// Ends the block. The callee takes over the caller's own arguments, with what this function wrote there.
    pub(super) fn tail_call(&mut self, callee: &Callee, target: Option<&Operand>, site: usize) {
        let (analysis, own) = (self.writer.analysis, self.signature());
        let pushed_address = self.return_address.clone().filter(|_| self.isa.abi.link_register.is_none());
        let unreturned = (own.outputs.slots() & self.isa.abi.preserved) - analysis.signature(callee).outputs.slots();
        let loses_outputs = *callee == Callee::Pointer && !unreturned.is_empty();
        let needs_frame = self.body.has_start_stack || analysis.passes_linkage_on(self.body);
        if own.shared && analysis.signature(callee).shared && !needs_frame && !loses_outputs {
            self.write_back_arguments();
            return self.call(callee, target, &StackArguments::parameters(), pushed_address, site, true);
        }
        let mut stack = StackArguments::parameters();
        if self.frame.arguments == Arguments::Copied {
            stack.pointer = "%arguments".into();
        }
        self.call(callee, target, &stack, pushed_address, site, false);
        self.ret();
    }

    fn call(
        &mut self,
        callee: &Callee,
        target: Option<&Operand>,
        stack: &StackArguments,
        pushed_address: Option<Operand>,
        site: usize,
        is_final: bool,
    ) {
        let (analysis, stack_pointer) = (self.writer.analysis, self.isa.abi.stack_pointer);
        let function = &match (callee, target) {
            (Callee::Pointer, Some(target)) => {
                self.stop_at_loose_labels(target, site);
                self.builder.pointer(target)
            }
            _ => self.writer.function(callee),
        };
        let passed = analysis.passed(site, &self.body.nodes[&site], callee);
        let mut registers = self.registers(passed.slots() - SlotSet::of(stack_pointer));
        registers.extend(pushed_address.map(|address| (stack_pointer, address)));
        let call = Call { function, signature: analysis.signature(callee), registers: &registers, stack };
        if is_final {
            return self.writer.tail_call(&mut self.builder, &call);
        }
        let onward = self.live.points[&site].onward | self.signature().outputs;
        let modified = analysis.summary(callee).modified;
        self.clear(onward.slots() & (modified | analysis.lost_in_call(site, callee, onward)));
        let results = self.writer.call(&mut self.builder, &call);
        results
            .into_iter()
            .filter(|(slot, _)| modified.contains(*slot))
            .for_each(|(slot, value)| self.set(slot, value));
    }
}
