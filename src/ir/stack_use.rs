//! How much of the stack a function uses, and what becomes of addresses in it.
//!
//! Offsets count from the stack pointer on entry, so stack arguments lie above the return address.

use std::collections::BTreeSet;

use super::expressions::{slot_of, slots_read};
use super::known::{State, Value};
use super::operation::Operation;
use crate::effect::{Binary, Expr, Op, Statement};
use crate::isa::{Isa, Slot, SlotSet};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StackUse {
    pub lowest: i64,
    /// The end of the highest access at a fixed offset.
    pub highest: i64,
    pub highest_written: i64,
    /// The offsets that are loaded from, stored to, and used as values or indexed.
    pub loaded: BTreeSet<i64>,
    pub stored: BTreeSet<i64>,
    pub escaped: BTreeSet<i64>,
    /// Whether an address in the frame is used as a value.
    pub escapes: bool,
    /// Whether one may have an index added to it, and so need not lie in the object that it leads to.
    pub indexes: bool,
    /// Whether one lies below the stack pointer.
    pub reaches_below: bool,
    /// Whether it may read any number of stack arguments.
    pub is_open: bool,
    /// Whether it may come to them by an address that is not followed.
    pub strays: bool,
    /// Whether the stack pointer moves by amounts that are not fixed.
    pub is_dynamic: bool,
    /// Whether its own frame and its stack arguments must lie side by side.
    pub spans_arguments: bool,
    /// Whether it may follow saved frame pointers to the frames of its callers.
    pub walks_frames: bool,
}

impl StackUse {
    /// Whether anything but a fixed offset may lead into the frame.
    pub fn is_addressed(&self) -> bool {
        self.escapes || !self.escaped.is_empty()
    }

    /// Notes what `operation` does in `state`, and returns the state after it.
    pub fn follow(&mut self, isa: &Isa, state: &State, operation: &Operation) -> State {
        for statement in &operation.effect.statements {
            statement.expressions().for_each(|expr| self.note_parts(isa, state, expr));
            match statement {
                Statement::Set { reg, value, .. } => self.note_write(isa, state, slot_of(*reg), value),
                Statement::Store { address, value } => {
                    self.note_store(isa, state, address, value);
                    // Nothing is known of it once it is loaded again. A stack pointer that is stored is only a link.
                    self.indexes |=
                        state.value(value).is_in_frame() && !operation.written().contains(isa.abi.stack_pointer);
                }
                _ => {}
            }
        }
        let after = state.after(isa, operation);
        match after.height(isa) {
            Some(height) => self.lowest = self.lowest.min(height),
            None => self.is_dynamic = true,
        }
        after
    }

    /// The same for a call that changes the registers `changed`.
    pub fn follow_call(&mut self, isa: &Isa, state: &State, changed: SlotSet) -> State {
        if changed.contains(isa.abi.frame_pointer) && state.get(isa.abi.frame_pointer).is_in_frame() {
            self.note_stray(true);
            self.escapes = true;
        }
        state.after_call(isa, changed)
    }

    /// Joins `other` into `state`, notes what can no longer be followed, and says whether `state` changed.
    pub fn join(&mut self, isa: &Isa, state: &mut State, other: &State) -> bool {
        let abi = &isa.abi;
        for slot in
            [abi.stack_pointer, abi.frame_pointer].into_iter().filter(|&slot| state.get(slot) != other.get(slot))
        {
            for side in [&*state, other] {
                let Value::Frame(offset) = side.get(slot) else { continue };
                // Anywhere else, the frame pointer's register is an ordinary one.
                let is_anchor =
                    offset == abi.return_address_bytes || side.saved().get(&offset) == Some(&Value::Entry(slot));
                self.note_stray(slot == abi.stack_pointer || is_anchor);
                self.escapes = true;
                self.is_dynamic |= slot == abi.stack_pointer;
            }
        }
        state.join(other)
    }

    fn note_write(&mut self, isa: &Isa, state: &State, slot: Slot, value: &Expr) {
        let (abi, written) = (&isa.abi, state.value(value));
        let is_anchor = [abi.stack_pointer, abi.frame_pointer].contains(&slot);
        // A frame pointer may point at the first stack argument without ever reading it.
        let is_frame_pointer = slot == abi.frame_pointer && written == Value::Frame(abi.return_address_bytes);
        self.walks_frames |= !is_anchor && leads_to_callers(isa, state, value);
        if slot != abi.stack_pointer && !is_frame_pointer {
            self.note_escape(isa, state, written);
        }
        let is_followed = is_anchor && written.offset().is_some();
        self.escapes |= !is_followed && isa.register(slot).bits > 1 && uses_frame_address(state, value);
    }

    fn note_store(&mut self, isa: &Isa, state: &State, address: &Expr, value: &Expr) {
        let (place, stored, bytes) = (state.value(address), state.value(value), i64::from(value.ty.bits() / 8));
        self.note_access(isa, state, place, bytes);
        self.note_escape(isa, state, stored);
        self.walks_frames |= leads_to_callers(isa, state, value);
        self.escapes |= uses_frame_address(state, value);
        if let Value::Frame(offset) = place {
            self.stored.insert(offset);
            self.highest_written = self.highest_written.max(offset.saturating_add(bytes));
        }
        // Laid just below the stack arguments, the last argument register makes one array with them.
        let is_last_argument = isa.abi.integer_arguments.last().is_some_and(|&last| stored == Value::Entry(last));
        self.is_open |=
            is_last_argument && state.followed_store(isa, address, value) == Some(isa.abi.arguments_offset - bytes);
    }

    /// Notes the loads in `expr`, and the frame addresses that it does more to than add.
    fn note_parts(&mut self, isa: &Isa, state: &State, expr: &Expr) {
        expr.visit(&mut |part| match part.op {
            Op::Load => {
                let place = state.value(&part.args[0]);
                self.loaded.extend(place.offset());
                self.note_access(isa, state, place, i64::from(part.ty.bits() / 8));
            }
            Op::Select | Op::Insert(_) | Op::Splat | Op::Binary(Binary::And | Binary::Or) => {
                part.args.iter().for_each(|arg| self.note_escape(isa, state, state.value(arg)));
            }
            _ => {}
        });
    }

    fn note_access(&mut self, isa: &Isa, state: &State, place: Value, bytes: i64) {
        let Value::Frame(offset) = place else { return self.note_escape(isa, state, place) };
        self.lowest = self.lowest.min(offset);
        self.highest = self.highest.max(offset.saturating_add(bytes));
        let straddles = (offset.saturating_add(1)..offset.saturating_add(bytes)).contains(&isa.abi.arguments_offset);
        self.spans_arguments |= straddles;
        self.is_open |= straddles;
    }

    fn note_escape(&mut self, isa: &Isa, state: &State, value: Value) {
        let (Value::Frame(offset) | Value::Indexed(offset)) = value else { return };
        let height = state.height(isa).unwrap_or(self.lowest);
        self.escaped.insert(offset);
        self.indexes |= value == Value::Indexed(offset);
        self.reaches_below |= offset < height;
        self.is_open |= offset >= isa.abi.arguments_offset;
        // An address below the frame has had part of an index folded into it, and could lead anywhere.
        let is_below = offset < height.saturating_sub(isa.abi.red_zone);
        self.note_stray(is_below || (value == Value::Indexed(offset) && offset >= 0));
    }

    fn note_stray(&mut self, strays: bool) {
        self.is_open |= strays;
        self.strays |= strays;
    }
}

/// Whether `expr` is the frame pointer of this function or of its caller, where they form a chain.
fn leads_to_callers(isa: &Isa, state: &State, expr: &Expr) -> bool {
    let (slot, value) = (isa.abi.frame_pointer, state.value(expr));
    let Value::Frame(own) = state.get(slot) else { return false };
    let is_record = |offset: i64| {
        state.saved().get(&offset) == Some(&Value::Entry(slot))
            && state.saved().get(&offset.wrapping_add(8)) == Some(&Value::ReturnAddress)
    };
    // Stepping on from another address gives the end of the last array, which is the same place.
    let is_own =
        value == Value::Frame(own) && (slots_read(expr) - SlotSet::from_iter([slot, isa.abi.stack_pointer])).is_empty();
    // The pointer stands at the record of the two, or just above it.
    (is_own || value == Value::Entry(slot)) && (is_record(own) || is_record(own.wrapping_sub(16)))
}

/// Whether `expr` uses an address in the frame for more than to load from it.
fn uses_frame_address(state: &State, expr: &Expr) -> bool {
    match expr.op {
        Op::Read(reg) => state.get(slot_of(reg)).is_in_frame(),
        Op::Load => false,
        _ => expr.args.iter().any(|arg| uses_frame_address(state, arg)),
    }
}
