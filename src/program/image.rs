//! A linked file in memory. Its loadable segments are one section, the *image*, with every offset as it was.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::address::{Address, Place, SectionId};
use super::loading::Loading;
use super::section::{SectionKind, Spans};
use super::unwinding::{ExceptionTable, Unwinding};

/// Every system that a linked file runs on puts it at a multiple of this.
pub const PAGE_BYTES: i64 = 4096;

#[derive(Debug, Default, PartialEq)]
pub struct Image {
    /// The address that the file gives the image's first byte.
    pub origin: u64,
    /// Whether it must lie just there, so that any number may be an address.
    pub is_fixed: bool,
    /// Whether it is an executable that has its C library inside it, and so deals with the kernel itself.
    pub is_static: bool,
    /// Whether other ported files may call it, or be called by it.
    pub is_open: bool,
    pub code: Spans,
    /// What neither the program nor the port's loader changes.
    pub constant: Spans,
    /// The stretches of code that unwind entries describe, in order.
    pub extents: Vec<Extent>,
    /// In order too.
    pub exception_tables: Vec<ExceptionTable>,
    /// The functions that the file offers to the loader and to other files.
    pub entries: BTreeSet<Place>,
    /// The words of the global offset table, by offset.
    pub slots: BTreeMap<i64, Slot>,
    /// Those of them that are bound to a function that never returns.
    pub final_slots: BTreeSet<i64>,
    /// What those registers hold in an executable.
    pub global_pointer: Option<Place>,
    pub thread_pointer: Option<Place>,
    pub loading: Loading,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extent {
    pub offsets: Range<i64>,
    /// Whether it starts in a frame that other code has made.
    pub is_part: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    Holds(Address),
    /// The port's loader fills it, with an address in another file or one that a resolver picks.
    Bound,
    /// Code calls through it for a thread-local variable's distance from the thread pointer. That of another file's
    /// variable is in the next word.
    Descriptor(Option<Place>),
}

impl Image {
    /// The place `offset` bytes into the image, which is the first section.
    pub fn place(offset: i64) -> Place {
        Place { section: SectionId::from_u32(0), offset }
    }

    pub fn holds(place: Place) -> bool {
        place == Image::place(place.offset)
    }

    pub fn place_of(&self, address: u64) -> Place {
        Image::place(address.wrapping_sub(self.origin) as i64)
    }

    pub fn address_of(&self, place: Place) -> u64 {
        self.origin.wrapping_add_signed(place.offset)
    }

    pub fn kind_at(&self, offset: i64) -> SectionKind {
        match () {
            () if self.code.contains(offset) => SectionKind::Code,
            () if self.constant.contains(offset) => SectionKind::ReadOnly,
            () => SectionKind::Writable,
        }
    }

    pub fn slot_at(&self, place: Place) -> Option<&Slot> {
        self.slots.get(&place.offset).filter(|_| Image::holds(place))
    }

    /// For the call that returns to `place`.
    pub fn unwinding_before(&self, place: Place) -> Option<Unwinding> {
        let (tables, last) = (&self.exception_tables, place.offset - 1);
        let before = &tables[..tables.partition_point(|table| table.code.start <= last)];
        before.last().filter(|table| table.code.contains(&last))?.unwinding(last)
    }

    pub fn ends_extent(&self, place: Place) -> bool {
        self.extent_around(place.plus(-1)).is_some_and(|extent| extent.offsets.end == place.offset)
    }

    pub fn extent_around(&self, place: Place) -> Option<&Extent> {
        let after = self.extents.partition_point(|extent| extent.offsets.start <= place.offset);
        self.extents[..after].last().filter(|extent| extent.offsets.contains(&place.offset))
    }
}
