//! What code needs of each register: how many bits, and for what.

use std::ops::{BitOr, BitOrAssign};

use super::expressions::{displacement, slot_of};
use crate::effect::{Binary, Cast, Expr, MOST_ARGUMENTS, Op, Ty};
use crate::isa::{Slot, SlotSet};

const WIDTHS: [u32; 5] = [8, 16, 32, 64, 128];

/// What is needed of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Need {
    /// How many of its low bits.
    pub bits: u32,
    /// Whether memory is reached through it. This only picks a type.
    pub is_pointer: bool,
    /// Whether it is known to be read. If not, it may be a variadic argument, or be read at some other
    /// target of an indirect call or jump.
    pub is_firm: bool,
    /// Whether it is proved to be a 32-bit integer with copies of its sign above.
    pub is_word: bool,
}

impl Need {
    pub const WHOLE: Need = Need::bits(128);
    pub const POINTER: Need = Need { is_pointer: true, ..Need::bits(64) };
    pub const SPARE_WORD: Need = Need { is_firm: false, ..Need::bits(64) };

    pub const fn bits(bits: u32) -> Need {
        Need { bits, is_pointer: false, is_firm: true, is_word: false }
    }
}

/// A [`Need`] for each of some registers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Demand {
    /// For each of [`WIDTHS`], the registers that need at least that much.
    widths: [SlotSet; WIDTHS.len()],
    pointers: SlotSet,
    firm: SlotSet,
    words: SlotSet,
}

impl Demand {
    pub fn of(slots: SlotSet, need: Need) -> Demand {
        let when = |holds: bool| if holds { slots } else { SlotSet::EMPTY };
        let widths = WIDTHS.map(|width| when(width == WIDTHS[0] || need.bits > width / 2));
        Demand { widths, pointers: when(need.is_pointer), firm: when(need.is_firm), words: when(need.is_word) }
    }

    pub fn slots(self) -> SlotSet {
        self.widths[0]
    }

    pub fn firm(self) -> SlotSet {
        self.firm
    }

    /// The same needs, none of them known to be real.
    pub fn doubted(self) -> Demand {
        Demand { firm: SlotSet::EMPTY, ..self }
    }

    /// Has those of `words` that are needed whole carried in 32 bits.
    pub fn mark_words(&mut self, words: SlotSet) {
        self.words = words & self.widths[3];
    }

    pub fn get(&self, slot: Slot) -> Option<Need> {
        let widest = self.widths.iter().rposition(|slots| slots.contains(slot))?;
        Some(Need {
            bits: WIDTHS[widest],
            is_pointer: self.pointers.contains(slot),
            is_firm: self.firm.contains(slot),
            is_word: self.words.contains(slot),
        })
    }

    pub fn iter(self) -> impl Iterator<Item = (Slot, Need)> {
        self.slots().iter().filter_map(move |slot| Some((slot, self.get(slot)?)))
    }

    pub fn only(self, slots: SlotSet) -> Demand {
        Demand {
            widths: self.widths.map(|all| all & slots),
            pointers: self.pointers & slots,
            firm: self.firm & slots,
            words: self.words & slots,
        }
    }

    pub fn without(self, slots: SlotSet) -> Demand {
        self.only(self.slots() - slots)
    }

    pub fn add(&mut self, slot: Slot, need: Need) {
        *self |= Demand::of(SlotSet::of(slot), need);
    }

    /// Adds what it takes to meet `need` for `expr`.
    pub fn add_for(&mut self, expr: &Expr, need: Need) {
        let (ty, bits) = (expr.ty, need.bits.min(expr.ty.bits()));
        let is_pointer = need.is_pointer && ty == Ty::I64;
        let (same, low) = (Need { bits, is_pointer, ..need }, Need::bits(bits));
        let low_lanes = Need::bits(bits.next_multiple_of(ty.lane_bits));
        let second = expr.args.get(1).filter(|_| !ty.is_vector());
        let second = second.and_then(|arg| if let Op::Const(number) = arg.op { Some(number) } else { None });
        let mut pass = |needs: &[Need]| expr.args.iter().zip(needs).for_each(|(arg, &need)| self.add_for(arg, need));
        match expr.op {
            Op::Read(reg) => self.add(slot_of(reg), same),
            Op::Load => pass(&[Need::POINTER]),
            _ if let Some((base, _)) = displacement(expr) => self.add_for(base, same),
            Op::Binary(Binary::And) if let Some(mask) = second => {
                pass(&[Need::bits(bits.min(128 - mask.leading_zeros())); 2])
            }
            Op::Binary(Binary::Shl) if let Some(count) = second => {
                pass(&[Need::bits(bits.saturating_sub(count.min(128) as u32))])
            }
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::And | Binary::Or | Binary::Xor) => {
                pass(&[low; 2])
            }
            Op::Binary(Binary::Shl) => pass(&[low, Need::WHOLE]),
            Op::Select => pass(&[Need::WHOLE, same, same]),
            Op::Cast(Cast::Bitcast) => pass(&[low]),
            Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt) if !ty.is_vector() => pass(&[low]),
            Op::Extract(lane) => pass(&[Need::bits((u32::from(lane) + 1) * ty.lane_bits)]),
            Op::Insert(0) if bits <= ty.lane_bits => self.add_for(&expr.args[1], low),
            Op::Insert(_) => pass(&[low, Need::WHOLE]),
            Op::Shuffle(_) => {
                let (picks, n_lanes) = (&expr.lanes()[..bits.div_ceil(ty.lane_bits) as usize], expr.args[0].ty.lanes);
                for lane in picks.iter().map(|&pick| u32::from(pick)) {
                    self.add_for(
                        &expr.args[(lane / n_lanes) as usize],
                        Need::bits((lane % n_lanes + 1) * ty.lane_bits),
                    );
                }
            }
            Op::FloatBinary(_) | Op::FloatUnary(_) | Op::Fma => pass(&[low_lanes; 3]),
            Op::Gather => pass(&[Need::WHOLE, Need::WHOLE, Need::POINTER, Need::WHOLE]),
            _ => pass(&[Need::WHOLE; MOST_ARGUMENTS]),
        }
    }
}

impl BitOr for Demand {
    type Output = Demand;

    fn bitor(self, other: Demand) -> Demand {
        let widths = std::array::from_fn(|index| self.widths[index] | other.widths[index]);
        Demand {
            widths,
            pointers: self.pointers | other.pointers,
            firm: self.firm | other.firm,
            words: self.words | other.words,
        }
    }
}

impl BitOrAssign for Demand {
    fn bitor_assign(&mut self, other: Demand) {
        *self = *self | other;
    }
}
