//! What the registers are known to hold at one point of a function.
//!
//! Offsets count from the stack pointer on entry. Only the low 64 bits of a register are followed.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::expressions::{ARGUMENTS, FRAME, slot_of};
use crate::effect::{Binary, Expr, Inputs, Op};
use crate::isa::{Isa, Slot, SlotSet};
use crate::program::{Place, Program};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Constant(u64),
    /// What a register held on entry.
    Entry(Slot),
    ReturnAddress,
    Frame(i64),
    /// This offset plus an index.
    Indexed(i64),
    Address(Place),
    Unknown,
}

/// Each operation has one, so it lists only what is known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// The registers that hold what they did on entry.
    untouched: SlotSet,
    others: Vec<(Slot, Value)>,
    /// Only saved registers are followed through memory: no pointer of the program's reaches them.
    saved: Arc<BTreeMap<i64, Value>>,
}

impl Value {
    pub fn is_worth_saving(self, isa: &Isa) -> bool {
        self == Value::ReturnAddress || matches!(self, Value::Entry(slot) if isa.abi.preserved.contains(slot))
    }

    pub fn place(self) -> Option<Place> {
        if let Value::Address(place) = self { Some(place) } else { None }
    }

    /// The same, where a plain number may be an address too.
    pub fn place_in(self, program: &Program) -> Option<Place> {
        self.place().or_else(|| program.place_numbered(self.constant()? as u64))
    }

    /// Its offset, if it is a fixed address in the frame.
    pub fn offset(self) -> Option<i64> {
        if let Value::Frame(offset) = self { Some(offset) } else { None }
    }

    pub fn constant(self) -> Option<i64> {
        if let Value::Constant(number) = self { Some(number as i64) } else { None }
    }

    pub fn is_in_frame(self) -> bool {
        matches!(self, Value::Frame(_) | Value::Indexed(_))
    }
}

impl State {
    /// `link` is the register that holds the return address, if one does.
    pub fn on_entry(isa: &Isa, link: Option<Slot>) -> State {
        let mut state = State { untouched: isa.slots(), ..State::default() };
        state.set(isa.abi.stack_pointer, Value::Frame(0));
        match link {
            Some(link) => state.set(link, Value::ReturnAddress),
            None => state.save(0, Value::ReturnAddress),
        }
        state
    }

    pub fn get(&self, slot: Slot) -> Value {
        if self.untouched.contains(slot) {
            return Value::Entry(slot);
        }
        self.others.iter().find(|(other, _)| *other == slot).map_or(Value::Unknown, |&(_, value)| value)
    }

    pub(super) fn set(&mut self, slot: Slot, value: Value) {
        self.forget(SlotSet::of(slot));
        match value {
            Value::Unknown | Value::Indexed(_) => {}
            _ if value == Value::Entry(slot) => self.untouched.insert(slot),
            _ => self.others.push((slot, value)),
        }
    }

    pub(super) fn forget(&mut self, slots: SlotSet) {
        self.untouched = self.untouched - slots;
        self.others.retain(|(slot, _)| !slots.contains(*slot));
    }

    /// The offset of the stack pointer, if it is fixed.
    pub fn height(&self, isa: &Isa) -> Option<i64> {
        self.get(isa.abi.stack_pointer).offset()
    }

    /// Where the stack arguments of a call from here start, if that is fixed.
    pub fn first_argument(&self, isa: &Isa) -> Option<i64> {
        Some(self.height(isa)?.wrapping_add(isa.abi.arguments_offset - isa.abi.return_address_bytes))
    }

    /// By offset.
    pub fn saved(&self) -> &BTreeMap<i64, Value> {
        &self.saved
    }

    pub(super) fn save(&mut self, offset: i64, value: Value) {
        Arc::make_mut(&mut self.saved).insert(offset, value);
    }

    pub(super) fn overwrite(&mut self, offset: i64, bytes: i64) {
        self.keep_saves(|saved, _| saved.saturating_add(8) <= offset || offset.saturating_add(bytes) <= saved);
    }

    fn keep_saves(&mut self, is_kept: impl Fn(i64, Value) -> bool) {
        if !self.saved.iter().all(|(&offset, &value)| is_kept(offset, value)) {
            Arc::make_mut(&mut self.saved).retain(|&offset, &mut value| is_kept(offset, value));
        }
    }

    pub fn holds_return_address(&self, isa: &Isa) -> bool {
        isa.abi.link_register.map(|link| self.get(link)).or(self.saved.get(&0).copied()) == Some(Value::ReturnAddress)
    }

    /// Keeps what both states agree on, and says whether that changed anything.
    pub fn join(&mut self, other: &State) -> bool {
        let size = |state: &State| (state.untouched, state.others.len(), state.saved.len());
        let before = size(self);
        self.untouched = self.untouched & other.untouched;
        self.others.retain(|&(slot, value)| other.get(slot) == value);
        self.keep_saves(|offset, value| other.saved.get(&offset) == Some(&value));
        size(self) != before
    }

    pub fn value(&self, expr: &Expr) -> Value {
        use Value::*;
        if let Some(constant) = expr.eval(self) {
            return Constant(constant as u64);
        }
        match expr.op {
            _ if expr.ty.bits() < 64 => Unknown,
            Op::Read(reg) => self.get(slot_of(reg)),
            FRAME | ARGUMENTS => Frame(0),
            Op::Load => match self.value(&expr.args[0]) {
                Frame(offset) => self.saved.get(&offset).copied().unwrap_or(Unknown),
                _ => Unknown,
            },
            Op::Binary(op @ (Binary::Add | Binary::Sub)) if !expr.ty.is_vector() => {
                let (a, b) = (self.value(&expr.args[0]), self.value(&expr.args[1]));
                let (base, other) = if op == Binary::Add && b.is_in_frame() { (b, a) } else { (a, b) };
                let moved = |offset: i64, by: u64| {
                    offset.wrapping_add(if op == Binary::Add { by } else { by.wrapping_neg() } as i64)
                };
                match (base, other) {
                    (Frame(offset), Constant(by)) => Frame(moved(offset, by)),
                    (Indexed(offset), Constant(by)) => Indexed(moved(offset, by)),
                    (Frame(offset) | Indexed(offset), _) => Indexed(offset),
                    _ => Unknown,
                }
            }
            _ => Unknown,
        }
    }
}

impl Inputs for State {
    fn leaf(&self, leaf: Op) -> Option<u128> {
        let Op::Read(reg) = leaf else { return None };
        if let Value::Constant(value) = self.get(slot_of(reg)) { Some(value.into()) } else { None }
    }
}
