//! Writes one lifted function, a block at a time.

mod atomics;
mod calls;
mod flow;
mod frame;
mod labels;
mod landing;
mod memory;
mod operations;
mod registers;
mod state;

use super::boundary::Entrance;
use super::builder::Builder;
use super::writer::Writer;
use crate::ir::{BlockId, Callee, FunctionId};
use state::FunctionWriter;

pub fn write(writer: &Writer, id: FunctionId) -> String {
    writer.define(id, body(writer, id, writer.native_entrance(id)))
}

/// The same under another name, for lifted code alone to call.
pub fn write_as(writer: &Writer, id: FunctionId, global: &str) -> String {
    writer.define_internal(id, global, body(writer, id, None))
}

fn body(writer: &Writer, id: FunctionId, entrance: Option<Entrance>) -> Builder {
    let (function, mut output) = (&writer.module.functions[id], FunctionWriter::new(writer, id, entrance));
    output.locate(function.entry);
    let parameters = match entrance {
        Some(entrance) => entrance.enter(&mut output.builder, &Callee::Lifted(id)),
        None => writer.parameters(&mut output.builder, function.signature),
    };
    if function.signature.shared {
        writer.enter_by_pointer(&mut output.builder, &Callee::Lifted(id), &parameters);
    }
    output.return_address = parameters.get(&writer.isa().abi.return_address_slot()).cloned();
    parameters.into_iter().for_each(|(slot, value)| output.set(slot, value));
    output.allocate_landings();
    output.open_frame();
    output.follow(BlockId::ENTRY);
    function.blocks.keys().for_each(|block| output.block_in_turn(block));
    output.builder
}
