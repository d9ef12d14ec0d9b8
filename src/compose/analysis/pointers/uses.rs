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
    /// The offsets that are handed to native functions.
    pub lent: BTreeSet<i64>,
    /// The registers that hold it, unmoved, at a call through a pointer.
    pub passed_blindly: BTreeSet<Slot>,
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

    /// Adds those of a pointer that lies `shift` bytes further on.
    pub(super) fn add(&mut self, other: &Uses, shift: i64) {
        other.accessed.iter().for_each(|&(offset, bytes)| self.access_at(offset.wrapping_add(shift), bytes));
        self.lent.extend(other.lent.iter().map(|offset| offset.wrapping_add(shift)));
        self.is_lost |= self.lent.len() > MOST_ACCESSES;
        self.lent = self.lent.iter().copied().take(MOST_ACCESSES).collect();
        self.passed_blindly.extend(other.passed_blindly.iter().filter(|_| shift == 0));
        self.is_indexed |= other.is_indexed;
        self.is_kept |= other.is_kept;
        self.is_kept_in_variable |= other.is_kept_in_variable;
        self.is_lost |= other.is_lost;
        self.is_swept |= other.is_swept;
    }
}
