//! Which blocks get a label. Registers cross to one through variables, so a block with one way in does without.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashSet;

use crate::ir::{Block, BlockId, Function, Operation, Terminator};
use crate::llvm::quoted;
use crate::program::Program;

pub type Labels = PrimaryMap<BlockId, Label>;

#[derive(PartialEq)]
pub enum Label {
    Named(String),
    /// It is written straight after the block before it.
    Next,
    /// It only leaves or chooses, and is written at the edge that leads to it.
    AtEdge,
}

pub fn labels(program: &Program, function: &Function) -> Labels {
    let (predecessors, mut used) = (function.predecessors(), FxHashSet::default());
    let is_at_edge = |id: BlockId| {
        let Block { operations, terminator, .. } = &function.blocks[id];
        let is_choice = matches!(terminator, Terminator::Switch { .. } | Terminator::Dispatch { .. });
        operations.is_empty() && (is_choice || terminator.onward().is_none())
    };
    let label = |(id, block): (BlockId, &Block)| {
        let only = predecessors[id].first().copied().filter(|_| predecessors[id].len() == 1 && id != BlockId::ENTRY);
        // A skip, and the test before a shared table, go the onward way a second time.
        let is_left_twice = |from: BlockId| {
            let Block { operations, terminator, .. } = &function.blocks[from];
            let is_shared_table = operations.is_empty() && matches!(terminator, Terminator::Switch { .. });
            terminator.onward() == Some(id) && (is_shared_table || operations.last().is_some_and(Operation::may_skip))
        };
        match only.filter(|&from| !is_left_twice(from)) {
            Some(_) if is_at_edge(id) => Label::AtEdge,
            Some(from)
                if from.as_u32() + 1 == id.as_u32()
                    && !is_at_edge(from)
                    && function.blocks[from].terminator.onward() == Some(id) =>
            {
                Label::Next
            }
            _ => Label::Named(
                source_name(program, function, block)
                    .filter(|name| used.insert(name.clone()))
                    .unwrap_or_else(|| format!("line{}.{}", program.origin(block.start).1, id.as_u32())),
            ),
        }
    };
    function.blocks.iter().map(label).collect()
}

/// Names are unique only within a file, and must keep clear of the function's own.
fn source_name(program: &Program, function: &Function, block: &Block) -> Option<String> {
    let is_in_same_file = program.section_of(block.start).source == program.section_of(function.entry).source;
    // An assembler calls all the labels that it makes up by one name, with a space in it.
    let symbol =
        program.symbols.at(block.start).first().filter(|symbol| is_in_same_file && !symbol.name.contains(' '))?;
    Some(quoted(if symbol.is_temporary { symbol.name.clone() } else { format!("at.{}", symbol.name) }))
}
