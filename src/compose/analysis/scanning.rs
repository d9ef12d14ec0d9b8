//! Finds the signs that a program reads its own stack, as a conservative garbage collector does.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::frame::Value;
use super::step::slot_of;
use super::trace::{Callee, Node};
use crate::compose::Analysis;
use crate::effect::{Expr, Op, Ty};
use crate::isa::SlotSet;
use crate::read::{Place, SectionKind};

/// A compiler may save a register or two that it never uses, to align the stack.
const MOST_SPARE_SAVES: usize = 2;

impl Analysis<'_> {
    /// Whether it learns where a stack ends: it asks, or keeps an address in a frame for later.
    pub fn may_scan_stack(&self) -> bool {
        let (abi, mut tried) = (&self.program.isa.abi, FxHashSet::default());
        let mut hands_on = |function: usize, node: &Node| {
            let given: SlotSet =
                abi.integer_arguments.iter().copied().filter(|&slot| node.state.get(slot).is_in_frame()).collect();
            match &node.call {
                Some(Callee::Lifted(callee)) => {
                    let is_outermost = self.main == Some(function);
                    !given.is_empty()
                        && tried.insert((*callee, given, is_outermost))
                        && self.keeps_address(*callee, given, is_outermost)
                }
                callee => callee.as_ref().and_then(Callee::library) == Some("pthread_getattr_np"),
            }
        };
        self.bodies.iter().enumerate().any(|(function, body)| {
            self.keeps_address(function, SlotSet::EMPTY, false)
                || body.nodes.values().any(|node| hands_on(function, node))
        })
    }

    /// Whether `function` stores, in a static or thread-local variable, an address in its frame or one that it was
    /// `given`. If `is_outermost`, any place outside its frame counts for the second. It goes by the order of the text.
    fn keeps_address(&self, function: usize, given: SlotSet, is_outermost: bool) -> bool {
        let (mut holders, mut spills, mut has_thread_data) = (given, BTreeSet::new(), false);
        for (Node { state, call, .. }, step) in self.steps_of(&self.bodies[function]) {
            let is_given = |value: &Expr| match value.op {
                Op::Read(reg) => value.ty == Ty::I64 && holders.contains(slot_of(reg)),
                Op::Load => state.value(&value.args[0]).offset().is_some_and(|offset| spills.contains(&offset)),
                _ => false,
            };
            let is_thread_local = |place: Place| self.program.sections[place.section].kind == SectionKind::ThreadLocal;
            has_thread_data |=
                step.addresses.iter().filter_map(|address| address.referent().place()).any(is_thread_local);
            let mut spilled = Vec::new();
            for (to, value) in step.stores().filter(|(_, value)| is_given(value) || state.value(value).is_in_frame()) {
                match state.value(to) {
                    Value::Frame(offset) => spilled.extend(is_given(value).then_some(offset)),
                    _ if state.place(step, to).is_some() || has_thread_data || (is_outermost && is_given(value)) => {
                        return true;
                    }
                    _ => {}
                }
            }
            let copies: SlotSet =
                step.written().iter().filter(|&slot| step.set_to(slot).is_some_and(is_given)).collect();
            let lost = step.written() | call.iter().flat_map(|callee| self.summary(callee).modified.iter()).collect();
            holders = (holders - lost) | copies;
            spills.extend(spilled);
        }
        false
    }

    /// Whether `function` puts its callers' registers where a scan can find them.
    pub fn spills_registers(&self, function: usize) -> bool {
        let (body, preserved) = (&self.bodies[function], self.program.isa.abi.preserved);
        let saved = preserved & self.saved_by(body);
        let unused =
            saved.iter().filter(|&slot| body.nodes.values().all(|node| node.state.get(slot) == Value::Entry(slot)));
        unused.count() > MOST_SPARE_SAVES || self.set_jumps(function).next().is_some()
    }
}
