//! Liveness over the call graph, which gives each function its signature.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

use super::Analysis;
use super::step::{Step, slot_of, slots_read};
use super::trace::{Body, Callee, Edge, Node};
use crate::effect::{Statement, Upper};
use crate::isa::{Isa, SlotSet};

/// The registers that a lifted function takes and returns.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Signature {
    pub inputs: SlotSet,
    pub outputs: SlotSet,
    /// Whether it also takes a pointer to its stack arguments, and how many bytes they can span.
    pub stack: bool,
    /// Whether it has the LLVM type that calls through pointers share.
    pub shared: bool,
}

/// For each instruction of a function, the registers that matter once its effect is applied.
pub type Live = BTreeMap<usize, SlotSet>;

impl Analysis<'_> {
    pub fn signature(&self, callee: &Callee) -> Signature {
        match callee {
            Callee::Lifted(index) => self.signatures[*index],
            Callee::Library(name) => self.library_signature(name),
            Callee::Pointer => self.pointer_signature,
        }
    }

    pub fn find_signatures(&mut self) {
        let (abi, entered, cyclic) = (&self.program.isa.abi, self.entered(), self.in_tail_cycles());
        let signature = |(index, body): (usize, &Body)| Signature {
            inputs: SlotSet::EMPTY,
            outputs: if entered.contains(&index) { body.summary.modified & abi.results } else { SlotSet::EMPTY },
            stack: body.summary.reads_stack,
            shared: cyclic.contains(&index),
        };
        self.signatures = self.bodies.iter().enumerate().map(signature).collect();
        let inputs = if self.meets_native_pointers { abi.arguments } else { SlotSet::EMPTY };
        self.pointer_signature =
            Signature { inputs, outputs: SlotSet::EMPTY, stack: self.meets_native_pointers, shared: true };
        self.live = vec![Live::new(); self.bodies.len()];
        loop {
            let before = (self.signatures.clone(), self.pointer_signature);
            for callee in &self.address_taken {
                let Signature { inputs, stack, .. } = self.signature(callee);
                self.pointer_signature.inputs |= inputs & abi.arguments;
                self.pointer_signature.stack |= stack;
            }
            (0..self.bodies.len()).for_each(|index| self.update(index));
            if (&before.0, before.1) == (&self.signatures, self.pointer_signature) {
                break;
            }
        }
    }

    /// The functions that are called by the ABI, from outside or through a pointer.
    fn entered(&self) -> BTreeSet<usize> {
        let taken = self.address_taken.iter().filter_map(Callee::lifted);
        let exported = self.exported().filter_map(|symbol| self.functions.at(symbol.place));
        let kept = (0..self.bodies.len()).filter(|&index| self.is_kept_for_analysis(&self.functions.all[index]));
        taken.chain(exported).chain(kept).chain(self.main).collect()
    }

    /// The functions that tail calls alone can lead back to.
    fn in_tail_cycles(&self) -> BTreeSet<usize> {
        let pointer = self.bodies.len();
        let node = |callee: &Callee| callee.lifted().or((*callee == Callee::Pointer).then_some(pointer));
        let calls = self.bodies.iter().enumerate().flat_map(|(from, body)| {
            body.nodes.values().flat_map(Node::tail_callees).filter_map(node).map(move |to| (from, to))
        });
        let through_pointers = self.address_taken.iter().filter_map(node).map(|to| (pointer, to));
        let graph = DiGraph::<(), (), usize>::from_edges(calls.chain(through_pointers));
        tarjan_scc(&graph).into_iter().filter(|group| group.len() > 1).flatten().map(|node| node.index()).collect()
    }

    fn update(&mut self, function: usize) {
        let (isa, nodes) = (self.program.isa, &self.bodies[function].nodes);
        let Signature { outputs, shared, .. } = self.signatures[function];
        let (mut live_before, mut live_after, mut wanted) =
            (Live::new(), Live::new(), BTreeMap::<Callee, SlotSet>::new());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (&index, node) in nodes.iter().rev() {
                let mut across = |callee: &Callee, live: SlotSet, is_tail: bool| {
                    let (modified, signature) = (self.summary(callee).modified, self.signature(callee));
                    // A call that uses no stack never comes back here, so the callee must return everything.
                    let is_final = is_tail && shared && signature.shared;
                    *wanted.entry(callee.clone()).or_default() |= if is_final { live } else { live & modified };
                    signature.inputs | (live - modified)
                };
                let at = |index: &usize| live_before.get(index).copied().unwrap_or_default();
                let mut live = SlotSet::EMPTY;
                for edge in node.edges() {
                    live |= match edge {
                        Edge::To(next) => at(next),
                        Edge::Among(labels, _) => labels.iter().fold(SlotSet::EMPTY, |live, label| live | at(label)),
                        Edge::TailCall(callee) => across(callee, outputs, true),
                        Edge::Return => outputs,
                        Edge::Abort(_) => SlotSet::EMPTY,
                    };
                }
                live = node.call.iter().fold(live, |live, callee| across(callee, live, false))
                    | SlotSet::of(isa.abi.stack_pointer);
                live_after.insert(index, live);
                let live = self.steps[index].as_ref().map_or(live, |step| before(isa, step, live));
                changed |= live_before.insert(index, live) != Some(live);
            }
        }
        let entry =
            self.program.instruction_at(self.functions.all[function].entry).expect("an entry is an instruction");
        // The callee makes its own stack pointer, and has no use for a return address.
        let own: SlotSet = isa.abi.link_register.into_iter().chain([isa.abi.stack_pointer]).collect();
        self.signatures[function].inputs |= live_before[&entry] - own;
        for (callee, outputs) in wanted {
            match callee {
                Callee::Lifted(callee) => self.signatures[callee].outputs |= outputs,
                Callee::Pointer => self.pointer_signature.outputs |= outputs & isa.abi.results,
                Callee::Library(_) => {}
            }
        }
        self.live[function] = live_after;
    }

    /// The instructions whose effects leave flags unknown that the function goes on to read, with those flags.
    pub fn unknown_flags_read(&self, function: usize) -> impl Iterator<Item = (usize, SlotSet)> {
        self.live[function].iter().filter_map(|(&index, &live)| {
            let statements = self.steps[index].iter().flat_map(|step| &step.effect.statements);
            let unknown = statements.filter(|statement| matches!(statement, Statement::Unknown(_)));
            let read = unknown.filter_map(Statement::written).map(slot_of).collect::<SlotSet>() & live;
            (!read.is_empty()).then_some((index, read))
        })
    }
}

/// Whether a statement has to be carried out, given what is `live` after it.
pub fn matters(statement: &Statement, live: SlotSet) -> bool {
    statement.written().is_none_or(|reg| live.contains(slot_of(reg)))
}

fn before(isa: &Isa, step: &Step, live: SlotSet) -> SlotSet {
    let statements = || step.effect.statements.iter().filter(|statement| matters(statement, live));
    let mut read =
        statements().flat_map(Statement::expressions).fold(SlotSet::EMPTY, |read, expr| read | slots_read(expr));
    for statement in statements() {
        match statement {
            Statement::Skip(_) => read |= live,
            Statement::Set { reg, upper: Upper::Keep, value } if value.ty.bits() < isa.register(slot_of(*reg)).bits => {
                read.insert(slot_of(*reg))
            }
            _ => {}
        }
    }
    (live - step.written()) | read
}
