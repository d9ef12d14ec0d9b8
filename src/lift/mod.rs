//! The whole way from assembly files to a module: read, translate, check, recover, run the passes, emit.

mod bind;
mod cache;
mod definitions;
mod disassembly;
mod effects;
pub mod functions;
mod header;
mod observer;
mod options;
pub mod pipeline;
mod reach;
mod record;
mod translate;
mod translated;
mod translation;
mod unchecked;

use std::path::Path;

use anyhow::{Result, ensure};
use inkwell::context::Context;

pub use functions::Standing;
pub use header::Declaration;
pub use observer::Observer;
pub use options::LiftOptions;
pub use record::{Body, Record, Row};
pub use translate::BEAM_WIDTH;
pub use translation::{Miss, Origin};

use crate::emit::Style;
use crate::headers::Externals;
use crate::ir::Fault;
use crate::isa::Isa;
use crate::metadata::UNCHECKED_HEADING;
use crate::model::{Model, Unit};
use crate::program::Program;
use crate::read::{self, Files, Settings};
use crate::recover::{self, Code};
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
    /// The global functions and the imports that no header declares.
    pub inferred: Vec<Declaration>,
    /// Whether it is a whole program, rather than a library.
    pub has_main: bool,
}

impl Lifted {
    /// [`Lifted::inferred`] as a C header.
    pub fn header(&self) -> String {
        header::header(&self.inferred)
    }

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
            inferred: Vec::new(),
            has_main: false,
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
        Effects::new(program, &self.method, &self.model)
    }
}

/// Lifts `files`, which may be assembly, objects or archives, into one module. `-` is standard input.
///
/// If the program is refused, the error is a [`Refusals`].
pub fn lift(files: &[impl AsRef<Path>], options: &LiftOptions) -> Result<Lifted> {
    lift_and_watch(files, options, None, &mut Observer::default())
}

/// Also fills in `record`, even if the program is then refused.
pub fn lift_and_watch(
    files: &[impl AsRef<Path>],
    options: &LiftOptions,
    record: Option<&mut Option<Record>>,
    observer: &mut Observer,
) -> Result<Lifted> {
    let settings = Settings { include_folders: &options.include_folders, definitions: &options.definitions };
    let files = &Files::open(files, settings)?;
    let isa = options.isa.map_or_else(|| observer.time("read", || files.detect_isa()), Ok)?;
    std::thread::scope(|scope| {
        // With an empty cache, reading the headers takes as long as all the rest for a small program.
        let externals = scope.spawn(|| Externals::load(isa, &options.headers));
        lift_with(isa, files, options, record, observer, || externals.join().expect("reading headers does not panic"))
    })
}

fn lift_with(
    isa: &'static Isa,
    files: &Files,
    options: &LiftOptions,
    mut record: Option<&mut Option<Record>>,
    observer: &mut Observer,
    externals: impl FnOnce() -> Result<Externals>,
) -> Result<Lifted> {
    let guesser =
        (options.unit == Unit::Function).then(|| observer.time("model", || options.guesser(isa))).transpose()?;
    let mut program = observer.time("read", || files.read(isa))?;
    let lifter = observer.time("model", || Lifter::new(isa, options))?;
    let mut effects = lifter.effects(&program)?;
    // This much needs no headers, which may not have been read yet.
    observer.time("effects", || effects.operations(&recover::roots(&program)))?;
    effects.time_spent = Default::default();
    let externals = observer.time("headers", externals)?;
    if !options.functions.is_empty() {
        let part = reach::reach(&pipeline::functions(&mut effects, &externals, observer)?, &options.functions)?;
        program.keep_only(part);
        effects = lifter.effects(&program)?;
    }
    let module = pipeline::analyse(&mut effects, &externals, options.assume_single_threaded, observer)?;

    let located = |faults: &[Fault]| {
        Vec::from_iter(faults.iter().map(|found| effects.done.decoder.refusal(found.place, &*found.cause)))
    };
    let faulty = module.functions.values().filter(|function| !function.faults.is_empty());
    let refused: Vec<(String, Vec<Refusal>)> =
        faulty.map(|function| (function.name.clone(), located(&function.faults))).collect();
    let mut refusals = [program.refusals.clone(), located(&module.faults)].concat();
    let (stops, origins) = (!options.keep_going || !refusals.is_empty(), effects.done.origins());
    refusals.extend(refused.iter().flat_map(|(_, causes)| causes).cloned());
    if let Some(record) = &mut record {
        effects.sweep()?;
        record.insert(Record::new(&effects, Some(&refusals))).add_bodies(&module);
    }
    if stops {
        Refusals::check(refusals)?;
    }

    let style =
        Style { is_unchecked: options.no_check, has_debug_info: options.debug_info, keeps_going: options.keep_going };
    let context = Context::create();
    let written = pipeline::write(&context, &module, style, observer)?;
    let rewrite = |guesser| functions::rewrite(&context, &written, &module, guesser, options.repair_threshold());
    let standings = guesser.as_ref().map_or(Ok(Vec::new()), |guesser| observer.time("types", || rewrite(guesser)))?;
    if let Some(Some(record)) = &mut record {
        record.add_functions(&standings);
    }
    let ir = format!("{}{}", if options.no_check { UNCHECKED_HEADING } else { "" }, written.to_string());
    if let Some(Some(record)) = record {
        record.add_ir(&ir);
    }
    let (inferred, has_main) = (header::declarations(&module), module.process.main.is_some());
    Ok(Lifted { refused, standings, inferred, has_main, ..Lifted::new(ir, module.functions.len(), &origins) })
}

/// Translates the instructions in `text`, each by itself.
pub fn explain(isa: &'static Isa, text: &str, options: &LiftOptions) -> Result<Record> {
    let lifter = Lifter::new(isa, options)?;
    let program = read::assembly(isa, "instruction", text)?;
    let mut effects = lifter.effects(&program)?;
    effects.sweep()?;
    let instructions = effects.done.in_order();
    ensure!(!instructions.is_empty(), "instruction:1: there is no instruction to explain");
    let missing = instructions.into_iter().filter(|found| matches!(effects.done.attempt(found), Some(Err(_))));
    effects.retry(missing.map(|instruction| (instruction.place, Default::default())).collect())?;
    Ok(Record::new(&effects, None))
}
