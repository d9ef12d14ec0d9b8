//! The whole way from assembly files to a module: read, translate, check, compose.

mod cache;
mod translate;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::check::Machine;
use crate::compose::Analysis;
use crate::headers::Externals;
use crate::isa::{Isa, SlotSet};
use crate::model::{Checkpoint, Model};
use crate::read::{self, Decoded, Instruction};
use crate::refusal::{Refusal, Refusals};
use cache::Cache;
use translate::{Attempt, Origin, Translator};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LiftOptions {
    /// `None` detects the ISA from the first file.
    pub isa: Option<&'static Isa>,
    /// A checkpoint folder to use in place of the shipped model.
    pub model: Option<PathBuf>,
    /// Use only the model's own guesses, checked; never the search.
    pub no_repair: bool,
    /// Neither read nor add to the user's cache of checked effects.
    pub no_cache: bool,
    /// C headers that declare what the program uses from other libraries, and what it offers them.
    pub headers: Vec<PathBuf>,
    /// Replace each refused function with one that reports its name and aborts.
    pub keep_going: bool,
    /// No thread or signal handler shares the program's memory, so accesses need not be volatile or fenced.
    pub assume_single_threaded: bool,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lifted {
    /// The module, as text that LLVM has verified.
    pub ir: String,
    pub n_functions: usize,
    pub n_forms: usize,
    /// The forms for which the model's first guess passed the check.
    pub n_first_guesses: usize,
    /// The forms for which none of its guesses did, and the search stood in.
    pub n_searched: usize,
    /// The functions that [`LiftOptions::keep_going`] replaced, each with its causes.
    pub refused: Vec<(String, Vec<Refusal>)>,
}

/// Instructions that are the same but for their place: the bytes, and which immediates are relocated.
type Key<'a> = (&'a [u8], u32);

/// Lifts `files` into one module. If the program is refused, the error is a [`Refusals`].
pub fn lift(files: &[impl AsRef<Path>], options: &LiftOptions) -> Result<Lifted> {
    let first = files.first().context("there is no file to lift")?.as_ref();
    let isa = options.isa.map_or_else(|| read::detect_isa(first), Ok)?;
    let checkpoint = Checkpoint::open(options.model.as_deref())?;
    let model = Model::load(&checkpoint, isa.name())?;
    let program = read::read(isa, files)?;
    ensure!(
        program.sections.iter().any(|section| section.size > 0),
        "{}:1: there is no code or data to lift",
        first.display()
    );
    let (externals, machine) = rayon::join(|| Externals::load(isa, &options.headers), || Machine::start(isa));
    let cache = if options.no_cache { Cache::default() } else { Cache::of(isa, &checkpoint) };
    let (externals, translator) = (externals?, Translator { machine: machine?, cache, repair: !options.no_repair });

    let distinct: BTreeMap<Key, &Decoded> = program.instructions.iter().filter_map(keyed).collect();
    let mut forms: BTreeMap<&str, Vec<&Decoded>> = BTreeMap::new();
    distinct.values().for_each(|&decoded| forms.entry(&decoded.form).or_default().push(decoded));
    let by_form = translator.forms(&model, &forms)?;
    let confirm = |decoded: &Decoded| match &by_form[decoded.form.as_str()] {
        Ok(translation) => translator.confirm(decoded, translation),
        failure => Ok(failure.clone()),
    };
    let mut attempts: BTreeMap<Key, Attempt> =
        distinct.par_iter().map(|(&key, decoded)| Ok((key, confirm(decoded)?))).collect::<Result<_>>()?;

    // What is reached, and which flags are read, shows only once the effects are put together.
    let mut retried: BTreeMap<Key, SlotSet> = BTreeMap::new();
    let key_of = |index: usize| keyed(&program.instructions[index]).map(|(key, _)| key);
    let mut analysis = loop {
        let effect_of = |index| {
            attempts[&key_of(index).expect("it has an effect")]
                .as_ref()
                .map(|found| &found.effect)
                .map_err(String::clone)
        };
        let analysis = Analysis::new(&program, &externals, effect_of);
        let mut wanted: BTreeMap<Key, SlotSet> = BTreeMap::new();
        for (index, flags) in analysis.shortcomings() {
            let Some(key) = key_of(index) else { continue };
            let earlier = retried.get(&key).copied();
            if earlier.is_none_or(|earlier| !(flags - earlier).is_empty()) {
                *wanted.entry(key).or_default() |= flags | earlier.unwrap_or_default();
            }
        }
        if wanted.is_empty() {
            break analysis;
        }
        let instructions: Vec<&Decoded> = wanted.keys().map(|key| distinct[key]).collect();
        let jobs: Vec<_> = wanted.iter().zip(Translator::guesses(&model, &instructions)).collect();
        let retry =
            |((key, needed), guesses): ((&Key, &SlotSet), _)| translator.alone(distinct[key], guesses, !key.1, *needed);
        for (key, attempt) in wanted.keys().zip(jobs.into_par_iter().map(retry).collect::<Result<Vec<_>>>()?) {
            if attempt.is_ok() {
                attempts.insert(*key, attempt);
            }
        }
        retried.extend(wanted);
    };
    let (of_data, refused) = (analysis.refusals_of_data(), analysis.refusals_of_functions());
    if !options.keep_going || !of_data.is_empty() {
        Refusals::check(of_data.into_iter().chain(refused.values().flatten().cloned()).collect())?;
    }
    if options.assume_single_threaded {
        analysis.assume_single_threaded();
    }
    let first_causes = refused.iter().map(|(&function, causes)| (function, causes[0].cause.clone())).collect();

    let mut origins: BTreeMap<&str, Origin> = BTreeMap::new();
    for (key, attempt) in &attempts {
        let Ok(found) = attempt else { continue };
        let origin = if retried.contains_key(key) { found.origin.max(Origin::Beam) } else { found.origin };
        origins.entry(&distinct[key].form).and_modify(|worst| *worst = origin.max(*worst)).or_insert(origin);
    }
    let count = |wanted: Origin| origins.values().filter(|&&origin| origin == wanted).count();
    Ok(Lifted {
        ir: analysis.write(&first_causes)?,
        n_functions: analysis.n_functions(),
        n_forms: origins.len(),
        n_first_guesses: count(Origin::FirstGuess),
        n_searched: count(Origin::Search),
        refused: refused
            .into_iter()
            .map(|(function, causes)| (analysis.function_name(function).to_owned(), causes))
            .collect(),
    })
}

/// `None` if the instruction needs no effect.
fn keyed(instruction: &Instruction) -> Option<(Key<'_>, &Decoded)> {
    let decoded = instruction.decoded.as_deref().ok().filter(|decoded| decoded.role.has_effect())?;
    let relocated = instruction.relocations.iter().fold(0, |mask, relocation| mask | 1 << relocation.immediate);
    Some(((&decoded.bytes, relocated), decoded))
}
