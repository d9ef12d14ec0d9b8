//! Finds the exported variadic functions that only hand their arguments on, in a `va_list`.
//!
//! Native code does not say which of its arguments are floats, so they cannot always be put in the source's registers.
//! A list can be made without knowing, and takes the place of the one that such a function makes.

use std::collections::BTreeSet;

use super::analysis::forward::Forward;
use crate::effect::Expr;
use crate::ir::placement::Free;
use crate::ir::{BlockId, Call, Function, FunctionId, Module, Operation, Value, slots_read};
use crate::isa::{Abi, SlotSet};

pub fn run(module: &mut Module) {
    module.find_and_apply(hands_on, |function, hands_on| function.hands_on_arguments = hands_on);
}

fn hands_on(module: &Module, id: FunctionId) -> bool {
    let (abi, function) = (&module.isa.abi, &module.functions[id]);
    let Some(rest) = module.unnamed_parameters(id).filter(|_| !abi.floats_in_integer_registers) else { return false };
    let floats = SlotSet::from_iter(rest.floats.iter().copied());
    !(function.signature.inputs.slots() & floats).is_empty()
        && function.signature.stack
        && !function.stack.is_dynamic
        && !function.is_leaf()
        && only_saves(abi, function, &rest)
        && !follows_own_pointers(abi, function)
}

/// Whether it does nothing with its unnamed arguments but store the registers in its frame.
fn only_saves(abi: &Abi, function: &Function, rest: &Free) -> bool {
    let unnamed = SlotSet::from_iter(rest.integers.iter().chain(rest.floats).copied());
    let mut saves = BTreeSet::new();
    for operation in function.operations() {
        let is_unnamed = |value: Value| matches!(value, Value::Entry(slot) if unnamed.contains(slot));
        let saved =
            Vec::from_iter(operation.known_stores().filter(|&(_, value)| is_unnamed(value)).map(|(to, _)| to.offset()));
        let read = operation.effect.expressions().flat_map(|expr| slots_read(expr).iter());
        if saved.contains(&None) || read.filter(|&slot| is_unnamed(operation.known.get(slot))).count() > saved.len() {
            return false;
        }
        saves.extend(saved.into_iter().flatten());
    }
    let first_on_stack = abi.arguments_offset + rest.stack_bytes as i64;
    function.stack.loaded.iter().all(|offset| !saves.contains(offset) && *offset < first_on_stack)
}

/// Whether it may load through an address that came from its frame, as `va_arg` does, or keep one outside.
fn follows_own_pointers(abi: &Abi, function: &Function) -> bool {
    let (flow, entry) = (FromFrame(abi), SlotSet::of(abi.stack_pointer));
    let starts = flow.at_starts(function, entry);
    function.blocks.iter().any(|(id, block)| {
        let mut tainted = starts[id];
        block.operations.iter().enumerate().any(|(index, operation)| {
            let is_followed = |load: &Expr| {
                let address = &load.args[0];
                operation.known.value(address).offset().is_none() && !(slots_read(address) & tainted).is_empty()
            };
            let is_kept_outside = |(address, value): (&Expr, &Expr)| {
                operation.known.value(address).offset().is_none() && !(slots_read(value) & tainted).is_empty()
            };
            let follows = operation.loads().iter().any(is_followed) || operation.stores().any(is_kept_outside);
            tainted = flow.operation(tainted, operation, id, index);
            follows
        })
    })
}

/// The registers that hold an address in the frame, or something that was loaded from one.
struct FromFrame<'a>(&'a Abi);

impl Forward for FromFrame<'_> {
    type State = SlotSet;

    fn operation(&self, tainted: SlotSet, operation: &Operation, _: BlockId, _: usize) -> SlotSet {
        let is_tainted = operation.effect.expressions().any(|expr| !(slots_read(expr) & tainted).is_empty());
        if is_tainted { tainted | operation.written() } else { tainted - operation.written() }
    }

    fn call(&self, tainted: SlotSet, _: &Call, _: Option<BlockId>) -> SlotSet {
        tainted - self.0.first_results()
    }

    fn join(a: SlotSet, b: SlotSet) -> SlotSet {
        a | b
    }
}
