//! What one function needs of its registers, at each of its instructions.

use std::collections::{BTreeMap, BTreeSet};

use super::demand::{Demand, Need};
use super::frame::Value;
use super::step::{Step, slot_of, slots_read};
use super::trace::{Body, Callee, Edge, Node};
use crate::compose::Analysis;
use crate::effect::{Expr, Op, Statement, Upper};
use crate::isa::{Isa, SlotSet};
use crate::read::Role;

#[derive(Default)]
pub struct Live {
    /// By instruction.
    pub points: BTreeMap<usize, Point>,
    /// Where registers and the return address are saved in the frame, only for a restore that nothing needs.
    pub idle_saves: BTreeSet<i64>,
}

#[derive(Clone, Copy, Default)]
pub struct Point {
    pub before: Demand,
    /// Once the effect is applied.
    pub after: Demand,
    /// Once any call has returned.
    pub onward: Demand,
}

impl Live {
    /// Whether a statement of `step` has to be carried out, given what is `live` after it.
    pub fn matters(&self, node: &Node, step: &Step, statement: &Statement, live: SlotSet) -> bool {
        match statement {
            // A function that reads its return address stores it in its own frame.
            Statement::Store { .. } if step.role == Role::Call => false,
            Statement::Store { address, value } => match (node.state.value(address), node.state.value(value)) {
                (Value::Frame(offset), Value::Entry(_) | Value::ReturnAddress) => !self.idle_saves.contains(&offset),
                _ => true,
            },
            _ => statement.written().is_none_or(|reg| live.contains(slot_of(reg))),
        }
    }

    fn before(&mut self, isa: &Isa, node: &Node, step: &Step, after: Demand) -> Demand {
        let mut before = after.without(step.written());
        if let Role::SystemCall(_) = step.role {
            before |= Demand::of(isa.abi.system_call.iter().copied().collect(), Need::bits(64));
        }
        for statement in &step.effect.statements {
            if !self.matters(node, step, statement, after.slots()) {
                continue;
            }
            match statement {
                Statement::Set { reg, upper, value } => {
                    let (slot, need) = (slot_of(*reg), after.get(slot_of(*reg)).expect("it matters"));
                    before.add_for(value, Need { is_firm: true, ..need });
                    if *upper == Upper::Keep && value.ty.bits() < need.bits.min(isa.register(slot).bits) {
                        before.add(slot, need);
                    }
                }
                Statement::Store { address, value } => {
                    // A variadic function stores every argument register, whether it was passed or not.
                    let is_spare = matches!(node.state.value(address), Value::Frame(_))
                        && matches!(node.state.value(value), Value::Entry(_));
                    before.add_for(address, Need::POINTER);
                    before.add_for(value, Need { is_firm: !is_spare, ..Need::WHOLE });
                }
                _ => statement.expressions().for_each(|expr| before.add_for(expr, Need::WHOLE)),
            }
            if let Statement::Skip(_) = statement {
                before |= after;
            }
            self.keep_saves_loaded_by(node, statement);
        }
        node.loads_that_may_fault(isa, step).iter().for_each(|load| before.add_for(&load.args[0], Need::POINTER));
        before
    }

    fn keep_saves_loaded_by(&mut self, node: &Node, statement: &Statement) {
        for expr in statement.expressions() {
            expr.visit(&mut |part| {
                if part.op == Op::Load
                    && let Value::Frame(start) = node.state.value(&part.args[0])
                {
                    let end = start.saturating_add(i64::from(part.ty.bits() / 8));
                    self.idle_saves.retain(|&save| save.saturating_add(8) <= start || end <= save);
                }
            });
        }
    }
}

impl Node {
    /// These are made even if nothing needs their values.
    pub fn loads_that_may_fault(&self, isa: &Isa, step: &Step) -> Vec<Expr> {
        step.loads().into_iter().filter(|load| self.may_fault(isa, step, &load.args[0])).collect()
    }

    pub fn may_fault(&self, isa: &Isa, step: &Step, address: &Expr) -> bool {
        let is_mapped = matches!(self.state.value(address), Value::Frame(_))
            || slots_read(address) == SlotSet::of(isa.abi.stack_pointer)
            || step.address(address).is_some()
            || self.state.place(step, address).is_some();
        !is_mapped
    }
}

impl Analysis<'_> {
    /// Nothing is needed yet, so every save is idle.
    pub fn nothing_live(&self, body: &Body) -> Live {
        let isa = self.program.isa;
        let restored = (isa.abi.preserved & self.written_by(body)) - body.summary.modified;
        let (mut saves, mut others) = (BTreeSet::new(), BTreeSet::new());
        let is_pushed = isa.abi.link_register.is_none();
        if is_pushed && !self.walks_frames && !body.checks_return && !body.extent.escaped.contains(&0) {
            saves.insert(0);
        }
        let link_saves = self.link_saves(body);
        for (node, step) in self.steps_of(body) {
            for (address, value) in step.stores() {
                let Value::Frame(offset) = node.state.value(address) else { continue };
                let is_save = match node.state.value(value) {
                    Value::ReturnAddress => {
                        let is_reloaded = !is_pushed && !body.extent.escapes && body.extent.loaded.contains(&offset);
                        !self.walks_frames && (is_reloaded || link_saves.contains(&offset))
                    }
                    Value::Entry(slot) if slot == isa.abi.frame_pointer && self.walks_frames => false,
                    Value::Entry(slot) => {
                        restored.contains(slot)
                            && (body.extent.loaded.contains(&offset) || !body.summary.returns)
                            && (slot == isa.abi.frame_pointer || !body.extent.escaped.contains(&offset))
                    }
                    _ => continue,
                };
                if is_save && value.ty.bits() == 64 && !step.is_atomic() { &mut saves } else { &mut others }
                    .insert(offset);
            }
        }
        Live {
            points: body.nodes.keys().map(|&index| (index, Point::default())).collect(),
            idle_saves: &saves - &others,
        }
    }

    /// Where the link register is saved, as opposed to copied into a variable that a pointer may reach.
    fn link_saves(&self, body: &Body) -> BTreeSet<i64> {
        let Some(link) = self.program.isa.abi.link_register else { return BTreeSet::new() };
        if !body.summary.returns {
            let mut stores =
                self.steps_of(body).flat_map(|(node, step)| step.stores().map(|store| (&node.state, store)));
            let first = stores.find(|(state, (_, value))| state.value(value) == Value::ReturnAddress);
            return first.and_then(|(state, (address, _))| state.value(address).offset()).into_iter().collect();
        }
        let restores = self.steps_of(body).filter_map(|(node, step)| Some((&node.state, step.set_to(link)?)));
        restores
            .filter(|(_, value)| value.op == Op::Load)
            .filter_map(|(state, load)| state.value(&load.args[0]).offset())
            .collect()
    }

    /// Brings `live` up to date with the signatures, and returns what `function` wants back from each callee.
    pub fn propagate(&self, function: usize, live: &mut Live) -> BTreeMap<Callee, Demand> {
        let (isa, own) = (self.program.isa, self.signatures[function]);
        let stack_pointer = Demand::of(SlotSet::of(isa.abi.stack_pointer), Need::POINTER);
        let checked = isa.abi.link_register.filter(|_| self.bodies[function].checks_return);
        let checked = Demand::of(SlotSet::from_iter(checked), Need::POINTER);
        let mut wanted = BTreeMap::<Callee, Demand>::new();
        let (mut changed, mut saves_changed) = (true, false);
        if !live.idle_saves.is_empty() && self.may_share_saves(function) {
            live.idle_saves.clear();
            saves_changed = true;
        }
        while std::mem::take(&mut changed) {
            let n_idle_saves = live.idle_saves.len();
            for (&index, node) in self.bodies[function].nodes.iter().rev() {
                let mut across = |callee: &Callee, onward: Demand, is_tail: bool| {
                    // A call that uses no stack never comes back here, so the callee must return everything.
                    let is_final = is_tail && own.shared && self.signature(callee).shared;
                    let onward = onward.without(self.lost_in_call(index, callee, onward));
                    let modified = self.summary(callee).modified;
                    *wanted.entry(callee.clone()).or_default() |= if is_final { onward } else { onward.only(modified) };
                    self.passed(index, node, callee) | onward.without(modified)
                };
                let at = |index: &usize| live.points[index].before;
                let mut onward = stack_pointer;
                for edge in node.edges() {
                    onward |= match edge {
                        Edge::To(next) => at(next),
                        Edge::Among(labels, _) => {
                            labels.iter().fold(Demand::default(), |all, label| all | at(label)).doubted()
                        }
                        Edge::TailCall(callee) => across(callee, own.outputs, true) | checked,
                        Edge::Return => own.outputs | checked,
                        Edge::Fault(..) | Edge::Abort(_) => Demand::default(),
                    };
                }
                let after = node.call.iter().fold(onward, |onward, callee| across(callee, onward, false));
                let old = live.points[&index];
                let before = match &self.steps[index] {
                    _ if after == old.after && !saves_changed => old.before,
                    Ok(step) => live.before(isa, node, step, after) | stack_pointer,
                    Err(_) => after,
                };
                changed |= before != old.before;
                live.points.insert(index, Point { before, after, onward });
            }
            saves_changed = live.idle_saves.len() != n_idle_saves;
            changed |= saves_changed;
        }
        wanted
    }

    /// Hand-written code may push registers for a callee to read, and pop them again.
    fn may_share_saves(&self, function: usize) -> bool {
        let body = &self.bodies[function];
        let mut callees = body.nodes.values().flat_map(|node| &node.call);
        !self.is_compiled(function) && (body.extent.escapes || callees.any(|callee| self.signature(callee).stack))
    }

    /// The instructions whose effects leave flags unknown that the function goes on to read, with those flags.
    pub fn unknown_flags_read(&self, function: usize) -> impl Iterator<Item = (usize, SlotSet)> {
        self.live[function].points.iter().filter_map(|(&index, point)| {
            let statements = self.steps[index].iter().flat_map(|step| &step.effect.statements);
            let unknown = statements.filter(|statement| matches!(statement, Statement::Unknown(_)));
            let read = unknown.filter_map(Statement::written).map(slot_of).collect::<SlotSet>() & point.after.slots();
            (!read.is_empty()).then_some((index, read))
        })
    }
}
