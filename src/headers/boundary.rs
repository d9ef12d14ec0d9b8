//! The C source of the libc boundary, from configs/boundary.

use include_dir::{Dir, include_dir};

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/configs/boundary");
static ROUTINES: Dir = include_dir!("$CARGO_MANIFEST_DIR/configs/routines");
static LOADER: Dir = include_dir!("$CARGO_MANIFEST_DIR/configs/loader");
static KERNEL: Dir = include_dir!("$CARGO_MANIFEST_DIR/configs/kernel");

/// Starts every name that lifted modules and `recompile` keep between themselves.
pub const PREFIX: &str = "forklift_";
/// These start the name of a function that takes the place of the library's.
pub const CONVERSIONS: [&str; 2] = ["forklift_libc_", "forklift_revised_"];
/// The same for one that does so only in the port of a linked file.
pub const LINKED_CONVERSION: &str = "forklift_linked_";
/// Compiled as a port is linked, with a macro that says what kind of file it is.
pub const BUNDLE: &str = include_str!("../../configs/bundle.c");

const SOURCE_PART: &str = "source.c";
const LOOKUP_PART: &str = "lookup.c";
const UNWINDING_PART: &str = "unwinding.c";
/// New modules take no conversion from these, so what they include must not count as known.
const UNSCANNED_PARTS: [&str; 3] = ["released.c", "pointers.c", "words.c"];

/// The part to compile for the ISA that a module came from, as one text.
pub fn for_source() -> String {
    boundary(|name| name == SOURCE_PART)
}

/// The part to compile for the target, as one text.
pub fn for_target() -> String {
    boundary(|name| name != SOURCE_PART)
}

/// The operations that LLVM has no instruction for, as one text.
pub fn routines() -> String {
    joined(&ROUTINES, |_| true)
}

/// The same for linked files, with their loader.
pub fn with_loader() -> String {
    format!("#define WITH_LOADER 1\n{}{}", for_target(), joined(&LOADER, |name| name != UNWINDING_PART))
}

/// What follows that for a static executable, and what follows the source's part.
pub fn kernel_for_target() -> String {
    joined(&KERNEL, |name| name != SOURCE_PART)
}

pub fn kernel_for_source() -> String {
    joined(&KERNEL, |name| name == SOURCE_PART)
}

/// What each linked file has of its loader.
pub fn for_each_file() -> String {
    let own = joined(&LOADER, |name| [LOOKUP_PART, UNWINDING_PART].contains(&name));
    format!("#define WITH_LOADER 1\n{}{own}", boundary(|_| false))
}

/// What of that part holds the conversions for a new module.
pub fn current() -> String {
    boundary(|name| name != SOURCE_PART && !UNSCANNED_PARTS.contains(&name)) + &joined(&LOADER, |_| true)
}

fn boundary(is_wanted: impl Fn(&str) -> bool) -> String {
    format!("#define _GNU_SOURCE 1\n{}{}", joined(&ROUTINES, |_| false), joined(&FOLDER, is_wanted))
}

/// A folder's header comes first, and takes the place of each line that includes it.
fn joined(folder: &Dir, is_wanted: impl Fn(&str) -> bool) -> String {
    let mut files: Vec<_> = folder.files().filter_map(|file| file.path().to_str().zip(file.contents_utf8())).collect();
    files.retain(|&(name, _)| name.ends_with(".h") || is_wanted(name));
    files.sort_by_key(|&(name, _)| (!name.ends_with(".h"), name));
    files.iter().map(|(name, text)| format!("#line 1 \"{name}\"\n{}", text.replace("#include \"", "// "))).collect()
}
