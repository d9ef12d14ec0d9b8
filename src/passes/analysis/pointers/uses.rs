//! What may become of a pointer.

use std::collections::BTreeSet;

use super::link::Link;
use crate::effect::Ty;
use crate::isa::Slot;

/// Past this many, the places that are accessed are as good as unknown.
const MOST_ACCESSES: usize = 16;

/// Offsets count from where it pointed at first.
#[derive(Clone, Debug, Default)]
pub struct Uses {
    /// The offset and size of each access at a fixed distance.
    pub accessed: BTreeSet<(i64, i64)>,
    /// Whether there is an access at some other distance.
    pub is_indexed: bool,
    /// The offsets that are handed to functions that are not followed.
    pub lent: BTreeSet<i64>,
    /// The registers that hold it, unmoved, at a call through a pointer.
    pub passed_blindly: BTreeSet<Slot>,
    /// Those that point below it in memory at such a call, and how far.
    pub boxed_blindly: BTreeSet<(Slot, i64)>,
    /// Whether it is stored outside a frame, and whether in a static or thread-local variable.
    pub is_kept: bool,
    pub is_kept_in_variable: bool,
    /// Whether it goes further than it is followed.
    pub is_lost: bool,
    /// Whether one function loads a run of words through it, and measures it against an unrelated address.
    pub is_swept: bool,
    pub(super) returned: Option<Link>,
}

impl Uses {
    pub(super) fn access(&mut self, address: Option<Link>, ty: Ty) {
        match address {
            Some(Link::At(offset)) => self.access_at(offset, (ty.bits() / 8).into()),
            Some(Link::Moved) => self.is_indexed = true,
            Some(Link::Below(_)) | None => {}
        }
    }

    fn access_at(&mut self, offset: i64, bytes: i64) {
        if self.accessed.len() < MOST_ACCESSES {
            self.accessed.insert((offset, bytes));
        }
        self.is_lost |= !self.accessed.contains(&(offset, bytes));
    }

    /// For an argument of a call through a pointer.
    pub(super) fn pass_blindly(&mut self, slot: Slot, link: Link) {
        match link {
            Link::At(0) => _ = self.passed_blindly.insert(slot),
            Link::At(offset) => _ = self.lent.insert(offset),
            Link::Moved => self.is_lost = true,
            Link::Below(offset) => _ = self.boxed_blindly.insert((slot, offset)),
        }
    }

    /// Adds those of a pointer that lies `shift` bytes further on.
    pub(super) fn add(&mut self, other: &Uses, shift: i64) {
        other.accessed.iter().for_each(|&(offset, bytes)| self.access_at(offset.wrapping_add(shift), bytes));
        self.lent.extend(other.lent.iter().map(|offset| offset.wrapping_add(shift)));
        other.passed_blindly.iter().for_each(|&slot| self.pass_blindly(slot, Link::At(shift)));
        self.boxed_blindly.extend(&other.boxed_blindly);
        self.is_lost |= cut_short(&mut self.lent) | cut_short(&mut self.boxed_blindly);
        self.is_indexed |= other.is_indexed;
        self.is_kept |= other.is_kept;
        self.is_kept_in_variable |= other.is_kept_in_variable;
        self.is_lost |= other.is_lost;
        self.is_swept |= other.is_swept;
    }
}

/// Says whether there were too many.
fn cut_short<T: Copy + Ord>(set: &mut BTreeSet<T>) -> bool {
    let first_spare = set.iter().nth(MOST_ACCESSES).copied();
    first_spare.map(|first| set.split_off(&first)).is_some()
}
