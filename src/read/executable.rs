//! Links objects that need the C++ library or the unwinder. Those are ported only as linked files are.

use anyhow::{Result, bail};

use super::members;
use crate::isa::Isa;
use crate::program::Source;
use crate::{system, tools};

/// An executable if `objects` define `main`, and else a shared library.
pub fn link(isa: &Isa, objects: &[(Source, Vec<u8>)]) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    let names = Vec::from_iter((0..objects.len()).map(|index| format!("input-{index}.o")));
    for (name, (_, bytes)) in names.iter().zip(objects) {
        std::fs::write(scratch.path().join(name), bytes)?;
    }
    let has_main = objects.iter().any(|(_, bytes)| members::defines(bytes, "main"));
    let mut complaint = String::new();
    // Only the linker can tell whether code that was not compiled to be moved can be.
    for kind in if has_main { &["-pie", "-no-pie"][..] } else { &["-shared"] } {
        let mut linker = tools::gcc(isa);
        linker.current_dir(scratch.path()).args(&names).args([kind, "-o", "linked", "-fno-use-linker-plugin"]);
        linker.args(["-Wl,-z,text,--as-needed,--discard-locals,--no-undefined", "-l:libstdc++.so.6", "-lm"]);
        let output = tools::attempt(&mut linker)?;
        if output.status.success() {
            return system::read(&scratch.path().join("linked"));
        }
        complaint = String::from_utf8_lossy(&output.stderr).into_owned();
    }
    for (name, (source, _)) in names.iter().zip(objects) {
        complaint = complaint.replace(name, &source.path.display().to_string());
    }
    let complaint = complaint.trim_end().replace(|found: char| found.is_control() && found != '\n', "\u{fffd}");
    bail!(
        "{}: code that needs the C++ library or exceptions is linked first, and that failed:\n{complaint}",
        objects[0].0.path.display()
    )
}
