//! Reads the call sites with which an exception table begins. C, C++ and Rust share that part of the format.

use std::cell::Cell;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use gimli::{DwEhPe, EndianSlice, LittleEndian, Reader, constants};
use rustc_hash::FxHashMap;

use super::memory::Memory;
use crate::program::CallSite;

type Bytes<'m> = EndianSlice<'m, LittleEndian>;

/// Those of the table at `address`, which is for `code`. Each takes one from `room`.
pub fn read(memory: &Memory, address: u64, code: &Range<i64>, room: &Cell<usize>) -> Result<Vec<CallSite>> {
    let mut bytes = Bytes::new(memory.from(address, "an exception table")?.0, LittleEndian);
    let base_of_pads = match DwEhPe(bytes.read_u8()?) {
        constants::DW_EH_PE_omit => code.start,
        encoding if encoding.application() == constants::DW_EH_PE_pcrel && !encoding.is_indirect() => {
            memory.offset((address + 1).wrapping_add(number(&mut bytes, encoding.format())?))
        }
        encoding => memory.offset(number(&mut bytes, encoding)?),
    };
    if DwEhPe(bytes.read_u8()?) != constants::DW_EH_PE_omit {
        bytes.read_uleb128()?;
    }
    let (encoding, length) = (DwEhPe(bytes.read_u8()?), bytes.read_uleb128()?);
    let (mut records, mut sites) = (bytes.split(length as usize)?, Vec::<CallSite>::new());
    let mut firsts = FxHashMap::default();
    while !records.is_empty() {
        room.set(room.get().checked_sub(1).context("its exception tables overlap")?);
        let start = code.start.saturating_add_unsigned(number(&mut records, encoding)?);
        let end = start.saturating_add_unsigned(number(&mut records, encoding)?);
        let pad = Some(number(&mut records, encoding)?).filter(|&pad| pad != 0);
        let (pad, action) = (pad.map(|pad| base_of_pads.wrapping_add_unsigned(pad)), records.read_uleb128()?);
        // Clang gives the parts of a function one run of records, so what follows may be another part's.
        if end > code.end || sites.last().is_some_and(|last| start < last.code.end) {
            break;
        }
        ensure!(pad.is_none_or(|pad| (0..memory.size).contains(&pad)), "a landing pad lies outside its segments");
        if start < end {
            sites.push(CallSite { code: start..end, pad, first_alike: *firsts.entry((pad, action)).or_insert(start) });
        }
    }
    Ok(sites)
}

fn number(bytes: &mut Bytes, encoding: DwEhPe) -> Result<u64> {
    Ok(match encoding {
        constants::DW_EH_PE_uleb128 => bytes.read_uleb128()?,
        constants::DW_EH_PE_sleb128 => bytes.read_sleb128()? as u64,
        constants::DW_EH_PE_udata2 => bytes.read_u16()?.into(),
        constants::DW_EH_PE_sdata2 => bytes.read_i16()? as u64,
        constants::DW_EH_PE_udata4 => bytes.read_u32()?.into(),
        constants::DW_EH_PE_sdata4 => bytes.read_i32()? as u64,
        constants::DW_EH_PE_absptr | constants::DW_EH_PE_udata8 | constants::DW_EH_PE_sdata8 => bytes.read_u64()?,
        _ => bail!("its exception table has numbers in the unknown encoding {:#x}", encoding.0),
    })
}
