//! `forklift explain`

use anyhow::{Result, bail};

use super::lift::Translating;
use super::report::{Format, UNCHECKED};
use crate::isa::Isa;
use crate::lift;

/// Shows how one instruction is translated, and how far to trust that.
#[derive(clap::Args)]
pub struct Arguments {
    /// x86, arm or riscv
    #[arg(long, value_parser = super::parse_isa)]
    isa: &'static Isa,
    /// As an assembler reads it, such as 'csel w0, w1, w2, lt'
    instruction: String,
    /// Print what `lift --report FILE.json` would write
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    translating: Translating,
}

pub fn run(Arguments { isa, instruction, json, translating }: Arguments) -> Result<()> {
    let record = lift::explain(isa, &instruction, &translating.options())?;
    super::output::print(if json { Format::Json } else { Format::Text }.show(&record)?)?;
    if let Some(row) = record.rows.iter().find(|row| !row.refusals.is_empty()) {
        bail!("{}:{}: {}", row.file, row.line, row.refusals[0]);
    }
    if record.reference_machine.is_none() {
        warning!("unchecked: {UNCHECKED}");
    }
    Ok(())
}
