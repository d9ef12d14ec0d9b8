//! `forklift lift`

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;

use crate::isa::Isa;
use crate::{LiftOptions, lift};

/// Lifts assembly files into one module of LLVM IR.
#[derive(clap::Args)]
pub struct Arguments {
    /// x86, arm or riscv [default: whichever assembles the first file]
    #[arg(long, value_parser = super::parse_isa)]
    isa: Option<&'static Isa>,
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write, or - for standard output [default: a pipe or redirection if there is one, else FILE.ll here]
    #[arg(short, long, value_name = "FILE.ll")]
    output: Option<PathBuf>,
    /// A checkpoint to use in place of the shipped model
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    /// Use only the model's own guesses, checked; never the search
    #[arg(long)]
    no_repair: bool,
    /// Neither read nor add to the cache of checked effects
    #[arg(long)]
    no_cache: bool,
    /// A C header that declares what the program uses from other libraries, or offers them; may be repeated
    #[arg(long = "header", value_name = "FILE.h")]
    headers: Vec<PathBuf>,
    /// Replace each refused function with one that reports its name and aborts
    #[arg(long)]
    keep_going: bool,
    /// No thread or signal handler shares the program's memory, so accesses need not be volatile or fenced
    #[arg(long)]
    assume_single_threaded: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { isa, files, output, model, no_repair, no_cache, headers, keep_going, assume_single_threaded } =
        arguments;
    let beside = || PathBuf::from(files[0].file_name().unwrap_or_default()).with_extension("ll");
    let output = output.unwrap_or_else(|| if std::io::stdout().is_terminal() { beside() } else { "-".into() });
    let output = super::output::Output::new(output, &[&files[..], &headers].concat())?;
    let lifted =
        lift(&files, &LiftOptions { isa, model, no_repair, no_cache, headers, keep_going, assume_single_threaded })?;
    output.write(lifted.ir.as_bytes(), false)?;
    for (function, causes) in &lifted.refused {
        eprintln!("warning: `{function}` was not lifted, and aborts if it is called");
        causes.iter().for_each(|cause| eprintln!("  {cause}"));
    }
    eprintln!(
        "lifted {} functions, {} forms: the model got {} right first time, {} later in its beam, and the search found {}",
        lifted.n_functions - lifted.refused.len(),
        lifted.n_forms,
        lifted.n_first_guesses,
        lifted.n_forms - lifted.n_first_guesses - lifted.n_searched,
        lifted.n_searched,
    );
    Ok(())
}
