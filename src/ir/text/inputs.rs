//! What a module refers to: the program's sections and symbols, and the declarations of what lies outside it.

use anyhow::{Context, Result, ensure};

use super::names::Names;
use super::syntax::{Cursor, Record, Text, record, unless_default};
use crate::headers::{Callbacks, DeclaredFunction, Entity, Externals, Format};
use crate::llvm::quoted;
use crate::program::{Pointer, Section, SectionKind};

const BYTES_PER_LINE: usize = 32;
/// A section's bytes are held whole.
const MOST_BYTES: u64 = 1 << 28;

/// The lines that give the contents of `section`. Of code, only what may be data is written.
pub fn show_contents(section: &Section, names: &Names) -> Vec<String> {
    let is_data = |offset: usize| {
        section.kind != SectionKind::Code
            || (offset..offset + BYTES_PER_LINE).any(|at| section.data.contains(at as i64))
    };
    let chunks = section.bytes.chunks(BYTES_PER_LINE).zip((0..).step_by(BYTES_PER_LINE));
    let filled = chunks.filter(|&(bytes, offset)| bytes.iter().any(|&byte| byte != 0) && is_data(offset));
    let pointer = |Pointer { offset, bytes, plus, minus }: &Pointer| {
        let minus: String = minus.iter().map(|minus| format!(" minus {}", minus.show(names))).collect();
        format!("    pointer {offset}..{} {}{minus}", offset + i64::from(*bytes), plus.show(names))
    };
    let bytes = filled.map(|(bytes, offset)| format!("    bytes {offset} {}", quoted(bytes)));
    bytes.chain(section.pointers.iter().map(pointer)).collect()
}

pub fn parse_bytes(section: &mut Section, line: &mut Cursor) -> Result<()> {
    let (offset, bytes): (usize, _) = (line.parse()?, line.bytes()?);
    let room = contents(section)?.get_mut(offset..).and_then(|rest| rest.get_mut(..bytes.len()));
    room.context("the bytes run past the end of their section")?.copy_from_slice(&bytes);
    Ok(())
}

pub fn parse_pointer(section: &mut Section, line: &mut Cursor) -> Result<()> {
    let (span, plus): (std::ops::Range<i64>, _) = (line.parse()?, line.parse()?);
    let minus = line.accept("minus").then(|| line.parse()).transpose()?;
    let free = section.pointers.last().map_or(0, |last| last.offset + i64::from(last.bytes));
    ensure!(
        free <= span.start && span.end <= contents(section)?.len() as i64,
        "pointers lie in their section, in order"
    );
    let bytes = [1, 2, 4, 8].into_iter().find(|&bytes| span.end.checked_sub(span.start) == Some(bytes.into()));
    section.pointers.push(Pointer {
        offset: span.start,
        bytes: bytes.context("a pointer has 1, 2, 4 or 8 bytes")?,
        plus,
        minus,
    });
    Ok(())
}

fn contents(section: &mut Section) -> Result<&mut [u8]> {
    ensure!(section.size <= MOST_BYTES, "a section with contents can have at most {} MiB", MOST_BYTES >> 20);
    section.bytes.resize(section.size as usize, 0);
    Ok(&mut section.bytes)
}

/// What is written after a declaration's name and prototype.
#[derive(Default)]
struct Declaration {
    never_returns: bool,
    format: Option<Format>,
    links_to: Option<String>,
    callbacks_in_memory: Callbacks,
    is_users: bool,
}

record!(Declaration { never_returns, format, links_to, callbacks_in_memory, is_users });

/// `None` if `symbol` cannot be used.
pub fn show_declaration(externals: &Externals, symbol: &str, names: &Names) -> Option<String> {
    let Entity { symbol: links_to, function, callbacks_in_memory } = externals.find(symbol).ok()?;
    let declaration = Declaration {
        never_returns: function.as_ref().is_some_and(|function| !function.returns),
        format: function.as_ref().and_then(|function| function.format),
        links_to: (links_to != symbol).then(|| links_to.clone()),
        callbacks_in_memory: *callbacks_in_memory,
        is_users: externals.is_users(symbol),
    };
    let prototype: String = function.iter().map(|function| format!(" {}", function.prototype.show(names))).collect();
    Some(format!("declare {}{prototype}{}", symbol.to_owned().show(names), declaration.show_if_any(names)))
}

pub fn parse_declaration(externals: &mut Externals, line: &mut Cursor) -> Result<()> {
    let (name, mut declaration): (String, _) = (line.parse()?, Declaration::default());
    let prototype = (line.peek() == "(").then(|| line.parse()).transpose()?;
    declaration.parse_if_any(line)?;
    let Declaration { never_returns, format, links_to, callbacks_in_memory, is_users } = declaration;
    let function = prototype.map(|prototype| DeclaredFunction { prototype, returns: !never_returns, format });
    externals.declare(
        &name,
        Entity { symbol: links_to.unwrap_or(name.clone()), function, callbacks_in_memory },
        is_users,
    );
    Ok(())
}
