//! `forklift doctor`

use anyhow::{Result, ensure};

use super::output::print_findings;
use crate::diagnose;
use crate::isa::Isa;

/// Says what this machine lacks for lifting and recompiling, and how to get it.
#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: Arguments) -> Result<()> {
    let mut is_ready = true;
    for isa in Isa::known() {
        let findings = diagnose::installation(isa);
        super::output::print(format!("{}{}\n", isa.name(), if isa.is_target() { "" } else { " (optional)" }))?;
        print_findings(&findings)?;
        is_ready &= !isa.is_target() || findings.iter().all(|(_, outcome)| outcome.is_ok());
    }
    ensure!(is_ready, "something is missing; the lines above say what");
    Ok(())
}
