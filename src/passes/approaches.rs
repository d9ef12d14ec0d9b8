//! Finds the last test before each of a static executable's system calls. A signal that comes from there on is shown
//! that call as its program counter.
//!
//! A C library tests for cancellation there. Its handler goes by the program counter to tell whether the test is past.

use crate::ir::{BlockId, Function, Kind, Module, Terminator};
use crate::program::Place;

pub fn run(module: &mut Module) {
    if module.program.is_static() {
        module.change_each(|function| {
            for id in function.blocks.keys() {
                function.blocks[id].approaches = approached(function, id);
            }
        });
    }
}

fn approached(function: &Function, from: BlockId) -> Option<Place> {
    let Terminator::Branch { taken, otherwise } = function.blocks[from].terminator else { return None };
    let mut next = [otherwise, taken].into_iter().flat_map(|id| &function.blocks[id].operations);
    next.find(|operation| operation.kind == Kind::SystemCall).map(|call| call.span.start)
}
