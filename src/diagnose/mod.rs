//! Tries an ISA's description against its own tools, or a machine against the description, and says what to mend.

mod bench;
mod convention;
mod relocations;
mod state;
mod tools;

use anyhow::{Result, ensure};

use crate::check::Machine;
use crate::dataset::Hints;
use crate::headers::{Externals, unaccounted_constants};
use crate::isa::Isa;
use crate::model::{Checkpoint, Model};
use bench::Bench;

const TOOLS: &str = "the tools are found, and the C library's headers";

/// What was tried, and what is wrong if anything is.
pub type Finding = (&'static str, Result<()>);

/// Stops after a fault that would make all the rest fail too.
pub fn description(isa: &'static Isa) -> Vec<Finding> {
    let mut findings = vec![(TOOLS, tools::check(isa))];
    if findings[0].1.is_err() {
        return findings;
    }
    let state = Bench::start(isa).and_then(|bench| state::check(&bench).map(|()| bench));
    let convention = state.as_ref().ok().map(convention::check);
    findings.push(("registers survive a load and save, each under its own name", state.map(drop)));
    findings.extend(convention.map(|outcome| ("the calling convention agrees with the compiler's", outcome)));
    findings.extend([
        ("the compilers' relocations are covered", relocations::check(isa)),
        ("the C library's differences are accounted for", library(isa)),
        ("the hints can be read", Hints::open(isa, None).map(drop)),
    ]);
    findings
}

/// Whether this machine can lift from `isa`.
pub fn installation(isa: &'static Isa) -> Vec<Finding> {
    let mut findings = vec![(TOOLS, tools::check(isa))];
    if findings[0].1.is_ok() {
        findings.push(("the reference machine starts", Machine::start(isa).map(drop)));
    }
    findings.push((
        "the model loads",
        Checkpoint::for_isa(None, isa).and_then(|found| Model::load(&found, isa.name())).map(drop),
    ));
    findings
}

fn library(isa: &'static Isa) -> Result<()> {
    Externals::load(isa, &[])?;
    let names = Vec::from_iter(unaccounted_constants(isa)?);
    ensure!(
        names.is_empty(),
        "these constants differ from the targets'; add them to `libc.differences`: {}",
        names.join(" ")
    );
    Ok(())
}
