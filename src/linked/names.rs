//! Names from a file's own symbols, and from its separate debug file.

use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol, SymbolKind};

use super::file::LinkedFile;
use crate::read::limits;

/// Its `value` is an address, or an offset into thread-local data.
pub struct Named {
    pub name: String,
    pub value: u64,
    pub size: u64,
    pub kind: SymbolKind,
}

/// The symbol table of the ELF file `bytes`, without what only marks a place.
pub fn symbols(bytes: &[u8]) -> Vec<Named> {
    let Ok(file) = object::File::parse(bytes) else { return Vec::new() };
    let named = |symbol: object::Symbol| {
        let name = symbol.name().ok().filter(|name| (1..=limits::NAME_BYTES).contains(&name.len()))?;
        let is_wanted = symbol.section_index().is_some() && !name.starts_with('$') && !name.starts_with(".L");
        is_wanted.then(|| Named {
            name: name.into(),
            value: symbol.address(),
            size: symbol.size(),
            kind: symbol.kind(),
        })
    };
    let mut bytes = 0;
    let fits = |found: &Named| {
        bytes += found.name.len();
        bytes <= limits::ALL_NAMES_BYTES
    };
    file.symbols().take(limits::SYMBOLS).filter_map(named).take_while(fits).collect()
}

/// The bytes of its debug file, if one lies where a debugger would look and is of this very build.
pub fn debug_file(file: &LinkedFile, sysroot: &Path) -> Option<Vec<u8>> {
    let (parsed, store) = (object::File::parse(&file.bytes[..]).ok()?, sysroot.join("usr/lib/debug"));
    let read = |path: PathBuf| path.is_file().then(|| limits::read_limited(&path).ok()).flatten();
    let by_build = || {
        let build = parsed.build_id().ok()??;
        let (first, rest) = build.split_first()?;
        let bytes = read(store.join(format!(".build-id/{first:02x}/{}.debug", hex::encode(rest))))?;
        (object::File::parse(&bytes[..]).ok()?.build_id().ok()? == Some(build)).then_some(bytes)
    };
    let by_link = || {
        let (name, checksum) = parsed.gnu_debuglink().ok()??;
        let (name, own) = (Path::new(str::from_utf8(name).ok()?).file_name()?, file.path.canonicalize().ok()?);
        let (folder, root) = (own.parent()?, sysroot.canonicalize().ok()?);
        let mirrored = folder.strip_prefix(root).ok().map(|inside| store.join(inside));
        let folders = [folder.into(), folder.join(".debug")].into_iter().chain(mirrored);
        folders.filter_map(|folder| read(folder.join(name))).find(|bytes| crc32fast::hash(bytes) == checksum)
    };
    by_build().or_else(by_link)
}
