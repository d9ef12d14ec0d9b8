//! Gives each function its signature, from liveness over the call graph.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::algo::tarjan_scc;

use super::demand::{Demand, Need};
use super::trace::{Body, Callee};
use crate::compose::Analysis;
use crate::isa::SlotSet;

/// What a lifted function takes and returns in registers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Signature {
    pub inputs: Demand,
    pub outputs: Demand,
    /// Whether it also takes a pointer to its stack arguments, and how many bytes they can span.
    pub stack: bool,
    /// Whether it has the LLVM type that calls through pointers share.
    pub shared: bool,
}

impl Analysis<'_> {
    pub fn signature(&self, callee: &Callee) -> Signature {
        match callee {
            Callee::Lifted(index) => self.signatures[*index],
            Callee::Library(name) => self.library_signature(name),
            Callee::Formatted(call) => self.formatted_signature(call),
            Callee::Pointer => self.pointer_signature,
        }
    }

    pub fn find_signatures(&mut self) {
        self.clobbers = self.find_clobbers();
        self.start_signatures();
        self.live = self.bodies.iter().map(|body| self.nothing_live(body)).collect();
        let mut callers = BTreeMap::<Callee, BTreeSet<usize>>::new();
        for (index, body) in self.bodies.iter().enumerate() {
            for callee in body.callees() {
                callers.entry(callee.clone()).or_default().insert(index);
            }
        }
        let mut stale: BTreeSet<usize> = (0..self.bodies.len()).collect();
        loop {
            self.match_pointers(&mut stale, callers.get(&Callee::Pointer));
            if stale.is_empty() {
                break;
            }
            for function in stale.clone() {
                stale.remove(&function);
                let old = self.signatures[function];
                self.update(function, &mut stale);
                if (old.inputs, old.stack) != (self.signatures[function].inputs, self.signatures[function].stack) {
                    stale.extend(callers.get(&Callee::Lifted(function)).into_iter().flatten());
                }
            }
        }
    }

    /// Enters what native code asks of each function. The rest only grows from there.
    fn start_signatures(&mut self) {
        let (abi, cyclic) = (&self.program.isa.abi, self.in_tail_cycles());
        let signature = |(index, body): (usize, &Body)| {
            let is_kept = self.is_kept_for_analysis(&self.functions.all[index]);
            let results = if is_kept { body.summary.modified & abi.results } else { SlotSet::EMPTY };
            Signature {
                inputs: Demand::default(),
                outputs: Demand::of(results, Need::WHOLE),
                stack: body.extent.open || body.extent.highest > abi.arguments_offset || self.reads_linkage(index),
                shared: cyclic.contains(&index),
            }
        };
        let mut signatures: Vec<Signature> = self.bodies.iter().enumerate().map(signature).collect();
        for symbol in self.exported() {
            if let (Some(index), Ok(function)) =
                (self.functions.at(symbol.place), self.externals.function(&symbol.name))
            {
                signatures[index].outputs |= self.signature_of(&function.prototype).outputs;
            }
        }
        self.main.iter().for_each(|&main| signatures[main].outputs.add(abi.integer_results[0], Need::bits(32)));
        self.wanted_by_callers = vec![Demand::default(); signatures.len()];
        self.signatures = signatures;
        let inputs = if self.meets_native_pointers { abi.arguments } else { SlotSet::EMPTY };
        self.pointer_signature = Signature {
            inputs: Demand::of(inputs, Need::SPARE_WORD),
            outputs: Demand::default(),
            stack: self.meets_native_pointers,
            shared: true,
        };
    }

    /// Has calls through pointers pass all that any function might take, and those functions give all that is wanted.
    fn match_pointers(&mut self, stale: &mut BTreeSet<usize>, callers: Option<&BTreeSet<usize>>) {
        let (abi, old) = (&self.program.isa.abi, self.pointer_signature);
        let wanted = (old.outputs | self.callback_results).doubted();
        let linkage =
            self.walks_frames.then_some(abi.frame_pointer).into_iter().chain([abi.return_address_slot()]).collect();
        // A callee that leaves one of these alone hands it back as it came.
        let unusual = wanted.without(abi.results);
        self.pointer_signature.inputs |= unusual;
        for callee in &self.address_taken {
            let Signature { inputs, outputs, stack, .. } = self.signature(callee);
            let counts = self.counts_floats(callee);
            let unused_count = abi.float_count.filter(|&count| !counts && !inputs.firm().contains(count));
            let is_by_hand = callee.lifted().is_some_and(|index| !self.is_compiled(index));
            let usual = abi.arguments - SlotSet::from_iter(unused_count);
            let passed = usual | linkage | if is_by_hand { inputs.firm() } else { SlotSet::EMPTY };
            self.pointer_signature.inputs |= inputs.only(passed).doubted();
            self.pointer_signature.stack |= stack;
            // An argument may be the result just as it is.
            let given = outputs
                | unusual
                | wanted.only(self.summary(callee).modified | (abi.arguments - SlotSet::from_iter(abi.float_count)));
            if let Some(index) = callee.lifted().filter(|_| given != outputs) {
                self.signatures[index].outputs = given;
                stale.insert(index);
            }
        }
        if self.pointer_signature != old {
            stale.extend(callers.into_iter().flatten());
        }
    }

    /// Adds to `stale` the callees that must now return more.
    fn update(&mut self, function: usize, stale: &mut BTreeSet<usize>) {
        let (abi, mut live) = (&self.program.isa.abi, std::mem::take(&mut self.live[function]));
        for (callee, wanted) in self.propagate(function, &mut live) {
            match callee {
                Callee::Lifted(index) => {
                    let outputs = &mut self.signatures[index].outputs;
                    stale.extend((*outputs | wanted != *outputs).then_some(index));
                    *outputs |= wanted;
                    self.wanted_by_callers[index] |= wanted;
                }
                Callee::Pointer => {
                    let own_choice = if self.is_compiled(function) { SlotSet::EMPTY } else { wanted.firm() };
                    self.pointer_signature.outputs |= wanted.only(abi.results | self.changed_by_pointers | own_choice);
                }
                Callee::Library(_) | Callee::Formatted(_) => {}
            }
        }
        let (body, return_address) = (&self.bodies[function], abi.return_address_slot());
        let tail_callees = || body.tail_callees().map(|callee| self.signature(callee));
        let passes_stack_on = tail_callees().any(|callee| callee.stack);
        // The function makes its own stack pointer.
        let mut inputs = live.points[&self.entry_of(function)].before.without(SlotSet::of(abi.stack_pointer));
        let reads_pushed = abi.link_register.is_none() && !live.idle_saves.contains(&0);
        if reads_pushed
            || body.checks_return
            || tail_callees().any(|callee| callee.inputs.get(return_address).is_some())
        {
            inputs.add(return_address, Need::POINTER);
        }
        self.signatures[function].inputs |= inputs;
        self.signatures[function].stack |= passes_stack_on;
        self.live[function] = live;
    }

    /// The functions that tail calls alone can lead back to.
    fn in_tail_cycles(&self) -> BTreeSet<usize> {
        let bodies = self.bodies.iter().enumerate();
        let graph = self.call_graph(bodies.flat_map(|(from, body)| body.tail_callees().map(move |to| (from, to))));
        tarjan_scc(&graph).into_iter().filter(|group| group.len() > 1).flatten().map(|node| node.index()).collect()
    }
}
