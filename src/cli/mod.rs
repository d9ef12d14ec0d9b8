//! The command line: one file for each subcommand. Nothing else in the crate prints.

#[macro_use]
mod messages;

mod corpus;
#[cfg(feature = "llvm")]
mod dataset;
#[cfg(feature = "llvm")]
mod doctor;
#[cfg(feature = "llvm")]
mod eval;
#[cfg(feature = "llvm")]
mod explain;
mod finetune_encoder;
#[cfg(feature = "llvm")]
mod import_model;
mod isa;
#[cfg(feature = "llvm")]
mod lift;
#[cfg(feature = "llvm")]
mod linking;
mod manual;
#[cfg(feature = "llvm")]
mod mark;
mod output;
#[cfg(feature = "llvm")]
mod port;
#[cfg(feature = "llvm")]
mod recompile;
#[cfg(feature = "llvm")]
mod report;
#[cfg(feature = "llvm")]
mod tables;
mod train;
mod trust;
mod values;

use std::num::NonZero;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::system;
use values::parse_isa;

const EXAMPLES: &str = "\
Examples:
  forklift port /usr/bin/gzip --target riscv64 -o out/gzip
  forklift lift app.s -o app.ll
  forklift recompile app.ll --target riscv64 -o app
  forklift explain --isa arm 'csel w0, w1, w2, lt'";
/// A hostile file can hold a fault on each of millions of lines.
#[cfg(feature = "llvm")]
const MOST_REFUSALS_SHOWN: usize = 1000;

/// Lifts x86-64, AArch64 or RISC-V code to LLVM IR, and recompiles it for any of them.
#[derive(Parser)]
#[command(name = "forklift", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print only warnings and errors
    #[arg(short, long, global = true, display_order = 100)]
    quiet: bool,
    /// How many threads to use [default: one for each core]
    #[arg(short, long, global = true, value_name = "N", display_order = 100)]
    jobs: Option<NonZero<u16>>,
}

#[derive(clap::Subcommand)]
enum Command {
    #[cfg(feature = "llvm")]
    Port(port::Arguments),
    #[cfg(feature = "llvm")]
    Lift(lift::Arguments),
    #[cfg(feature = "llvm")]
    Recompile(recompile::Arguments),
    #[cfg(feature = "llvm")]
    Explain(explain::Arguments),
    #[cfg(feature = "llvm")]
    Eval(eval::Arguments),
    #[cfg(feature = "llvm")]
    Dataset(dataset::Arguments),
    Train(train::Arguments),
    FinetuneEncoder(finetune_encoder::Arguments),
    #[cfg(feature = "llvm")]
    ImportModel(import_model::Arguments),
    #[command(subcommand)]
    Isa(isa::Command),
    #[command(subcommand)]
    Trust(trust::Command),
    #[cfg(feature = "llvm")]
    Doctor(doctor::Arguments),
    /// Prints a script that completes forklift's commands in a shell.
    Completions {
        shell: clap_complete::Shell,
    },
    /// Prints the manual page, for `man -l -`.
    Man,
}

/// Runs the `forklift` program on this process's arguments.
pub fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(message) => {
            let _ = message.print();
            return ExitCode::from(u8::from(message.use_stderr()));
        }
    };
    let outcome = run(arguments);
    // An error may be no more than that a tool died of the same signal.
    system::end_unless_deferred();
    let status = conclude(outcome);
    system::end_if_interrupted();
    status
}

fn conclude(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    #[cfg(feature = "llvm")]
    if let Some(refusals) = error.downcast_ref::<crate::Refusals>() {
        refusals.iter().take(MOST_REFUSALS_SHOWN).for_each(messages::error);
        if let n_more @ 1.. = refusals.iter().skip(MOST_REFUSALS_SHOWN).count() {
            messages::error(format_args!("and {n_more} more"));
        }
        return ExitCode::FAILURE;
    }
    messages::error(format_args!("{error:#}"));
    ExitCode::FAILURE
}

fn run(Arguments { command, quiet, jobs }: Arguments) -> Result<()> {
    messages::set_quiet(quiet);
    system::watch_signals()?;
    // Some commands need no temporary folder, and the others say so themselves.
    let _scratch = system::gather_scratch();
    if let Some(jobs) = jobs {
        rayon::ThreadPoolBuilder::new().num_threads(jobs.get().into()).build_global()?;
        tch::set_num_threads(jobs.get().into());
    }
    match command {
        #[cfg(feature = "llvm")]
        Command::Port(arguments) => port::run(arguments),
        #[cfg(feature = "llvm")]
        Command::Lift(arguments) => lift::run(arguments),
        #[cfg(feature = "llvm")]
        Command::Recompile(arguments) => recompile::run(arguments),
        #[cfg(feature = "llvm")]
        Command::Explain(arguments) => explain::run(arguments),
        #[cfg(feature = "llvm")]
        Command::Eval(arguments) => eval::run(arguments),
        #[cfg(feature = "llvm")]
        Command::Dataset(arguments) => dataset::run(arguments),
        Command::Train(arguments) => train::run(arguments),
        Command::FinetuneEncoder(arguments) => finetune_encoder::run(arguments),
        #[cfg(feature = "llvm")]
        Command::ImportModel(arguments) => import_model::run(arguments),
        Command::Isa(command) => isa::run(command),
        Command::Trust(command) => trust::run(command),
        #[cfg(feature = "llvm")]
        Command::Doctor(arguments) => doctor::run(arguments),
        Command::Completions { shell } => manual::completions(shell, Arguments::command()),
        Command::Man => manual::man(Arguments::command()),
    }
}
