//! A file's loadable segments, laid out as the loader would.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::read::elf::ProgramHeader;
use object::{Bytes, LittleEndian as LE, Pod, elf};

use crate::program::{PAGE_BYTES, Segment};
use crate::read::limits;

pub type Header = elf::ProgramHeader64<LE>;

pub struct Memory {
    /// The address of the first byte. Offsets count from there.
    pub origin: u64,
    pub size: i64,
    /// Up to the last byte that comes from the file.
    pub bytes: Vec<u8>,
    pub segments: Vec<Segment>,
}

impl Memory {
    pub fn load(file: &[u8], headers: &[Header]) -> Result<Memory> {
        let mut loads = headers.iter().filter(|header| header.p_type(LE) == elf::PT_LOAD).peekable();
        let origin = loads.peek().context("it has no loadable segment")?.p_vaddr(LE) & !(PAGE_BYTES as u64 - 1);
        let mut memory = Memory { origin, size: 0, bytes: Vec::new(), segments: Vec::new() };
        for header in loads {
            let (address, size) = (header.p_vaddr(LE), header.p_memsz(LE));
            let start = address.checked_sub(origin).filter(|&start| start >= memory.size as u64);
            let start = start.with_context(|| format!("its segment at {address:#x} overlaps the one before"))?;
            let end = start.checked_add(size).filter(|&end| end <= limits::DATA_BYTES);
            let end =
                end.with_context(|| format!("its segments are past the limit of {} GiB", limits::DATA_BYTES >> 30))?;
            let contents = header.data(LE, file).ok();
            let contents =
                contents.with_context(|| format!("it is cut short: its segment at {address:#x} runs past its end"))?;
            ensure!(contents.len() as u64 <= size, "its segment at {address:#x} holds more than it has room for");
            let filled = start as i64..start as i64 + contents.len() as i64;
            if !contents.is_empty() {
                let most = limits::OUTPUT_BYTES;
                ensure!(filled.end as u64 <= most, "its contents are spread past the limit of {} MiB", most >> 20);
                memory.bytes.resize(start as usize, 0);
                memory.bytes.extend(contents);
            }
            let [is_writable, is_executable] = [elf::PF_W, elf::PF_X].map(|flag| header.p_flags(LE) & flag != 0);
            memory.segments.push(Segment { offsets: start as i64..end as i64, filled, is_writable, is_executable });
            memory.size = end as i64;
        }
        Ok(memory)
    }

    /// The offset of an address, which may lie outside.
    pub fn offset(&self, address: u64) -> i64 {
        address.wrapping_sub(self.origin) as i64
    }

    /// The offsets of `size` bytes at `address`. A message calls them `what`.
    pub fn span(&self, address: u64, size: u64, what: &str) -> Result<Range<i64>> {
        let start = address.checked_sub(self.origin).filter(|start| start.saturating_add(size) <= self.size as u64);
        let start = start.with_context(|| outside(address, what))? as i64;
        Ok(start..start + size as i64)
    }

    /// All from `address` on.
    pub fn from(&self, address: u64, what: &str) -> Result<Bytes<'_>> {
        self.bytes.get(self.offset(address) as usize..).map(Bytes).with_context(|| outside(address, what))
    }

    pub fn array<T: Pod>(&self, address: u64, count: usize, what: &str) -> Result<&[T]> {
        self.from(address, what)?.read_slice(count).ok().with_context(|| outside(address, what))
    }

    pub fn read<T: Pod>(&self, address: u64, what: &str) -> Result<&T> {
        Ok(&self.array(address, 1, what)?[0])
    }

    pub fn text(&self, address: u64, what: &str) -> Result<String> {
        let text = self.from(address, what)?.read_string().ok().filter(|text| text.len() <= limits::NAME_BYTES);
        Ok(String::from_utf8_lossy(text.with_context(|| format!("{what} at {address:#x} has no end"))?).into_owned())
    }
}

fn outside(address: u64, what: &str) -> String {
    format!("it is damaged: {what} at {address:#x} lies outside its segments")
}
