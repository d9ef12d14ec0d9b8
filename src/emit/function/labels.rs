//! The names of the blocks that get a label.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::ir::{Block, BlockId, Function};
use crate::llvm::quoted;
use crate::program::{Place, Program};

pub type Labels = SecondaryMap<BlockId, String>;

pub fn labels(program: &Program, function: &Function) -> Labels {
    let (mut labels, mut used) = (Labels::new(), FxHashSet::default());
    for (id, block) in function.blocks.iter().filter(|(_, block)| block.entrance.is_label()) {
        labels[id] = source_name(program, function, block)
            .filter(|name| used.insert(name.clone()))
            .unwrap_or_else(|| format!("{}.{}", position(program, block.start), id.as_u32()));
    }
    labels
}

fn position(program: &Program, place: Place) -> String {
    let (source, line) = program.origin(place);
    match program.image_at(place) {
        Some(image) => format!("at{:x}", image.address_of(place)),
        None if source.is_object => format!("offset{:x}", place.offset),
        None => format!("line{line}"),
    }
}

/// Names are unique only within a file, and must keep clear of the function's own.
fn source_name(program: &Program, function: &Function, block: &Block) -> Option<String> {
    let is_in_same_file = program.section_of(block.start).source == program.section_of(function.entry).source;
    // An assembler calls all the labels that it makes up by one name, with a space in it.
    let symbol =
        program.symbols.at(block.start).first().filter(|symbol| is_in_same_file && !symbol.name.contains(' '))?;
    Some(quoted(if symbol.is_temporary { symbol.name.clone() } else { format!("at.{}", symbol.name) }))
}
