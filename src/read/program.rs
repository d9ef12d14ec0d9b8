//! A program as sections, symbols and instructions, with every name resolved.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Decoded, Source};
use crate::isa::{Isa, RelocationRole, StandIn};
use crate::refusal::Refusal;

#[derive(Debug)]
pub struct Program {
    pub isa: &'static Isa,
    pub sources: Vec<Source>,
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
    /// In order of place.
    pub instructions: Vec<Instruction>,
    /// Places in code that data names, such as the cases of a jump table.
    pub named_in_data: BTreeSet<Place>,
    /// Names that no file defines, and that need not be defined.
    pub weak_references: BTreeSet<String>,
    /// Those of them that the source's C library and linker do not define either.
    pub absent: BTreeSet<String>,
    /// Whether some address must fit in 32 bits.
    pub needs_low_addresses: bool,
    /// What is wrong outside the instructions.
    pub refusals: Vec<Refusal>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub section: usize,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionKind {
    Code,
    ReadOnly,
    Writable,
    ThreadLocal,
    Constructors,
    Destructors,
}

#[derive(Debug)]
pub struct Section {
    pub name: String,
    pub source: usize,
    pub kind: SectionKind,
    pub size: u64,
    pub alignment: u64,
    /// What the linker would align some offsets to, by cutting the padding before them.
    pub padded: BTreeMap<i64, u64>,
    /// Whether it is code that the program may write to.
    pub is_writable_code: bool,
    /// Empty if the section is all zeros.
    pub bytes: Vec<u8>,
    pub pointers: Vec<Pointer>,
    /// Where each source line's bytes start, in order.
    pub lines: Vec<(i64, usize)>,
}

/// A field of data that holds an address, or the difference of two.
#[derive(Debug)]
pub struct Pointer {
    pub offset: i64,
    pub bytes: u8,
    pub plus: Address,
    pub minus: Option<Address>,
}

#[derive(Debug)]
pub struct Symbol {
    pub name: String,
    pub place: Place,
    /// 0 if it was not given.
    pub size: u64,
    pub is_function: bool,
    /// Whether its `.type` says so.
    pub is_variable: bool,
    pub is_global: bool,
}

#[derive(Debug)]
pub struct Instruction {
    pub place: Place,
    pub length: i64,
    /// The instruction, with a stand-in value in each relocated field, or why it is refused.
    pub decoded: Result<Arc<Decoded>, String>,
    pub relocations: Vec<Relocation>,
    /// Set if `decoded` only stands in for it.
    pub stand_in: Option<&'static StandIn>,
}

/// An immediate that stands for an address.
#[derive(Debug)]
pub struct Relocation {
    pub immediate: usize,
    pub role: RelocationRole,
    pub address: Address,
    /// Whether the thread pointer is taken off the address.
    pub is_thread_offset: bool,
}

impl Address {
    pub fn plus(&self, distance: i64) -> Option<Address> {
        match self {
            _ if distance == 0 => Some(self.clone()),
            Address::Defined(place) | Address::Label(place) => Some(Address::Defined(place.plus(distance))),
            Address::External { name, offset } => {
                Some(Address::External { name: name.clone(), offset: offset.wrapping_add(distance) })
            }
            Address::SlotOf(_) | Address::ThreadPointer => None,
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

impl SectionKind {
    pub fn lists_functions(self) -> bool {
        matches!(self, SectionKind::Constructors | SectionKind::Destructors)
    }
}

impl Instruction {
    pub const UNKNOWN: &str = "these bytes are no instruction that forklift knows";

    pub fn is_unknown(&self) -> bool {
        self.decoded.as_ref().is_err_and(|cause| cause == Instruction::UNKNOWN)
    }
}

impl Place {
    pub fn plus(self, distance: i64) -> Place {
        Place { offset: self.offset.wrapping_add(distance), ..self }
    }
}

impl Program {
    pub fn instruction_at(&self, place: Place) -> Option<usize> {
        self.instructions.binary_search_by_key(&place, |instruction| instruction.place).ok()
    }

    /// The best name for each place that has any.
    pub fn names(&self) -> BTreeMap<Place, &Symbol> {
        let rank = |symbol: &&Symbol| (symbol.is_global, symbol.is_function, !symbol.name.starts_with('.'));
        let mut names: BTreeMap<Place, &Symbol> = BTreeMap::new();
        for symbol in &self.symbols {
            names
                .entry(symbol.place)
                .and_modify(|best| *best = std::cmp::max_by_key(symbol, *best, rank))
                .or_insert(symbol);
        }
        names
    }

    /// The name of the function, or of the external, at `address`.
    pub fn name_at<'a>(&'a self, address: &'a Address) -> Option<&'a str> {
        match address {
            Address::Defined(place) => self
                .symbols
                .iter()
                .find(|symbol| symbol.is_function && symbol.place == *place)
                .map(|symbol| &*symbol.name),
            Address::External { name, offset: 0 } => Some(name),
            _ => None,
        }
    }

    /// A power of two that the address of `place` would be a multiple of, once linked.
    pub fn alignment_at(&self, place: Place) -> u64 {
        let section = &self.sections[place.section];
        let natural = 1 << (section.alignment | place.offset as u64).trailing_zeros();
        section.padded.get(&place.offset).map_or(natural, |&padded| padded.min(section.alignment))
    }

    pub fn is_code(&self, place: Place) -> bool {
        self.sections[place.section].kind == SectionKind::Code
    }

    pub fn source_of(&self, place: Place) -> &Source {
        &self.sources[self.sections[place.section].source]
    }

    /// The file and line that produced the byte at `place`.
    pub fn origin(&self, place: Place) -> (&Source, usize) {
        let section = &self.sections[place.section];
        let after = section.lines.partition_point(|&(offset, _)| offset <= place.offset);
        (&self.sources[section.source], after.checked_sub(1).map_or(1, |index| section.lines[index].1))
    }

    pub fn refusal(&self, place: Place, cause: impl Into<String>) -> Refusal {
        let (source, line) = self.origin(place);
        source.refusal(line, cause)
    }
}
