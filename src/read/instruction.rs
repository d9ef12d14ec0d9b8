//! An instruction where it lies in a program.

use std::sync::Arc;

use super::form::Decoded;
use crate::isa::{RelocationRole, Slot, StandIn};
use crate::program::{Address, Place};

#[derive(Debug)]
pub struct Instruction {
    pub place: Place,
    pub length: i64,
    /// The instruction, with a stand-in value in each relocated field, or why it is refused.
    pub decoded: Result<Arc<Decoded>, String>,
    pub operands: Vec<AddressOperand>,
    /// Set if `decoded` only stands in for it.
    pub stand_in: Option<&'static StandIn>,
    /// For a stand-in's control register: the register that gets its old value, and whether that is only put back.
    pub old_control: Option<Slot>,
    pub is_undone: bool,
    /// A register that `decoded` names in place of the global or thread pointer, and what that holds.
    pub pointer_register: Option<(Slot, Address)>,
    /// What a stand-in adds to a thread pointer that is known only as the program runs.
    pub thread_distance: i64,
    /// Where the instruction lies that names its address: it may itself name only that one, which has the high part.
    pub namer: Place,
}

/// An immediate that stands for an address.
#[derive(Debug)]
pub struct AddressOperand {
    pub immediate: usize,
    pub role: RelocationRole,
    pub address: Address,
    /// Whether the thread pointer is taken off the address.
    pub is_thread_offset: bool,
}

impl Instruction {
    pub fn end(&self) -> Place {
        self.place.plus(self.length)
    }
}
