//! Builds checked pairs: forms from compiled code and mutation, labelled by the search or by a model.

mod compiler;
mod forms;
pub mod functions;
mod label;
mod mutants;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;

use crate::isa::Isa;
use crate::model::Checkpoint;
use crate::system;
use crate::train::pairs::Pair;
pub use compiler::Compiler;
pub use forms::{Form, Forms};
use label::Labeller;
pub use label::{judge_guesses, seeds_of};

/// Forms labelled between two writes, and so the most that an interruption can lose.
const BATCH: usize = 128;

pub struct Options {
    pub seed: u64,
    /// Which share of the forms to take, counted from 0, and how many shares there are.
    pub shard: (usize, usize),
    pub n_mutants: usize,
    /// Keep only this many forms, the commonest.
    pub limit: Option<usize>,
    /// C files to take forms from, besides the built-in ones.
    pub sources: Vec<PathBuf>,
    /// A model whose guesses become labels where they pass the check.
    pub teacher: Option<Checkpoint>,
}

impl Default for Options {
    fn default() -> Self {
        Options { seed: 0, shard: (0, 1), n_mutants: 1500, limit: None, sources: Vec::new(), teacher: None }
    }
}

/// Appends to `output` the forms that it does not have yet, and returns all that it then holds.
/// `progress` is told how many forms are done, and of how many.
pub fn build(
    isa: &'static Isa,
    options: &Options,
    output: &Path,
    mut progress: impl FnMut(usize, usize),
) -> Result<Vec<Pair>> {
    let labeller = Labeller::new(isa, options.teacher.as_ref(), options.seed)?;
    let (mut file, mut pairs) = resume(isa, output)?;
    let mut forms = Forms::of_corpus(isa, &options.sources)?;
    forms.mutate(isa, options.seed, options.n_mutants);
    let mut forms: Vec<Form> = forms.0.into_values().collect();
    // Short forms are the quickest way to learn that a mnemonic is beyond the search.
    forms.sort_by_key(|form| (std::cmp::Reverse(form.count), form.seeds[0].form.len()));
    forms.truncate(options.limit.unwrap_or(usize::MAX));

    let done: FxHashSet<String> = pairs.iter().map(|pair| pair.form.clone()).collect();
    let shard = forms.iter().skip(options.shard.0).step_by(options.shard.1);
    let to_do: Vec<&Form> = shard.filter(|form| !done.contains(&form.seeds[0].form)).collect();
    for batch in to_do.chunks(BATCH) {
        let labelled = labeller.label(batch, &pairs)?;
        let lines = labelled.iter().map(|pair| Ok(serde_json::to_string(pair)? + "\n")).collect::<Result<String>>()?;
        file.write_all(lines.as_bytes()).with_context(|| format!("cannot write {}", output.display()))?;
        pairs.extend(labelled);
        progress(pairs.len(), done.len() + to_do.len());
    }
    Ok(pairs)
}

/// Opens `output` for appending, less any last line that an interruption cut short.
fn resume(isa: &Isa, output: &Path) -> Result<(File, Vec<Pair>)> {
    let name = output.display().to_string();
    let file =
        File::options().create(true).append(true).open(output).with_context(|| format!("cannot write {name}"))?;
    file.try_lock().ok().with_context(|| format!("another run is writing {name}"))?;
    let bytes = system::read(output)?;
    ensure!(bytes.first().is_none_or(|&first| first == b'{'), "{name} exists, and is not a plain dataset to add to");
    let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
    ensure!(bytes[whole..].iter().zip(br#"{"format""#).all(|(a, b)| a == b), "{name} exists, and is not a dataset");
    let pairs = Pair::parse_all(&bytes[..whole], &name)?;
    ensure!(pairs.iter().all(|pair| pair.isa == isa.name()), "{name} holds pairs for another ISA");
    file.set_len(whole as u64)?;
    Ok((file, pairs))
}
