//! All that later stages know of the input: bytes, symbols, relocations, and facts about them.
//!
//! Text, objects and linked files differ only in how many of the facts they fill in.

mod address;
mod image;
mod loading;
mod part;
mod section;
mod source;
mod symbol;
mod unwinding;

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::PrimaryMap;

pub use address::{Address, Place, SectionId};
pub use image::{Extent, Image, PAGE_BYTES, Slot};
pub use loading::{Binding, BindingKind, Definition, DefinitionKind, Loading, Name, Routines, Segment};
pub use part::Part;
pub use section::{Pointer, Relocation, Section, SectionKind, Spans};
pub use source::{Line, Source, SourceId, excerpt};
pub use symbol::{Symbol, Symbols};
pub use unwinding::{CallSite, ExceptionTable, Personality, Pushed, Unwinding};

use crate::isa::Isa;
use crate::refusal::Refusal;

#[derive(Debug)]
pub struct Program {
    pub isa: &'static Isa,
    pub sources: PrimaryMap<SourceId, Source>,
    pub sections: PrimaryMap<SectionId, Section>,
    pub symbols: Symbols,
    /// If it is a linked file.
    pub image: Option<Image>,
    /// Where the C library starts the program, and where the kernel does if there is no C library.
    pub main: Option<Place>,
    pub start: Option<Place>,
    /// Places in code that data names, such as the cases of a jump table.
    pub named_in_data: BTreeSet<Place>,
    /// Places in data that the code's relocations name. No table runs across one.
    pub named_in_code: BTreeSet<Place>,
    /// The entries of the functions that are not to be lifted.
    pub left_out: BTreeSet<Place>,
    /// Names that no file defines, and that need not be defined.
    pub weak_references: BTreeSet<String>,
    /// Those of them that the source's C library and linker do not define either.
    pub absent: BTreeSet<String>,
    /// Whether some address must fit in 32 bits.
    pub needs_low_addresses: bool,
    /// What is wrong outside the instructions.
    pub refusals: Vec<Refusal>,
}

impl Program {
    pub fn empty(isa: &'static Isa) -> Program {
        Program {
            isa,
            sources: PrimaryMap::new(),
            sections: PrimaryMap::new(),
            symbols: Symbols::default(),
            image: None,
            main: None,
            start: None,
            named_in_data: BTreeSet::new(),
            named_in_code: BTreeSet::new(),
            left_out: BTreeSet::new(),
            weak_references: BTreeSet::new(),
            absent: BTreeSet::new(),
            needs_low_addresses: false,
            refusals: Vec::new(),
        }
    }

    pub fn section_of(&self, place: Place) -> &Section {
        &self.sections[place.section]
    }

    pub fn is_linked(&self) -> bool {
        self.image.is_some()
    }

    pub fn is_static(&self) -> bool {
        self.image.as_ref().is_some_and(|image| image.is_static)
    }

    /// Whether other ported files may call it, or be called by it.
    pub fn is_open(&self) -> bool {
        self.image.as_ref().is_some_and(|image| image.is_open)
    }

    /// The image, if `place` lies in one.
    pub fn image_at(&self, place: Place) -> Option<&Image> {
        self.image.as_ref().filter(|_| Image::holds(place))
    }

    /// The place that `number` is the address of, which only an image at a fixed address can say.
    pub fn place_numbered(&self, number: u64) -> Option<Place> {
        let place = self.image.as_ref().filter(|image| image.is_fixed)?.place_of(number);
        (0..=self.section_of(place).size as i64).contains(&place.offset).then_some(place)
    }

    pub fn kind_at(&self, place: Place) -> SectionKind {
        self.image_at(place).map_or(self.section_of(place).kind, |image| image.kind_at(place.offset))
    }

    pub fn is_code(&self, place: Place) -> bool {
        self.kind_at(place) == SectionKind::Code
    }

    /// Whether the byte at `place` never changes.
    pub fn is_constant(&self, place: Place) -> bool {
        let section = self.section_of(place);
        match (self.image_at(place), section.kind) {
            (Some(image), _) => image.constant.contains(place.offset),
            (None, SectionKind::Code) => !section.is_writable_code,
            (None, kind) => kind == SectionKind::ReadOnly,
        }
    }

    pub fn is_writable_code(&self, place: Place) -> bool {
        self.is_code(place) && !self.is_constant(place)
    }

    /// Whether an instruction could start at `place`.
    pub fn may_run(&self, place: Place) -> bool {
        let is_aligned = (place.offset as u64).is_multiple_of(self.isa.description.probe.alignment);
        self.is_code(place) && is_aligned && (0..self.section_of(place).size as i64).contains(&place.offset)
    }

    /// Whether a compiler wrote the code at `place`, as far as its file shows.
    pub fn is_compiled_at(&self, place: Place) -> bool {
        let section = self.section_of(place);
        !section.is_by_hand && !section.inline.contains(place.offset)
    }

    /// Tells whether a function could start at a place without a symbol to say so.
    pub fn untyped_test(&self) -> impl Fn(Place) -> bool {
        let functions = self.symbols.iter().filter(|symbol| symbol.is_function && symbol.size > 0);
        let ends: BTreeMap<Place, Place> =
            functions.map(|symbol| (symbol.place, symbol.place.plus(symbol.size as i64))).collect();
        move |place| {
            let is_outside = || ends.range(..=place).next_back().is_none_or(|(_, &end)| end <= place);
            self.section_of(place).is_by_hand || (self.section_of(place).lacks_labels && is_outside())
        }
    }

    /// Each field of data that holds an address, with its place.
    pub fn pointers(&self) -> impl Iterator<Item = (Place, &Pointer)> {
        self.sections.iter().flat_map(|(section, found)| {
            found.pointers.iter().map(move |pointer| (Place { section, offset: pointer.offset }, pointer))
        })
    }

    /// The bytes from `address` on, if they never change.
    pub fn constant_bytes(&self, address: &Address) -> &[u8] {
        let Address::Defined(place) = *address else { return &[] };
        let section = self.section_of(place);
        let end = match self.image_at(place) {
            Some(image) => image.constant.around(place.offset).map_or(0, |span| span.end as usize),
            None if section.kind == SectionKind::ReadOnly => usize::MAX,
            None => 0,
        };
        section.bytes.get(place.offset as usize..end.min(section.bytes.len())).unwrap_or_default()
    }

    /// The start of the string that `place` lies in and its bytes, with the null, if that is an object of its own.
    pub fn string_around(&self, place: Place) -> Option<(Place, &[u8])> {
        let section =
            Some(self.section_of(place)).filter(|section| section.holds_strings && !self.needs_low_addresses)?;
        let (before, after) = section.bytes.split_at_checked(usize::try_from(place.offset).ok()?)?;
        let start = before.iter().rposition(|&byte| byte == 0).map_or(0, |null| null + 1);
        let end = before.len() + after.iter().position(|&byte| byte == 0)?;
        Some((Place { offset: start as i64, ..place }, &section.bytes[start..=end]))
    }

    /// The offset of the first symbol after `place`, or of the end of its section.
    pub fn end_of_object(&self, place: Place) -> i64 {
        let size = self.section_of(place).size as i64;
        self.symbols.after(place).map_or(size, |next| next.place.offset.min(size))
    }

    /// The name of the function, or of the external, at `address`.
    pub fn name_at<'a>(&'a self, address: &'a Address) -> Option<&'a str> {
        match address {
            Address::Defined(place) => {
                self.symbols.at(*place).iter().find(|symbol| symbol.is_function).map(|symbol| &*symbol.name)
            }
            Address::External { name, offset: 0 } => Some(name),
            _ => None,
        }
    }

    /// A power of two that the address of `place` would be a multiple of, once linked.
    pub fn alignment_at(&self, place: Place) -> u64 {
        let section = self.section_of(place);
        let natural = 1 << (section.alignment.max(1) | place.offset as u64).trailing_zeros();
        section.padded.get(&place.offset).map_or(natural, |&padded| padded.min(section.alignment))
    }

    /// The file and line that produced the byte at `place`.
    pub fn origin(&self, place: Place) -> (&Source, usize) {
        let section = self.section_of(place);
        let after = section.lines.partition_point(|&(offset, _)| offset <= place.offset);
        (&self.sources[section.source], after.checked_sub(1).map_or(1, |index| section.lines[index].1))
    }

    /// `place` as a disassembler would name it.
    pub fn symbolic(&self, place: Place) -> String {
        let nearest = self.symbols.around(place).map(|symbol| (&symbol.name, symbol.place.offset));
        let (name, start) = nearest.unwrap_or((&self.section_of(place).name, 0));
        format!("<{name}+{:#x}>", place.offset.wrapping_sub(start))
    }

    /// `place` in a few words, for a port to print.
    pub fn describe(&self, place: Place) -> String {
        let (source, line) = self.origin(place);
        let (file, line) = source.locate(line);
        let name = file.file_name().unwrap_or_default().display();
        match self.image_at(place) {
            Some(image) => format!("{name}:{:#x}", image.address_of(place)),
            None if source.is_object => format!("{name} {}", self.symbolic(place)),
            None => format!("{name}:{line}"),
        }
    }

    pub fn refusal(&self, place: Place, cause: impl Into<String>) -> Refusal {
        let (source, line) = self.origin(place);
        Refusal { address: self.image_at(place).map(|image| image.address_of(place)), ..source.refusal(line, cause) }
    }
}
