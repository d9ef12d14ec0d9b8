//! Carries a fact about the registers forwards through a function.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, BlockId, Call, Function, Operation};

type ByBlock<T> = SecondaryMap<BlockId, T>;

pub trait Forward {
    type State: Copy + Default + PartialEq;

    /// `operation` is the one at `index` in `block`.
    fn operation(&self, state: Self::State, operation: &Operation, block: BlockId, index: usize) -> Self::State;

    /// `next` is where it returns to, unless it is a tail call.
    fn call(&self, state: Self::State, call: &Call, next: Option<BlockId>) -> Self::State;

    /// What more is known on the way from `block` to `next`.
    fn edge(&self, state: Self::State, _block: &Block, _next: BlockId) -> Self::State {
        state
    }

    fn join(a: Self::State, b: Self::State) -> Self::State;

    fn at_starts(&self, function: &Function, entry: Self::State) -> ByBlock<Self::State> {
        self.settle(function, entry).0.iter().map(|(id, state)| (id, state.unwrap_or_default())).collect()
    }

    /// What holds just before each terminator.
    fn at_exits(&self, function: &Function, entry: Self::State) -> ByBlock<Self::State> {
        self.settle(function, entry).1
    }

    fn settle(&self, function: &Function, entry: Self::State) -> (ByBlock<Option<Self::State>>, ByBlock<Self::State>) {
        let (mut starts, mut exits) = (ByBlock::<Option<Self::State>>::new(), ByBlock::new());
        starts[BlockId::ENTRY] = Some(entry);
        let mut pending = BTreeSet::from([BlockId::ENTRY]);
        while let Some(id) = pending.pop_first() {
            let (block, mut state) = (&function.blocks[id], starts[id].expect("it has been reached"));
            for (index, operation) in block.operations.iter().enumerate() {
                let after = self.operation(state, operation, id, index);
                state = if operation.may_skip() { Self::join(state, after) } else { after };
            }
            exits[id] = state;
            state = block.terminator.call().map_or(state, |call| self.call(state, call, block.terminator.onward()));
            for next in block.terminator.successors() {
                let state = self.edge(state, block, next);
                let joined = Some(starts[next].map_or(state, |old| Self::join(old, state)));
                pending.extend((std::mem::replace(&mut starts[next], joined) != joined).then_some(next));
            }
        }
        (starts, exits)
    }
}
