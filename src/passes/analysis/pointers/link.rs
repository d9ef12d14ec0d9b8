//! Which registers and spills hold a pointer, or something made from it.

use std::collections::BTreeMap;

use crate::isa::Slot;

/// How a value is tied to the pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    /// It is the pointer plus this.
    At(i64),
    /// It is the pointer plus what is not known.
    Moved,
    /// Memory holds the pointer this far above it.
    Below(i64),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Holder {
    Register(Slot),
    /// An offset in the frame.
    Spill(i64),
}

pub type Holders = BTreeMap<Holder, Link>;

impl Link {
    pub fn offset(self) -> Option<i64> {
        if let Link::At(offset) = self { Some(offset) } else { None }
    }

    /// `None` if it only leads to the pointer.
    pub fn direct(self) -> Option<Link> {
        (!matches!(self, Link::Below(_))).then_some(self)
    }

    pub fn plus(self, distance: i64) -> Link {
        match self {
            Link::At(offset) => Link::At(offset.wrapping_add(distance)),
            Link::Moved => Link::Moved,
            Link::Below(offset) => Link::Below(offset.wrapping_sub(distance)),
        }
    }

    /// For a value that may be either. The pointer itself outweighs a way to it.
    pub fn or(self, other: Link) -> Link {
        match (self.direct(), other.direct()) {
            (Some(a), Some(b)) if a != b => Link::Moved,
            (a, b) => a.or(b).unwrap_or(self),
        }
    }
}

/// An address in the frame may be that of a struct that holds the pointer.
pub fn below_spill(holders: &Holders, address: i64) -> Option<Link> {
    holders.range(Holder::Spill(address)..).find_map(|found| match found {
        (Holder::Spill(offset), Link::At(0)) => Some(Link::Below(offset.wrapping_sub(address))),
        _ => None,
    })
}

/// Says whether `mine` changed.
pub fn join(mine: &mut Holders, theirs: &Holders) -> bool {
    let mut changed = false;
    for (&holder, &link) in theirs {
        let joined = mine.get(&holder).map_or(link, |old| old.or(link));
        changed |= mine.insert(holder, joined) != Some(joined);
    }
    changed
}
