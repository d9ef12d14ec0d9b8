//! Recognises the files that are given to `recompile` in place of a module.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use object::{archive, elf};
use regex::bytes::Regex;

const ELF_TYPE_OFFSET: usize = 16;
const LIFT_FIRST: &str = "give it to `forklift lift` first, and recompile the .ll file that it writes";

/// Fails, with what to do instead, if the file `name` is of a known kind that is not LLVM IR.
pub fn reject_other_kinds(bytes: &[u8], name: &str) -> Result<()> {
    let (kind, advice) = match Path::new(name).extension().and_then(|extension| extension.to_str()) {
        _ if elf_type(bytes) == Some(elf::ET_REL) => ("an object file", LIFT_FIRST),
        _ if matches!(elf_type(bytes), Some(elf::ET_EXEC | elf::ET_DYN)) => {
            ("a linked executable or shared library", "give it to `forklift port`")
        }
        _ if bytes.starts_with(&archive::MAGIC) => ("an archive", LIFT_FIRST),
        _ if bytes.starts_with(&archive::THIN_MAGIC) => {
            ("a thin archive", "`forklift lift` takes the objects that it names")
        }
        _ if is_ir(bytes) => return Ok(()),
        Some("c" | "h") => ("C source", "no command takes that, but `forklift lift` takes a compiler's output for it"),
        Some("s" | "S" | "sx") => ("assembly", LIFT_FIRST),
        _ if has_directive(bytes) => ("assembly", LIFT_FIRST),
        _ => return Ok(()),
    };
    bail!("{name} is {kind}, not a lifted module; {advice}")
}

fn elf_type(bytes: &[u8]) -> Option<u16> {
    let field = bytes.get(ELF_TYPE_OFFSET..).filter(|_| bytes.starts_with(&elf::ELFMAG))?;
    field.first_chunk().map(|&field| u16::from_le_bytes(field))
}

fn is_ir(bytes: &[u8]) -> bool {
    static SIGN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m-u)\ABC\xc0\xde|^(target datalayout |define .*@|!\w+ = )").expect("valid"));
    SIGN.is_match(bytes)
}

fn has_directive(bytes: &[u8]) -> bool {
    static SIGN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m-u)^\s*\.(text|section|globa?l|file|intel_syntax)\s").expect("valid"));
    SIGN.is_match(bytes)
}
