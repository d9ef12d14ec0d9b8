//! `forklift eval`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::lift::Translating;
use super::output::{Output, print};
use super::report::UNCHECKED;
use super::train::Corpus;
use crate::check::Machine;
use crate::dataset::Compiler;
use crate::eval::forms::{self, Bench, GAMMAS};
use crate::eval::trials::{self, Outcome, Plan};
use crate::eval::{Builds, Share};
use crate::isa::Isa;
use crate::model::{Checkpoint, Model};
use crate::train::Split;

/// Measures how many programs still work after a lift and a recompile, or how many forms each method gets right.
#[derive(clap::Args)]
pub struct Arguments {
    /// C programs, or JSON Lines with a "function" and its "tests" on each line
    #[arg(value_name = "FILE", required_unless_present = "forms")]
    files: Vec<PathBuf>,
    /// Measure the forms that the C files compile to, and the held-out forms, by each method
    #[arg(long, conflicts_with_all = ["target", "sample", "no_repair", "no_check", "gamma"])]
    forms: bool,
    /// The ISAs to lift from [default: each that the model has]
    #[arg(long, value_parser = super::parse_isa, value_delimiter = ',')]
    isa: Vec<&'static Isa>,
    /// The ISA to recompile for
    #[arg(long, value_parser = super::parse_isa, default_value = std::env::consts::ARCH)]
    target: &'static Isa,
    #[arg(long, value_enum, value_delimiter = ',', default_values = ["gcc", "clang"])]
    cc: Vec<Compiler>,
    #[arg(long, value_delimiter = ',', default_values = ["O0", "O2", "O3", "Os"], value_parser = ["O0", "O1", "O2", "O3", "Os"])]
    opt: Vec<String>,
    /// More flags for the compilers
    #[arg(long, value_name = "FLAGS", default_value = "", allow_hyphen_values = true, hide_default_value = true)]
    cflags: String,
    /// Run only this many trials, drawn at random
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
    let Arguments { files, forms, isa, target, cc, opt, cflags, sample, seed, json, translating, corpus } = arguments;
    let (lift, builds) = (translating.options(), Builds { compilers: cc, levels: opt, flags: cflags });
    let checkpoint = Checkpoint::open(lift.model.as_deref())?;
    let isas = corpus.isas(isa, &checkpoint)?;
    let json = json.map(|path| Output::new(path, &[&files[..], &corpus.files()].concat())).transpose()?;
    let bar = super::progress_bar();
    if forms {
        let (config, mut sets) = (corpus.config()?, Vec::new());
        for isa in isas {
            let (pairs, model) = (corpus.pairs(isa)?, Model::load(&checkpoint, isa.name())?);
            let split = Split::of_encoder(&pairs, &config.data, &checkpoint, isa.name())?;
            let bench = Bench { machine: Machine::start(isa)?, model, split, pairs: &pairs };
            bar.set_message(format!("forms of {}", isa.name()));
            sets.extend(bench.measure(&files, &builds, &|total| {
                bar.set_length(total as u64);
                bar.set_position(bar.position() % total as u64 + 1);
            })?);
        }
        bar.finish_and_clear();
        let results = forms::Results::new(sets);
        return show(&results, &form_tables(&results), json);
    }

    let plan = Plan { files, isas, builds, target, sample: sample.map(Into::into), seed, lift };
    let results = trials::run(&plan, |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    })?;
    bar.finish_and_clear();
    for trial in results.trials.iter().filter(|trial| trial.outcome != Outcome::Passed) {
        let (outcome, cause) =
            (format!("{:?}", trial.outcome).to_lowercase(), trial.cause.as_deref().unwrap_or_default());
        eprintln!("{outcome}: {} ({}, {} -{}): {cause}", trial.program, trial.isa, trial.compiler, trial.level);
    }
    if plan.lift.no_check {
        eprintln!("warning: unchecked: {UNCHECKED}");
    }
    ensure!(!results.groups.is_empty(), "every trial was skipped, so there is nothing to measure");
    show(&results, &trial_table(&results), json)
}

fn show(results: &impl Serialize, tables: &str, json: Option<Output>) -> Result<()> {
    if let Some(json) = &json {
        json.write((serde_json::to_string_pretty(results)? + "\n").as_bytes(), false)?;
    }
    if json.is_some_and(|json| json.is_standard_output()) { Ok(()) } else { print(tables) }
}

fn trial_table(results: &trials::Results) -> String {
    let row = |group: &trials::Group| {
        let (Share { right, of }, (low, high)) = (group.accuracy, group.accuracy.interval());
        let counts = [of, right, group.refused, group.wrong].map(|count| count.to_string());
        let rates = [group.accuracy.to_string(), format!("{:.1}% to {:.1}%", 100.0 * low, 100.0 * high)];
        [&[group.by.to_owned(), group.value.clone()][..], &counts, &rates].concat()
    };
    table(
        &["By", "", "Trials", "Passed", "Refused", "Wrong", "I/O accuracy", "95% interval"],
        results.groups.iter().map(row),
    )
}

fn form_tables(results: &forms::Results) -> String {
    let row = |names: [&str; 2], shares: &[Share]| {
        let names = names.into_iter().map(str::to_owned);
        names.chain([shares[0].of.to_string()]).chain(shares.iter().map(Share::to_string)).collect()
    };
    let methods = results.sets.iter().map(|set| {
        row([&set.isa, set.name], &[set.lookup, set.search_alone, set.first_guess, set.beam, set.sketch, set.search])
    });
    let repairs = results.sets.chunk_by(|a, b| a.isa == b.isa).flat_map(|sets| {
        let total = |of: fn(&forms::Set) -> [Share; GAMMAS.len()]| -> Vec<Share> {
            (0..GAMMAS.len()).map(|index| sets.iter().map(|set| of(set)[index]).sum()).collect()
        };
        [
            row([&sets[0].isa, "planted faults"], &total(|set| set.faults_repaired)),
            row([&sets[0].isa, "the beam's misses"], &total(|set| set.misses_repaired)),
        ]
    });
    let gammas = GAMMAS.map(|gamma| format!("Gamma {gamma}"));
    let sweep: Vec<&str> =
        ["ISA", "Sketch repairs", "Count"].into_iter().chain(gammas.iter().map(String::as_str)).collect();
    let headings = ["ISA", "Forms", "Count", "Lookup", "Search alone", "First guess", "Beam", "+ sketch", "+ search"];
    table(&headings, methods) + "\n" + &table(&sweep, repairs)
}

/// Markdown that is also aligned for a terminal.
fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut rows: Vec<Vec<String>> =
        [headings.iter().map(|&heading| heading.into()).collect()].into_iter().chain(rows).collect();
    let widths: Vec<usize> =
        (0..headings.len()).map(|column| rows.iter().map(|row| row[column].len()).fold(3, usize::max)).collect();
    rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, width)| format!("| {cell:width$} ")).collect::<String>() + "|\n"
    };
    rows.iter().map(line).collect()
}
