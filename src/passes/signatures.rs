//! Gives each function its signature, and each block its needs, from liveness over the call graph.
//!
//! It starts from what native code asks of each function, and only grows from there.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::analysis::call_graph::CallGraph;
use super::analysis::liveness::{self, Exits, counts_floats};
use crate::effect::Op;
use crate::ir::{BlockId, Callee, Demand, Function, FunctionId, Module, Need, Operation, Results, Signature};
use crate::isa::SlotSet;

pub fn run(module: &mut Module) {
    start(module);
    let mut live: PrimaryMap<FunctionId, Live> = module.functions.values().map(Live::new).collect();
    let mut callers = BTreeMap::<Callee, BTreeSet<FunctionId>>::new();
    for (id, function) in &module.functions {
        function.callees().for_each(|callee| _ = callers.entry(callee.clone()).or_default().insert(id));
    }
    let mut stale = Stale::all(module);
    loop {
        if match_pointers(module, &mut stale) {
            stale.extend(callers.get(&Callee::Pointer).into_iter().flatten().copied());
        }
        if stale.waiting.is_empty() {
            break;
        }
        while let Some((_, function)) = stale.waiting.pop_first() {
            live[function].propagate(module, &module.functions[function]);
            ask_for_results(module, function, &live[function], &mut stale);
            if take_inputs(module, function, &live[function]) {
                stale.extend(callers.get(&Callee::Lifted(function)).into_iter().flatten().copied());
            }
        }
    }
    for (id, live) in live {
        let function = &mut module.functions[id];
        function.blocks.iter_mut().for_each(|(id, block)| block.needs = live.needs[id]);
        function.frame.idle_saves = live.idle_saves;
    }
}

fn start(module: &mut Module) {
    let (abi, cyclic) = (&module.isa.abi, in_tail_cycles(module));
    let called = module.called_functions();
    for id in module.functions.keys() {
        // In a whole program, a function's callers show all that is needed of it.
        let (is_open, is_undeclared) = (module.is_open_to_native_callers(id), module.is_undeclared(id));
        let function = &mut module.functions[id];
        let Results { likely, leftovers, .. } = function.results;
        let outputs = match is_undeclared && !called.contains(&id) {
            _ if is_open => likely | leftovers,
            true => likely,
            false => Demand::default(),
        };
        function.signature = Signature {
            inputs: Demand::default(),
            outputs,
            stack: function.stack.is_open || function.stack.highest > abi.arguments_offset || function.reads_linkage,
            shared: cyclic.contains(&id),
            ..Signature::default()
        };
    }
    for id in module.functions.keys() {
        let declared = module.declared_exports(id).map(|(_, prototype)| module.signature_of(prototype).outputs);
        let results = declared.fold(Demand::default(), |all, some| all | some);
        module.functions[id].signature.outputs |= results;
    }
    let stack = module.pointers.may_be_native || module.program.is_open();
    let registers = match module.pointers.may_be_inferred {
        _ if module.program.is_open() => {
            abi.listed_arguments() | abi.result_address.into_iter().chain(abi.float_count).collect()
        }
        _ if stack => abi.listed_arguments() | SlotSet::from_iter(abi.result_address),
        true => module.common_arguments(),
        false => SlotSet::EMPTY,
    };
    let inputs = Demand::of(registers, Need::SPARE_WORD);
    module.pointers.signature = Signature { inputs, stack, shared: true, ..Signature::default() };
}

/// The functions that tail calls alone can lead back to.
fn in_tail_cycles(module: &Module) -> BTreeSet<FunctionId> {
    let calls = module.functions.iter().flat_map(|(from, function)| function.tail_callees().map(move |to| (from, to)));
    CallGraph::of(module, calls).components().into_iter().filter(|group| group.len() > 1).flatten().flatten().collect()
}

/// Has calls through pointers pass all that any function might take, and those functions give all that is wanted.
/// Says whether such calls have changed.
fn match_pointers(module: &mut Module, stale: &mut Stale) -> bool {
    let (abi, old) = (&module.isa.abi, module.pointers.signature);
    let wanted = (old.outputs | module.pointers.native_results).doubted();
    let chain = module.process.walks_frames.then_some(abi.frame_pointer);
    let linkage: SlotSet = chain.into_iter().chain([abi.return_address_slot()]).collect();
    // A callee that leaves one of these alone hands it back as it came.
    let unusual = wanted.without(module.result_registers());
    // No callee shows that it returns these, so only a firm need reaches them.
    let further = old.outputs.only(abi.further_results - module.result_registers());
    let mut pointer = Signature { inputs: old.inputs | unusual, ..old };
    for callee in &module.pointers.targets {
        let Signature { inputs, outputs, stack, .. } = module.signature(callee);
        let unused_count =
            abi.float_count.filter(|&count| !counts_floats(module, callee) && !inputs.firm().contains(count));
        let is_by_hand = callee.lifted().is_some_and(|id| !module.is_compiled(&module.functions[id]));
        let usual = abi.arguments - SlotSet::from_iter(unused_count);
        pointer.inputs |=
            inputs.only(usual | linkage | if is_by_hand { inputs.firm() } else { SlotSet::EMPTY }).doubted();
        pointer.stack |= stack;
        // An argument may be the result just as it is.
        let may_give = match callee.lifted().map(|id| &module.functions[id]) {
            // Its entry hands that back.
            Some(function) if module.program.is_open() && !function.signature.shared => function.results.possible,
            _ => module.summary(callee).modified | (abi.arguments - SlotSet::from_iter(abi.float_count)),
        };
        let given = outputs | unusual | further | wanted.only(may_give);
        if let Some(id) = callee.lifted().filter(|_| given != outputs) {
            module.functions[id].signature.outputs = given;
            stale.extend([id]);
        }
    }
    module.pointers.signature = pointer;
    pointer != old
}

/// Adds to `stale` the callees that must now return more.
fn ask_for_results(module: &mut Module, caller: FunctionId, live: &Live, stale: &mut Stale) {
    let function = &module.functions[caller];
    let exits = Exits { module, function, needs: |block| live.needs[block] };
    let open_calls = function.calls_and_tail_calls().filter(|(_, call)| module.prototype_of(&call.callee).is_none());
    let wants: Vec<_> = open_calls.map(|(block, call)| (call.callee.clone(), exits.wanted(block, call))).collect();
    let is_compiled = module.is_compiled(function);
    for (callee, wanted) in wants {
        if let Callee::Lifted(id) = callee {
            let Function { signature, wanted: all_wanted, .. } = &mut module.functions[id];
            stale.extend((signature.outputs | wanted != signature.outputs).then_some(id));
            signature.outputs |= wanted;
            *all_wanted |= wanted;
        } else if let Some(import) = callee.library().and_then(|name| module.imports.get_mut(name)) {
            let abi = &module.isa.abi;
            import.signature.outputs |= wanted.only(abi.first_results() | (abi.results & wanted.firm()));
        } else {
            let own_choice = if is_compiled { wanted.firm() & module.isa.abi.further_results } else { wanted.firm() };
            let added = wanted.only(module.result_registers() | module.pointers.may_change | own_choice);
            module.pointers.signature.outputs |= added;
        }
    }
}

/// Says whether callers must now pass more.
fn take_inputs(module: &mut Module, id: FunctionId, live: &Live) -> bool {
    let (abi, function) = (&module.isa.abi, &module.functions[id]);
    let (old, return_address) = (function.signature, abi.return_address_slot());
    let tail_callees = || function.tail_callees().map(|callee| module.signature(callee));
    // The function makes its own stack pointer.
    let mut inputs = old.inputs | live.needs[BlockId::ENTRY].without(SlotSet::of(abi.stack_pointer));
    let reads_pushed = abi.link_register.is_none() && !live.idle_saves.contains(&0);
    if reads_pushed
        || function.checks_return
        || tail_callees().any(|callee| callee.inputs.get(return_address).is_some())
    {
        inputs.add(return_address, Need::POINTER);
    }
    let new = Signature { inputs, stack: old.stack || tail_callees().any(|callee| callee.stack), ..old };
    module.functions[id].signature = new;
    new != old
}

/// The functions that must be looked at again. The smallest goes first, so that a large caller waits for many callees,
/// and does not start over for each.
struct Stale {
    n_blocks: PrimaryMap<FunctionId, usize>,
    waiting: BTreeSet<(usize, FunctionId)>,
}

impl Stale {
    fn all(module: &Module) -> Stale {
        let n_blocks: PrimaryMap<_, _> = module.functions.values().map(|function| function.blocks.len()).collect();
        Stale { waiting: n_blocks.iter().map(|(id, &size)| (size, id)).collect(), n_blocks }
    }

    fn extend(&mut self, functions: impl IntoIterator<Item = FunctionId>) {
        self.waiting.extend(functions.into_iter().map(|id| (self.n_blocks[id], id)));
    }
}

/// What one function is known to need so far.
struct Live {
    needs: SecondaryMap<BlockId, Demand>,
    /// What was needed at each block's end when its needs were last worked out.
    at_end: SecondaryMap<BlockId, Option<Demand>>,
    idle_saves: BTreeSet<i64>,
    predecessors: SecondaryMap<BlockId, Vec<BlockId>>,
}

impl Live {
    fn new(function: &Function) -> Live {
        let (idle_saves, predecessors) = (function.frame.idle_saves.clone(), function.predecessors());
        Live { needs: SecondaryMap::new(), at_end: SecondaryMap::new(), idle_saves, predecessors }
    }

    /// Brings it up to date with the signatures.
    fn propagate(&mut self, module: &Module, function: &Function) {
        if !self.idle_saves.is_empty() && may_share_saves(module, function) {
            self.idle_saves.clear();
            self.at_end.clear();
        }
        loop {
            let n_idle_saves = self.idle_saves.len();
            self.sweep(module, function);
            if self.idle_saves.len() == n_idle_saves {
                return;
            }
            self.at_end.clear();
        }
    }

    /// Goes backwards round the blocks in turn, so that one with many successors waits for them all.
    fn sweep(&mut self, module: &Module, function: &Function) {
        let (mut stale, mut last): (BTreeSet<BlockId>, _) =
            (function.blocks.keys().collect(), function.blocks.next_key());
        while let Some(&id) = stale.range(..last).next_back().or(stale.last()) {
            stale.remove(&id);
            last = id;
            let block = &function.blocks[id];
            let mut needs = Exits { module, function, needs: |block| self.needs[block] }.before(block);
            if self.at_end[id].replace(needs) == Some(needs) {
                continue;
            }
            for operation in block.operations.iter().rev() {
                self.keep_saves_loaded_by(operation, needs.slots());
                needs = liveness::before(module.isa, &function.stack, operation, needs, &self.idle_saves);
            }
            if std::mem::replace(&mut self.needs[id], needs) != needs {
                stale.extend(&self.predecessors[id]);
            }
        }
    }

    fn keep_saves_loaded_by(&mut self, operation: &Operation, live: SlotSet) {
        for statement in &operation.effect.statements {
            if self.idle_saves.is_empty() || !liveness::matters(operation, statement, live, &self.idle_saves) {
                continue;
            }
            statement.expressions().for_each(|expr| {
                expr.visit(&mut |part| {
                    if part.op == Op::Load
                        && let Some(start) = operation.known.value(&part.args[0]).offset()
                    {
                        let end = start.saturating_add(i64::from(part.ty.bits() / 8));
                        self.idle_saves.retain(|&save| save.saturating_add(8) <= start || end <= save);
                    }
                });
            });
        }
    }
}

/// Hand-written code may push registers for a callee to read, and pop them again.
fn may_share_saves(module: &Module, function: &Function) -> bool {
    !module.is_compiled(function)
        && (function.stack.escapes || function.calls().any(|(_, call)| module.signature(&call.callee).stack))
}
