//! Leaves spare registers in the thread's block of registers, where passing them on costs nothing.
//!
//! A call through a pointer may take any argument register, and may return any result register. So nearly every function
//! of a large program would have to take and return them all, in case they mean something. Few ever do.

use super::analysis::forward::Forward;
use crate::headers::Prototype;
use crate::ir::{Block, BlockId, Call, Callee, Demand, Function, Module, Operation, Signature};
use crate::isa::{Abi, SlotSet};

pub fn run(module: &mut Module) {
    // A signal handler must put the block back, and one that native code installs would not.
    let has_company = module.externals.has_own_headers() || module.unknown_symbols().next().is_some();
    if has_company || (module.process.main.is_none() && !module.program.is_linked()) {
        return;
    }
    let rare = rare_registers(&module.isa.abi);
    module.process.parked = rare;
    module.change_each(|Function { signature, is_native, .. }| {
        let spare = |demand: Demand| (demand.slots() - demand.firm()) & rare;
        if !*is_native {
            (signature.parked_inputs, signature.parked_outputs) = (spare(signature.inputs), spare(signature.outputs));
        }
    });
    module.find_and_apply(
        |module, id| whereabouts(module, &module.functions[id], rare),
        |function, found| {
            for (block, (at_exit, after_call)) in function.blocks.values_mut().zip(found) {
                block.parked = at_exit;
                block.terminator.call_mut().into_iter().for_each(|call| call.parked = after_call);
            }
        },
    );
}

/// The others are written so often that parking them would cost more than it saves.
fn rare_registers(abi: &Abi) -> SlotSet {
    let usual = abi.integer_arguments.iter().take(Prototype::N_COMMON_INTEGERS).chain(&abi.integer_results);
    (abi.arguments | abi.results) - usual.copied().chain(abi.float_count).collect()
}

/// For each block, what is parked at its end, and once its call has returned. What nothing takes is left out.
fn whereabouts(module: &Module, function: &Function, rare: SlotSet) -> Vec<(SlotSet, SlotSet)> {
    let changes = Changes { module, function };
    let exits = changes.at_exits(function, rare - function.signature.parked_inputs);
    let at = |(id, block): (BlockId, &Block)| match block.terminator.call() {
        Some(call) => {
            let next = block.terminator.onward();
            (
                (rare & call.passed) - exits[id],
                (rare & changes.onward(next).slots()) - changes.call(exits[id], call, next),
            )
        }
        None if block.terminator.successors().next().is_none() => {
            ((rare & function.signature.outputs.slots()) - exits[id], SlotSet::EMPTY)
        }
        None => Default::default(),
    };
    function.blocks.iter().map(at).collect()
}

/// Follows the registers that may hold something that the block does not.
struct Changes<'a> {
    module: &'a Module<'a>,
    function: &'a Function,
}

impl Changes<'_> {
    fn onward(&self, next: Option<BlockId>) -> Demand {
        next.map_or(self.function.signature.outputs, |next| self.function.blocks[next].needs)
    }
}

impl Forward for Changes<'_> {
    type State = SlotSet;

    fn operation(&self, changed: SlotSet, operation: &Operation, _: BlockId, _: usize) -> SlotSet {
        changed | operation.written()
    }

    fn call(&self, changed: SlotSet, call: &Call, next: Option<BlockId>) -> SlotSet {
        let Signature { inputs, shared, parked_outputs, .. } = self.module.signature_at(call);
        let parked = match call.callee {
            Callee::Lifted(_) | Callee::Pointer if shared => call.results - self.onward(next).firm(),
            _ => parked_outputs,
        };
        // A callee that hands a register on may park only as much of it as it has itself been given.
        let kept = (changed | inputs.slots()) - self.module.modified_by(call);
        kept | (call.results - parked) | SlotSet::from_iter(call.link)
    }

    fn join(a: SlotSet, b: SlotSet) -> SlotSet {
        a | b
    }
}
