//! Where unwind entries say that functions lie.

use gimli::{BaseAddresses, CallFrameInstruction, CieOrFde, EhFrame, EhFrameHdr, LittleEndian, UnwindSection};
use object::read::elf::ProgramHeader;
use object::{LittleEndian as LE, elf};

use super::file::LinkedFile;
use crate::program::Extent;

/// In no order. They are only hints, so they end at the first that cannot be read.
pub fn extents(file: &LinkedFile) -> Vec<Extent> {
    let Some((frames, bases)) = frames(file) else { return Vec::new() };
    let (mut entries, mut extents) = (frames.entries(&bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        let CieOrFde::Fde(entry) = entry else { continue };
        let Ok(entry) = entry.parse(EhFrame::cie_from_offset) else { break };
        let Ok(offsets) = file.memory.span(entry.initial_address(), entry.len(), "code") else { continue };
        // A function's own rules begin only once its first instruction has run.
        let first = entry.instructions(&frames, &bases).next();
        let is_part =
            !matches!(first, Ok(None | Some(CallFrameInstruction::AdvanceLoc { .. } | CallFrameInstruction::Nop)));
        extents.push(Extent { offsets, is_part });
    }
    extents
}

fn frames(file: &LinkedFile) -> Option<(EhFrame<gimli::EndianSlice<'_, LittleEndian>>, BaseAddresses)> {
    let from = |address| file.memory.from(address, "unwind entries").ok().map(|bytes| bytes.0);
    let index = file.header(elf::PT_GNU_EH_FRAME)?.p_vaddr(LE);
    let bases = BaseAddresses::default().set_eh_frame_hdr(index);
    let start = EhFrameHdr::new(from(index)?, LittleEndian).parse(&bases, 8).ok()?.eh_frame_ptr().direct().ok()?;
    Some((EhFrame::new(from(start)?, LittleEndian), bases.set_eh_frame(start)))
}
