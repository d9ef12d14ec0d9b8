//! Measures the function unit on the held-out functions of a dataset, with no fallback.

mod faults;
mod summary;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use clap::ValueEnum;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

pub use summary::{Group, Results};

use crate::compare::agree_on_plain_inputs;
use crate::dataset::functions::compile;
use crate::emit::Candidate;
use crate::headers::{DeclaredFunction, Entity, Externals, Prototype};
use crate::ir::{FunctionId, Module};
use crate::isa::Isa;
use crate::lift::functions::Probes;
use crate::lift::functions::guesser::{Guess, Guesser};
use crate::lift::functions::{self, Standing, judge};
use crate::lift::{LiftOptions, Lifter};
use crate::lift::{Observer, pipeline};
use crate::read::{self, Lister, Listing};
use crate::tools::Compiler;
use crate::train::rows::{self, Origin, Recipe, Row};
use crate::typed::{self, Declaration};
use summary::Measured;

/// Real functions are measured up to this length.
pub const MAX_REAL_INSTRUCTIONS: usize = 30;
/// How many functions share one loading of the models.
const FUNCTIONS_PER_JOB: usize = 40;

pub struct Plan<'a> {
    pub dataset: &'a Path,
    pub isas: Vec<&'static Isa>,
    /// If there are none, all.
    pub origins: Vec<Origin>,
    /// How many functions to take of each origin, for each ISA.
    pub sample: Option<usize>,
    pub seed: u64,
    /// How many faults to plant in each real function whose true IR is accepted.
    pub n_faults: usize,
    pub lift: LiftOptions,
}

/// `progress` is told how many functions are done, and of how many.
pub fn run(plan: &Plan, progress: impl Fn(usize, usize) + Sync) -> Result<Results> {
    let mut sets: Vec<(&'static Isa, Origin, Vec<Row>)> = Vec::new();
    for &isa in &plan.isas {
        let folder = plan.dataset.join(isa.name());
        let mut all: Vec<Row> = rows::read(&rows::held_out_file(&folder)?)?.collect::<Result<_>>()?;
        all.retain(|row| row.origin != Origin::Real || row.n_instructions <= MAX_REAL_INSTRUCTIONS);
        all.retain(|row| plan.origins.is_empty() || plan.origins.contains(&row.origin));
        all.shuffle(&mut SmallRng::seed_from_u64(plan.seed));
        all.sort_by_key(|row| row.origin);
        let sample = |rows: &[Row]| rows.iter().take(plan.sample.unwrap_or(usize::MAX)).cloned().collect();
        sets.extend(all.chunk_by(|a, b| a.origin == b.origin).map(|rows| (isa, rows[0].origin, sample(rows))));
    }
    let (total, n_done) = (sets.iter().map(|set| set.2.len()).sum(), AtomicUsize::new(0));
    let measure_some = |isa: &'static Isa, rows: &[Row]| {
        let (lifter, guesser, library) =
            (Lifter::new(isa, &plan.lift)?, plan.lift.guesser(isa)?, Externals::load(isa, &[])?);
        let bench = Bench { plan, isa, lifter, guesser, library };
        rows.iter()
            .map(|row| bench.measure(row).inspect(|_| progress(n_done.fetch_add(1, Ordering::Relaxed) + 1, total)))
            .collect::<Result<Vec<_>>>()
    };
    let measure_set = |(isa, origin, rows): &(&'static Isa, Origin, Vec<Row>)| {
        let measured =
            rows.par_chunks(FUNCTIONS_PER_JOB).map(|rows| measure_some(isa, rows)).collect::<Result<Vec<_>>>()?;
        Ok(summary::Set {
            isa: isa.name().into(),
            origin: *origin,
            functions: measured.into_iter().flatten().collect(),
        })
    };
    Ok(Results::new(sets.par_iter().map(measure_set).collect::<Result<_>>()?))
}

struct Bench<'a> {
    plan: &'a Plan<'a>,
    isa: &'static Isa,
    lifter: Lifter,
    guesser: Guesser,
    library: Externals,
}

impl Bench<'_> {
    /// What cannot be built, lifted or compared counts as wrong.
    fn measure(&self, row: &Row) -> Result<Measured> {
        let Recipe { name, c, compiler, level } = row.recipe.as_ref().context("a held-out function has no recipe")?;
        let blank = || Measured { name: name.clone(), n_instructions: row.n_instructions, ..Measured::default() };
        let missed = |cause: &str| Measured { truth_rejected: Some(cause.into()), ..blank() };
        let compiler = Compiler::from_str(compiler, false).map_err(anyhow::Error::msg)?;
        let (Ok(ir), Ok(assembly)) = (compile::ir(c), compile::assembly(c, self.isa, compiler, level)) else {
            return Ok(missed("it does not compile by itself"));
        };
        let program = read::assembly(self.isa, format!("{name}.s"), assembly)?;
        let externals = self.library.with_own(
            ir.declarations
                .iter()
                .filter(|(symbol, _)| ir.passes_structs_as_pointers(symbol, &self.isa.abi))
                .filter_map(|(symbol, found)| entity(symbol, found, || ir.prototype(name, symbol))),
            name,
        );
        let module =
            pipeline::analyse(&mut self.lifter.effects(&program)?, &externals, true, &mut Observer::default())?;
        let index = module.functions.iter().find(|(_, function)| function.name == *name).map(|(index, _)| index);
        let faults = module.functions.values().flat_map(|function| &function.faults).chain(&module.faults);
        if let Some(cause) =
            faults.map(|fault| &fault.cause).chain(program.refusals.iter().map(|found| &found.cause)).next()
        {
            return Ok(Measured { refusal: Some(cause.clone()), ..missed("its instructions are refused") });
        }
        let Some(index) = index.filter(|_| externals.function(name).is_ok()) else {
            return Ok(missed("it takes or returns more than scalars"));
        };
        match functions::listing(&module, &Lister::new(&program), index) {
            Ok(listing) => match judge::obstacles(&module, &[(index, &listing)])?[0] {
                Some(cause) => Ok(missed(cause)),
                None => self.measure_listed(
                    &module,
                    (index, &listing),
                    ir.spelling(name, &program, &listing),
                    row.origin,
                    blank(),
                ),
            },
            Err(cause) => Ok(missed(cause)),
        }
    }

    fn measure_listed(
        &self,
        module: &Module,
        subject: (FunctionId, &Listing),
        truth: Option<String>,
        origin: Origin,
        blank: Measured,
    ) -> Result<Measured> {
        let guesses = [self.guesser.guess(module, &[subject]).remove(0).unwrap_or_default()];
        let plain: Vec<Option<Candidate>> = guesses[0].iter().map(Guess::finished).collect();
        let (first_right, is_accepted) = try_ranked(module, plain)?;
        let (first_repaired, is_repair_accepted) =
            match self.plan.lift.repair_threshold().filter(|_| first_right != Some(0) || !is_accepted) {
                Some(gamma) => try_ranked(module, judge::repair(module, &guesses, gamma)?.remove(0))?,
                None => (None, false),
            };
        let true_guess = truth.as_deref().and_then(|spelling| Guess::spelled(subject.0, subject.1, spelling));
        let (truth_rejected, (n_faults, n_faults_accepted)) =
            match true_guess.map(|guess| judge_truth(module, guess)).transpose()? {
                None => (Some("the spelling cannot express its IR"), (0, 0)),
                Some(Err(cause)) => (Some(cause), (0, 0)),
                Some(Ok(truth)) => {
                    (None, faults::plant(module, truth, if origin == Origin::Real { self.plan.n_faults } else { 0 })?)
                }
            };
        Ok(Measured {
            guess: guesses[0]
                .first()
                .map(|guess| guess.sentence.iter().map(|(word, _)| &**word).collect::<Vec<_>>().join(" ")),
            truth: truth.as_deref().map(typed::without_fillings),
            first_right,
            first_right_with_sketch: first_right.into_iter().chain(first_repaired).min(),
            is_accepted: is_accepted || is_repair_accepted,
            truth_rejected: truth_rejected.map(Into::into),
            n_faults,
            n_faults_accepted,
            ..blank
        })
    }
}

/// The rank of the first candidate that gives the right outputs, and whether any is accepted.
fn try_ranked(module: &Module, ranked: Vec<Option<Candidate>>) -> Result<(Option<usize>, bool)> {
    let (ranks, candidates): (Vec<usize>, Vec<Candidate>) =
        ranked.into_iter().enumerate().filter_map(|(rank, found)| Some((rank, found?))).unzip();
    let work = |_, pairs: &[Option<Probes>]| {
        let is_right = |pair: &Option<Probes>| {
            pair.as_ref().is_some_and(|pair| agree_on_plain_inputs(&pair.reference, &pair.candidate))
        };
        (
            pairs.iter().position(is_right).map(|at| ranks[at]),
            functions::best(pairs).is_some_and(|found| found.0.is_accepted()),
        )
    };
    Ok(judge::examine(module, &[candidates], work)?.remove(0).unwrap_or_default())
}

/// The true IR has holes where it names a global that the assembly does not.
fn judge_truth<'a>(module: &Module, truth: Guess<'a>) -> Result<Result<Candidate<'a>, &'static str>> {
    let finished = match truth.finished() {
        None => judge::repair(module, &[vec![truth]], 0.0)?.remove(0).pop().flatten(),
        finished => finished,
    };
    let group = [Vec::from_iter(finished)];
    let verdict = judge::examine(module, &group, |_, pairs| functions::best(pairs))?.remove(0);
    Ok(match verdict.map(|found| found.map_or(crate::compare::Verdict::Differs, |found| found.0).into()) {
        Some(Standing::Proved) => Ok(group[0][0].clone()),
        Some(Standing::Instructions(cause)) => Err(cause),
        None => Err("the comparison took too long"),
    })
}

/// What a header would say of `symbol`. A variadic function is taken to be `as_called`.
fn entity(symbol: &str, declaration: &Declaration, as_called: impl FnOnce() -> Option<Prototype>) -> Option<Entity> {
    let function = match declaration {
        Declaration::Function { prototype, returns, .. } => {
            Some(DeclaredFunction { prototype: prototype.clone().or_else(as_called)?, returns: *returns, format: None })
        }
        Declaration::Variable(_) => None,
    };
    Some(Entity { symbol: symbol.into(), function, callbacks_in_memory: Default::default() })
}
