//! Follows the stack pointer, and the saving and restoring of registers, through a function.
//!
//! Offsets count from the stack pointer on entry. Only the low 64 bits of a register are followed.

use std::collections::{BTreeMap, BTreeSet};

use super::step::{Step, slot_of, slots_read};
use crate::effect::{Binary, Expr, Inputs, Op, Statement, Ty, Upper};
use crate::isa::{Isa, Slot, SlotSet};
use crate::read::{Address, Place};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Constant(u64),
    /// What a register held on entry.
    Entry(Slot),
    ReturnAddress,
    Frame(i64),
    /// This offset plus an index.
    Indexed(i64),
    /// The address of a place: its section and offset.
    Address(u32, i64),
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    registers: Vec<Value>,
    /// Only saved registers are followed through memory: no pointer of the program's reaches them.
    saved: BTreeMap<i64, Value>,
}

/// How much of the stack a function uses.
#[derive(Clone, Debug, Default)]
pub struct Extent {
    pub lowest: i64,
    /// The end of the highest access at a fixed offset. Stack arguments lie above the return address.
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
    pub open: bool,
    /// Whether it may come to them by an address that is not followed.
    pub strays: bool,
    /// Whether the stack pointer moves by amounts that are not fixed.
    pub dynamic: bool,
    /// Whether its own frame and its stack arguments must lie side by side.
    pub spans_arguments: bool,
    /// Whether it may follow saved frame pointers to the frames of its callers.
    pub walks_frames: bool,
}

impl Value {
    pub fn is_worth_saving(self, isa: &Isa) -> bool {
        self == Value::ReturnAddress || matches!(self, Value::Entry(slot) if isa.abi.preserved.contains(slot))
    }

    pub fn place(self) -> Option<Place> {
        if let Value::Address(section, offset) = self {
            Some(Place { section: section as usize, offset })
        } else {
            None
        }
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
        let mut state = State { registers: isa.slots().iter().map(Value::Entry).collect(), saved: BTreeMap::new() };
        state.set(isa.abi.stack_pointer, Value::Frame(0));
        match link {
            Some(link) => state.set(link, Value::ReturnAddress),
            None => _ = state.saved.insert(0, Value::ReturnAddress),
        }
        state
    }

    pub fn get(&self, slot: Slot) -> Value {
        self.registers[usize::from(slot)]
    }

    fn set(&mut self, slot: Slot, value: Value) {
        self.registers[usize::from(slot)] = value;
    }

    /// The offset of the stack pointer, if it is fixed.
    pub fn height(&self, isa: &Isa) -> Option<i64> {
        self.get(isa.abi.stack_pointer).offset()
    }

    pub fn has_saved(&self, offset: i64) -> bool {
        self.saved.contains_key(&offset)
    }

    pub fn holds_return_address(&self, isa: &Isa) -> bool {
        isa.abi.link_register.map(|link| self.get(link)).or(self.saved.get(&0).copied()) == Some(Value::ReturnAddress)
    }

    /// Whether `step` runs over the only copy of the return address, as opposed to replacing it on purpose.
    /// Compilers unroll loops past the end of an array, on paths that the program never takes.
    pub fn is_overrun_by(&self, isa: &Isa, step: &Step) -> bool {
        let is_live = |offset: i64| self.height(isa).is_some_and(|height| offset >= height);
        let mut slots = self.saved.iter().filter(|&(&offset, &value)| value == Value::ReturnAddress && is_live(offset));
        let slot = match isa.abi.link_register {
            Some(link) => slots.next().filter(|_| slots.next().is_none() && self.get(link) != Value::ReturnAddress),
            None => slots.next_back(),
        };
        let Some((&slot, _)) = slot else { return false };
        step.stores().any(|(address, value)| {
            let (Value::Frame(offset), bytes) = (self.value(address), i64::from(value.ty.bits() / 8)) else {
                return false;
            };
            let overlaps = offset < slot + 8 && slot < offset.saturating_add(bytes);
            overlaps && (offset, bytes) != (slot, 8) && slots_read(address).len() == 1 && !step.is_atomic()
        })
    }

    /// Notes what can no longer be followed once this state is joined with `other`.
    pub fn note_losses(&self, isa: &Isa, other: &State, extent: &mut Extent) {
        let abi = &isa.abi;
        for slot in [abi.stack_pointer, abi.frame_pointer].into_iter().filter(|&slot| self.get(slot) != other.get(slot))
        {
            for state in [self, other] {
                let Value::Frame(offset) = state.get(slot) else { continue };
                // Anywhere else, the frame pointer's register is an ordinary one.
                let is_anchor =
                    offset == abi.return_address_bytes || state.saved.get(&offset) == Some(&Value::Entry(slot));
                extent.note_stray(slot == abi.stack_pointer || is_anchor);
                extent.escapes = true;
            }
        }
    }

    /// Keeps what both states agree on, and says whether that changed anything.
    pub fn join(&mut self, other: &State) -> bool {
        let n_saved = self.saved.len();
        self.saved.retain(|offset, value| other.saved.get(offset) == Some(value));
        let mut changed = self.saved.len() != n_saved;
        for (mine, theirs) in self.registers.iter_mut().zip(&other.registers) {
            if mine != theirs && *mine != Value::Unknown {
                (*mine, changed) = (Value::Unknown, true);
            }
        }
        changed
    }

    /// The state once a callee that changes `modified` has returned.
    pub fn after_call(&mut self, isa: &Isa, modified: SlotSet, extent: &mut Extent) {
        let frame_pointer = isa.abi.frame_pointer;
        if modified.contains(frame_pointer) && self.get(frame_pointer).is_in_frame() {
            extent.note_stray(true);
            extent.escapes = true;
        }
        modified.iter().for_each(|slot| self.set(slot, Value::Unknown));
        if let Some(height) = self.height(isa) {
            self.set(isa.abi.stack_pointer, Value::Frame(height.wrapping_add(isa.abi.return_address_bytes)));
        }
    }

    pub fn after(&self, isa: &Isa, step: &Step, extent: &mut Extent) -> State {
        let (abi, mut after) = (&isa.abi, self.clone());
        for statement in &step.effect.statements {
            statement.expressions().for_each(|expr| self.measure(isa, expr, extent));
            match statement {
                Statement::Set { reg, upper, value } => {
                    let (slot, bits) = (slot_of(*reg), value.ty.bits());
                    let written = match (self.value(value), after.get(slot)) {
                        // A wider register's upper half is not followed, so it cannot count as constant.
                        (Value::Constant(_), _) if isa.register(slot).bits > 64 => Value::Unknown,
                        _ if *upper != Upper::Keep
                            && let Some(place) = self.place(step, value) =>
                        {
                            Value::Address(place.section as u32, place.offset)
                        }
                        (whole, _) if bits >= 64 => whole,
                        (Value::Constant(low), Value::Constant(old)) => {
                            Value::Constant(upper.write(old.into(), 64, low.into(), bits) as u64)
                        }
                        (Value::Constant(low), _) if *upper != Upper::Keep => {
                            Value::Constant(upper.write(0, 64, low.into(), bits) as u64)
                        }
                        _ => Value::Unknown,
                    };
                    // A frame pointer may point at the first stack argument without ever reading it.
                    let is_frame_pointer =
                        slot == abi.frame_pointer && written == Value::Frame(abi.return_address_bytes);
                    let is_copy = ![abi.stack_pointer, abi.frame_pointer].contains(&slot);
                    extent.walks_frames |= is_copy && self.leads_to_callers(isa, written);
                    if slot != abi.stack_pointer && !is_frame_pointer {
                        self.note_escape(isa, extent, written);
                    }
                    let is_followed =
                        matches!(written, Value::Frame(_)) && [abi.stack_pointer, abi.frame_pointer].contains(&slot);
                    extent.escapes |= !is_followed && isa.register(slot).bits > 1 && self.uses_frame_address(value);
                    after.set(slot, if matches!(written, Value::Indexed(_)) { Value::Unknown } else { written });
                }
                Statement::Unknown(reg) => after.set(slot_of(*reg), Value::Unknown),
                Statement::Store { address, value } => {
                    let (place, stored, bytes) =
                        (self.value(address), self.value(value), i64::from(value.ty.bits() / 8));
                    self.note_access(isa, extent, place, bytes);
                    self.note_escape(isa, extent, stored);
                    // Nothing is known of it once it is loaded again. A stack pointer that is stored is only a link.
                    extent.indexes |= stored.is_in_frame() && !step.written().contains(abi.stack_pointer);
                    extent.walks_frames |= self.leads_to_callers(isa, stored);
                    extent.escapes |= self.uses_frame_address(value);
                    extent.note_store(place, bytes);
                    // An index may be constant on only the first path that is followed, and out of bounds there.
                    if slots_read(address).len() == 1 || stored.is_worth_saving(isa) {
                        after.store(isa, place, stored, bytes, extent);
                    }
                }
                _ => {}
            }
        }
        if step.may_skip() {
            after.join(self);
        }
        match after.height(isa) {
            Some(height) => extent.lowest = extent.lowest.min(height),
            None => extent.dynamic = true,
        }
        after
    }

    /// Whether `value` is the frame pointer of this function or of its caller, where they form a chain.
    fn leads_to_callers(&self, isa: &Isa, value: Value) -> bool {
        let slot = isa.abi.frame_pointer;
        let Value::Frame(own) = self.get(slot) else { return false };
        let is_record = |offset: i64| {
            self.saved.get(&offset) == Some(&Value::Entry(slot))
                && self.saved.get(&offset.wrapping_add(8)) == Some(&Value::ReturnAddress)
        };
        // The pointer stands at the record of the two, or just above it.
        [Value::Frame(own), Value::Entry(slot)].contains(&value) && (is_record(own) || is_record(own.wrapping_sub(16)))
    }

    fn store(&mut self, isa: &Isa, place: Value, stored: Value, bytes: i64, extent: &mut Extent) {
        let Value::Frame(offset) = place else { return };
        self.saved.retain(|&saved, _| saved + 8 <= offset || offset.saturating_add(bytes) <= saved);
        if stored.is_worth_saving(isa) && bytes >= 8 {
            self.saved.insert(offset, stored);
        }
        // Laid just below the stack arguments, the last argument register makes one array with them.
        let is_last_argument = isa.abi.integer_arguments.last().is_some_and(|&last| stored == Value::Entry(last));
        extent.open |= is_last_argument && offset + bytes == isa.abi.arguments_offset;
    }

    pub fn value(&self, expr: &Expr) -> Value {
        use Value::*;
        if let Some(constant) = expr.eval(self) {
            return Constant(constant as u64);
        }
        match expr.op {
            _ if expr.ty.bits() < 64 => Unknown,
            Op::Read(reg) => self.get(slot_of(reg)),
            Op::Load => match self.value(&expr.args[0]) {
                Frame(offset) => self.saved.get(&offset).copied().unwrap_or(Unknown),
                _ => Unknown,
            },
            Op::Binary(op @ (Binary::Add | Binary::Sub)) if !expr.ty.is_vector() => {
                let (a, b) = (self.value(&expr.args[0]), self.value(&expr.args[1]));
                let (base, other) =
                    if op == Binary::Add && matches!(b, Frame(_) | Indexed(_)) { (b, a) } else { (a, b) };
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

    /// The place that `expr`, a part of `step`, is the address of.
    pub fn place(&self, step: &Step, expr: &Expr) -> Option<Place> {
        match (expr.op, &expr.args[..]) {
            (Op::Immediate(index), _) => match step.addresses[usize::from(index)] {
                Address::Defined(place) => Some(place),
                _ => None,
            },
            _ if expr.ty != Ty::I64 => None,
            (Op::Read(reg), _) => self.get(slot_of(reg)).place(),
            (Op::Binary(Binary::Add), [a, b]) => [(a, b), (b, a)]
                .into_iter()
                .find_map(|(base, distance)| Some(self.place(step, base)?.plus(distance.eval(self)? as i64))),
            _ => None,
        }
    }

    /// Whether `expr` uses an address in the frame for more than to load from it.
    fn uses_frame_address(&self, expr: &Expr) -> bool {
        match expr.op {
            Op::Read(reg) => self.get(slot_of(reg)).is_in_frame(),
            Op::Load => false,
            _ => expr.args.iter().any(|arg| self.uses_frame_address(arg)),
        }
    }

    /// Notes the loads in `expr`, and the frame addresses that it does more to than add.
    fn measure(&self, isa: &Isa, expr: &Expr, extent: &mut Extent) {
        expr.visit(&mut |part| match part.op {
            Op::Load => {
                let place = self.value(&part.args[0]);
                extent.loaded.extend(place.offset());
                self.note_access(isa, extent, place, i64::from(part.ty.bits() / 8));
            }
            Op::Select | Op::Insert(_) | Op::Splat | Op::Binary(Binary::And | Binary::Or) => {
                part.args.iter().for_each(|arg| self.note_escape(isa, extent, self.value(arg)));
            }
            _ => {}
        });
    }

    fn note_access(&self, isa: &Isa, extent: &mut Extent, place: Value, bytes: i64) {
        match place {
            Value::Frame(offset) => {
                extent.lowest = extent.lowest.min(offset);
                extent.highest = extent.highest.max(offset.saturating_add(bytes));
                let straddles =
                    (offset.saturating_add(1)..offset.saturating_add(bytes)).contains(&isa.abi.arguments_offset);
                extent.spans_arguments |= straddles;
                extent.open |= straddles;
            }
            _ => self.note_escape(isa, extent, place),
        }
    }

    fn note_escape(&self, isa: &Isa, extent: &mut Extent, value: Value) {
        let (Value::Frame(offset) | Value::Indexed(offset)) = value else { return };
        let height = self.height(isa).unwrap_or(extent.lowest);
        extent.escaped.insert(offset);
        extent.indexes |= value == Value::Indexed(offset);
        extent.reaches_below |= offset < height;
        extent.open |= offset >= isa.abi.arguments_offset;
        // An address below the frame has had part of an index folded into it, and could lead anywhere.
        let is_below = offset < height.saturating_sub(isa.abi.red_zone);
        extent.note_stray(is_below || (value == Value::Indexed(offset) && offset >= 0));
    }
}

impl Inputs for State {
    fn leaf(&self, leaf: Op) -> Option<u128> {
        let Op::Read(reg) = leaf else { return None };
        if let Value::Constant(value) = self.get(slot_of(reg)) { Some(value.into()) } else { None }
    }
}

impl Extent {
    /// Whether anything but a fixed offset may lead into the frame.
    pub fn is_addressed(&self) -> bool {
        self.escapes || !self.escaped.is_empty()
    }

    fn note_stray(&mut self, strays: bool) {
        self.open |= strays;
        self.strays |= strays;
    }

    fn note_store(&mut self, place: Value, bytes: i64) {
        if let Value::Frame(offset) = place {
            self.stored.insert(offset);
            self.highest_written = self.highest_written.max(offset.saturating_add(bytes));
        }
    }
}
