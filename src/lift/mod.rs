//! The whole way from assembly files to a module: read, translate, check, compose.

mod cache;
mod effects;
mod translate;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::check::Machine;
use crate::compose::Analysis;
use crate::headers::Externals;
use crate::isa::Isa;
use crate::model::{Checkpoint, Model};
use crate::read;
use crate::refusal::{Refusal, Refusals};
use cache::Cache;
use effects::Effects;
use translate::{Origin, Translator};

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

    let mut effects = Effects::find(&program, &translator, &model)?;
    // What is reached, and which flags are read, shows only once the effects are put together.
    let mut analysis = loop {
        let analysis = Analysis::new(&program, &externals, effects.by_instruction());
        if !effects.retry(analysis.shortcomings().collect())? {
            break analysis;
        }
    };
    let (of_data, refused) = (analysis.refusals_of_data(), analysis.refusals_of_functions());
    if !options.keep_going || !of_data.is_empty() {
        Refusals::check(of_data.into_iter().chain(refused.values().flatten().cloned()).collect())?;
    }
    if options.assume_single_threaded {
        analysis.assume_single_threaded();
    }
    let first_causes = refused.iter().map(|(&function, causes)| (function, causes[0].cause.clone())).collect();

    let origins = effects.origins();
    let count = |wanted: Origin| origins.iter().filter(|&&origin| origin == wanted).count();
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
