//! Builds rows for the function unit: the assembly of small C functions, each with the IR of its source.

pub mod compile;
mod generate;
mod merge;
mod sources;
pub mod split;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use regex::Regex;
use sha2::{Digest, Sha256};

pub use merge::Merged;

use crate::isa::Isa;
use crate::lift::functions::SourceIr;
use crate::read::{self, Lister};
use crate::system;
use crate::tools::{self, Compiler};
use crate::train::rows::{self, Origin, Recipe, Row};
use crate::typed;
use sources::Input;
use split::TranslationUnit;

/// The levels that most code is built at come up most often.
const LEVELS: [(&str, u32); 5] = [("O0", 1), ("O1", 2), ("O2", 6), ("O3", 2), ("Os", 2)];
const HELD_OUT_PERCENT: u64 = 3;
const FUNCTIONS_PER_FILE: usize = 200;
/// How many files are in memory at once.
const FILES_PER_ROUND: usize = 64;
/// A function with more tokens than this for each instruction allowed is not worth compiling.
const TOKENS_PER_INSTRUCTION: usize = 4;
/// A target with more holes would teach nothing that a repair could finish.
const MAX_HOLES: usize = 3;

pub struct Options {
    pub isas: Vec<&'static Isa>,
    pub sources: Vec<PathBuf>,
    /// Evaluation sets, which are held out whole.
    pub suites: Vec<PathBuf>,
    pub n_generated: usize,
    /// With how many pairs of compiler and level each real function is built.
    pub n_variants: usize,
    pub max_instructions: usize,
    pub seed: u64,
    pub shard: (usize, usize),
}

enum Job {
    Real(Input, Origin),
    Generated { count: usize, origin: Origin },
}

/// Builds this shard's part in `folder`, unless it is there. The shard that finishes last merges the parts, and
/// says what they held. `progress` is told how many files are done.
pub fn build(options: &Options, folder: &Path, mut progress: impl FnMut(usize)) -> Result<Vec<Merged>> {
    let (shard, n_shards) = options.shard;
    let folders: Vec<PathBuf> = options.isas.iter().map(|isa| folder.join(isa.name())).collect();
    for folder in &folders {
        anyhow::ensure!(!folder.join(rows::HELD_OUT).exists(), "{} already holds a dataset", folder.display());
    }
    let mut jobs = options.jobs()?.zip(0..).skip(shard).step_by(n_shards).peekable();
    if !folders.iter().all(|folder| merge::part(folder, shard, n_shards).exists()) {
        let start = |folder: &PathBuf| system::create_folder(folder).and_then(|()| rows::Writer::new(folder));
        let (mut parts, mut n_done) = (folders.iter().map(start).collect::<Result<Vec<_>>>()?, 0);
        while jobs.peek().is_some() {
            let round: Vec<(Result<Job>, u64)> = jobs.by_ref().take(FILES_PER_ROUND).collect();
            n_done += round.len();
            let run = |(job, number): (Result<Job>, u64)| options.run(job?, options.seed << 32 ^ number);
            for row in round.into_par_iter().with_max_len(1).map(run).collect::<Result<Vec<_>>>()?.into_iter().flatten()
            {
                let index = options.isas.iter().position(|isa| isa.name() == row.isa).context("a row has no ISA")?;
                parts[index].write(&row)?;
            }
            progress(n_done);
        }
        parts
            .into_iter()
            .zip(&folders)
            .try_for_each(|(part, folder)| part.finish(&merge::part(folder, shard, n_shards)))?;
    }
    folders.iter().filter_map(|folder| merge::merge(folder, n_shards).transpose()).collect()
}

impl Options {
    fn jobs(&self) -> Result<impl Iterator<Item = Result<Job>> + use<>> {
        let paths = [(&self.sources, Origin::Real), (&self.suites, Origin::Suite)];
        let open =
            |path: &PathBuf, origin| anyhow::Ok(sources::inputs(path)?.map(move |input| Ok(Job::Real(input?, origin))));
        let real = paths.into_iter().flat_map(|(paths, origin)| paths.iter().map(move |path| open(path, origin)));
        let files = |total: usize, per_file: usize, origin| {
            (0..total)
                .step_by(per_file)
                .map(move |start| Ok(Job::Generated { count: per_file.min(total - start), origin }))
        };
        // The few unseen functions come in small files, so that they too meet every compiler and level.
        let generated = files(self.n_generated, FUNCTIONS_PER_FILE, Origin::Generated).chain(files(
            self.n_generated.div_ceil(100),
            FUNCTIONS_PER_FILE / 10,
            Origin::UnseenTemplate,
        ));
        Ok(real.collect::<Result<Vec<_>>>()?.into_iter().flatten().chain(generated))
    }

    fn run(&self, job: Job, seed: u64) -> Result<Vec<Row>> {
        let (text, origin, n_variants) = match job {
            Job::Real(input, origin) => (input.preprocess()?, origin, self.n_variants),
            Job::Generated { count, origin } => {
                (generate::generate(seed, count, origin == Origin::UnseenTemplate), origin, 1)
            }
        };
        let (unit, mut rng, mut rows) = (TranslationUnit::new(&text), SmallRng::seed_from_u64(seed), Vec::new());
        let max_tokens = if origin == Origin::Suite {
            usize::MAX
        } else {
            self.max_instructions.saturating_mul(TOKENS_PER_INSTRUCTION)
        };
        let variants: Vec<(Compiler, (&str, u32))> =
            Compiler::ALL.into_iter().flat_map(|compiler| LEVELS.map(|level| (compiler, level))).collect();
        for functions in unit.functions(max_tokens).chunks(FUNCTIONS_PER_FILE) {
            let Some(file) = File::compile(&unit, functions, origin)? else { continue };
            for isa in &self.isas {
                for &(compiler, (level, _)) in
                    variants.choose_multiple_weighted(&mut rng, n_variants, |variant| variant.1.1)?
                {
                    let fits = |row: &Row| origin == Origin::Suite || row.n_instructions <= self.max_instructions;
                    rows.extend(file.rows(isa, compiler, level)?.into_iter().filter(fits));
                }
            }
        }
        Ok(rows)
    }
}

/// Some functions of a unit, as C that compiles.
struct File<'a> {
    unit: &'a TranslationUnit<'a>,
    functions: &'a [usize],
    /// The items that Clang complained of.
    broken: BTreeSet<usize>,
    origin: Origin,
    truth: SourceIr,
}

impl<'a> File<'a> {
    /// Leaves out the lines that Clang complains of, until it stops. `None` if it does not.
    fn compile(unit: &'a TranslationUnit, functions: &'a [usize], origin: Origin) -> Result<Option<File<'a>>> {
        const ATTEMPTS: usize = 3;
        static ERROR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\.c:(\d+):\d+: error").expect("valid"));
        let mut broken = BTreeSet::new();
        for _ in 0..ATTEMPTS {
            let (items, c) = text(unit, functions, &broken);
            match compile::ir(&c) {
                Ok(truth) => return Ok(Some(File { unit, functions, broken, origin, truth })),
                Err(error) => {
                    let complaint = error.downcast::<tools::Failure>()?.to_string();
                    let lines = ERROR.captures_iter(&complaint).filter_map(|found| found[1].parse::<usize>().ok());
                    broken.extend(lines.filter_map(|line| items.get(line.checked_sub(1)?)));
                }
            }
            if functions.iter().all(|function| broken.contains(function)) {
                break;
            }
        }
        Ok(None)
    }

    fn rows(&self, isa: &'static Isa, compiler: Compiler, level: &str) -> Result<Vec<Row>> {
        let assembly = match compile::assembly(&text(self.unit, self.functions, &self.broken).1, isa, compiler, level) {
            Ok(assembly) => assembly,
            Err(error) => return error.downcast::<tools::Failure>().map(|_| Vec::new()),
        };
        let program = match read::assembly(isa, "functions.s", assembly) {
            Ok(program) => program,
            Err(error) => return error.downcast::<crate::Refusals>().map(|_| Vec::new()),
        };
        let lister = Lister::new(&program);
        let row = |(entry, name): (_, &str)| {
            let function = *self.functions.iter().find(|&&function| self.unit.name(function) == name)?;
            let listing = lister.list(entry, |address| self.truth.prototype(name, program.name_at(address)?))?;
            let target =
                self.truth.spelling(name, &program, &listing).map(|spelling| typed::without_fillings(&spelling));
            let recipe = self.is_held_out(name).then(|| Recipe {
                name: name.into(),
                c: text(self.unit, &[function], &self.broken).1,
                compiler: compiler.name().into(),
                level: level.into(),
            });
            let target = target.filter(|target| target.matches('?').count() <= MAX_HOLES);
            (target.is_some() || recipe.is_some()).then(|| Row {
                format: rows::FORMAT,
                isa: isa.name().into(),
                origin: self.origin,
                n_instructions: listing.n_instructions,
                source: listing.text,
                target,
                recipe,
            })
        };
        Ok(lister.functions().filter_map(row).collect())
    }

    /// Functions of one shape are held out together, on every ISA, so that none is tested on whose twin was trained on.
    fn is_held_out(&self, name: &str) -> bool {
        let mut digest = Sha256::new();
        match self.truth.shape(name) {
            Some(shape) => digest.update(shape.to_le_bytes()),
            None => digest.update(name),
        };
        matches!(self.origin, Origin::Suite | Origin::UnseenTemplate)
            || u64::from(digest.finalize()[0]) * 100 < 256 * HELD_OUT_PERCENT
    }
}

/// The item on each line, and the C.
fn text(unit: &TranslationUnit, functions: &[usize], broken: &BTreeSet<usize>) -> (Vec<usize>, String) {
    unit.lines(functions).into_iter().filter(|(item, _)| !broken.contains(item)).unzip()
}
