//! Joins object files into one program: sections stay whole, and global names are resolved.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use cranelift_entity::PrimaryMap;
use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SymbolKind, elf};
use rustc_hash::FxHashMap;

use super::lines::LINE_LABEL;
use super::{facts, labels, limits, relocate};
use crate::isa::Isa;
use crate::program::{Address, Place, Program, Relocation, Section, SectionId, SectionKind, Source, SourceId, Symbol};
use crate::refusal::{Refusal, Refusals};

type File<'a> = ElfFile64<'a, LittleEndian>;
type FileSymbol<'a, 'f> = ElfSymbol64<'a, 'f, LittleEndian>;

/// The size of a relative address in an instruction.
const FIELD_BYTES: i64 = 4;
const STACK_NOTE: &str = ".note.GNU-stack";
/// The linker's name for the start of a file's thread-local data.
const THREAD_DATA: &str = "_TLS_MODULE_BASE_";

pub fn link(isa: &'static Isa, sources: Vec<Source>, objects: &[Vec<u8>]) -> Result<Program> {
    let sources: PrimaryMap<SourceId, Source> = sources.into();
    let paths: PrimaryMap<SourceId, _> = sources.values().map(|source| source.path.clone()).collect();
    let damaged = |source: SourceId| {
        let path = &paths[source];
        move |error: anyhow::Error| match error.downcast::<object::Error>() {
            Ok(fault) => Refusals::from(Refusal::of_file(path, format!("its object code is damaged: {fault}"))).into(),
            Err(other) => other,
        }
    };
    let files = objects
        .iter()
        .zip(paths.keys())
        .map(|(bytes, source)| File::parse(&bytes[..]).map_err(Into::into).map_err(damaged(source)));
    let files = files.collect::<Result<PrimaryMap<SourceId, _>>>()?;
    let mut linker = Linker {
        program: Program { sources, ..Program::empty(isa) },
        symbols: Vec::new(),
        section_numbers: FxHashMap::default(),
        globals: FxHashMap::default(),
    };
    for (source, file) in &files {
        linker.add_sections(source, file).and_then(|()| linker.add_symbols(source, file)).map_err(damaged(source))?;
    }
    check_sizes(&linker.program)?;
    for (source, file) in &files {
        linker.relocate(source, file).map_err(damaged(source))?;
    }
    let global = |name| linker.globals.get(name).map(|&(_, index)| linker.symbols[index].place);
    (linker.program.main, linker.program.start) = (global("main"), global("_start"));
    // A helper is a function only where it is called. Some are pieces that run on into one another.
    for symbol in linker.symbols.iter_mut().filter(|symbol| linker.program.origin(symbol.place).0.is_helper) {
        (symbol.is_global, symbol.is_function) = (false, false);
    }
    facts::of_names(&mut linker.program, linker.symbols);
    labels::settle_data(&mut linker.program);
    let undefined = |is_weak: bool| -> BTreeSet<String> {
        let symbols = files.values().flat_map(|file| file.symbols());
        let wanted = symbols.filter(|symbol| symbol.is_undefined() && symbol.is_weak() == is_weak);
        wanted.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect()
    };
    linker.program.weak_references = &undefined(true) - &undefined(false);
    linker.program.weak_references.retain(|name| !linker.globals.contains_key(name));
    linker.program.absent = crate::tools::undefined_in_libc(isa, &linker.program.weak_references)?;
    Ok(linker.program)
}

fn check_sizes(program: &Program) -> Result<(), Refusals> {
    let (mut code, mut all) = (0u64, 0u64);
    for section in program.sections.values() {
        all = all.saturating_add(section.size);
        code = code.saturating_add(if section.kind == SectionKind::Code { section.size } else { 0 });
        let cause = match section.alignment {
            _ if code > limits::CODE_BYTES => format!("the code is past the limit of {} MiB", limits::CODE_BYTES >> 20),
            _ if all > limits::DATA_BYTES => format!("the data is past the limit of {} GiB", limits::DATA_BYTES >> 30),
            bytes if bytes.is_power_of_two() && bytes <= limits::ALIGNMENT => continue,
            _ => format!("an alignment must be a power of two, up to {} MiB", limits::ALIGNMENT >> 20),
        };
        let source = &program.sources[section.source];
        return Err(source.refusal(source.likeliest_to_expand(), cause).into());
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Weak,
    Common,
    Strong,
}

struct Linker {
    program: Program,
    symbols: Vec<Symbol>,
    /// From a source and its object's section index.
    section_numbers: FxHashMap<(SourceId, usize), SectionId>,
    /// The index of the symbol that each global name stands for.
    globals: FxHashMap<String, (Strength, usize)>,
}

impl Linker {
    fn add_sections(&mut self, source: SourceId, file: &File) -> Result<()> {
        let is_by_hand = is_by_hand(&self.program.sources[source], file);
        for section in file.sections() {
            if section.name().is_ok_and(|name| name.starts_with(".gnu.lto_.decls"))
                && file.symbol_by_name("__gnu_lto_slim").is_some()
            {
                let cause = "this object holds only a compiler's own IR; build it without -flto";
                return Err(Refusals::from(self.program.sources[source].refusal(1, cause)).into());
            }
            if section.name() == Ok(STACK_NOTE) && flags(&section) & elf::SHF_EXECINSTR != 0 {
                let cause = "it runs code on the stack, as nested functions do, which is not supported";
                self.program.refusals.push(self.program.sources[source].refusal_at(STACK_NOTE, cause));
            }
            let Some(kind) = section_kind(&section) else { continue };
            self.section_numbers.insert((source, section.index().0), self.program.sections.next_key());
            self.program.sections.push(Section {
                name: section.name()?.to_owned(),
                source,
                kind,
                size: section.size(),
                alignment: section.align().max(1),
                is_writable_code: kind == SectionKind::Code && flags(&section) & elf::SHF_WRITE != 0,
                holds_strings: kind == SectionKind::ReadOnly && !is_by_hand && holds_strings(&section),
                bytes: section.data()?.to_vec(),
                is_by_hand,
                lacks_labels: self.program.sources[source].is_object,
                ..Section::default()
            });
        }
        Ok(())
    }

    fn add_symbols(&mut self, source: SourceId, file: &File) -> Result<()> {
        let mut labels = FxHashMap::default();
        let (mut data_lines, mut marks) = (Vec::new(), BTreeMap::new());
        for symbol in file.symbols() {
            let (name, Some(place)) = (symbol.name()?, self.place_of(source, &symbol)) else { continue };
            if let Some(line) = name.strip_prefix(LINE_LABEL).and_then(|digits| digits.parse().ok()) {
                self.program.sections[place.section].lines.push((place.offset, line));
                data_lines.push(line);
            } else if self.program.is_code(place) {
                labels.insert(name, place);
                marks.extend(facts::marks_data(name).map(|is_data| (place, is_data)));
            }
        }
        facts::of_marks(&mut self.program, &marks);
        let inline_bounds = self.program.sources[source].inline_bounds();
        for section in file.sections() {
            if let Some(&section) = self.section_numbers.get(&(source, section.index().0)) {
                facts::of_lines(&mut self.program.sections[section], &self.program.sources[source], &inline_bounds);
            }
        }
        let names = data_lines.into_iter().flat_map(|line| self.program.sources[source].names_in_data(line));
        self.program.named_in_data.extend(names.filter_map(|name| labels.get(name.as_str())));

        for symbol in file.symbols() {
            let place = if symbol.is_common() {
                Some(self.allocate_common(source, &symbol)?)
            } else {
                self.place_of(source, &symbol)
            };
            if let Some(place) = place {
                self.define(&symbol, place)?;
            }
        }
        Ok(())
    }

    fn allocate_common(&mut self, source: SourceId, symbol: &FileSymbol) -> Result<Place> {
        let (size, alignment) = (symbol.size(), symbol.elf_symbol().st_value.get(LittleEndian).max(1));
        if let Some(&(Strength::Common, earlier)) = self.globals.get(symbol.name()?) {
            let place = self.symbols[earlier].place;
            let shared = &mut self.program.sections[place.section];
            (shared.size, shared.alignment) = (shared.size.max(size), shared.alignment.max(alignment));
            return Ok(place);
        }
        let (name, kind) = (format!(".bss.{}", symbol.name()?), SectionKind::Writable);
        Ok(Place::start_of(self.program.sections.push(Section {
            name,
            source,
            kind,
            size,
            alignment,
            ..Section::default()
        })))
    }

    fn define(&mut self, symbol: &FileSymbol, place: Place) -> Result<()> {
        let name = symbol.name()?;
        // `$x` and `$d` mark where code and data begin.
        if name.is_empty()
            || name.starts_with(LINE_LABEL)
            || name.starts_with('$')
            || symbol.kind() == SymbolKind::Section
        {
            return Ok(());
        }
        if symbol.elf_symbol().st_type() == elf::STT_GNU_IFUNC {
            self.refuse(place, format!("`{name}` is an indirect function (ifunc), which is not supported"));
        }
        let mut is_global = symbol.is_global();
        self.program.sections[place.section].holds_strings &= !is_global;
        if is_global {
            let strength = match symbol {
                _ if symbol.is_common() => Strength::Common,
                _ if symbol.is_weak() => Strength::Weak,
                _ => Strength::Strong,
            };
            let rival = self.globals.get(name).copied();
            if let (Some((Strength::Strong, first)), Strength::Strong) = (rival, strength) {
                let (source, line) = self.program.origin(self.symbols[first].place);
                self.refuse(place, format!("`{name}` is already defined at {}:{line}", source.path.display()));
            }
            is_global = rival.is_none_or(|(other, _)| other < strength);
            if is_global && let Some((_, loser)) = self.globals.insert(name.to_owned(), (strength, self.symbols.len()))
            {
                self.symbols[loser].is_global = false;
            }
        }
        let (source, line) = self.program.origin(place);
        let is_variable = symbol.kind() == SymbolKind::Data;
        let is_data = is_variable || source.is_data(line);
        let is_function = self.program.is_code(place) && (symbol.kind() == SymbolKind::Text || (is_global && !is_data));
        self.symbols.push(Symbol {
            name: name.to_owned(),
            place,
            size: symbol.size(),
            is_function,
            is_variable,
            is_global,
            ..Symbol::default()
        });
        Ok(())
    }

    fn relocate(&mut self, source: SourceId, file: &File) -> Result<()> {
        for section in file.sections() {
            let Some(&number) = self.section_numbers.get(&(source, section.index().0)) else { continue };
            let start = Place { section: number, offset: 0 };
            if section.size() > 0
                && matches!(section.name()?, ".init" | ".fini" | ".ctors" | ".dtors" | ".preinit_array")
            {
                self.refuse(start, format!("start-up code in {} is not supported; use .init_array", section.name()?));
            }
            let mut relocations = Vec::new();
            for (offset, relocation) in section.relocations() {
                let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
                // A hint may stand at the very end.
                if offset > self.program.sections[number].bytes.len() as u64 {
                    self.refuse(start, "a relocation lies outside its section");
                    continue;
                }
                let target = match relocation.target() {
                    RelocationTarget::Symbol(index) => {
                        let symbol = file.symbol_by_index(index)?;
                        self.note_distance(source, &symbol, start, relocation.addend());
                        self.resolve(source, &symbol)?
                    }
                    _ => Err("a relocation names no symbol".to_owned()),
                };
                relocations.push(Relocation { offset: offset as i64, r_type, target, addend: relocation.addend() });
            }
            relocations.sort_by_key(|relocation| relocation.offset);
            relocate::apply(&mut self.program, number, &relocations);
        }
        Ok(())
    }

    /// A distance from a string's label counts from wherever the linker puts that string. One from the start of its
    /// section only picks a string.
    fn note_distance(&mut self, source: SourceId, symbol: &FileSymbol, from: Place, addend: i64) {
        let is_to_next = self.program.isa.description.relocations.relative_to_next && self.program.is_code(from);
        let is_exact = addend == 0 || (is_to_next && addend == -FIELD_BYTES) || symbol.kind() == SymbolKind::Section;
        if let Some(place) = self.place_of(source, symbol).filter(|_| !is_exact) {
            self.program.sections[place.section].holds_strings = false;
        }
    }

    fn resolve(&self, source: SourceId, symbol: &FileSymbol) -> Result<Result<Address, String>> {
        let name = symbol.name()?;
        let global = self.globals.get(name).filter(|_| !symbol.is_local());
        let place = global.map(|&(_, index)| self.symbols[index].place).or_else(|| self.place_of(source, symbol));
        Ok(match place {
            Some(place) => Ok(Address::Defined(place)),
            None if symbol.kind() == SymbolKind::Tls && name != THREAD_DATA => {
                Err(format!("the thread-local variable `{name}` is not defined in these files"))
            }
            None if symbol.is_undefined() => {
                self.section_bound(name).unwrap_or_else(|| Ok(Address::External { name: name.into(), offset: 0 }))
            }
            None => Err(format!("`{name}` is not in a section that is loaded with the program")),
        })
    }

    /// A linker defines `__start_NAME` and `__stop_NAME` for a section, and names of their own for two.
    fn section_bound(&self, name: &str) -> Option<Result<Address, String>> {
        let bounded = |prefix: &str, suffix: &str| match name.strip_suffix(suffix) {
            Some("__init_array") => Some(".init_array"),
            Some("__fini_array") => Some(".fini_array"),
            _ => name.strip_prefix(prefix),
        };
        let (start, stop) = (bounded("__start_", "_start"), bounded("__stop_", "_end"));
        let is_part = |found: &Section| match start.or(stop) {
            // Each priority has a section of its own.
            Some(whole) if found.kind.lists_functions() => found.name.starts_with(whole),
            whole => Some(&*found.name) == whole,
        };
        let mut parts = self.program.sections.iter().filter(|(_, found)| is_part(found));
        let (section, found) = parts.next()?;
        Some(match parts.next() {
            None => Ok(Address::Defined(Place { section, offset: stop.map_or(0, |_| found.size as i64) })),
            Some(_) => Err(format!("`{name}` bounds a section that several files add to, which is not supported")),
        })
    }

    fn place_of(&self, source: SourceId, symbol: &FileSymbol) -> Option<Place> {
        let section = *self.section_numbers.get(&(source, symbol.section_index()?.0))?;
        Some(Place { section, offset: symbol.address() as i64 })
    }

    fn refuse(&mut self, place: Place, cause: impl Into<String>) {
        self.program.refusals.push(self.program.refusal(place, cause));
    }
}

fn flags(section: &ElfSection64<LittleEndian>) -> u32 {
    section.elf_section_header().sh_flags(LittleEndian) as u32
}

fn holds_strings(section: &ElfSection64<LittleEndian>) -> bool {
    let (wanted, header) = (elf::SHF_MERGE | elf::SHF_STRINGS, section.elf_section_header());
    flags(section) & wanted == wanted
        && header.sh_entsize(LittleEndian) == 1
        && section.data().is_ok_and(|bytes| bytes.ends_with(&[0]))
}

/// Compilers sign their work.
pub fn is_by_hand<'data>(source: &Source, file: &impl Object<'data>) -> bool {
    file.section_by_name(".comment").is_none() && !source.has_ident()
}

/// `None` for what the program itself never sees: notes, debug and unwind tables.
fn section_kind(section: &ElfSection64<LittleEndian>) -> Option<SectionKind> {
    let has = |flag| flags(section) & flag != 0;
    match section.elf_section_header().sh_type(LittleEndian) {
        _ if !has(elf::SHF_ALLOC) || section.name() == Ok(".eh_frame") => None,
        elf::SHT_NOTE => None,
        elf::SHT_INIT_ARRAY => Some(SectionKind::Constructors),
        elf::SHT_FINI_ARRAY => Some(SectionKind::Destructors),
        _ if has(elf::SHF_EXECINSTR) => Some(SectionKind::Code),
        _ if has(elf::SHF_TLS) => Some(SectionKind::ThreadLocal),
        // Only the loader writes to this.
        _ if section.name().is_ok_and(|name| name.starts_with(".data.rel.ro")) => Some(SectionKind::ReadOnly),
        _ if has(elf::SHF_WRITE) => Some(SectionKind::Writable),
        _ => Some(SectionKind::ReadOnly),
    }
}
