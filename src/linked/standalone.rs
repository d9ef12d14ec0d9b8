//! A static executable applies its relocations itself, as it starts. Here they only show where its pointers lead.

use std::collections::{BTreeMap, BTreeSet};

use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian as LE, elf};

use super::dynamic::{DynamicRelocation, with_addends};
use super::file::LinkedFile;
use crate::isa::DynamicRole;
use crate::program::{Image, Place, Slot};

/// Linkers make two, and any number of headers could name one long table.
const MOST_TABLES: usize = 4;

#[derive(Default)]
pub struct Foreseen {
    /// The places that it will put the addresses of in its data.
    pub named: BTreeSet<Place>,
    /// The functions that it will call to pick others, and the words that it will fill with their answers.
    pub resolvers: Vec<Place>,
    pub slots: BTreeMap<i64, Slot>,
}

pub fn foresee(file: &LinkedFile) -> Foreseen {
    let (mut foreseen, in_sections) = (Foreseen::default(), in_sections(file).unwrap_or_default());
    for &DynamicRelocation { offset, role, addend, .. } in file.own_relocations.iter().chain(&in_sections) {
        let place = Image::place(file.memory.offset(addend as u64));
        if matches!(role, DynamicRole::Relative | DynamicRole::Resolved) {
            foreseen.named.insert(place);
        }
        if role == DynamicRole::Resolved {
            foreseen.resolvers.push(place);
            foreseen.slots.insert(offset, Slot::Bound);
        }
    }
    foreseen
}

/// An executable at a fixed address has no dynamic section to list them.
fn in_sections(file: &LinkedFile) -> Option<Vec<DynamicRelocation>> {
    let parsed = ElfFile64::<LE>::parse(&file.bytes[..]).ok().filter(|_| file.is_static && file.is_fixed)?;
    let is_loaded = |section: &&elf::SectionHeader64<LE>| section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0;
    let tables = parsed.elf_section_table().iter().filter(is_loaded);
    let tables = tables.filter_map(|section| section.rela(LE, &file.bytes[..]).ok()?).take(MOST_TABLES);
    Some(tables.flat_map(|(table, _)| with_addends(&file.memory, table, file.conventions())).flatten().collect())
}
