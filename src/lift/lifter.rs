//! Lifts one program, however it was read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use inkwell::context::Context;

use super::effects::{Effects, Method};
use super::functions::guesser::Guesser;
use super::functions::{self, Standing};
use super::header::{self, Declaration};
use super::observer::Observer;
use super::options::LiftOptions;
use super::pipeline;
use super::record::Record;
use super::stops::{Stop, stops};
use super::translation::{Attempt, Origin};
use crate::emit::Style;
use crate::headers::Externals;
use crate::ir::Fault;
use crate::isa::Isa;
use crate::metadata::UNCHECKED_HEADING;
use crate::model::{Model, Unit};
use crate::program::Program;
use crate::read::Decoded;
use crate::refusal::{Refusal, Refusals};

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
    /// Why native code cannot use each definition that a header declares and the module does not export.
    pub withheld: Vec<String>,
    /// In other than a linked file: the code for extensions that a port denies having, at which it would stop.
    pub absent: Vec<Refusal>,
    /// Under [`Unit::Function`], each function's name and where its IR came from.
    pub standings: Vec<(String, Standing)>,
    /// The global functions and the imports that no header declares.
    pub inferred: Vec<Declaration>,
    /// Whether it is a whole program, rather than a library.
    pub has_main: bool,
    /// For a linked file: the libraries whose modules it carries, and the stops in all of them.
    pub libraries: Vec<PathBuf>,
    pub stops: Vec<Stop>,
    /// Whether it sets floating-point modes, such as flush to zero.
    pub(crate) sets_modes: bool,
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
            withheld: Vec::new(),
            absent: Vec::new(),
            standings: Vec::new(),
            inferred: Vec::new(),
            has_main: false,
            libraries: Vec::new(),
            stops: Vec::new(),
            sets_modes: false,
        }
    }
}

/// The models for one ISA, ready for any number of programs.
pub struct Lifter {
    model: Model,
    method: Method,
    guesser: Option<Guesser>,
}

impl Lifter {
    pub fn new(isa: &'static Isa, options: &LiftOptions) -> Result<Lifter> {
        let guesser = (options.unit == Unit::Function).then(|| options.guesser(isa)).transpose()?;
        let checkpoint = options.checkpoint(isa)?;
        Ok(Lifter { model: Model::load(&checkpoint, isa.name())?, method: options.method(isa, &checkpoint)?, guesser })
    }

    pub fn effects<'a>(&'a self, program: &'a Program) -> Result<Effects<'a>> {
        Effects::new(program, &self.method, &self.model)
    }

    /// For each form, given some of its instructions: where its effect comes from, or why it has none.
    pub fn origins<'f>(
        &self,
        forms: &BTreeMap<&'f str, Vec<&Decoded>>,
    ) -> Result<BTreeMap<&'f str, Result<Origin, String>>> {
        let Method::Checked(translator) = &self.method else { bail!("only the check can say which forms translate") };
        let origin = |attempt: Attempt| attempt.map(|found| found.origin).map_err(|failure| failure.cause);
        Ok(translator.forms(&self.model, forms)?.into_iter().map(|(form, attempt)| (form, origin(attempt))).collect())
    }

    /// The program is that of `effects`. This also fills in `record`, even if the program is then refused.
    pub fn lift<'a>(
        &self,
        mut effects: Effects<'a>,
        externals: &'a Externals,
        options: &LiftOptions,
        mut record: Option<&mut Option<Record>>,
        observer: &mut Observer,
    ) -> Result<Lifted> {
        let program = effects.done.program;
        let module = pipeline::analyse(&mut effects, externals, options.assume_single_threaded, observer)?;

        let located = |effects: &Effects, faults: &[Fault]| {
            Vec::from_iter(faults.iter().map(|found| effects.done.decoder.refusal(found.place, &*found.cause)))
        };
        let faulty = module.functions.values().filter(|function| !function.faults.is_empty());
        let refused: Vec<(String, Vec<Refusal>)> =
            faulty.map(|function| (function.name.clone(), located(&effects, &function.faults))).collect();
        let mut refusals = [program.refusals.clone(), located(&effects, &module.faults)].concat();
        let (is_final, origins) = (!options.keep_going || !refusals.is_empty(), effects.done.origins());
        refusals.extend(refused.iter().flat_map(|(_, causes)| causes).cloned());
        if let Some(record) = &mut record {
            // A linked file's code may hold data, which nothing marks.
            (!program.is_linked()).then(|| effects.sweep()).transpose()?;
            let stopped = module.functions.values().flat_map(|function| located(&effects, &function.stops));
            record
                .insert(Record::new(&effects, Some(&Vec::from_iter(refusals.iter().cloned().chain(stopped)))))
                .add_bodies(&module);
        }
        if is_final {
            Refusals::check(refusals)?;
        }

        let style = Style {
            is_unchecked: options.no_check,
            has_debug_info: options.debug_info,
            keeps_going: options.keep_going,
        };
        let context = Context::create();
        let written = pipeline::write(&context, &module, style, observer)?;
        let rewrite = |guesser| functions::rewrite(&context, &written, &module, guesser, options.repair_threshold());
        let standings =
            self.guesser.as_ref().map_or(Ok(Vec::new()), |guesser| observer.time("types", || rewrite(guesser)))?;
        if let Some(Some(record)) = &mut record {
            record.add_functions(&standings);
        }
        let ir = format!("{}{}", if options.no_check { UNCHECKED_HEADING } else { "" }, written.to_string());
        if let Some(Some(record)) = record {
            record.add_ir(&ir);
        }
        let (inferred, has_main) = (header::declarations(&module), module.process.main.is_some());
        let unlinked = module.functions.values().filter(|_| !program.is_linked());
        Ok(Lifted {
            refused,
            withheld: module.withheld.iter().filter_map(|symbol| externals.definition(&symbol.name).err()).collect(),
            absent: unlinked.flat_map(|function| located(&effects, &function.stops)).collect(),
            standings,
            inferred,
            has_main,
            stops: stops(&module),
            sets_modes: module.process.sets_modes,
            ..Lifted::new(ir, module.functions.len(), &origins)
        })
    }
}
