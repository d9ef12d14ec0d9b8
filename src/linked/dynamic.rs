//! What a file's dynamic section tells the loader.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use object::read::elf::{GnuHashTable, HashTable, RelrIterator};
use object::{LittleEndian as LE, U64, elf};

use super::memory::Memory;
use crate::isa::{DynamicRole, Linked};
use crate::program::{Name, Routines};
use crate::read::limits;

type FileHeader = elf::FileHeader64<LE>;

const DT_RELRSZ: u32 = 35;
const DT_RELR: u32 = 36;
/// That of the first version which a file defines, after the two that stand for none.
const OLDEST_VERSION: u16 = 2;

#[derive(Default)]
pub struct Dynamic {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// Where its libraries are sought. The first is handed down to theirs.
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    pub is_pie: bool,
    pub stays: bool,
    pub binds_now: bool,
    pub symbols: Vec<DynamicSymbol>,
    pub relocations: Vec<DynamicRelocation>,
    pub routines: Routines,
}

pub struct DynamicSymbol {
    pub name: String,
    pub version: Option<Arc<Version>>,
    /// Where those two are spelled.
    pub spelling: Name,
    pub is_default: bool,
    pub is_oldest: bool,
    /// Its `STT_` type.
    pub kind: u8,
    pub value: u64,
    pub size: u64,
    pub is_defined: bool,
    pub is_absolute: bool,
    pub is_weak: bool,
    /// Whether other files see it, and whether a definition of theirs can take its place.
    pub is_visible: bool,
    pub is_replaceable: bool,
}

pub struct Version {
    pub name: String,
    spelling: i64,
    /// The library that is asked for it, unless the file defines it.
    pub library: Option<String>,
}

pub struct DynamicRelocation {
    pub offset: i64,
    pub role: DynamicRole,
    /// 0 for none.
    pub symbol: usize,
    pub addend: i64,
}

struct Reader<'a> {
    memory: &'a Memory,
    entries: &'a [elf::Dyn64<LE>],
    name_bytes: Cell<usize>,
}

impl Dynamic {
    pub fn read(memory: &Memory, address: u64, size: u64, linked: &Linked) -> Result<Dynamic> {
        let entries: &[elf::Dyn64<LE>] = memory.array(address, size as usize / 16, "its dynamic section")?;
        let n_entries = entries.iter().take_while(|entry| entry.d_tag.get(LE) != 0).count();
        let reader = Reader { memory, entries: &entries[..n_entries], name_bytes: Cell::new(0) };
        let text = |tag| reader.first(tag).map(|offset| reader.text(offset)).transpose();
        let relocations = reader.relocations(linked)?;
        let n_named = relocations.iter().map(|relocation| relocation.symbol + 1).max().unwrap_or(1);
        Ok(Dynamic {
            soname: text(elf::DT_SONAME)?,
            needed: reader.all(elf::DT_NEEDED).map(|offset| reader.text(offset)).collect::<Result<_>>()?,
            rpath: text(elf::DT_RPATH)?,
            runpath: text(elf::DT_RUNPATH)?,
            is_pie: reader.has_flag(elf::DT_FLAGS_1, elf::DF_1_PIE),
            stays: reader.has_flag(elf::DT_FLAGS_1, elf::DF_1_NODELETE),
            binds_now: reader.has_flag(elf::DT_FLAGS_1, elf::DF_1_NOW)
                || reader.has_flag(elf::DT_FLAGS, elf::DF_BIND_NOW),
            symbols: reader.symbols(n_named)?,
            relocations,
            routines: reader.routines()?,
        })
    }
}

pub fn with_addends(memory: &Memory, table: &[elf::Rela64<LE>], linked: &Linked) -> Result<Vec<DynamicRelocation>> {
    let relocation = |entry: &elf::Rela64<LE>| {
        let (address, number) = (entry.r_offset.get(LE), entry.r_type(LE, false));
        let role = linked.relocations.iter().find(|(known, _)| *known == number).map(|&(_, role)| role);
        Ok(DynamicRelocation {
            offset: memory.span(address, 1, "a relocation")?.start,
            role: role.with_context(|| format!("relocation type {number}, at {address:#x}, is not supported"))?,
            symbol: entry.r_sym(LE, false) as usize,
            addend: entry.r_addend.get(LE),
        })
    };
    table.iter().filter(|entry| entry.r_type(LE, false) != 0).map(relocation).collect()
}

impl Reader<'_> {
    fn all(&self, tag: u32) -> impl Iterator<Item = u64> {
        self.entries.iter().filter(move |entry| entry.d_tag.get(LE) == u64::from(tag)).map(|entry| entry.d_val.get(LE))
    }

    fn first(&self, tag: u32) -> Option<u64> {
        self.all(tag).next()
    }

    fn has_flag(&self, tag: u32, flag: u32) -> bool {
        self.first(tag).is_some_and(|flags| flags & u64::from(flag) != 0)
    }

    fn address_of_text(&self, offset: u64) -> Result<u64> {
        Ok(self.first(elf::DT_STRTAB).context("it is damaged: it has no table of names")?.wrapping_add(offset))
    }

    fn text(&self, offset: u64) -> Result<String> {
        let text = self.memory.text(self.address_of_text(offset)?, "a name")?;
        self.name_bytes.update(|bytes| bytes + text.len());
        ensure!(
            self.name_bytes.get() <= limits::ALL_NAMES_BYTES,
            "its names are past the limit of {} MiB",
            limits::ALL_NAMES_BYTES >> 20
        );
        Ok(text)
    }

    fn spelled(&self, offset: u32) -> Result<(String, i64)> {
        Ok((self.text(offset.into())?, self.memory.offset(self.address_of_text(offset.into())?)))
    }

    /// The array that one tag gives the address of, and another the size.
    fn table<T: object::Pod>(&self, [start, size]: [u32; 2], what: &str) -> Result<&[T]> {
        match self.first(start).zip(self.first(size)) {
            Some((address, bytes @ 1..)) => self.memory.array(address, bytes as usize / size_of::<T>(), what),
            _ => Ok(&[]),
        }
    }

    fn routines(&self) -> Result<Routines> {
        let list = |start, size| match self.first(start).zip(self.first(size)) {
            Some((address, bytes @ 1..)) => self.memory.span(address, bytes & !7, "a list of constructors"),
            _ => Ok(0..0),
        };
        let function = |tag| self.first(tag).map(|address| self.memory.offset(address));
        Ok(Routines {
            earliest: list(elf::DT_PREINIT_ARRAY, elf::DT_PREINIT_ARRAYSZ)?,
            first: function(elf::DT_INIT),
            constructors: list(elf::DT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ)?,
            destructors: list(elf::DT_FINI_ARRAY, elf::DT_FINI_ARRAYSZ)?,
            last: function(elf::DT_FINI),
        })
    }

    fn relocations(&self, linked: &Linked) -> Result<Vec<DynamicRelocation>> {
        const WHAT: &str = "its table of relocations";
        ensure!(self.first(elf::DT_REL).is_none(), "its relocations have no addends, which is not supported");
        let mut all = Vec::new();
        for tags in [[elf::DT_RELA, elf::DT_RELASZ], [elf::DT_JMPREL, elf::DT_PLTRELSZ]] {
            all.extend(with_addends(self.memory, self.table(tags, WHAT)?, linked)?);
        }
        for address in RelrIterator::<FileHeader>::new(LE, self.table([DT_RELR, DT_RELRSZ], WHAT)?) {
            ensure!(all.len() <= self.memory.bytes.len() / 8, "it is damaged: it has more relocations than words");
            let addend = self.memory.read::<U64<LE>>(address, "a relocation")?.get(LE) as i64;
            let offset = self.memory.offset(address);
            all.push(DynamicRelocation { offset, role: DynamicRole::Relative, symbol: 0, addend });
        }
        // Some linkers count the one table as part of the other.
        all.sort_by_key(|relocation| relocation.offset);
        all.dedup_by_key(|relocation| (relocation.offset, relocation.role));
        Ok(all)
    }

    /// Only a hash table says how many are defined.
    fn n_hashed(&self) -> Result<usize> {
        const WHAT: &str = "its hash table";
        let count = match (self.first(elf::DT_GNU_HASH), self.first(elf::DT_HASH)) {
            (Some(address), _) => GnuHashTable::<FileHeader>::parse(LE, self.memory.from(address, WHAT)?.0)
                .map(|table| table.symbol_table_length(LE).unwrap_or(0)),
            (_, Some(address)) => HashTable::<FileHeader>::parse(LE, self.memory.from(address, WHAT)?.0)
                .map(|table| table.symbol_table_length()),
            _ => Ok(0),
        };
        Ok(count.context("it is damaged")? as usize)
    }

    fn symbols(&self, n_named: usize) -> Result<Vec<DynamicSymbol>> {
        let (count, versions) = (self.n_hashed()?.max(n_named), self.versions()?);
        ensure!(count <= limits::SYMBOLS, "it is past the limit of {} symbols", limits::SYMBOLS);
        let table = self.first(elf::DT_SYMTAB).context("it is damaged: it has no table of symbols")?;
        let numbers = self.first(elf::DT_VERSYM).map(|address| self.memory.array(address, count, "its versions"));
        let numbers: &[elf::Versym<LE>] = numbers.transpose()?.unwrap_or_default();
        let is_symbolic = self.first(elf::DT_SYMBOLIC).is_some() || self.has_flag(elf::DT_FLAGS, elf::DF_SYMBOLIC);
        let symbol = |(index, entry): (usize, &elf::Sym64<LE>)| {
            let (name, text) = self.spelled(entry.st_name.get(LE))?;
            let number = numbers.get(index).map_or(0, |number| number.0.get(LE));
            let version = versions.get(&(number & elf::VERSYM_VERSION)).cloned();
            let is_visible = entry.st_bind() != elf::STB_LOCAL
                && [elf::STV_DEFAULT, elf::STV_PROTECTED].contains(&entry.st_visibility());
            Ok(DynamicSymbol {
                name,
                spelling: Name { text, version: version.as_ref().map_or(0, |version| version.spelling) },
                version,
                is_default: number & elf::VERSYM_HIDDEN == 0,
                is_oldest: number & elf::VERSYM_VERSION <= OLDEST_VERSION,
                kind: entry.st_type(),
                value: entry.st_value.get(LE),
                size: entry.st_size.get(LE),
                is_defined: entry.st_shndx.get(LE) != elf::SHN_UNDEF,
                is_absolute: entry.st_shndx.get(LE) == elf::SHN_ABS,
                is_weak: entry.st_bind() == elf::STB_WEAK,
                is_visible,
                is_replaceable: is_visible && entry.st_visibility() == elf::STV_DEFAULT && !is_symbolic,
            })
        };
        self.memory.array(table, count, "its table of symbols")?.iter().enumerate().map(symbol).collect()
    }

    /// Those that it defines and those that it asks for, by number.
    fn versions(&self) -> Result<BTreeMap<u16, Arc<Version>>> {
        let mut all = BTreeMap::new();
        let mut add = |number: u16, name: u32, library: Option<String>| {
            let (name, spelling) = self.spelled(name)?;
            let earlier = all.insert(number & elf::VERSYM_VERSION, Arc::new(Version { name, spelling, library }));
            ensure!(earlier.is_none(), "it is damaged: two of its versions have the number {number}");
            Ok(())
        };
        for (address, entry) in
            self.chain(self.first(elf::DT_VERDEF), |entry: &elf::Verdef<LE>| entry.vd_next.get(LE))?
        {
            let name: &elf::Verdaux<LE> =
                self.memory.read(address.wrapping_add(entry.vd_aux.get(LE).into()), "a version")?;
            if entry.vd_flags.get(LE) & elf::VER_FLG_BASE == 0 {
                add(entry.vd_ndx.get(LE), name.vda_name.get(LE), None)?;
            }
        }
        for (address, entry) in
            self.chain(self.first(elf::DT_VERNEED), |entry: &elf::Verneed<LE>| entry.vn_next.get(LE))?
        {
            let first = address.wrapping_add(entry.vn_aux.get(LE).into());
            for (_, wanted) in self.chain(Some(first), |entry: &elf::Vernaux<LE>| entry.vna_next.get(LE))? {
                add(wanted.vna_other.get(LE), wanted.vna_name.get(LE), Some(self.text(entry.vn_file.get(LE).into())?))?;
            }
        }
        Ok(all)
    }

    /// Records with their addresses, each of which says how far away the next is.
    fn chain<T: object::Pod>(&self, mut next: Option<u64>, distance: impl Fn(&T) -> u32) -> Result<Vec<(u64, &T)>> {
        let mut records = Vec::new();
        while let Some(address) = next {
            let record = self.memory.read(address, "a version")?;
            records.push((address, record));
            next = (distance(record) != 0).then(|| address.wrapping_add(distance(record).into()));
        }
        Ok(records)
    }
}
