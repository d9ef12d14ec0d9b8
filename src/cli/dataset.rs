//! `forklift dataset`

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::dataset::{self, Options};
use crate::isa::Isa;
use crate::model::Checkpoint;
use crate::train::pairs::Pair;

/// Builds checked pairs of forms and effects, as JSON Lines. Run it again to resume.
#[derive(clap::Args)]
pub struct Arguments {
    /// x86, arm or riscv
    #[arg(long, value_parser = super::parse_isa)]
    isa: &'static Isa,
    /// C files to take forms from, besides the built-in ones and the C library
    #[arg(value_name = "FILE.c")]
    sources: Vec<PathBuf>,
    /// [default: ISA.jsonl, or ISA-I-of-N.jsonl for a shard]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Build only share I of N, counting from 0
    #[arg(long, value_name = "I/N", default_value = "0/1", value_parser = parse_shard)]
    shard: (usize, usize),
    /// How many forms to add by mutating encodings
    #[arg(long, value_name = "N", default_value_t = Options::default().n_mutants)]
    mutants: usize,
    /// Keep only the N commonest forms
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// A checkpoint whose guesses become labels where they pass the check
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { isa, sources, output, seed, shard, mutants, limit, model } = arguments;
    let teacher = model.map(|folder| Checkpoint::open(Some(&folder))).transpose()?;
    let share = if shard.1 > 1 { format!("-{}-of-{}", shard.0, shard.1) } else { String::new() };
    let output = output.unwrap_or_else(|| format!("{}{share}.jsonl", isa.name()).into());
    build(isa, &Options { seed, shard, n_mutants: mutants, limit, sources, teacher }, &output).map(drop)
}

pub fn build(isa: &'static Isa, options: &Options, output: &Path) -> Result<Vec<Pair>> {
    let bar = super::progress_bar().with_message("forms");
    let pairs = dataset::build(isa, options, output, |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    let pairs = pairs?;
    let n_checked = pairs.iter().filter(|pair| pair.effect.is_some()).count();
    eprintln!("{}: {n_checked} checked pairs from {} forms", output.display(), pairs.len());
    Ok(pairs)
}

fn parse_shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers.filter(|(index, count)| index < count).ok_or("write I/N, with I from 0 to N - 1")
}
