//! `forklift trust fit`, which training also ends with.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::corpus::Corpus;
use crate::isa::Isa;
use crate::model::trust::{DEFAULT_MIN_TRUST, Evidence, Partition, Quality, Scores};
use crate::model::{Checkpoint, Model, Trust};
use crate::train::pairs::Pair;
use crate::train::{Config, Split, trust};

const DEFAULT_STATES: u16 = 400;

/// Works with the score that says how far to trust a guess.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Fits the score to a model's guesses, and prints how good it is.
    Fit(Arguments),
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The ISA to fit it for [default: each target that the model has]
    #[arg(long, value_parser = super::parse_isa)]
    isa: Option<&'static Isa>,
    /// The checkpoint to fit, whose trust files are replaced [default: an installed ISA's own; the shipped one is only measured]
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    #[command(flatten)]
    corpus: Corpus,
    /// How hidden states are grouped
    #[arg(long, value_enum, default_value_t)]
    partition: Partition,
    /// The most abstract states to have
    #[arg(long, value_name = "N", default_value_t = DEFAULT_STATES, value_parser = clap::value_parser!(u16).range(2..=4096))]
    states: u16,
}

pub fn run(Command::Fit(arguments): Command) -> Result<()> {
    let (checkpoint, config) = (Checkpoint::open(arguments.model.as_deref())?, arguments.corpus.config()?);
    let (isas, mut all) = (arguments.corpus.isas(arguments.isa.into_iter().collect(), &checkpoint)?, Scores::default());
    for &isa in &isas {
        let folder = arguments.model.clone().or(isa.installed_model());
        let (checkpoint, pairs) = (Checkpoint::open(folder.as_deref())?, arguments.corpus.pairs(isa)?);
        let (trust, quality) = fit(&checkpoint, isa, &pairs, &config, arguments.partition, arguments.states)?;
        if let Some(folder) = &folder {
            checkpoint.save_trust(isa.name(), &trust, folder)?;
        }
        super::output::print(format!("{}\n{}", isa.name(), describe(&quality)))?;
        all.add(quality.scores);
    }
    if isas.len() > 1 { super::output::print(format!("all together\n{}", describe_scores(&all))) } else { Ok(()) }
}

/// Gives the newly trained checkpoint in `folder` its trust file.
pub fn refit(folder: &Path, isa: &'static Isa, pairs: &[Pair], config: &Config) -> Result<()> {
    let checkpoint = Checkpoint::open(Some(folder))?;
    let (trust, quality) = fit(&checkpoint, isa, pairs, config, Partition::default(), DEFAULT_STATES)?;
    note!("trust score:\n{}", describe(&quality).trim_end());
    checkpoint.save_trust(isa.name(), &trust, folder)
}

fn fit(
    checkpoint: &Checkpoint,
    isa: &'static Isa,
    pairs: &[Pair],
    config: &Config,
    partition: Partition,
    n_states: u16,
) -> Result<(Trust, Quality)> {
    let (split, pairs) = Split::of_encoder(pairs.to_vec(), &config.data, checkpoint, isa.name())?;
    let judge = by_check(isa).unwrap_or_else(|cause| {
        warning!("the check cannot run ({cause:#}), so only guesses equal to their labels count as right");
        Box::new(trust::by_label)
    });
    let model = Model::without_trust(checkpoint, isa.name())?;
    Trust::fit(&trust::samples(&model, &pairs, &split, &judge)?, partition, n_states)
}

#[cfg(feature = "llvm")]
fn by_check(isa: &'static Isa) -> Result<Box<trust::Judge<'static>>> {
    let machine = crate::check::Machine::start(isa)?;
    Ok(Box::new(move |pair, guesses| crate::dataset::judge_guesses(&machine, pair, guesses)))
}

#[cfg(not(feature = "llvm"))]
fn by_check(_: &'static Isa) -> Result<Box<trust::Judge<'static>>> {
    anyhow::bail!("this forklift was built without LLVM")
}

fn describe(quality: &Quality) -> String {
    let Quality { n_hidden_states, n_states, n_transitions, n_sinks, entropy, perplexities: [right, wrong], .. } =
        quality;
    let (coverage, sensitivity) = (100.0 * quality.coverage, 100.0 * quality.sensitivity);
    let evidence = match quality.evidence {
        Evidence::Tokens => "token probability",
        Evidence::States => "abstract states",
        Evidence::Both => "token probability and abstract states",
    };
    format!(
        "  succinctness  {n_hidden_states} hidden states to {n_states} abstract ones, with {n_transitions} transitions
  coverage      {coverage:.1}% of held-out steps
  sensitivity   {sensitivity:.1}% of states move when nudged
  sink states   {n_sinks}
  entropy       {entropy:.2} bits a step
  perplexity    {right:.1} on right guesses, {wrong:.1} on wrong ones
  score uses    {evidence}
"
    ) + &describe_scores(&quality.scores)
}

fn describe_scores(scores: &Scores) -> String {
    let [tokens, states, both] = scores.areas().map(|area| area.map_or("none".into(), |area| format!("{area:.3}")));
    let ((n_guesses, n_wrong), (n_accepted, n_mistaken)) = (scores.reaching(0.0), scores.reaching(DEFAULT_MIN_TRUST));
    format!(
        "  held out      {n_guesses} first guesses, {n_wrong} wrong
  ROC AUC       {tokens} by token probability, {states} by abstract states, {both} by both
  preciseness   {:.3} between score and outcome, on average
  {DEFAULT_MIN_TRUST} or more   {n_accepted} guesses, {n_mistaken} wrong
",
        scores.imprecision()
    )
}
