//! The C source of the libc boundary, from configs/boundary.

use include_dir::{Dir, include_dir};

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/configs/boundary");

/// Starts every name that lifted modules and `recompile` keep between themselves.
pub const PREFIX: &str = "forklift_";
/// These start the name of a function that takes the place of the library's.
pub const CONVERSIONS: [&str; 2] = ["forklift_libc_", "forklift_revised_"];

const HEADER: &str = "boundary.h";
const SOURCE_PART: &str = "source.c";
/// New modules take no conversion from these, so what they include must not count as known.
const UNSCANNED_PARTS: [&str; 2] = ["released.c", "pointers.c"];

/// The part to compile for the ISA that a module came from, as one text.
pub fn for_source() -> String {
    joined(|name| name == SOURCE_PART)
}

/// The part to compile for the target, as one text.
pub fn for_target() -> String {
    joined(|name| name != SOURCE_PART)
}

/// What of that part holds the conversions for a new module.
pub fn current() -> String {
    joined(|name| name != SOURCE_PART && !UNSCANNED_PARTS.contains(&name))
}

fn joined(is_wanted: impl Fn(&str) -> bool) -> String {
    let mut files: Vec<_> = FOLDER.files().filter_map(|file| file.path().to_str().zip(file.contents_utf8())).collect();
    files.retain(|&(name, _)| name == HEADER || is_wanted(name));
    files.sort_by_key(|&(name, _)| (name != HEADER, name));
    let include = format!("#include \"{HEADER}\"");
    files.iter().map(|(name, text)| format!("#line 1 \"{name}\"\n{}", text.replace(&include, ""))).collect()
}
