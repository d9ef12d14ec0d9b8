//! Makes a program of one linked file.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::read::elf::ProgramHeader;
use object::{LittleEndian as LE, Object, ObjectSection, SectionFlags, SymbolKind, elf};

use super::bundle::Member;
use super::dynamic::DynamicSymbol;
use super::file::{LinkedFile, checksum};
use super::names::{self, Named};
use super::relocate::relocate;
use super::{standalone, strings, unwind};
use crate::headers::Externals;
use crate::program::{
    Definition, DefinitionKind, Extent, Image, Loading, PAGE_BYTES, Place, Pointer, Program, Section, SectionKind,
    Source, Spans, Symbol,
};
use crate::read::{self, limits};

const GLOBAL_POINTER: &str = "__global_pointer$";

/// `entries` are addresses at which the user says that functions start.
pub fn program(member: &Member, externals: &Externals, entries: &[u64]) -> Result<Program> {
    build(member, externals, entries).with_context(|| member.file.path.display().to_string())
}

fn build(member: &Member, externals: &Externals, entries: &[u64]) -> Result<Program> {
    let (file, memory, hints) = (&*member.file, &member.file.memory, SectionHints::of(&member.file));
    let mut program = Program::empty(file.isa);
    let source = program.sources.push(Source::of_object(file.path.clone()));
    let image_section = program.sections.push(Section {
        name: "image".into(),
        source,
        size: memory.size as u64,
        alignment: hints.alignment.clamp(PAGE_BYTES as u64, limits::ALIGNMENT).next_power_of_two(),
        bytes: memory.bytes.clone(),
        lacks_labels: true,
        ..Section::default()
    });
    let thread_data =
        thread_data(file)?.map(|section| Place::start_of(program.sections.push(Section { source, ..section })));
    let (mut relocated, foreseen) = (relocate(member, externals, thread_data)?, standalone::foresee(file));
    relocated.slots.extend(foreseen.slots);
    program.named_in_data = foreseen.named;
    let section = &mut program.sections[image_section];
    for (offset, number) in relocated.numbers {
        section.bytes[offset as usize..][..8].copy_from_slice(&number.to_le_bytes());
    }
    section.pointers = relocated.pointers;
    if let Some(start) = thread_data {
        program.sections[start.section].pointers =
            initial_pointers(file, &program.sections[image_section], &relocated.bound)?;
    }

    // A static executable writes to these before it seals them itself.
    let offset_table = hints.offset_table.filter(|_| !file.is_static);
    let sealed = file.header(elf::PT_GNU_RELRO).filter(|_| !file.is_static).map_or(0..0, |header| {
        let start = memory.offset(header.p_vaddr(LE)).clamp(0, memory.size);
        start..start.saturating_add_unsigned(header.p_memsz(LE)).min(memory.size)
    });
    let read_only = memory.segments.iter().filter(|segment| !segment.is_writable).map(|segment| segment.filled.clone());
    let runnable = memory.segments.iter().filter(|segment| segment.is_executable).map(|segment| segment.filled.clone());
    let described = unwind::read(file)?;
    let mut image = Image {
        origin: memory.origin,
        is_fixed: file.is_fixed,
        is_static: file.is_static,
        is_open: member.setting.is_open,
        code: Spans::covering(runnable, hints.data),
        constant: Spans::covering(read_only.chain([sealed.clone()]).chain(offset_table), relocated.bound),
        extents: extents(described.extents, hints.stubs),
        exception_tables: described.tables,
        entries: relocated.resolvers.into_iter().collect(),
        slots: relocated.slots,
        final_slots: relocated.final_slots,
        global_pointer: None,
        thread_pointer: thread_data.filter(|_| file.is_executable).map(|start| thread_pointer(file, &program, start)),
        loading: Loading { sealed, bindings: std::mem::take(&mut relocated.bindings), ..loading(member, externals)? },
    };
    let code_bytes: i64 = image.code.0.iter().map(|span| span.end - span.start).sum();
    ensure!(code_bytes as u64 <= limits::CODE_BYTES, "the code is past the limit of {} MiB", limits::CODE_BYTES >> 20);
    for &address in entries {
        let place = image.place_of(address);
        ensure!(image.code.contains(place.offset), "no function can start at {address:#x}, which is not in its code");
        image.entries.insert(place);
    }
    let offered = image
        .loading
        .definitions
        .iter()
        .filter(|found| !matches!(found.kind, DefinitionKind::Absolute | DefinitionKind::ThreadLocal));
    let routines = [image.loading.routines.first, image.loading.routines.last].into_iter().flatten();
    let variables = file.dynamic.symbols.iter().filter(|symbol| symbol.kind == elf::STT_OBJECT);
    let variables: BTreeSet<i64> = variables.map(|symbol| memory.offset(symbol.value)).collect();
    let called = offered
        .map(|found| found.value)
        .chain(routines)
        .chain(foreseen.resolvers.iter().map(|resolver| resolver.offset))
        .filter(|&offset| image.code.contains(offset) && !variables.contains(&offset));
    image.entries.extend(called.map(Image::place).collect::<Vec<_>>());

    let named = [names::symbols(&file.bytes), member.debug_file.as_deref().map(names::symbols).unwrap_or_default()];
    let global_pointer = file.dynamic.symbols.iter().find(|symbol| symbol.name == GLOBAL_POINTER && symbol.is_defined);
    image.global_pointer = global_pointer.map(|symbol| image.place_of(symbol.value));
    program.start = file.is_executable.then(|| image.place_of(file.entry));
    program.image = Some(image);
    ensure!(
        program.start.is_none_or(|start| program.may_run(start)),
        "it is damaged: its entry point is not in its code"
    );
    let symbols = symbols(member, &program, named.into_iter().flatten(), thread_data);
    read::name_places(&mut program, symbols);
    program.weak_references = &relocated.absent | &relocated.unportable;
    program.absent = relocated.absent;
    Ok(program)
}

/// What section headers add to the segments, if there are any.
#[derive(Default)]
struct SectionHints {
    /// A segment of code may hold constants too.
    data: Vec<Range<i64>>,
    stubs: Vec<Range<i64>>,
    /// Only the loader writes to it, whatever its segment allows.
    offset_table: Option<Range<i64>>,
    alignment: u64,
}

impl SectionHints {
    fn of(file: &LinkedFile) -> SectionHints {
        let (mut hints, parsed) = (SectionHints::default(), object::File::parse(&file.bytes[..]).ok());
        for section in parsed.iter().flat_map(|parsed| parsed.sections()) {
            let has = |flag: u32| matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(flag) != 0);
            let offsets = file.memory.span(section.address(), section.size(), "a section").ok();
            let Some(offsets) = offsets.filter(|_| has(elf::SHF_ALLOC) && !has(elf::SHF_TLS)) else { continue };
            hints.alignment = hints.alignment.max(section.align());
            match section.name().unwrap_or_default() {
                ".got" => hints.offset_table = Some(offsets.clone()),
                ".plt" | ".plt.got" | ".plt.sec" | ".iplt" => hints.stubs.push(offsets.clone()),
                _ => {}
            }
            hints.data.extend((!has(elf::SHF_EXECINSTR)).then_some(offsets));
        }
        // The file's own headers come before its first section.
        hints.data.extend(
            hints.data.iter().map(|span| span.start).min().filter(|&first| first < PAGE_BYTES).map(|first| 0..first),
        );
        hints
    }
}

/// In order, and apart.
fn extents(described: Vec<Extent>, stubs: Vec<Range<i64>>) -> Vec<Extent> {
    let mut all: Vec<Extent> = stubs.into_iter().map(|offsets| Extent { offsets, is_part: true }).collect();
    all.extend(described.into_iter().filter(|extent| !extent.offsets.is_empty()));
    all.sort_by_key(|extent| extent.offsets.start);
    all.dedup_by(|next, last| next.offsets.start < last.offsets.end);
    all
}

/// A static executable lays out its own.
fn thread_data(file: &LinkedFile) -> Result<Option<Section>> {
    let header = file.header(elf::PT_TLS).filter(|header| header.p_memsz(LE) > 0 && !file.is_static);
    let Some(header) = header else { return Ok(None) };
    let (size, alignment) = (header.p_memsz(LE), header.p_align(LE).max(1));
    let is_sound = size <= limits::OUTPUT_BYTES
        && header.p_filesz(LE) <= size
        && alignment.is_power_of_two()
        && alignment <= limits::ALIGNMENT;
    ensure!(is_sound, "it is damaged: its thread-local data has an impossible size or alignment");
    let bytes = match header.p_filesz(LE) as usize {
        0 => &[][..],
        count => file.memory.array::<u8>(header.p_vaddr(LE), count, "its thread-local data")?,
    };
    let bytes = if bytes.is_empty() { Vec::new() } else { [bytes, &vec![0; size as usize - bytes.len()]].concat() };
    Ok(Some(Section {
        name: ".tdata".into(),
        kind: SectionKind::ThreadLocal,
        size,
        alignment,
        bytes,
        ..Section::default()
    }))
}

/// The pointers that each thread's data starts with. The target's loader copies that before the port's has run.
fn initial_pointers(file: &LinkedFile, image: &Section, bound: &[Range<i64>]) -> Result<Vec<Pointer>> {
    let Some(header) = file.header(elf::PT_TLS).filter(|header| header.p_filesz(LE) > 0) else { return Ok(Vec::new()) };
    let Range { start, end } = file.memory.span(header.p_vaddr(LE), header.p_filesz(LE), "its thread-local data")?;
    ensure!(
        !bound.iter().any(|field| field.start < end && start < field.end),
        "a thread-local variable starts with an address in another file, which is not supported"
    );
    let within = image.pointers.iter().filter(|pointer| start <= pointer.offset && pointer.offset + 8 <= end);
    Ok(within
        .map(|pointer| Pointer { offset: pointer.offset - start, bytes: 8, plus: pointer.plus.clone(), minus: None })
        .collect())
}

/// An executable's code reaches its own thread-local data at fixed distances from the thread pointer.
fn thread_pointer(file: &LinkedFile, program: &Program, start: Place) -> Place {
    let Section { size, alignment, .. } = *program.section_of(start);
    start.plus(match file.conventions().thread_gap {
        Some(gap) => -(gap.next_multiple_of(alignment) as i64),
        None => size.next_multiple_of(alignment) as i64,
    })
}

fn loading(member: &Member, externals: &Externals) -> Result<Loading> {
    let (file, setting) = (&*member.file, member.setting.clone());
    let mut offered: Vec<&DynamicSymbol> = file
        .dynamic
        .symbols
        .iter()
        .filter(|symbol| symbol.is_visible && (symbol.is_defined || symbol.value != 0))
        .collect();
    offered.sort_by_key(|symbol| &symbol.name);
    let is_asked = file.imports("dlsym") || file.imports("dlvsym");
    let is_function = |name: &&str| externals.declared(name).is_some() && !externals.returns_twice(name);
    let sought: BTreeSet<&str> =
        is_asked.then(|| strings::endings(file)).into_iter().flatten().filter(is_function).collect();
    Ok(Loading {
        name: file.name(),
        checksum: checksum(&file.bytes),
        file_bytes: file.bytes.len() as u64,
        is_executable: file.is_executable,
        stays: file.dynamic.stays,
        binds_now: file.dynamic.binds_now,
        shares_thread_data: setting.shares_thread_data,
        segments: file.memory.segments.clone(),
        needed: setting.needed,
        native: setting.native,
        definitions: offered.into_iter().filter(|_| setting.is_open).map(|symbol| definition(file, symbol)).collect(),
        routines: file.dynamic.routines.clone(),
        sought: sought.into_iter().map(|name| (name.into(), file.imports(name))).collect(),
        optional: setting.optional,
        ..Loading::default()
    })
}

fn definition(file: &LinkedFile, symbol: &DynamicSymbol) -> Definition {
    let kind = match symbol.kind {
        _ if !symbol.is_defined => DefinitionKind::StandIn,
        _ if symbol.is_absolute => DefinitionKind::Absolute,
        elf::STT_TLS => DefinitionKind::ThreadLocal,
        elf::STT_GNU_IFUNC => DefinitionKind::Resolved,
        _ => DefinitionKind::Plain,
    };
    let is_offset = !matches!(kind, DefinitionKind::Absolute | DefinitionKind::ThreadLocal);
    let value = if is_offset { file.memory.offset(symbol.value) } else { symbol.value as i64 };
    Definition {
        name: symbol.spelling,
        kind,
        value,
        size: symbol.size,
        is_default: symbol.is_default,
        is_oldest: symbol.is_oldest,
    }
}

/// Only those that native code is to use count as global.
fn symbols(
    member: &Member,
    program: &Program,
    named: impl Iterator<Item = Named>,
    thread_data: Option<Place>,
) -> Vec<Symbol> {
    let dynamic =
        member.file.dynamic.symbols.iter().enumerate().filter(|(_, symbol)| symbol.is_defined && !symbol.is_absolute);
    let dynamic = dynamic.filter(|(_, symbol)| !symbol.name.is_empty()).map(|(index, symbol)| {
        let kind = match symbol.kind {
            elf::STT_FUNC | elf::STT_GNU_IFUNC => SymbolKind::Text,
            elf::STT_OBJECT => SymbolKind::Data,
            elf::STT_TLS => SymbolKind::Tls,
            _ => SymbolKind::Unknown,
        };
        (
            Named { name: symbol.name.clone(), value: symbol.value, size: symbol.size, kind },
            member.setting.offered.contains(&index),
        )
    });
    let mut seen = BTreeSet::new();
    let symbol = |(Named { name, value, size, kind }, is_global): (Named, bool)| {
        let place = match kind {
            SymbolKind::Tls => thread_data?.plus(value as i64),
            SymbolKind::Text | SymbolKind::Data => Image::place(member.file.memory.offset(value)),
            _ => return None,
        };
        let is_inside = (0..program.section_of(place).size as i64).contains(&place.offset);
        let (is_function, is_variable) = (kind == SymbolKind::Text && program.may_run(place), kind != SymbolKind::Text);
        (is_inside && seen.insert((place, name.clone()))).then(|| Symbol {
            name,
            place,
            size,
            is_function,
            is_variable,
            is_global,
            ..Symbol::default()
        })
    };
    dynamic.chain(named.map(|named| (named, false))).filter_map(symbol).collect()
}
