//! Builds checked pairs: forms from compiled code and mutation, labelled by the search or by a model.

mod forms;
pub mod functions;
mod hints;
mod label;
mod mutants;
mod options;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;

use crate::isa::Isa;
use crate::train::pairs::Pair;
use crate::{check, read, system};
pub use forms::{Form, Forms};
pub use hints::Hints;
use label::Labeller;
pub use label::{judge_guesses, seeds_of};
pub use options::Options;

/// Forms labelled between two writes, and so the most that an interruption can lose.
const BATCH: usize = 128;
/// A form of the user's own counts as one that compilers wrote this often.
const WANTED: u64 = 1000;
const MOST_RARE_MUTANTS: usize = 1200;

/// Mends the labels in `output` that an older check let pass, appends the forms that it lacks, and returns all of them.
/// `progress` is told how many forms are done, and of how many.
pub fn build(
    isa: &'static Isa,
    options: &Options,
    output: &Path,
    mut progress: impl FnMut(usize, usize),
) -> Result<Vec<Pair>> {
    let labeller = Labeller::new(isa, options)?;
    let (mut file, mut pairs) = resume(isa, output)?;
    let mut stale: Vec<&mut Pair> = pairs.iter_mut().filter(|pair| pair.check < Some(check::VERSION)).collect();
    let n_stale = stale.len();
    for (index, batch) in stale.chunks_mut(BATCH).enumerate() {
        labeller.mend(batch)?;
        progress(index * BATCH + batch.len(), n_stale);
    }
    if n_stale > 0 {
        system::write_atomically(output, Pair::lines(&pairs)?.as_bytes())?;
        (file, pairs) = resume(isa, output)?;
    }
    if options.limit == Some(0) {
        return Ok(pairs);
    }
    let mut forms = Forms::of_corpus(isa, &options.sources)?;
    forms.mutate(isa, options.seed, options.n_mutants);
    // Apart, since the neighbours of common forms would crowd theirs out.
    let mut rare = Forms::of_examples(isa)?;
    rare.mutate(isa, options.seed, options.n_mutants.min(MOST_RARE_MUTANTS));
    rare.0.into_values().for_each(|form| forms.merge(form));
    let mut forms: Vec<Form> = forms.0.into_values().collect();
    // Short forms are the quickest way to learn that a mnemonic is beyond the search.
    forms.sort_by_key(|form| (std::cmp::Reverse(form.count), form.seeds[0].form.len()));
    forms.truncate(options.limit.unwrap_or(usize::MAX));

    let done: FxHashSet<String> = pairs.iter().map(|pair| pair.form.clone()).collect();
    let shard = forms.iter().skip(options.shard.0).step_by(options.shard.1);
    let to_do: Vec<&Form> = shard.filter(|form| !done.contains(&form.seeds[0].form)).collect();
    for batch in to_do.chunks(BATCH) {
        let labelled = labeller.label(batch, &pairs)?;
        file.write_all(Pair::lines(&labelled)?.as_bytes())
            .with_context(|| format!("cannot write {}", output.display()))?;
        pairs.extend(labelled);
        progress(pairs.len(), done.len() + to_do.len());
    }
    Ok(pairs)
}

/// Adds the forms in the user's `code` to `pairs`, as ones that are never held out. Returns those that have no effect.
pub fn add_code(isa: &'static Isa, options: &Options, code: &[PathBuf], pairs: &mut Vec<Pair>) -> Result<Vec<Pair>> {
    let mut forms = Forms::default();
    // One at a time, since they need not make one program.
    for file in code {
        forms.add_program(read::Files::open(&[file], Default::default())?.read(isa)?);
    }
    pairs.retain(|pair| pair.effect.is_some() || !forms.0.contains_key(&pair.form));
    let known: FxHashSet<&String> = pairs.iter().map(|pair| &pair.form).collect();
    let new: Vec<&Form> = forms.0.iter().filter(|(text, _)| !known.contains(text)).map(|(_, form)| form).collect();
    let labelled = Labeller::new(isa, options)?.label(&new, &[])?;
    pairs.extend(labelled.iter().cloned());
    pairs
        .iter_mut()
        .filter(|pair| forms.0.contains_key(&pair.form))
        .for_each(|pair| pair.count = pair.count.max(WANTED));
    Ok(labelled.into_iter().filter(|pair| pair.effect.is_none()).collect())
}

/// Opens `output` for appending, less any last line that an interruption cut short.
fn resume(isa: &Isa, output: &Path) -> Result<(File, Vec<Pair>)> {
    let name = output.display().to_string();
    let file =
        File::options().create(true).append(true).open(output).with_context(|| format!("cannot write {name}"))?;
    system::lock(&file, output)?;
    let bytes = system::read(output)?;
    ensure!(bytes.first().is_none_or(|&first| first == b'{'), "{name} exists, and is not a plain dataset to add to");
    let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
    ensure!(bytes[whole..].iter().zip(br#"{"format""#).all(|(a, b)| a == b), "{name} exists, and is not a dataset");
    let pairs = Pair::parse_all(&bytes[..whole], &name)?;
    ensure!(pairs.iter().all(|pair| pair.isa == isa.name()), "{name} holds pairs for another ISA");
    file.set_len(whole as u64)?;
    Ok((file, pairs))
}
