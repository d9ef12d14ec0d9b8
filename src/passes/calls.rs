//! Settles what each call passes and takes back: registers, a part of the stack, and a return address.

use std::cell::LazyCell;

use super::analysis::filled::Filled;
use super::analysis::liveness;
use crate::ir::{Arguments, Block, Call, Callee, Demand, Function, Lent, Module, Terminator};
use crate::isa::SlotSet;

pub fn run(module: &mut Module) {
    module.find_and_apply(
        |module, function| settle_all(module, &module.functions[function]),
        |function, calls| {
            let old = function.blocks.values_mut().filter_map(|block| block.terminator.call_mut());
            old.zip(calls).for_each(|(old, new)| *old = new);
        },
    );
}

fn settle_all(module: &Module, function: &Function) -> Vec<Call> {
    let (abi, exits) = (&module.isa.abi, liveness::settled(module, function));
    let filled = LazyCell::new(|| Filled::by(module, function));
    let settle = |(block, call): (&Block, &Call)| {
        let (signature, modified) = (module.signature_at(call), module.modified_by(call));
        let (passed, onward) = (exits.passed(block, call).slots(), exits.onward(block).slots());
        let is_tail = matches!(block.terminator, Terminator::TailCall(_));
        let is_final = is_tail && can_give_up_frame(module, function, &call.callee);
        let results = signature.outputs.slots() & modified;
        Call {
            gives_return_address: match call.link {
                Some(link) => exits.at_call(block, call).get(link).is_some(),
                None => passed.contains(abi.stack_pointer),
            },
            unset: call.unset & (signature.inputs.slots() - signature.inputs.firm()),
            unnamed: call.unnamed & signature.inputs.slots(),
            passed: passed - SlotSet::of(abi.stack_pointer),
            lent: match is_tail {
                _ if !signature.stack => Lent::Nothing,
                true if is_final || function.frame.arguments != Arguments::Copied => Lent::Own,
                true => Lent::Copy,
                false => match lent(module, function, block, &filled) {
                    // Even an address that leads to nothing would keep the frame in memory.
                    Lent::Fixed(offsets)
                        if offsets.is_empty() && module.program.is_linked() && call.second_return.is_none() =>
                    {
                        Lent::Nothing
                    }
                    lent => lent,
                },
            },
            results,
            cleared: onward - results - (exits.surviving(block, call).slots() - modified),
            is_final,
            fills_buffer: call.returns_twice && signature.inputs != Demand::default(),
            ..call.clone()
        }
    };
    function.calls_and_tail_calls().map(settle).collect()
}

/// Only a call of the shared type needs no stack on every target.
fn can_give_up_frame(module: &Module, function: &Function, callee: &Callee) -> bool {
    let (own, other) = (function.signature, module.signature(callee));
    let unreturned = (own.outputs.slots() & module.isa.abi.preserved) - other.outputs.slots();
    let loses_outputs = *callee == Callee::Pointer && !unreturned.is_empty();
    own.shared && other.shared && !function.has_start_stack && !function.passes_linkage_on && !loses_outputs
}

/// The arguments of the call that ends `block` may reach to the top of the frame, unless a compiler wrote it.
fn lent(module: &Module, function: &Function, block: &Block, filled: &Filled) -> Lent {
    let (frame, first) = (&function.frame, block.known.first_argument(module.isa));
    let is_compiled = module.is_compiled(function) && module.program.is_compiled_at(block.exit.start);
    let to_save =
        |first: i64| Some(frame.idle_saves.range(first..).find(|save| block.known.saved().contains_key(save))? - first);
    let most =
        if is_compiled { filled.bytes_from(first).min(first.and_then(to_save).unwrap_or(i64::MAX)) } else { i64::MAX };
    // `_start` may have popped some of its own.
    if function.has_start_stack || (function.stack.spans_arguments && function.signature.stack) {
        return Lent::TopAndOwn(most);
    }
    // At a fixed offset, they need not keep the frame in memory.
    first.map_or(Lent::Top(most), |first| {
        let is_empty = first < frame.low || frame.idle_saves.contains(&first);
        Lent::Fixed(first..first + if is_empty { 0 } else { frame.high.saturating_sub(first).clamp(0, most) })
    })
}
