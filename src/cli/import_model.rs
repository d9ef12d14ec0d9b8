//! `forklift import-model`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::model::bart::{self, Bart};
use crate::model::{Checkpoint, Unit};
use crate::system;

/// The published model reads only this.
const ISA: &str = "x86";
/// Two implementations in single precision differ by less than this in any logit.
const TOLERANCE: f64 = 1e-3;

/// Converts a Hugging Face BART checkpoint, such as the published Forklift model, for `lift --unit function`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A folder, or OWNER/NAME to download. HF_ENDPOINT and HF_TOKEN are heeded
    #[arg(value_name = "DIR_OR_HUB_NAME")]
    source: PathBuf,
    /// The folder for the new checkpoint [default: one of the model's name in the user's data folder]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Fail unless logits and greedy output match this file from scripts/bart_reference.py
    #[arg(long, value_name = "FILE.json")]
    expect: Option<PathBuf>,
}

pub fn run(Arguments { source, output, expect }: Arguments) -> Result<()> {
    let default =
        || anyhow::Ok(system::data_folder()?.join("models").join(source.file_name().unwrap_or("imported".as_ref())));
    let output = output.map_or_else(default, Ok)?;
    ensure!(
        !Checkpoint::exists_in(Unit::Function, &output),
        "{} already holds a checkpoint; choose another folder",
        output.display()
    );
    let downloaded =
        (!source.is_dir()).then(|| bart::download(&source, |file| note!("downloading {file}"))).transpose()?;
    let checkpoint = bart::import(downloaded.as_ref().map_or(&source, |folder| folder.path()), ISA)?;
    if let Some(path) = expect {
        let compare = || Bart::load(&checkpoint, ISA)?.compare(&serde_json::from_slice(&system::read(&path)?)?);
        let difference = compare().with_context(|| path.display().to_string())?;
        ensure!(difference < TOLERANCE, "{}: a logit differs by {difference}", path.display());
        note!("the greedy output matches, and no logit differs by more than {difference:.1e}");
    }
    system::create_folder(&output)?;
    checkpoint.save(&output)?;
    note!("wrote {0}; use it with `forklift lift --unit function --model {0}`", output.display());
    Ok(())
}
