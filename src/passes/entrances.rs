//! Settles how each block is entered. Registers cross to a label through variables, so a block with one way in does
//! without.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, BlockId, Entrance, Function, Module, Operation, Terminator};

pub fn run(module: &mut Module) {
    module.change_each(|function| {
        let predecessors = function.predecessors();
        for id in function.blocks.keys() {
            function.blocks[id].entrance = entrance(function, &predecessors, id);
        }
    });
}

fn entrance(function: &Function, predecessors: &SecondaryMap<BlockId, Vec<BlockId>>, id: BlockId) -> Entrance {
    let block = &function.blocks[id];
    let only = predecessors[id].first().copied().filter(|_| predecessors[id].len() == 1 && id != BlockId::ENTRY);
    let runs_on = |from: BlockId| {
        let before = &function.blocks[from];
        from.as_u32() + 1 == id.as_u32() && !only_leaves(before) && before.terminator.onward() == Some(id)
    };
    match only.filter(|&from| !goes_on_twice(&function.blocks[from], id)) {
        _ if block.unwinding.is_some() => Entrance::Label,
        Some(_) if only_leaves(block) => Entrance::AtEdge,
        Some(from) if runs_on(from) => Entrance::Straight,
        _ if is_bare_switch(block) => Entrance::InRange,
        _ => Entrance::Label,
    }
}

/// Whether `block` does nothing but leave the function, or choose by a computed target.
fn only_leaves(Block { operations, terminator, .. }: &Block) -> bool {
    let is_choice = matches!(terminator, Terminator::Switch { .. } | Terminator::Dispatch { .. });
    operations.is_empty() && (is_choice || terminator.onward().is_none())
}

fn is_bare_switch(block: &Block) -> bool {
    block.operations.is_empty() && matches!(block.terminator, Terminator::Switch { .. })
}

/// A skip, and the test before a shared switch, go the onward way a second time.
fn goes_on_twice(block: &Block, next: BlockId) -> bool {
    block.terminator.onward() == Some(next)
        && (is_bare_switch(block) || block.operations.last().is_some_and(Operation::may_skip))
}
