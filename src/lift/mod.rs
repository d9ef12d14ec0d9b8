//! The whole way from assembly files to a module: read, translate, check, compose.

mod cache;
mod effects;
mod options;
mod record;
mod translate;
mod unchecked;

use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use options::LiftOptions;
pub use record::{Record, Row};
pub use translate::{BEAM_WIDTH, Miss, Origin};

use crate::compose::{Analysis, Style};
use crate::headers::Externals;
use crate::isa::Isa;
use crate::model::{Checkpoint, Model};
use crate::read::{self, Source};
use crate::refusal::{Refusal, Refusals};
use effects::Effects;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lifted {
    /// The module, as text that LLVM has verified.
    pub ir: String,
    pub n_functions: usize,
    pub n_forms: usize,
    /// The forms for which the model's first guess passed the check.
    pub n_first_guesses: usize,
    /// The forms for which none of its guesses did, until one was repaired.
    pub n_sketched: usize,
    /// The forms for which the search stood in.
    pub n_searched: usize,
    /// The functions that [`LiftOptions::keep_going`] replaced, each with its causes.
    pub refused: Vec<(String, Vec<Refusal>)>,
}

/// Lifts `files` into one module. If the program is refused, the error is a [`Refusals`].
pub fn lift(files: &[impl AsRef<Path>], options: &LiftOptions) -> Result<Lifted> {
    lift_and_record(files, options, None)
}

/// Also fills in `record`, even if the program is then refused.
pub fn lift_and_record(
    files: &[impl AsRef<Path>],
    options: &LiftOptions,
    record: Option<&mut Option<Record>>,
) -> Result<Lifted> {
    let first = files.first().context("there is no file to lift")?.as_ref();
    let isa = options.isa.map_or_else(|| read::detect_isa(first), Ok)?;
    std::thread::scope(|scope| {
        // With an empty cache, reading the headers takes as long as all the rest for a small program.
        let externals = scope.spawn(|| Externals::load(isa, &options.headers));
        lift_with(isa, files, options, record, || externals.join().expect("reading headers does not panic"))
    })
}

fn lift_with(
    isa: &'static Isa,
    files: &[impl AsRef<Path>],
    options: &LiftOptions,
    record: Option<&mut Option<Record>>,
    externals: impl FnOnce() -> Result<Externals>,
) -> Result<Lifted> {
    let checkpoint = Checkpoint::open(options.model.as_deref())?;
    let model = Model::load(&checkpoint, isa.name())?;
    let program = read::read(isa, files)?;
    ensure!(
        program.sections.iter().any(|section| section.size > 0),
        "{}:1: there is no code or data to lift",
        files[0].as_ref().display()
    );
    let method = options.method(isa, &checkpoint)?;
    let mut effects = Effects::find(&program, &method, &model)?;
    let externals = externals()?;

    // What is reached, and which flags are read, shows only once the effects are put together.
    let mut analysis = loop {
        let analysis = Analysis::new(&program, &externals, effects.by_instruction());
        if !effects.retry(analysis.shortcomings().collect())? {
            break analysis;
        }
    };
    let (of_data, refused) = (analysis.refusals_of_data(), analysis.refusals_of_functions());
    let stops = !options.keep_going || !of_data.is_empty();
    let refusals: Vec<Refusal> = of_data.into_iter().chain(refused.values().flatten().cloned()).collect();
    if let Some(record) = record {
        *record = Some(Record::new(&program, &effects, Some(&refusals)));
    }
    if stops {
        Refusals::check(refusals)?;
    }
    if options.assume_single_threaded {
        analysis.assume_single_threaded();
    }
    let first_causes = refused.iter().map(|(&function, causes)| (function, causes[0].cause.clone())).collect();

    let origins = effects.origins();
    let count = |wanted: Origin| origins.iter().filter(|&&origin| origin == wanted).count();
    Ok(Lifted {
        ir: analysis
            .write(&first_causes, Style { is_checked: !options.no_check, has_debug_info: options.debug_info })?,
        n_functions: analysis.n_functions(),
        n_forms: origins.len(),
        n_first_guesses: count(Origin::FirstGuess),
        n_sketched: count(Origin::Sketch),
        n_searched: count(Origin::Search),
        refused: refused
            .into_iter()
            .map(|(function, causes)| (analysis.function_name(function).to_owned(), causes))
            .collect(),
    })
}

/// Translates the instructions in `text`, each by itself.
pub fn explain(isa: &'static Isa, text: &str, options: &LiftOptions) -> Result<Record> {
    let checkpoint = Checkpoint::open(options.model.as_deref())?;
    let model = Model::load(&checkpoint, isa.name())?;
    let program = read::read_sources(isa, vec![Source::new("instruction".into(), text.as_bytes())?])?;
    ensure!(!program.instructions.is_empty(), "instruction:1: there is no instruction to explain");
    let method = options.method(isa, &checkpoint)?;
    let mut effects = Effects::find(&program, &method, &model)?;
    let missing = (0..program.instructions.len()).filter(|&index| matches!(effects.attempt(index), Some(Err(_))));
    effects.retry(missing.map(|index| (index, Default::default())).collect())?;
    Ok(Record::new(&program, &effects, None))
}
