//! Writes sections as globals, and addresses as constants.

use std::ops::Range;

use super::builder::{displaced, integer};
use super::writer::Writer;
use crate::headers::boundary::PREFIX;
use crate::llvm::quoted;
use crate::program::{Address, Place, SectionId, SectionKind};

const THREAD_BLOCK_BYTES: usize = 64;
/// Zeros are written as a count, in blocks of this many.
const ZERO_BLOCK_BYTES: usize = 64;

impl Writer<'_> {
    /// The names in the data. Its sections join the extras.
    pub fn data(&self) -> impl Iterator<Item = String> {
        let is_string = |place: Place| self.module.program.string_around(place).is_some();
        for (index, section) in &self.module.program.sections {
            if section.kind != SectionKind::Code && section.size > 0 && !is_string(Place::start_of(index)) {
                self.section(index);
            }
        }
        self.names.in_data().filter(move |&place| !is_string(place)).map(|place| self.alias(place))
    }

    /// `address` as a constant `ptr`.
    pub fn pointer(&self, address: &Address) -> String {
        match (self.module.callee_at(address), address) {
            // Only what comes after a stop can name such a function.
            (_, Address::External { name, .. }) if self.module.externals.returns_twice(name) => "null".into(),
            (Some(callee), _) if callee.lifted().is_none() || !self.module.program.is_linked() => {
                self.entry_name(&callee)
            }
            (_, Address::Defined(place) | Address::Label(place)) => self.place(*place),
            (_, Address::Cell(_)) => unreachable!("a cell is only loaded and stored"),
            // Any thread-local address serves, since it is taken off each offset that it is added to.
            (_, Address::ThreadPointer) => self.require(&format!("{PREFIX}thread_pointer"), |global| {
                format!("{global} = weak thread_local global [{THREAD_BLOCK_BYTES} x i8] zeroinitializer, align 64")
            }),
            (_, Address::External { name, .. }) if self.module.is_stubbed(name) => self.stub_of_weak(name),
            (_, Address::External { name, offset }) => {
                // The linker then copies the variable into the program, where its address is low.
                let local = if self.module.program.needs_low_addresses { "dso_local " } else { "" };
                let declare = |global: &str| format!("{global} = external {local}global [0 x i8]");
                let global = match self.module.externals.find(name) {
                    Ok(entity) => self.require(&entity.symbol, declare),
                    Err(_) if self.module.is_absent(name) => "null".into(),
                    Err(_) if self.module.imports.contains_key(name) => self.declare_inferred(name),
                    Err(_) => self.require(name, declare),
                };
                displaced(global, *offset)
            }
            (_, Address::SlotOf(inner)) => {
                let target = self.pointer(inner);
                self.require(&format!("address of {target}"), |global| {
                    format!("{global} = private unnamed_addr constant ptr {target}, align 8")
                })
            }
        }
    }

    pub fn is_thread_local(&self, place: Place) -> bool {
        self.module.program.sections[place.section].kind == SectionKind::ThreadLocal
    }

    /// A place in code is an offset into a copy of its section, so that differences keep their values.
    pub fn place(&self, place: Place) -> String {
        if let Some(image) = self.module.program.image_at(place) {
            return self.in_image(image, place);
        }
        if let Some((start, text)) = self.module.program.string_around(place) {
            return displaced(self.string(start, text), place.offset - start.offset);
        }
        match self.names.object_around(place).filter(|&(start, _)| self.module.program.string_around(start).is_none()) {
            Some((start, name)) => displaced(format!("@{}", quoted(name)), place.offset - start.offset),
            None => self.in_section(place),
        }
    }

    fn string(&self, start: Place, text: &[u8]) -> String {
        let alignment = self.module.program.alignment_at(start);
        self.require(&self.names.string(self.module.program, start), |global| {
            format!(
                "{global} = private unnamed_addr constant [{} x i8] c{}, align {alignment}",
                text.len(),
                quoted(text)
            )
        })
    }

    pub fn in_section(&self, place: Place) -> String {
        displaced(self.section(place.section), place.offset)
    }

    /// Gives the object at `place` its name, though it stays part of its section.
    pub fn alias(&self, place: Place) -> String {
        let (name, bytes) = (self.place(place), self.module.program.end_of_object(place) - place.offset);
        // The assembler has local labels of its own, which a private name keeps clear of.
        let linkage = if name.starts_with("@\".") { "private" } else { "internal" };
        let kind = if self.is_thread_local(place) { "thread_local alias" } else { "alias" };
        format!("{name} = {linkage} {kind} [{bytes} x i8], ptr {}", self.in_section(place))
    }

    pub fn section(&self, index: SectionId) -> String {
        let section = &self.module.program.sections[index];
        if self.module.program.image_at(Place::start_of(index)).is_some() {
            return self.image();
        }
        self.require(&format!("section {} {}", index.as_u32(), section.name), |global| {
            let kind = match section.kind {
                SectionKind::Writable => "global",
                _ if section.is_writable_code => "global",
                SectionKind::ThreadLocal if self.has_static_thread_data() => "thread_local(initialexec) global",
                SectionKind::ThreadLocal => "thread_local global",
                _ => "constant",
            };
            // The source may count on the alignment that its own linker gave the section.
            let alignment = section.alignment.max(16);
            format!("{global} = internal {kind} {}, align {alignment}", self.contents(index, 0..section.size as i64))
        })
    }

    /// The type and value of a part of a section. No pointer may run over its ends.
    pub fn contents(&self, index: SectionId, offsets: Range<i64>) -> String {
        let (types, values): (Vec<String>, Vec<String>) = self.fields(index, offsets).into_iter().unzip();
        let fields: Vec<String> = types.iter().zip(values).map(|(ty, value)| format!("{ty} {value}")).collect();
        format!("<{{ {} }}> <{{ {} }}>", types.join(", "), fields.join(", "))
    }

    /// The types and values of a section's runs of bytes, and of the pointers between them.
    fn fields(&self, index: SectionId, offsets: Range<i64>) -> Vec<(String, String)> {
        let section = &self.module.program.sections[index];
        let run = |start: usize, end: usize| match section.bytes.get(start..end) {
            Some(content) => runs(content),
            None => vec![zeros(end - start)],
        };
        let bytes = |mut start: usize, end: usize| {
            std::iter::from_fn(move || {
                let next = (start < end)
                    .then(|| self.module.program.end_of_object(Place { section: index, offset: start as i64 }))?;
                let from = std::mem::replace(&mut start, end.min(next as usize));
                Some(run(from, start))
            })
            .flatten()
        };
        let (mut fields, mut written) = (Vec::new(), offsets.start as usize);
        for pointer in section.pointers.iter().filter(|pointer| offsets.contains(&pointer.offset)) {
            fields.extend(bytes(written, pointer.offset as usize));
            let is_to_label = self.module.is_distance_to_label(pointer);
            let term = |address: &Address, is_label: bool| match address.place() {
                Some(place) if is_label => integer(&self.place(place)),
                _ => integer(&self.pointer(address)),
            };
            let whole = match &pointer.minus {
                Some(minus) => format!("sub (i64 {}, i64 {})", term(&pointer.plus, is_to_label), term(minus, true)),
                None => integer(&self.pointer(&pointer.plus)),
            };
            fields.push(match pointer.bytes {
                8 => ("i64".into(), whole),
                size => (format!("i{}", 8 * size), format!("trunc (i64 {whole} to i{})", 8 * size)),
            });
            written = pointer.offset as usize + usize::from(pointer.bytes);
        }
        fields.extend(bytes(written, offsets.end as usize));
        fields
    }
}

/// The types and values of fields that hold `bytes`.
fn runs(mut bytes: &[u8]) -> Vec<(String, String)> {
    let is_zero = |block: &[u8]| block.iter().all(|&byte| byte == 0);
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let are_zeros = is_zero(&bytes[..bytes.len().min(ZERO_BLOCK_BYTES)]);
        let is_alike = |block: &&[u8]| is_zero(block) == are_zeros || (!are_zeros && block.len() < ZERO_BLOCK_BYTES);
        let run;
        (run, bytes) = bytes.split_at(bytes.chunks(ZERO_BLOCK_BYTES).take_while(is_alike).map(<[u8]>::len).sum());
        fields.push(if are_zeros {
            zeros(run.len())
        } else {
            (format!("[{} x i8]", run.len()), format!("c{}", quoted(run)))
        });
    }
    fields
}

fn zeros(count: usize) -> (String, String) {
    (format!("[{count} x i8]"), "zeroinitializer".into())
}
