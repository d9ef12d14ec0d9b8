//! The command line: one file for each subcommand. Nothing else in the crate prints.

mod corpus;
#[cfg(feature = "llvm")]
mod dataset;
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
mod output;
#[cfg(feature = "llvm")]
mod recompile;
#[cfg(feature = "llvm")]
mod report;
#[cfg(feature = "llvm")]
mod tables;
mod train;
mod trust;

use std::process::ExitCode;

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};

use crate::isa::Isa;

/// Lifts x86-64, AArch64 or RISC-V assembly to LLVM IR, and recompiles it for any of them.
#[derive(Parser)]
#[command(name = "forklift", version)]
enum Command {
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
}

/// Runs the `forklift` program on this process's arguments.
pub fn main() -> ExitCode {
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(message) => {
            let _ = message.print();
            return ExitCode::from(u8::from(message.use_stderr()));
        }
    };
    let outcome = match command {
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
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    #[cfg(feature = "llvm")]
    if let Some(refusals) = error.downcast_ref::<crate::Refusals>() {
        refusals.iter().for_each(|refusal| eprintln!("error: {refusal}"));
        return ExitCode::FAILURE;
    }
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn parse_isa(name: &str) -> Result<&'static Isa, String> {
    Isa::named(name).map_err(|error| format!("{error:#}"))
}

/// Shown only on a terminal.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg} ({eta} left)").expect("the template is valid");
    ProgressBar::new(0).with_style(style)
}
