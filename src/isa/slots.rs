//! Registers by number, and sets of them.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// A register's place in its ISA's description.
pub type Slot = u8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SlotSet(u128);

impl SlotSet {
    pub const CAPACITY: usize = 128;
    pub const EMPTY: Self = Self(0);

    pub fn of(slot: Slot) -> Self {
        Self(1 << slot)
    }

    pub fn contains(self, slot: Slot) -> bool {
        self.0 >> slot & 1 == 1
    }

    pub fn insert(&mut self, slot: Slot) {
        self.0 |= 1 << slot;
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn iter(self) -> impl Iterator<Item = Slot> + Clone {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let slot = (rest != 0).then(|| rest.trailing_zeros() as Slot)?;
            rest &= rest - 1;
            Some(slot)
        })
    }
}

/// `list`, as far as its last register that is among `slots`.
pub fn up_to_last(list: &[Slot], slots: SlotSet) -> &[Slot] {
    &list[..list.iter().rposition(|&slot| slots.contains(slot)).map_or(0, |last| last + 1)]
}

impl FromIterator<Slot> for SlotSet {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        slots.into_iter().fold(Self::EMPTY, |set, slot| set | Self::of(slot))
    }
}

impl BitOr for SlotSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for SlotSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for SlotSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for SlotSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
