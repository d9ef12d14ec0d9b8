//! Writes one lifted function, a block at a time.

mod atomics;
mod calls;
mod cells;
mod continuations;
mod flow;
mod frame;
mod labels;
mod landing;
mod memory;
mod operations;
mod registers;
mod state;
mod unwinding;

use super::writer::Writer;
use crate::ir::{BlockId, Callee, FunctionId};
use state::FunctionWriter;

pub fn write(writer: &Writer, id: FunctionId) -> String {
    let entrance = writer.native_entrance(id);
    let (function, mut output) = (&writer.module.functions[id], FunctionWriter::new(writer, id, entrance));
    output.locate(function.entry);
    let parameters = match entrance {
        Some(entrance) => entrance.enter(&mut output.builder, &Callee::Lifted(id)),
        None => writer.parameters(&mut output.builder, function.signature),
    };
    let must_reroute = function
        .signature
        .shared
        .then(|| writer.enter_by_pointer(&mut output.builder, &Callee::Lifted(id), &parameters));
    output.return_address = parameters.get(&writer.isa().abi.return_address_slot()).cloned();
    parameters.into_iter().for_each(|(slot, value)| output.set(slot, value));
    output.allocate_landings();
    output.open_frame();
    // After the frame, whose `alloca` must be in the first block.
    if let Some(condition) = must_reroute.flatten() {
        writer.reroute_if(&mut output.builder, &condition, &writer.entry_name(&Callee::Lifted(id)));
    }
    output.follow(BlockId::ENTRY);
    function.blocks.keys().for_each(|block| output.block_in_turn(block));
    writer.define(id, output.builder)
}
