//! Finds out which names the C library and the linker define.

use std::collections::BTreeSet;

use anyhow::Result;

use super::command::{attempt, gcc};
use crate::isa::Isa;

/// Those of `names` that neither the C library nor the linker defines.
pub fn undefined_in_libc(isa: &Isa, names: &BTreeSet<String>) -> Result<BTreeSet<String>> {
    if names.is_empty() {
        return Ok(BTreeSet::new());
    }
    let (scratch, mut linker) = (tempfile::tempdir()?, gcc(isa));
    std::fs::write(scratch.path().join("empty.c"), "int main(void) {}")?;
    linker.current_dir(scratch.path()).args(["empty.c", "-lm"]);
    names.iter().for_each(|name| _ = linker.arg("-Xlinker").arg(format!("--require-defined={name}")));
    let complaints = String::from_utf8_lossy(&attempt(&mut linker)?.stderr).into_owned();
    Ok(names.iter().filter(|name| complaints.contains(&format!("`{name}' not defined"))).cloned().collect())
}
