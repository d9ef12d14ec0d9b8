//! `forklift finetune-encoder`

use std::path::PathBuf;

use anyhow::Result;

use super::train::Training;
use crate::isa::Isa;
use crate::model::Checkpoint;

/// Trains a fresh encoder for one ISA against a frozen decoder, and writes a new checkpoint.
#[derive(clap::Args)]
pub struct Arguments {
    /// x86, arm or riscv
    #[arg(long, value_parser = super::parse_isa)]
    isa: &'static Isa,
    /// The checkpoint to build on, which is left as it is [default: the shipped one]
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Start from that checkpoint's encoder for this ISA, not from random weights
    #[arg(long, value_name = "ISA", value_parser = super::parse_isa)]
    init_from: Option<&'static Isa>,
    #[command(flatten)]
    training: Training,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let base = Checkpoint::of(arguments.training.unit, arguments.model.as_deref())?;
    anyhow::ensure!(!base.is_imported(), "an imported model can only lift; train one with `forklift train`");
    arguments.training.run(Some(arguments.isa), Some(base), arguments.init_from)
}
