//! The whole way from files to a module: read, translate, check, recover, run the passes, emit.

mod bind;
mod cache;
mod definitions;
mod described;
mod disassembly;
mod effects;
pub mod functions;
mod header;
mod lifter;
mod linked;
mod observer;
mod options;
mod pairs;
pub mod pipeline;
mod reach;
mod record;
mod stops;
mod translate;
mod translated;
mod translation;
mod unchecked;

use std::path::Path;

use anyhow::{Result, ensure};

pub use functions::Standing;
pub use header::Declaration;
pub use lifter::{Lifted, Lifter};
pub use linked::LinkedFiles;
pub use observer::Observer;
pub use options::LiftOptions;
pub use record::{Body, Record, Row};
pub use stops::Stop;
pub use translate::BEAM_WIDTH;
pub use translation::{Miss, Origin};

use crate::headers::Externals;
use crate::isa::Isa;
use crate::linked::{LinkedFile, is_linked};
use crate::read::{self, Files, Settings};
use crate::recover::{self, Code};

/// Lifts `files`, which may be assembly, objects or archives, or else one linked file, into one module. `-` is standard input.
///
/// If the program is refused, the error is a [`Refusals`](crate::Refusals).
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
    if let [only] = files
        && is_linked(only.as_ref())
    {
        return linked::lift(observer.time("read", || LinkedFile::open(only.as_ref()))?, options, record, observer);
    }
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
    record: Option<&mut Option<Record>>,
    observer: &mut Observer,
    externals: impl FnOnce() -> Result<Externals>,
) -> Result<Lifted> {
    let objects = observer.time("read", || files.assemble(isa))?;
    // Whoever asks for only some functions may have no need of the rest.
    let is_whole = options.functions.is_empty() && !options.keep_going && isa.description.linked.is_some();
    if is_whole && objects.imports().any(|name| Externals::empty().needs_loader(&name)) && objects.are_all_compiled() {
        let link = || LinkedFile::of_bytes(objects.first_path.clone(), objects.linked()?);
        return linked::lift(observer.time("read", link)?, options, record, observer);
    }
    let mut program = observer.time("read", || objects.into_program())?;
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
    lifter.lift(effects, &externals, options, record, observer)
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
