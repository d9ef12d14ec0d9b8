//! Spells an instruction for a reader, with names where it has addresses.

use crate::ir::Operation;
use crate::program::{Address, Program};
use crate::read::{Decoded, Instruction};

/// A relocated field holds only a stand-in, and a jump's holds a distance, so their numbers would mislead.
pub fn disassembly(program: &Program, instruction: &Instruction, decoded: &Decoded, operation: &Operation) -> String {
    decoded.text_with(|immediate| {
        let relocated = instruction.operands.iter().find(|operand| operand.immediate == immediate);
        // A jump's other numbers, such as the bit that it tests, come before its target.
        let destination = operation.destination().filter(|_| immediate + 1 == decoded.immediates.len());
        let address = relocated.map(|operand| &operand.address).or(destination)?;
        Some(format!("<{}>", name_of(program, address)))
    })
}

fn name_of(program: &Program, address: &Address) -> String {
    let (name, offset) = match address {
        Address::SlotOf(inner) => return format!("slot of {}", name_of(program, inner)),
        Address::ThreadPointer => ("thread pointer", 0),
        Address::Cell(cell) => (cell.name(), 0),
        Address::External { name, offset } => (&**name, *offset),
        Address::Defined(place) | Address::Label(place) => match program.symbols.at(*place) {
            [symbol, ..] => (&*symbol.name, 0),
            [] => (&*program.section_of(*place).name, place.offset),
        },
    };
    let sign = if offset < 0 { '-' } else { '+' };
    if offset == 0 { name.to_owned() } else { format!("{name}{sign}{:#x}", offset.unsigned_abs()) }
}
