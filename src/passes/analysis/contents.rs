//! What each register may hold at a call or a return: where the value came from, and how wide it is.

use std::ops::{BitOr, Index, IndexMut};

use super::forward::Forward;
use super::idle::Idle;
use crate::effect::{Binary, Cast, Expr, Op, Statement, Ty, Upper};
use crate::ir::{BlockId, Call, Callee, Demand, Function, Module, Operation, Terminator, slot_of, slots_read};
use crate::isa::{Class, Slot, SlotSet};

/// Each of these holds of a register if it does on any path.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// Nothing of use.
    Junk,
    /// The same, since a library function or a call through a pointer has had its way with it.
    Lost,
    /// What may be an argument of the function, still in its place.
    Entry,
    /// A value that nothing in the function uses.
    Meant,
    /// A value made for some use in the function.
    Used,
    /// A callee's result.
    Returned,
    /// Whatever an import with no prototype left there.
    Unseen,
    /// A value of up to 32 bits.
    Narrow,
    Wide,
    /// A value whose width nothing shows.
    Open,
    /// The outcome of work on several lanes.
    Vector,
    /// A byte, under bits that mean nothing.
    Byte,
    /// The same, where the byte may be more than 0 or 1.
    Char,
    /// Whether the function has read what it found there at no more than 32 bits, and at more. No write undoes these.
    FoundNarrow,
    FoundWide,
}

use Content::*;

const WIDTHS: [Content; 5] = [Narrow, Wide, Vector, Byte, Char];

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Contents([SlotSet; FoundWide as usize + 1]);

/// Follows the contents through one function.
pub struct Follow<'a> {
    pub module: &'a Module<'a>,
    pub idle: &'a Idle,
    /// What a call through a pointer may return, if it goes to lifted code.
    pub by_pointer: SlotSet,
}

impl Contents {
    pub fn on_entry(module: &Module) -> Contents {
        let (mut contents, arguments) = (Contents::default(), module.followed_arguments());
        (contents[Junk], contents[Entry]) = (module.isa.slots() - arguments, arguments);
        contents
    }

    /// The registers that the function itself, or a callee that is known, has put something in.
    pub fn filled(&self) -> SlotSet {
        self[Meant] | self[Used] | self[Returned]
    }

    pub fn only_vectors(&self) -> SlotSet {
        self[Vector] - self[Narrow] - self[Wide] - self[Open]
    }

    fn replace(&mut self, slots: SlotSet, with: impl IntoIterator<Item = Content>) {
        self.0[..FoundNarrow as usize].iter_mut().for_each(|set| *set = *set - slots);
        with.into_iter().for_each(|content| self[content] |= slots);
    }

    /// Those of `some` that hold of any of `slots`.
    fn of(self, slots: SlotSet, some: &[Content]) -> Vec<Content> {
        some.iter().copied().filter(|&content| !(self[content] & slots).is_empty()).collect()
    }

    fn note_reads(&mut self, untouched: SlotSet, expr: &Expr) {
        expr.visit(&mut |part| {
            if let Op::Read(reg) = part.op
                && untouched.contains(slot_of(reg))
            {
                self[if part.ty.bits() <= 32 { FoundNarrow } else { FoundWide }].insert(slot_of(reg));
            }
        });
    }

    fn add_results(&mut self, results: Demand, origin: Content) {
        for (slot, need) in results.iter() {
            self.replace(SlotSet::of(slot), [origin, if need.bits <= 32 { Narrow } else { Wide }]);
        }
    }
}

impl Follow<'_> {
    /// What the registers hold once `function` has returned.
    pub fn at_return(&self, function: &Function) -> Contents {
        let exits = self.at_exits(function, Contents::on_entry(self.module));
        let left = function.blocks.iter().filter_map(|(id, block)| match &block.terminator {
            Terminator::Return { .. } => Some(exits[id]),
            Terminator::TailCall(call) if self.module.summary(&call.callee).returns => {
                Some(self.call(exits[id], call, None))
            }
            _ => None,
        });
        left.fold(Contents::default(), Contents::bitor)
    }

    fn integer_width(before: Contents, slot: Slot, upper: Upper, value: &Expr) -> Vec<Content> {
        let read = slots_read(value);
        let is_logic = matches!(value.op, Op::Binary(Binary::And | Binary::Or | Binary::Xor))
            && value.args.iter().all(|arg| matches!(arg.op, Op::Read(_)));
        match (value.op, value.ty.bits()) {
            (_, ..=16) if upper == Upper::Keep => {
                let is_over_junk = before[Junk].contains(slot) || before[Byte].contains(slot);
                let is_over_leftover = before[Wide].contains(slot) && !before[Meant].contains(slot);
                match value.ty.bits() {
                    ..=8 if is_truth(before, value) && (is_over_junk || is_over_leftover) => vec![Byte],
                    ..=8 if is_over_junk => vec![Byte, Char],
                    _ if before[Wide].contains(slot) => vec![Wide],
                    _ => vec![Narrow],
                }
            }
            (Op::Const(number), 64) if number <= u32::MAX.into() => Vec::new(),
            (Op::Read(_), 64) if !((before[Entry] | before[Junk] | before[Open]) & read).is_empty() => vec![Wide],
            (Op::Read(_), 64) => before.of(read, &WIDTHS),
            (Op::Read(_), 32) if !(before[Byte] & read).is_empty() => before.of(read, &[Byte, Char]),
            (_, 32) if is_logic && !(before[Byte] & read).is_empty() && (before[Char] & read).is_empty() => vec![Byte],
            (_, ..=32) if upper != Upper::Sign => vec![Narrow],
            _ => vec![Wide],
        }
    }

    fn float_width(&self, before: Contents, operation: &Operation, value: &Expr) -> Vec<Content> {
        let of_parts =
            |parts: &[Expr]| parts.iter().flat_map(|part| self.float_width(before, operation, part)).collect();
        let is_spill_or_constant = |from: &Expr| !operation.may_fault(self.module.isa, from);
        match value.op {
            _ if value.ty.bits() <= 32 => vec![Narrow],
            Op::Const(0) => Vec::new(),
            Op::Const(_) if value.ty.is_vector() => Vec::new(),
            Op::Read(_) if value.ty.is_vector() || !(before[Narrow] & slots_read(value)).is_empty() => {
                before.of(slots_read(value), &[Narrow, Wide, Vector])
            }
            _ if !value.ty.is_vector() && value.ty.bits() == 64 => vec![Wide],
            Op::Load if is_spill_or_constant(&value.args[0]) => Vec::new(),
            Op::Insert(0) | Op::Select => of_parts(&value.args[1..]),
            Op::Binary(Binary::And | Binary::Or | Binary::Xor) | Op::Cast(Cast::Bitcast) => of_parts(&value.args),
            _ if value.ty.bits() == 64 => vec![Wide],
            _ => vec![Vector],
        }
    }
}

fn is_truth(before: Contents, value: &Expr) -> bool {
    match value.op {
        _ if value.ty == Ty::BOOL => true,
        Op::Const(number) => number <= 1,
        Op::Read(reg) => (before[Byte] - before[Char]).contains(slot_of(reg)),
        Op::Binary(Binary::And) => value.args.iter().any(|arg| is_truth(before, arg)),
        Op::Binary(Binary::Or | Binary::Xor) | Op::Cast(Cast::ZExt) => {
            value.args.iter().all(|arg| is_truth(before, arg))
        }
        _ => false,
    }
}

impl Forward for Follow<'_> {
    type State = Contents;

    fn operation(&self, before: Contents, operation: &Operation, block: BlockId, index: usize) -> Contents {
        let mut after = before;
        for statement in &operation.effect.statements {
            statement.expressions().for_each(|expr| after.note_reads(before[Entry], expr));
            let Statement::Set { reg, upper, value } = statement else { continue };
            let slot = slot_of(*reg);
            let width = match self.module.isa.register(slot).class {
                Class::Integer => Self::integer_width(before, slot, *upper, value),
                Class::Float => self.float_width(before, operation, value),
                _ => continue,
            };
            let is_moved_result =
                matches!(value.op, Op::Read(reg) if (before[Returned] - before[Used]).contains(slot_of(reg)));
            let origin = match self.idle.writes[block][index].contains(slot) {
                true => Meant,
                false if is_moved_result => Returned,
                false => Used,
            };
            after.replace(SlotSet::of(slot), width.into_iter().chain([origin]));
        }
        after
    }

    fn call(&self, mut contents: Contents, call: &Call, next: Option<BlockId>) -> Contents {
        let (module, changed) = (self.module, self.module.changed_by(call));
        contents.replace(changed, [Junk]);
        contents[Lost] |= call.callee.lifted().map_or(changed, |callee| module.functions[callee].results.lost);
        match &call.callee {
            Callee::Lifted(callee) => {
                let results = module.functions[*callee].results;
                contents.replace(results.possible & changed, [Used, Junk, Open]);
                contents.replace((results.possible & changed) - module.isa.abi.first_results(), [Used, Open]);
                contents.add_results(results.leftovers.only(changed), Used);
                contents.add_results(results.likely.only(changed), Returned);
                contents.replace(results.unseen & changed, [Unseen, Open]);
                let bytes = results.likely.iter().filter(|(slot, need)| need.bits == 8 && changed.contains(*slot));
                let width = if results.is_truth { &[Returned, Byte][..] } else { &[Returned, Byte, Char] };
                contents.replace(bytes.map(|(slot, _)| slot).collect(), width.iter().copied());
            }
            Callee::Pointer => {
                // Native code whose integer result is used is taken to return no float, unless a header says otherwise.
                let (abi, used) = (&module.isa.abi, next.map_or(SlotSet::EMPTY, |next| self.idle.used[next]));
                let is_integer = used.contains(abi.integer_results[0]) && !module.pointers.may_be_native;
                let floats = SlotSet::from_iter(abi.float_results.iter().copied().filter(|_| is_integer)) - used;
                contents.replace(self.by_pointer | (module.pointers.native_results.slots() - floats), [Returned, Open]);
            }
            callee => match module.prototype_of(callee) {
                Some(prototype) => contents.add_results(module.signature_of(prototype).outputs, Returned),
                None => contents.replace(module.isa.abi.first_results(), [Unseen, Open]),
            },
        }
        contents
    }

    fn join(a: Contents, b: Contents) -> Contents {
        a | b
    }
}

impl BitOr for Contents {
    type Output = Contents;

    fn bitor(self, other: Contents) -> Contents {
        Contents(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }
}

impl Index<Content> for Contents {
    type Output = SlotSet;

    fn index(&self, content: Content) -> &SlotSet {
        &self.0[content as usize]
    }
}

impl IndexMut<Content> for Contents {
    fn index_mut(&mut self, content: Content) -> &mut SlotSet {
        &mut self.0[content as usize]
    }
}
