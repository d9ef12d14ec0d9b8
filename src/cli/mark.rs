//! Tells the files that forklift wrote from the user's own.

use std::path::Path;

use object::{Object, ObjectKind, ObjectSection};

use crate::recompile::{Emit, ident};

/// Starts a line of every module, lifted or recompiled.
const METADATA: &str = "!forklift = ";

/// What the user builds from an output inherits its mark, so the mark must be that of the file's own kind.
pub fn is_on(path: &Path) -> bool {
    let Some(bytes) = path.is_file().then(|| std::fs::read(path).ok()).flatten() else { return false };
    if let Ok(elf) = object::File::parse(&bytes[..]) {
        let mark = ident(if elf.kind() == ObjectKind::Relocatable { Emit::Obj } else { Emit::Exe });
        let comment = elf.section_by_name(".comment").and_then(|section| section.data().ok());
        return comment.unwrap_or_default().split(|&byte| byte == 0).any(|text| text == mark.as_bytes());
    }
    let directive = format!("\t.ident\t\"{}\"", ident(Emit::Asm));
    let is_mark = |line: &str| line == directive || line.starts_with(METADATA);
    str::from_utf8(&bytes).is_ok_and(|text| text.lines().any(is_mark))
}
