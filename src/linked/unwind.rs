//! Unwind entries: where they say that functions lie, and the exception tables that they name.

use std::cell::Cell;

use anyhow::{Context, Result, bail};
use gimli::{
    BaseAddresses, CallFrameInstruction, CieOrFde, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry,
    LittleEndian, Pointer, UnwindSection,
};
use object::read::elf::ProgramHeader;
use object::{LittleEndian as LE, Object, ObjectSection, elf};

use super::call_sites;
use super::file::LinkedFile;
use crate::program::{ExceptionTable, Extent, Personality, Pushed};

type Entry<'f> = FrameDescriptionEntry<EndianSlice<'f, LittleEndian>>;

#[derive(Default)]
pub struct Described {
    /// In no order.
    pub extents: Vec<Extent>,
    /// In order.
    pub tables: Vec<ExceptionTable>,
}

/// In a file that has no use for exceptions they are only hints, and end at the first that cannot be read.
pub fn read(file: &LinkedFile) -> Result<Described> {
    let mut described = Described::default();
    let outcome = Frames::indexed(file)
        .or_else(|| Frames::in_section(file))
        .map_or(Ok(()), |frames| frames.describe(&mut described));
    let is_unwinders = |name: &str| name.starts_with("_Unwind_") || name.contains("_personality_");
    if !described.tables.is_empty() || file.dynamic.symbols.iter().any(|symbol| is_unwinders(&symbol.name)) {
        outcome.context("it is damaged: its unwind entries cannot be read")?;
    }
    described.tables.sort_by_key(|table| table.code.start);
    Ok(described)
}

struct Frames<'f> {
    file: &'f LinkedFile,
    section: EhFrame<EndianSlice<'f, LittleEndian>>,
    bases: BaseAddresses,
    start: u64,
    /// The address of the last entry that the unwinder can find. The section need not end with a mark.
    last: u64,
    /// How many more call sites the file has room for. Any number of entries could name one long table.
    room: Cell<usize>,
}

impl<'f> Frames<'f> {
    /// A static executable hands them to its unwinder itself, and needs no index.
    fn in_section(file: &'f LinkedFile) -> Option<Self> {
        let parsed = object::File::parse(&file.bytes[..]).ok().filter(|_| file.is_static)?;
        let (start, bytes) = parsed.section_by_name(".eh_frame").map(|found| (found.address(), found.size()))?;
        let section = EhFrame::new(file.memory.array(start, bytes as usize, "unwind entries").ok()?, LittleEndian);
        let (bases, room) = (BaseAddresses::default().set_eh_frame(start), Cell::new(file.bytes.len()));
        Some(Frames { file, section, bases, start, last: u64::MAX, room })
    }

    fn indexed(file: &'f LinkedFile) -> Option<Self> {
        let from = |address| file.memory.from(address, "unwind entries").ok().map(|bytes| bytes.0);
        let address = file.header(elf::PT_GNU_EH_FRAME)?.p_vaddr(LE);
        let bases = BaseAddresses::default().set_eh_frame_hdr(address);
        let index = EhFrameHdr::new(from(address)?, LittleEndian).parse(&bases, 8).ok()?;
        let listed = index.table().map(|table| Vec::from_iter(table.iter(&bases).map_while(Result::ok)));
        let last = listed.into_iter().flatten().map(|(_, entry)| entry.pointer()).max().unwrap_or(u64::MAX);
        let (start, room) = (index.eh_frame_ptr().direct().ok()?, Cell::new(file.bytes.len()));
        let section = EhFrame::new(from(start)?, LittleEndian);
        Some(Frames { file, section, bases: bases.set_eh_frame(start), start, last, room })
    }

    fn describe(&self, described: &mut Described) -> Result<()> {
        let (mut entries, mut is_past_last) = (self.section.entries(&self.bases), false);
        while !is_past_last && let Some(entry) = entries.next()? {
            let CieOrFde::Fde(entry) = entry else { continue };
            let entry = entry.parse(EhFrame::cie_from_offset)?;
            is_past_last = self.start + entry.offset() as u64 >= self.last;
            let Ok(offsets) = self.file.memory.span(entry.initial_address(), entry.len(), "code") else { continue };
            // A function's own rules begin only once its first instruction has run.
            let first = entry.instructions(&self.section, &self.bases).next();
            let is_part =
                !matches!(first, Ok(None | Some(CallFrameInstruction::AdvanceLoc { .. } | CallFrameInstruction::Nop)));
            let extent = Extent { offsets, is_part };
            let place = || format!("for the code at {:#x}", entry.initial_address());
            if !self.file.is_static {
                described.tables.extend(self.table(&entry, &extent).with_context(place)?);
            }
            described.extents.push(extent);
        }
        Ok(())
    }

    fn table(&self, entry: &Entry, extent: &Extent) -> Result<Option<ExceptionTable>> {
        let (memory, code) = (&self.file.memory, extent.offsets.clone());
        // A null pointer that counts from its own place leads into its entry.
        let own = self.start + entry.offset() as u64;
        let is_null = |address: u64| address == 0 || address.wrapping_sub(own) <= entry.entry_len() as u64;
        let (routine, address) = match (entry.personality(), entry.lsda()) {
            (Some(routine), Some(Pointer::Direct(address))) if !code.is_empty() && !is_null(address) => {
                (routine, address)
            }
            (Some(_), Some(Pointer::Indirect(_))) => bail!("its table is reached through a pointer"),
            _ => return Ok(None),
        };
        let personality = Personality {
            offset: memory.span(routine.pointer(), 1, "a personality routine")?.start,
            is_indirect: matches!(routine, Pointer::Indirect(_)),
        };
        let (call_sites, pushed) =
            (call_sites::read(memory, address, &code, &self.room)?, self.pushed(entry, code.start));
        Ok(Some(ExceptionTable { code, personality, start: memory.offset(address), call_sites, pushed }))
    }

    /// Only ISAs that push arguments have any, and those have no rules of their own that could not be read.
    fn pushed(&self, entry: &Entry, start: i64) -> Vec<Pushed> {
        let (mut rules, mut from, mut all) = (entry.instructions(&self.section, &self.bases), start, Vec::new());
        while let Ok(Some(rule)) = rules.next() {
            match rule {
                CallFrameInstruction::AdvanceLoc { delta } => {
                    from =
                        from.saturating_add_unsigned(entry.cie().code_alignment_factor().saturating_mul(delta.into()));
                }
                CallFrameInstruction::ArgsSize { size } => all.push(Pushed { from, bytes: size as i64 }),
                _ => {}
            }
        }
        all
    }
}
