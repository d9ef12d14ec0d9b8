//! Finds out which weak references the source's own linker would have resolved.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::isa::Isa;
use crate::tools;

/// Those of `names` that neither the C library nor the linker defines.
pub fn undefined(isa: &Isa, names: &BTreeSet<String>) -> Result<BTreeSet<String>> {
    if names.is_empty() {
        return Ok(BTreeSet::new());
    }
    let (scratch, mut linker) = (tempfile::tempdir()?, tools::gcc(isa));
    std::fs::write(scratch.path().join("empty.c"), "int main(void) {}")?;
    linker.current_dir(scratch.path()).args(["empty.c", "-lm"]);
    names.iter().for_each(|name| _ = linker.arg("-Xlinker").arg(format!("--require-defined={name}")));
    let complaints = String::from_utf8_lossy(&tools::attempt(&mut linker)?.stderr).into_owned();
    Ok(names.iter().filter(|name| complaints.contains(&format!("`{name}' not defined"))).cloned().collect())
}
