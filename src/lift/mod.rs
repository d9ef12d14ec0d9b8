//! The whole way from assembly files to a module: read, translate, check, compose.

mod cache;
mod effects;
pub mod functions;
mod options;
mod record;
mod translate;
mod unchecked;

use std::path::Path;

use anyhow::{Result, ensure};

pub use functions::Standing;
pub use options::LiftOptions;
pub use record::{Record, Row};
pub use translate::{BEAM_WIDTH, Miss, Origin};

use crate::compose::Style;
use crate::headers::Externals;
use crate::isa::Isa;
use crate::model::{Model, Unit};
use crate::read::{self, Files, Lister, Program, Settings};
use crate::refusal::{Refusal, Refusals};
use effects::{Effects, Method};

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
    /// Under [`Unit::Function`], each function's name and where its IR came from.
    pub standings: Vec<(String, Standing)>,
}

impl Lifted {
    fn new(ir: String, n_functions: usize, origins: &[Origin]) -> Lifted {
        let count = |wanted: Origin| origins.iter().filter(|&&origin| origin == wanted).count();
        Lifted {
            ir,
            n_functions,
            n_forms: origins.len(),
            n_first_guesses: count(Origin::FirstGuess),
            n_sketched: count(Origin::Sketch),
            n_searched: count(Origin::Search),
            refused: Vec::new(),
            standings: Vec::new(),
        }
    }
}

/// The instruction unit for one ISA, ready for any number of programs.
pub struct Lifter {
    model: Model,
    method: Method,
}

impl Lifter {
    pub fn new(isa: &'static Isa, options: &LiftOptions) -> Result<Lifter> {
        let checkpoint = options.checkpoint(isa)?;
        Ok(Lifter { model: Model::load(&checkpoint, isa.name())?, method: options.method(isa, &checkpoint)? })
    }

    pub fn effects<'a>(&'a self, program: &'a Program) -> Result<Effects<'a>> {
        Effects::find(program, &self.method, &self.model)
    }
}

/// Lifts `files`, which may be assembly, objects or archives, into one module. `-` is standard input.
///
/// If the program is refused, the error is a [`Refusals`].
pub fn lift(files: &[impl AsRef<Path>], options: &LiftOptions) -> Result<Lifted> {
    lift_and_record(files, options, None)
}

/// Also fills in `record`, even if the program is then refused.
pub fn lift_and_record(
    files: &[impl AsRef<Path>],
    options: &LiftOptions,
    record: Option<&mut Option<Record>>,
) -> Result<Lifted> {
    let settings = Settings { include_folders: &options.include_folders, definitions: &options.definitions };
    let files = &Files::open(files, settings)?;
    let isa = options.isa.map_or_else(|| files.detect_isa(), Ok)?;
    std::thread::scope(|scope| {
        // With an empty cache, reading the headers takes as long as all the rest for a small program.
        let externals = scope.spawn(|| Externals::load(isa, &options.headers));
        lift_with(isa, files, options, record, || externals.join().expect("reading headers does not panic"))
    })
}

fn lift_with(
    isa: &'static Isa,
    files: &Files,
    options: &LiftOptions,
    mut record: Option<&mut Option<Record>>,
    externals: impl FnOnce() -> Result<Externals>,
) -> Result<Lifted> {
    let guesser = (options.unit == Unit::Function).then(|| options.guesser(isa)).transpose()?;
    let (mut program, lifter) = (files.read(isa)?, Lifter::new(isa, options)?);
    let mut effects = lifter.effects(&program)?;
    let externals = externals()?;
    if !options.functions.is_empty() {
        let part = effects.analyse(&externals)?.reach(&options.functions)?;
        program.keep_only(&part);
        effects = lifter.effects(&program)?;
    }
    let mut analysis = effects.analyse(&externals)?;
    let (of_data, refused) = (analysis.refusals_of_data(), analysis.refusals_of_functions());
    let stops = !options.keep_going || !of_data.is_empty();
    let refusals: Vec<Refusal> = of_data.into_iter().chain(refused.values().flatten().cloned()).collect();
    if let Some(record) = &mut record {
        **record = Some(Record::new(&program, &effects, Some(&refusals)));
    }
    if stops {
        Refusals::check(refusals)?;
    }
    if options.assume_single_threaded {
        analysis.assume_single_threaded();
    }
    let first_causes = refused.iter().map(|(&function, causes)| (function, causes[0].cause.clone())).collect();

    let listings;
    let (mut standings, mut typed) = (Vec::new(), Vec::new());
    if let Some(guesser) = &guesser {
        listings = functions::listings(&analysis, &Lister::new(&program), |index| refused.contains_key(&index));
        (standings, typed) = functions::choose(&analysis, &listings, guesser, options.repair_threshold())?;
    }
    let name = |function: usize| analysis.function_name(function).to_owned();
    let standings: Vec<(String, Standing)> = (0..standings.len()).map(name).zip(standings).collect();
    if let Some(Some(record)) = record {
        record.add_functions(&standings);
    }
    let style = Style { is_checked: !options.no_check, has_debug_info: options.debug_info };
    let ir = analysis.write(&first_causes, &typed, style)?;
    let refused = refused.into_iter().map(|(function, causes)| (name(function), causes)).collect();
    Ok(Lifted { refused, standings, ..Lifted::new(ir, analysis.n_functions(), &effects.origins()) })
}

/// Translates the instructions in `text`, each by itself.
pub fn explain(isa: &'static Isa, text: &str, options: &LiftOptions) -> Result<Record> {
    let lifter = Lifter::new(isa, options)?;
    let program = read::assembly(isa, "instruction", text)?;
    ensure!(!program.instructions.is_empty(), "instruction:1: there is no instruction to explain");
    let mut effects = lifter.effects(&program)?;
    let missing = (0..program.instructions.len()).filter(|&index| matches!(effects.attempt(index), Some(Err(_))));
    effects.retry(missing.map(|index| (index, Default::default())).collect())?;
    Ok(Record::new(&program, &effects, None))
}
