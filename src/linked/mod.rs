//! Executables and shared libraries to [`Program`](crate::program::Program)s, one for each file.
//!
//! It does on paper what the loader does: finds the libraries, lays out each file and says where its symbols lead.
//! Only what the loader reads is needed. Section headers, symbol tables and unwind entries are taken as hints.

mod dynamic;
mod file;
mod image;
mod memory;
mod names;
mod relocate;
mod scope;
mod search;
mod strings;
mod unwind;

pub use file::{LinkedFile, is_linked};
pub use image::program;
pub use scope::{Bundle, Member, bundles};
pub use search::Search;

/// Any bytes must give a program or an error.
#[cfg(any(test, fuzzing))]
pub fn fuzz(bytes: &[u8]) {
    let externals = crate::headers::Externals::empty().for_linked_files();
    let Ok(file) = LinkedFile::parse("/nonexistent/input".into(), bytes.into()) else { return };
    let Ok(program) = program(&Member::alone(file, &externals), &externals, &[]) else { return };
    let image = program.sections.values().next().expect("there is an image");
    assert!(image.pointers.is_sorted_by(|a, b| a.offset + 8 <= b.offset));
    assert!(image.pointers.iter().all(|pointer| (0..=image.bytes.len() as i64 - 8).contains(&pointer.offset)));
}
