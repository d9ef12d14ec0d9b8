//! `forklift dataset`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::output::Output;
use crate::dataset::functions::{self, Merged, Templates};
use crate::dataset::{self, Options};
use crate::isa::Isa;
use crate::model::{Checkpoint, Unit};
use crate::train::pairs::Pair;
use crate::train::rows::Reads;

/// Builds what a model is trained on: checked pairs of forms and effects, or functions with their IR.
#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_enum, default_value_t)]
    unit: Unit,
    /// x86, arm or riscv. For functions it may be repeated [default: all three]
    #[arg(long, value_parser = super::parse_isa)]
    isa: Vec<&'static Isa>,
    /// C files, besides what is built in. For functions also folders, compile_commands.json and ExeBench's JSON Lines
    #[arg(value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// A file, which a second run resumes; for functions, a folder [default: ISA.jsonl, ISA-I-of-N.jsonl or functions]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Build only share I of N, counting from 0
    #[arg(long, value_name = "I/N", default_value = "0/1", value_parser = parse_shard)]
    shard: (usize, usize),
    #[command(flatten)]
    forms: Forms,
    #[command(flatten)]
    functions: Functions,
}

#[derive(clap::Parser, PartialEq)]
#[command(next_help_heading = "The instruction unit")]
struct Forms {
    /// How many forms to add by mutating encodings
    #[arg(long, value_name = "N", default_value_t = Options::default().n_mutants)]
    mutants: usize,
    /// Keep only the N commonest forms
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// A checkpoint whose guesses become labels where they pass the check
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Effects for forms that the search cannot find [default: NAME.hints.toml beside the description]
    #[arg(long, value_name = "FILE")]
    hints: Option<PathBuf>,
}

#[derive(clap::Parser, PartialEq)]
#[command(next_help_heading = "The function unit")]
struct Functions {
    /// What the model is to be given
    #[arg(long, value_enum, default_value_t)]
    reads: Reads,
    /// How many functions to generate
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    generate: usize,
    /// The files of templates to generate from
    #[arg(long, value_name = "KIND,...", value_enum, value_delimiter = ',', default_values_t = Templates::ALL)]
    templates: Vec<Templates>,
    /// An evaluation set, in any form that a source can have. No row with the same draft or assembly is trained on
    #[arg(long, value_name = "SOURCE")]
    hold_out: Vec<PathBuf>,
    /// With how many of the ten pairs of compiler and level to build each real function
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=10))]
    variants: u8,
    /// Leave out longer functions
    #[arg(long, value_name = "N", default_value_t = 200)]
    max_instructions: usize,
}

pub fn run(arguments: Arguments) -> Result<()> {
    match arguments.unit {
        Unit::Instruction => of_forms(arguments),
        Unit::Function => of_functions(arguments),
    }
}

fn of_forms(Arguments { isa, sources, output, seed, shard, forms, functions, .. }: Arguments) -> Result<()> {
    let [isa] = isa[..] else { bail!("name one ISA with --isa") };
    ensure!(
        functions == defaults(),
        "--reads, --generate, --templates, --hold-out, --variants and --max-instructions need --unit function"
    );
    let teacher = forms.model.map(|folder| Checkpoint::open(Some(&folder))).transpose()?;
    let share = if shard.1 > 1 { format!("-{}-of-{}", shard.0, shard.1) } else { String::new() };
    let output = output.unwrap_or_else(|| format!("{}{share}.jsonl", isa.name()).into());
    Output::new(output.clone(), &[&sources[..], forms.hints.as_slice()].concat())?;
    build(
        isa,
        &Options { seed, shard, n_mutants: forms.mutants, limit: forms.limit, sources, teacher, hints: forms.hints },
        &output,
    )
    .map(drop)
}

fn of_functions(Arguments { mut isa, sources, output, seed, shard, forms, functions, .. }: Arguments) -> Result<()> {
    ensure!(forms == defaults(), "--mutants, --limit, --model and --hints are for the instruction unit");
    if isa.is_empty() {
        isa.extend(Isa::targets());
    }
    // Every shard must take them in one order.
    isa.sort_by_key(|isa| (Isa::targets().iter().position(|target| target.name() == isa.name()), isa.name()));
    isa.dedup_by_key(|isa| isa.name());
    let options = functions::Options {
        isas: isa,
        reads: functions.reads,
        sources,
        suites: functions.hold_out,
        n_generated: functions.generate,
        templates: Templates::ALL.into_iter().filter(|kind| functions.templates.contains(kind)).collect(),
        n_variants: functions.variants.into(),
        max_instructions: functions.max_instructions,
        seed,
        shard,
    };
    let (output, spinner) = (output.unwrap_or_else(|| "functions".into()), super::messages::spinner());
    let merged = functions::build(&options, &output, |n_done| spinner.set_message(format!("{n_done} files")));
    spinner.finish_and_clear();
    let merged = merged?;
    if merged.is_empty() {
        note!("{}: shard {} is built; the last shard to finish merges them all", output.display(), shard.0);
    }
    for Merged { folder, n_trained, n_real, n_held_out, n_duplicates } in merged {
        let folder = folder.display();
        note!(
            "{folder}: {n_trained} functions to train on ({n_real} real), {n_held_out} held out, {n_duplicates} duplicates removed"
        );
    }
    Ok(())
}

pub fn build(isa: &'static Isa, options: &Options, output: &Path) -> Result<Vec<Pair>> {
    let bar = super::messages::progress_bar().with_message("forms");
    let pairs = dataset::build(isa, options, output, |done, total| super::messages::advance(&bar, done, total));
    bar.finish_and_clear();
    let pairs = pairs?;
    let n_checked = pairs.iter().filter(|pair| pair.effect.is_some()).count();
    note!("{}: {n_checked} checked pairs from {} forms", output.display(), pairs.len());
    Ok(pairs)
}

fn defaults<Options: clap::Parser>() -> Options {
    Options::parse_from(["dataset"])
}

fn parse_shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers.filter(|(index, count)| index < count).ok_or("write I/N, with I from 0 to N - 1")
}
