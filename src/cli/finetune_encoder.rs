//! `forklift finetune-encoder`

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::train::{Finished, Start, Training};
use crate::isa::{Isa, Provenance};
use crate::model::{Checkpoint, Unit};

const EXAMPLES: &str = "\
Examples:
  forklift finetune-encoder --isa riscv
  forklift finetune-encoder --isa ./new.toml
  forklift finetune-encoder --isa arm --from app.s -o model";

/// Trains a fresh encoder for one ISA against a frozen decoder, and writes a new checkpoint.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// An ISA's name, or a description's .toml file. Without -o, a description is installed with its encoder
    #[arg(long, value_parser = super::parse_isa)]
    isa: &'static Isa,
    /// The checkpoint to build on, which is left as it is [default: the shipped one]
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Start from that checkpoint's encoder for this ISA, not from random weights [default: with --from, its own; for a
    /// model that reads drafts, the configuration's first ISA]
    #[arg(long, value_name = "ISA", value_parser = super::parse_isa, conflicts_with = "warm_start")]
    init_from: Option<&'static Isa>,
    /// Also learn the forms in this assembly
    #[arg(long, value_name = "CODE", num_args = 1.., conflicts_with = "dataset")]
    from: Vec<PathBuf>,
    /// Effects for forms that the search cannot find [default: NAME.hints.toml beside the description]
    #[arg(long, value_name = "FILE", conflicts_with = "dataset")]
    hints: Option<PathBuf>,
    /// Install a description's new encoder even if it is worse than the one in use
    #[arg(long, conflicts_with_all = ["output", "dataset"])]
    install_worse: bool,
    #[command(flatten)]
    training: Training,
}

pub fn run(Arguments { isa, model, init_from, from, hints, install_worse, training }: Arguments) -> Result<()> {
    let base = match training.unit {
        Unit::Instruction => Checkpoint::for_isa(model.as_deref(), isa)?,
        Unit::Function => Checkpoint::of(Unit::Function, model.as_deref())?,
    };
    ensure!(!base.is_imported(), "an imported model can only lift; train one with `forklift train`");
    let init_from = init_from.or((!from.is_empty() && base.has_encoder(isa.name())).then_some(isa));
    let is_new = isa.provenance != Provenance::BuiltIn && !isa.is_target();
    let installs = is_new && training.unit == Unit::Instruction && training.output.is_none();
    // What an installation would replace need not be what the run builds on.
    let replaced = isa.installed_model().filter(|_| installs).and_then(|folder| Checkpoint::open(Some(&folder)).ok());
    let rival = Some(replaced.unwrap_or_else(|| base.clone())).filter(|rival| rival.has_encoder(isa.name()));
    let finished = training.run(Start { isa: Some(isa), base: Some(base), rival, init_from, code: from, hints })?;
    let Some(Finished { folder, is_worse }) = finished.filter(|_| installs) else { return Ok(()) };
    if is_worse && !install_worse {
        warning!("it was not installed, since it is worse; a run with --install-worse installs its encoder regardless");
        return Ok(());
    }
    let installed = isa.install(|into| Checkpoint::open(Some(&folder))?.save(into))?;
    note!("installed it in {}; `forklift lift --isa {}` now uses it", installed.display(), isa.name());
    Ok(())
}
