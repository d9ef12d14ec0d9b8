//! `forklift eval`

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::corpus::Corpus;
use super::lift::Translating;
use super::messages::{advance, progress_bar};
use super::output::{Output, print};
use super::report::UNCHECKED;
use super::tables::{coverage_tables, form_tables, function_tables, trial_table};
use crate::check::Machine;
use crate::eval::forms::{self, Bench};
use crate::eval::trials::{self, Outcome, Plan};
use crate::eval::{Builds, coverage, functions};
use crate::isa::Isa;
use crate::lift::LiftOptions;
use crate::model::{Checkpoint, Model, Unit};
use crate::tools::Compiler;
use crate::train::Split;
use crate::train::rows::Origin;

/// Measures how many programs still work after a lift and a recompile, or how many forms each method gets right.
#[derive(clap::Args)]
pub struct Arguments {
    /// C programs, or JSON Lines with a "function" and its "tests" on each line
    #[arg(value_name = "FILE", required_unless_present_any = ["forms", "dataset"])]
    files: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    unit: Unit,
    /// With --unit function: measure the model alone, on the held-out functions of this dataset
    #[arg(long, value_name = "DIR", conflicts_with_all = ["files", "forms", "target", "cc", "opt", "cflags", "pairs", "config"])]
    dataset: Option<PathBuf>,
    /// Which of the dataset's functions to measure [default: all]
    #[arg(long, value_enum, value_delimiter = ',', requires = "dataset")]
    origin: Vec<Origin>,
    /// How many faults to plant in each function of the dataset, to test the comparison
    #[arg(long, value_name = "N", default_value_t = 0, requires = "dataset")]
    faults: usize,
    /// Measure the forms that the C files compile to, and the held-out forms, by each method
    #[arg(long, conflicts_with_all = ["target", "sample", "no_repair", "no_check", "gamma"])]
    forms: bool,
    /// Count how many instructions of the files translate. They are executables, libraries or objects, for one --isa
    #[arg(long, requires = "isa", conflicts_with_all = ["forms", "dataset", "unit", "target", "cc", "opt", "cflags", "sample", "no_check", "pairs", "config"])]
    coverage: bool,
    /// The ISAs to lift from [default: each target that the model has]
    #[arg(long, value_parser = super::parse_isa, value_delimiter = ',')]
    isa: Vec<&'static Isa>,
    /// The ISA to recompile for
    #[arg(long, value_parser = super::values::parse_target, default_value = std::env::consts::ARCH)]
    target: &'static Isa,
    #[arg(long, value_enum, value_delimiter = ',', default_values = ["gcc", "clang"])]
    cc: Vec<Compiler>,
    #[arg(long, value_delimiter = ',', default_values = ["O0", "O2", "O3", "Os"], value_parser = ["O0", "O1", "O2", "O3", "Os"])]
    opt: Vec<String>,
    /// More flags for the compilers
    #[arg(long, value_name = "FLAGS", default_value = "", allow_hyphen_values = true, hide_default_value = true)]
    cflags: String,
    /// Run only this many trials, drawn at random; of a dataset, this many for each origin and ISA
    #[arg(long, value_name = "N")]
    sample: Option<std::num::NonZero<usize>>,
    #[arg(long, default_value_t = 0, requires = "sample")]
    seed: u64,
    /// Also write the results as JSON; - puts that in place of the table
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    translating: Translating,
    #[command(flatten, next_help_heading = "With --forms, what the model was trained on")]
    corpus: Corpus,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments {
        files,
        unit,
        dataset,
        origin,
        faults,
        forms,
        coverage,
        isa,
        target,
        cc,
        opt,
        cflags,
        sample,
        seed,
        json,
        translating,
        corpus,
    } = arguments;
    ensure!(dataset.is_none() || unit == Unit::Function, "--dataset needs --unit function");
    ensure!(!forms || unit == Unit::Instruction, "--forms measures the instruction unit");
    let (lift, builds) =
        (LiftOptions { unit, ..translating.options() }, Builds { compilers: cc, levels: opt, flags: cflags });
    let checkpoint = Checkpoint::of(unit, lift.model.as_deref())?;
    let (isas, sample) = (corpus.isas(isa, &checkpoint)?, sample.map(Into::into));
    let json = json.map(|path| Output::new(path, &[&files[..], &corpus.files()].concat())).transpose()?;
    let bar = progress_bar();
    let progress = |done, total| advance(&bar, done, total);
    if let Some(dataset) = &dataset {
        let results = functions::run(
            &functions::Plan { dataset, isas, origins: origin, sample, seed, n_faults: faults, lift },
            progress,
        )?;
        bar.finish_and_clear();
        return show(&results, &function_tables(&results), json);
    }
    if coverage {
        let [isa] = isas[..] else { bail!("name one ISA with --isa") };
        let results = coverage::run(isa, &files, &lift)?;
        return show(&results, &coverage_tables(&results), json);
    }
    if forms {
        let results = measure_forms(&files, isas, &builds, &lift, &corpus)?;
        return show(&results, &form_tables(&results), json);
    }

    let plan = Plan { files, isas, builds, target, sample, seed, lift };
    let results = trials::run(&plan, progress)?;
    bar.finish_and_clear();
    for trial in results.trials.iter().filter(|trial| trial.outcome != Outcome::Passed) {
        let (outcome, cause) =
            (format!("{:?}", trial.outcome).to_lowercase(), trial.cause.as_deref().unwrap_or_default());
        note!("{outcome}: {} ({}, {} -{}): {cause}", trial.program, trial.isa, trial.compiler, trial.level);
    }
    if plan.lift.no_check {
        warning!("unchecked: {UNCHECKED}");
    }
    ensure!(!results.groups.is_empty(), "every trial was skipped, so there is nothing to measure");
    show(&results, &trial_table(&results), json)
}

fn measure_forms(
    files: &[PathBuf],
    isas: Vec<&'static Isa>,
    builds: &Builds,
    lift: &LiftOptions,
    corpus: &Corpus,
) -> Result<forms::Results> {
    let (config, bar, mut sets) = (corpus.config()?, progress_bar(), Vec::new());
    for isa in isas {
        let checkpoint = lift.checkpoint(isa)?;
        let (pairs, model) = (corpus.pairs(isa)?, Model::load(&checkpoint, isa.name())?);
        let (split, pairs) = Split::of_encoder(pairs, &config.data, &checkpoint, isa.name())?;
        let bench = Bench { machine: Machine::start(isa)?, model, split, pairs: &pairs };
        bar.set_message(format!("forms of {}", isa.name()));
        sets.extend(bench.measure(files, builds, &|total| advance(&bar, bar.position() as usize % total + 1, total))?);
    }
    bar.finish_and_clear();
    Ok(forms::Results::new(sets))
}

fn show(results: &impl Serialize, tables: &str, json: Option<Output>) -> Result<()> {
    if let Some(json) = &json {
        json.write((serde_json::to_string_pretty(results)? + "\n").as_bytes(), false)?;
    }
    if json.is_some_and(|json| json.is_standard_output()) { Ok(()) } else { print(tables) }
}
