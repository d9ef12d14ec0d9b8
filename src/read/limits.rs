//! How large an input may be. Each is far above real use, and keeps a hostile file from exhausting the machine.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::refusal::{Refusal, Refusals};
use crate::system;

pub const FILE_BYTES: usize = 128 << 20;
/// With all that a file includes.
pub const LINES: usize = 10_000_000;
pub const INCLUDE_DEPTH: usize = 32;
pub const INCLUDES: usize = 10_000;
/// What one assembler or preprocessor may write, and hold in memory.
pub const OUTPUT_BYTES: u64 = 256 << 20;
pub const MEMORY_BYTES: u64 = 2 << 30;
/// It gets this many seconds, and one more for each megabyte of text.
pub const SECONDS: u32 = 10;
/// Of all files together.
pub const CODE_BYTES: u64 = 8 << 20;
/// With zero-filled sections. No target's usual code model reaches further.
pub const DATA_BYTES: u64 = 2 << 30;
/// Of one linked file.
pub const SYMBOLS: usize = 1 << 20;
pub const NAME_BYTES: usize = 1 << 14;
/// Many symbols can share the bytes of one name, so the file's size does not bound this.
pub const ALL_NAMES_BYTES: usize = 128 << 20;
pub const ALIGNMENT: u64 = 1 << 24;

pub fn read_limited(path: &Path) -> Result<Vec<u8>> {
    system::note_input(path);
    take_limited(std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?, path)
}

pub fn take_limited(reader: impl Read, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader
        .take(FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", path.display()))?;
    let cause = format!("it is past the limit of {} MiB for a file", FILE_BYTES >> 20);
    ensure!(bytes.len() <= FILE_BYTES, Refusals::from(Refusal::of_file(path, cause)));
    Ok(bytes)
}
