//! The global and thread pointers, where an ISA keeps them in registers that no probe may change.
//!
//! A linker makes instructions that read them. Such an instruction is checked with another register in that place.

use super::disassemble::decode;
use super::form::Decoded;
use crate::isa::{Cell, Class, Isa, Slot};
use crate::program::{Address, Program};

pub fn names_pointer_register(isa: &Isa, decoded: &Decoded) -> bool {
    let mut names =
        isa.description.linked.iter().flat_map(|linked| [&linked.global_pointer, &linked.thread_pointer]).flatten();
    names.any(|name| decoded.form.split(' ').any(|word| word == name))
}

/// `decoded` with a register that it does not name in place of such a pointer, that register, and what it stands for.
pub fn renamed(program: &Program, decoded: &Decoded) -> Option<(Decoded, Slot, Address)> {
    let (isa, image, linked) = (program.isa, program.image.as_ref()?, program.isa.description.linked.as_ref()?);
    let words: Vec<&str> = decoded.form.split(' ').collect();
    let position = |name: &Option<String>| words.iter().position(|word| Some(*word) == name.as_deref());
    let (position, address) = match (position(&linked.global_pointer), position(&linked.thread_pointer)) {
        (Some(position), None) if image.is_static => (position, Address::Cell(Cell::GlobalPointer)),
        (Some(position), None) => (position, Address::Defined(image.global_pointer?)),
        (None, Some(position)) => (position, Address::ThreadPointer),
        _ => return None,
    };
    let operand = words[..position].iter().filter(|word| word.contains(":r")).count();
    // Each time that it is named takes one flipped bit.
    let (bits, is_twice) = (0..8 * decoded.bytes.len(), words[position + 1..].contains(&words[position]));
    let mut flips = bits.flat_map(|bit| (if is_twice { 0..bit } else { bit..bit + 1 }).map(move |other| [bit, other]));
    flips.find_map(|flipped| {
        let mut bytes = decoded.bytes.clone();
        flipped[..1 + usize::from(is_twice)].iter().for_each(|bit| bytes[bit / 8] ^= 1 << (bit % 8));
        let other = decode(isa, &bytes).filter(|other| other.role.has_effect() && other.bytes.len() == bytes.len())?;
        let slot = *other.registers.get(operand)?;
        let is_spare = isa.register(slot).class == Class::Integer
            && slot != isa.abi.stack_pointer
            && !decoded.slots().contains(slot);
        let is_same = other.text.replace(&isa.register(slot).name, words[position]) == decoded.text;
        (is_spare && is_same).then(|| (other, slot, address.clone()))
    })
}
