//! Writes a linked file's image, and the description of it that the port's loader reads.
//!
//! `configs/loader/loader.h` has the same layout, as `struct forklift_file`.

use std::fmt::Display;
use std::ops::Range;

use super::builder::{Builder, displaced, integer};
use super::names::Names;
use super::writer::Writer;
use crate::headers::boundary::{LINKED_CONVERSION, PREFIX};
use crate::ir::Callee;
use crate::llvm::quoted;
use crate::metadata::{DESCRIPTION, IMAGE};
use crate::program::{
    Address, Binding, BindingKind, Definition, Image, PAGE_BYTES, Place, Routines, SectionKind, Segment, Slot,
};

const FORMAT: u64 = 1;
/// For the loader's own use.
const N_SPARE_WORDS: usize = 16;

/// A constant of type `i64`.
type Word = String;

impl Writer<'_> {
    /// It starts as zeros, and the loader fills it. So its zeros take no room in the port.
    pub fn image(&self) -> String {
        let alignment = self.module.program.section_of(Image::place(0)).alignment;
        self.require(IMAGE, |global| {
            format!("{global} = internal global [{} x i8] zeroinitializer, align {alignment}", self.image_bytes())
        })
    }

    /// `place` by the name of what lies there.
    pub fn in_image(&self, image: &Image, place: Place) -> String {
        let program = self.module.program;
        if program.is_code(place) || !(0..program.section_of(place).size as i64).contains(&place.offset) {
            return self.in_section(place);
        }
        let is_within = |start: Place| {
            program.symbols.at(start).iter().any(|found| place.offset - start.offset < found.size.max(1) as i64)
        };
        if let Some((start, name)) = self.names.object_around(place).filter(|&(start, _)| is_within(start)) {
            return displaced(format!("@{}", quoted(name)), place.offset - start.offset);
        }
        let binding = image
            .loading
            .bindings
            .iter()
            .filter(|_| image.slot_at(place) == Some(&Slot::Bound))
            .find(|found| found.offset == place.offset);
        let name = match binding.filter(|binding| binding.name.text != 0) {
            Some(binding) => format!("slot {:x}: {}", image.address_of(place), self.text_at(binding.name.text)),
            None => Names::by_address(program, place, image.address_of(place)),
        };
        self.require(&name, |global| format!("{global} = internal alias i8, ptr {}", self.in_section(place)))
    }

    /// Whether some file may reach its thread-local data at a fixed distance from the thread pointer.
    pub fn has_static_thread_data(&self) -> bool {
        self.module.program.image.as_ref().is_some_and(|Image { loading, .. }| {
            loading
                .bindings
                .iter()
                .any(|binding| binding.kind == BindingKind::ThreadPointerOffset && binding.name.text == 0)
                || loading.shares_thread_data
        })
    }

    /// Goes before a call to the native `function`.
    pub fn name_caller(&self, builder: &mut Builder, function: &str) {
        let name = function.trim_matches(['@', '"']).strip_prefix(LINKED_CONVERSION);
        if name.is_some_and(|name| self.module.externals.needs_caller(name)) {
            let caller = self
                .require(&format!("{PREFIX}caller"), |global| format!("{global} = external thread_local global ptr"));
            builder.line(format_args!("store ptr @{}, ptr {caller}", quoted(DESCRIPTION)));
        }
    }

    /// With what puts it on the linker's list of them.
    pub fn description(&self) -> Option<String> {
        let (image, isa) = (self.module.program.image.as_ref()?, self.isa());
        let (loading, own) = (&image.loading, format!("@{}", quoted(DESCRIPTION)));
        // It is the C library that runs a program's constructors.
        let routines = if self.module.process.is_freestanding { Routines::default() } else { loading.routines.clone() };
        let words: [&[Word]; _] = [
            &numbers([FORMAT, isa.description.elf_machine.unwrap_or(0).into()]),
            &[self.text(&loading.name)],
            &numbers([loading.checksum.into(), loading.file_bytes]),
            &[integer(&self.image())],
            &numbers([
                image.origin,
                self.image_bytes(),
                image.is_fixed.into(),
                loading.is_executable.into(),
                loading.stays.into(),
                loading.binds_now.into(),
                self.has_static_thread_data().into(),
            ]),
            &[&loading.sealed, &routines.earliest, &routines.constructors, &routines.destructors].map(span).concat(),
            &numbers([routines.first, routines.last].map(Option::unwrap_or_default)),
            &self.thread_addresses(image),
            &numbers([isa.description.linked.as_ref().map_or(0, |linked| linked.thread_bias)]),
            &self.list("segments", loading.segments.iter().map(|segment| self.segment(image, segment))),
            &self.list("needed files", loading.needed.iter().map(|name| [self.text(name)])),
            &self.list("optional files", loading.optional.iter().map(|name| [self.text(name)])),
            &self.list("symbol definitions", loading.definitions.iter().map(definition)),
            &self.list("symbol bindings", loading.bindings.iter().map(|binding| self.binding(binding))),
            &self.list(
                "function entries",
                self.module.pointers.targets.iter().filter_map(|callee| self.entry_row(callee)),
            ),
            &self.list("sought functions", loading.sought.keys().map(|name| self.sought(name))),
            &numbers([0; N_SPARE_WORDS]),
        ];
        Some(format!(
            "{own} = internal global {}\n\
             @\"listed file\" = internal global ptr {own}, section \"{PREFIX}files\", align 8\n\
             @llvm.used = appending global [1 x ptr] [ptr @\"listed file\"], section \"llvm.metadata\"",
            array(&words.concat())
        ))
    }

    fn image_bytes(&self) -> u64 {
        self.module.program.section_of(Image::place(0)).size.next_multiple_of(PAGE_BYTES as u64)
    }

    fn text_at(&self, offset: i64) -> String {
        let bytes = &self.module.program.section_of(Image::place(0)).bytes[offset as usize..];
        String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
    }

    fn text(&self, text: &str) -> Word {
        let (name, bytes) = (format!("name: {text}"), format!("{text}\0"));
        integer(
            &self.require(&name, |global| {
                format!("{global} = private constant [{} x i8] c{}", bytes.len(), quoted(&bytes))
            }),
        )
    }

    /// The address and the number of `rows`.
    fn list<const N: usize>(&self, name: &str, rows: impl Iterator<Item = [Word; N]>) -> [Word; 2] {
        let words: Vec<Word> = rows.flatten().collect();
        if words.is_empty() {
            return numbers([0, 0]);
        }
        let table = self
            .require(&format!("table of {name}"), |global| format!("{global} = internal constant {}", array(&words)));
        [integer(&table), (words.len() / N).to_string()]
    }

    fn segment(&self, image: &Image, segment: &Segment) -> [Word; 5] {
        let (start, filled) = (Image::place(segment.offsets.start), segment.filled.clone());
        let contents = self.require(&format!("segment at {:x}", image.address_of(start)), |global| {
            format!("{global} = internal constant {}, align 16", self.contents(start.section, filled.clone()))
        });
        let [start, end] = span(&segment.offsets);
        [
            start,
            end,
            u8::from(segment.is_writable).to_string(),
            integer(&contents),
            (filled.end - filled.start).to_string(),
        ]
    }

    fn binding(&self, &Binding { name, kind, offset, addend, is_weak, ref conversion }: &Binding) -> [Word; 7] {
        let converted =
            |symbol: &String| integer(&self.require(symbol, |global| format!("{global} = external global [0 x i8]")));
        let mut words = numbers([name.text, name.version, kind as i64, offset, addend, is_weak.into(), 0]);
        conversion.iter().for_each(|symbol| words[6] = converted(symbol));
        words
    }

    fn entry_row(&self, callee: &Callee) -> Option<[Word; 2]> {
        let address = self.in_section(self.module.functions[callee.lifted()?].entry);
        Some([integer(&address), integer(&self.entry_name(callee))])
    }

    fn sought(&self, name: &str) -> [Word; 2] {
        [self.text(name), integer(&self.entry_name(&Callee::Library(name.into())))]
    }

    /// Functions that give the running thread's data, and what its code takes for the thread pointer.
    fn thread_addresses(&self, image: &Image) -> [Word; 2] {
        let data = self.module.program.sections.iter().find(|(_, section)| section.kind == SectionKind::ThreadLocal);
        let pointer = image.thread_pointer.map_or(Address::ThreadPointer, Address::Defined);
        let is_asked = image.loading.bindings.iter().any(|binding| binding.kind == BindingKind::ThreadPointerOffset);
        let all = [
            ("thread data", data.map(|(section, _)| Address::Defined(Place::start_of(section)))),
            ("thread pointer", is_asked.then_some(pointer)),
        ];
        all.map(|(name, address)| {
            let define = |global: &str, address| {
                format!("define internal ptr {global}() {{\n  ret ptr {}\n}}", self.pointer(&address))
            };
            address.map_or("0".into(), |address| integer(&self.require(name, |global| define(global, address))))
        })
    }
}

fn definition(&Definition { name, kind, value, size, is_default, is_oldest }: &Definition) -> [Word; 7] {
    numbers([name.text, name.version, kind as i64, value, size as i64, is_default.into(), is_oldest.into()])
}

fn numbers<const N: usize>(numbers: [impl Display; N]) -> [Word; N] {
    numbers.map(|number| number.to_string())
}

fn span(offsets: &Range<i64>) -> [Word; 2] {
    numbers([offsets.start, offsets.end])
}

fn array(words: &[Word]) -> String {
    format!("[{} x i64] [i64 {}], align 8", words.len(), words.join(", i64 "))
}
