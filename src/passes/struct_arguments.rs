//! Opens the stack of each function that indexes its frame and may be passed a struct there.
//!
//! Such a function may reach the struct through an address that seems to lie in its own frame, as in
//! `s.digits[c - '0']`. Only its callers show that the struct is there.

use std::collections::BTreeSet;

use super::analysis::filled::{Filled, copied_blocks};
use crate::effect::Expr;
use crate::ir::{BlockId, Callee, Function, FunctionId, Module, Terminator, Value};
use crate::isa::SlotSet;

pub fn run(module: &mut Module) {
    module.find_and_apply(
        |module, function| blocks_that_fill_stack(module, &module.functions[function]),
        |function, blocks| {
            for id in blocks {
                function.blocks[id].terminator.call_mut().expect("it ends in a call").fills_stack = true;
            }
        },
    );
    for function in given_structs(module) {
        let stack = &mut module.functions[function].stack;
        stack.is_open |= stack.indexes;
    }
}

fn given_structs(module: &Module) -> BTreeSet<FunctionId> {
    let calls = module.functions.values().flat_map(Function::calls).map(|(_, call)| call);
    let mut pending: Vec<&Callee> = calls.filter(|call| call.fills_stack).map(|call| &call.callee).collect();
    pending.extend(module.program.is_open().then_some(&Callee::Pointer));
    let mut given = BTreeSet::new();
    while let Some(callee) = pending.pop() {
        match callee {
            _ if !given.insert(callee) => {}
            Callee::Lifted(function) => pending.extend(module.functions[*function].tail_callees()),
            Callee::Pointer => pending.extend(&module.pointers.targets),
            Callee::Library(_) | Callee::Formatted(_) => {}
        }
    }
    let exported = module.exports.iter().filter(|symbol| module.library_signature(&symbol.name).stack);
    given
        .into_iter()
        .filter_map(Callee::lifted)
        .chain(exported.filter_map(|symbol| module.function_at(symbol.place)))
        .collect()
}

/// An argument is a word at the foot of the frame that the caller fills, and neither reads nor lends.
fn blocks_that_fill_stack(module: &Module, caller: &Function) -> Vec<BlockId> {
    let (isa, mut filled, mut read) = (module.isa, BTreeSet::new(), BTreeSet::new());
    let passed = isa.abi.arguments - SlotSet::from_iter(isa.abi.float_count);
    for operation in caller.operations() {
        let offset = |address: &Expr| operation.known.value(address).offset();
        // Any other register is pushed to save it, or to align the stack.
        let is_datum = |value: Value| match value {
            Value::Entry(slot) => passed.contains(slot),
            _ => value != Value::ReturnAddress,
        };
        filled.extend(operation.known_stores().filter(|&(_, value)| is_datum(value)).filter_map(|(to, _)| to.offset()));
        // A pop may serve only to take arguments off again.
        if !operation.written().contains(isa.abi.stack_pointer) {
            read.extend(operation.loads().iter().filter_map(|load| offset(&load.args[0])));
        }
    }
    for (block, _) in caller.calls() {
        let lent = isa.abi.integer_arguments.iter().filter_map(|&slot| block.known.get(slot).offset());
        lent.for_each(|offset| _ = filled.remove(&offset));
    }
    filled.extend(copied_blocks(module, caller).into_iter().filter_map(|(start, _)| start.offset()));
    let is_argument = |first: i64| filled.contains(&first) && !read.contains(&first);
    let fills_unfixed = caller.stack.is_dynamic && Filled::by(module, caller).bytes_from(None) > 0;
    let calls = caller.blocks.iter().filter(|(_, block)| matches!(block.terminator, Terminator::Call { .. }));
    calls
        .filter(|(_, block)| block.known.first_argument(isa).map_or(fills_unfixed, is_argument))
        .map(|(id, _)| id)
        .collect()
}
