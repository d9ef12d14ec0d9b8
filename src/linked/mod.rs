//! Executables and shared libraries to [`Program`](crate::program::Program)s, one for each file.
//!
//! It does on paper what the loader does: finds the libraries, lays out each file and says where its symbols lead.
//! Only what the loader and the unwinder read is needed. Section headers and symbol tables are taken as hints.

mod bundle;
mod call_sites;
mod data;
mod dynamic;
mod file;
mod image;
mod memory;
mod names;
mod relocate;
mod scope;
mod search;
mod setting;
mod standalone;
mod strings;
mod unwind;

pub use bundle::{Bundle, Member, bundles};
pub use file::{LinkedFile, checksum, is_linked};
pub use image::program;
pub use search::Search;

/// Any bytes must give a program or an error. Says which.
#[cfg(any(test, fuzzing))]
pub fn fuzz(bytes: &[u8]) -> bool {
    let externals = crate::headers::Externals::empty().for_linked_files();
    let Ok(file) = LinkedFile::parse("/nonexistent/input".into(), bytes.into()) else { return false };
    let Ok(program) = program(&Member::alone(file, &externals), &externals, &[]) else { return false };
    let image = program.sections.values().next().expect("there is an image");
    assert!(image.pointers.is_sorted_by(|a, b| a.offset + 8 <= b.offset));
    assert!(image.pointers.iter().all(|pointer| (0..=image.bytes.len() as i64 - 8).contains(&pointer.offset)));
    true
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use crate::isa::Isa;
    use crate::tools;

    #[test]
    fn a_damaged_library_is_read_or_refused() {
        let mut rng = SmallRng::seed_from_u64(1);
        for isa in Isa::targets() {
            let (source, output) = (
                concat!(env!("CARGO_MANIFEST_DIR"), "/tests/linked/shapes.c"),
                tempfile::NamedTempFile::new().unwrap(),
            );
            let flags = ["-O1", "-w", "-shared", "-fPIC", "-Wl,-z,max-page-size=4096,-z,noseparate-code", source, "-o"];
            tools::run(tools::gcc(isa).args(flags).arg(output.path())).unwrap();
            let whole = std::fs::read(output.path()).unwrap();
            assert!(super::fuzz(&whole));
            let damaged = |_: &u32| {
                let mut bytes = whole.clone();
                for _ in 0..rng.random_range(1..12) {
                    // Most of what the loader reads lies at the start.
                    let end = if rng.random() { 4096 } else { bytes.len() };
                    bytes[rng.random_range(0..end)] = [0, 0x7f, 0x80, 0xff, rng.random()][rng.random_range(0..5)];
                }
                super::fuzz(&bytes)
            };
            assert!((100..900).contains(&(0..1000).filter(damaged).count()));
        }
    }
}
