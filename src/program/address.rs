//! Where things are, before a linker has given them numbers.

use std::sync::Arc;

use cranelift_entity::entity_impl;

use crate::isa::Cell;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SectionId(u32);
entity_impl!(SectionId, "section");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub section: SectionId,
    pub offset: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Address {
    Defined(Place),
    /// A place in code where a function starts too, though it is not the function that is meant.
    Label(Place),
    External {
        name: Arc<str>,
        offset: i64,
    },
    /// A read-only word that holds the inner address, as in the global offset table.
    SlotOf(Box<Address>),
    ThreadPointer,
    /// No place in memory: a load or a store there reaches a word of the port's own state.
    Cell(Cell),
}

impl Place {
    pub fn start_of(section: SectionId) -> Place {
        Place { section, offset: 0 }
    }

    pub fn plus(self, distance: i64) -> Place {
        Place { offset: self.offset.wrapping_add(distance), ..self }
    }
}

impl Address {
    pub fn plus(&self, distance: i64) -> Option<Address> {
        match self {
            _ if distance == 0 => Some(self.clone()),
            Address::Defined(place) | Address::Label(place) => Some(Address::Defined(place.plus(distance))),
            Address::External { name, offset } => {
                Some(Address::External { name: name.clone(), offset: offset.wrapping_add(distance) })
            }
            Address::SlotOf(_) | Address::ThreadPointer | Address::Cell(_) => None,
        }
    }

    pub fn place(&self) -> Option<Place> {
        if let Address::Defined(place) | Address::Label(place) = self { Some(*place) } else { None }
    }

    /// The address that is meant in the end, past any table slot.
    pub fn referent(&self) -> &Address {
        match self {
            Address::SlotOf(inner) => inner,
            _ => self,
        }
    }
}
