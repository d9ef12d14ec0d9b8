//! Works out what each register is known to hold before each operation, and with that how the stack is used.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use crate::ir::{BlockId, Function, Module, StackUse, State, Terminator};

pub fn run(module: &mut Module) {
    let isa = module.isa;
    module.find_and_apply(
        |module, function| on_entry_to_blocks(module, &module.functions[function]),
        |function, (mut states, mut stack)| {
            // Offsets that held on only the first path to an operation must not size the frame.
            (stack.lowest, stack.highest, stack.highest_written) = (0, 0, 0);
            for (id, block) in &mut function.blocks {
                let mut state = states[id].take().unwrap_or_default();
                for operation in &mut block.operations {
                    let after = stack.follow(isa, &state, operation);
                    operation.known = std::mem::replace(&mut state, after);
                }
                block.known = state;
            }
            function.stack = stack;
        },
    );
}

fn on_entry_to_blocks(module: &Module, function: &Function) -> (SecondaryMap<BlockId, Option<State>>, StackUse) {
    let (isa, mut stack, mut states) = (module.isa, StackUse::default(), SecondaryMap::<_, Option<State>>::new());
    states[BlockId::ENTRY] = Some(State::on_entry(isa, function.odd_link.or(isa.abi.link_register)));
    let mut pending = BTreeSet::from([BlockId::ENTRY]);
    while let Some(id) = pending.pop_first() {
        let (block, first) = (&function.blocks[id], states[id].clone().expect("it has been reached"));
        let mut state = block.operations.iter().fold(first, |state, operation| stack.follow(isa, &state, operation));
        if let Terminator::Call { call, .. } = &block.terminator {
            state = stack.follow_call(isa, &state, module.changed_by(call));
        }
        for next in block.terminator.successors() {
            let is_first = states[next].is_none();
            if stack.join(isa, states[next].get_or_insert_with(|| state.clone()), &state) || is_first {
                pending.insert(next);
            }
        }
    }
    (states, stack)
}
