//! Liveness over the call graph, which gives each function its signature.

use std::collections::{BTreeMap, BTreeSet};

use super::Analysis;
use super::step::{Step, slot_of, slots_read};
use super::trace::{Body, Callee, Edge};
use crate::effect::{Statement, Upper};
use crate::isa::{Isa, SlotSet};

/// The registers that a lifted function takes and returns.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Signature {
    pub inputs: SlotSet,
    pub outputs: SlotSet,
    /// Whether it also takes a pointer to its stack arguments, and how many bytes they can span.
    pub stack: bool,
}

/// For each instruction of a function, the registers that matter once its effect is applied.
pub type Live = BTreeMap<usize, SlotSet>;

impl Analysis<'_> {
    pub fn signature(&self, callee: &Callee) -> Signature {
        let abi = &self.program.isa.abi;
        match callee {
            Callee::Lifted(index) => self.signatures[*index],
            Callee::Library(name) => self.library_signature(name),
            Callee::Pointer => Signature { inputs: abi.arguments, outputs: abi.results, stack: true },
        }
    }

    /// `entered` are the functions that are called by the ABI, from outside or through a pointer.
    pub fn find_signatures(&mut self, entered: &BTreeSet<usize>) {
        let results = self.program.isa.abi.results;
        let signature = |(index, body): (usize, &Body)| Signature {
            inputs: SlotSet::EMPTY,
            outputs: if entered.contains(&index) { body.summary.modified & results } else { SlotSet::EMPTY },
            stack: body.summary.reads_stack,
        };
        self.signatures = self.bodies.iter().enumerate().map(signature).collect();
        self.live = vec![Live::new(); self.bodies.len()];
        let mut changed = true;
        while changed {
            let before = self.signatures.clone();
            for index in 0..self.bodies.len() {
                self.update(index);
            }
            changed = before != self.signatures;
        }
    }

    fn update(&mut self, function: usize) {
        let (isa, nodes) = (self.program.isa, &self.bodies[function].nodes);
        let outputs = self.signatures[function].outputs;
        let (mut live_before, mut live_after, mut wanted) = (Live::new(), Live::new(), BTreeMap::new());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (&index, node) in nodes.iter().rev() {
                let mut across = |callee: &Callee, live: SlotSet| {
                    let modified = self.summary(callee).modified;
                    if let Callee::Lifted(callee) = callee {
                        *wanted.entry(*callee).or_default() |= live & modified;
                    }
                    self.signature(callee).inputs | (live - modified)
                };
                let at = |index: &usize| live_before.get(index).copied().unwrap_or_default();
                let mut live = SlotSet::EMPTY;
                for edge in node.edges() {
                    live |= match edge {
                        Edge::To(next) => at(next),
                        Edge::Among(labels, _) => labels.iter().fold(SlotSet::EMPTY, |live, label| live | at(label)),
                        Edge::TailCall(callee) => across(callee, outputs),
                        Edge::Return => outputs,
                        Edge::Abort(_) => SlotSet::EMPTY,
                    };
                }
                live = node.call.iter().fold(live, |live, callee| across(callee, live))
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
        wanted.into_iter().for_each(|(callee, outputs): (usize, SlotSet)| self.signatures[callee].outputs |= outputs);
        self.live[function] = live_after;
    }

    /// For each instruction, the flags that its effect leaves unknown and the program goes on to read.
    pub fn unknown_flags_read(&self) -> BTreeMap<usize, SlotSet> {
        let mut read: BTreeMap<usize, SlotSet> = BTreeMap::new();
        for (&index, &live) in self.live.iter().flatten() {
            for statement in self.steps[index].iter().flat_map(|step| &step.effect.statements) {
                if let Statement::Unknown(reg) = statement
                    && live.contains(slot_of(*reg))
                {
                    read.entry(index).or_default().insert(slot_of(*reg));
                }
            }
        }
        read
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
