//! Builds rows for the function unit: compiled C functions, each with the IR of its source.

mod align;
pub mod compile;
mod drafter;
mod file;
mod generate;
mod merge;
mod parts;
mod sources;
pub mod split;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

pub use drafter::Drafter;
pub use generate::Templates;
pub use merge::Merged;

use crate::isa::Isa;
use crate::lift::LiftOptions;
use crate::system;
use crate::tools::Compiler;
use crate::train::rows::{self, Origin, Reads, Row};
use file::{Build, File};
use parts::Parts;
use sources::Input;
use split::TranslationUnit;

/// The levels that most code is built at come up most often.
const LEVELS: [(&str, u32); 5] = [("O0", 1), ("O1", 2), ("O2", 10), ("O3", 7), ("Os", 4)];
const FUNCTIONS_PER_FILE: usize = 200;
/// How many files are in memory at once.
const FILES_PER_ROUND: usize = 64;
/// A function with more tokens than this for each instruction allowed is not worth compiling.
const TOKENS_PER_INSTRUCTION: usize = 4;

pub struct Options {
    pub isas: Vec<&'static Isa>,
    pub reads: Reads,
    pub sources: Vec<PathBuf>,
    /// Evaluation sets, which are held out whole.
    pub suites: Vec<PathBuf>,
    pub n_generated: usize,
    pub templates: Vec<Templates>,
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
    let parts = Parts { n_shards, options: options.described() };
    for folder in &folders {
        let is_finished = folder.join(rows::HELD_OUT).exists() && !parts.are_all_in(&folders);
        anyhow::ensure!(!is_finished, "{} already holds a dataset", folder.display());
        parts.refuse_others_in(folder)?;
    }
    let mut jobs = options.jobs()?.zip(0..).skip(shard).step_by(n_shards).peekable();
    if !folders.iter().all(|folder| parts.of_shard(shard, folder).exists()) {
        let start = |folder: &PathBuf| system::create_folder(folder).and_then(|()| rows::Writer::quick(folder));
        let (mut writers, mut n_done) = (folders.iter().map(start).collect::<Result<Vec<_>>>()?, 0);
        // The search for an effect would be made again for each file that it fails on.
        let lifting = LiftOptions { no_repair: true, ..LiftOptions::default() };
        let drafting = options.isas.iter().filter(|_| options.reads == Reads::Drafts);
        let drafters: Vec<Drafter> = drafting.map(|isa| Drafter::new(isa, &lifting)).collect::<Result<_>>()?;
        while jobs.peek().is_some() {
            let round: Vec<(Result<Job>, u64)> = jobs.by_ref().take(FILES_PER_ROUND).collect();
            n_done += round.len();
            let run = |(job, number): (Result<Job>, u64)| options.run(job?, &drafters, options.seed << 32 ^ number);
            for row in round.into_par_iter().with_max_len(1).map(run).collect::<Result<Vec<_>>>()?.into_iter().flatten()
            {
                let index = options.isas.iter().position(|isa| isa.name() == row.isa).context("a row has no ISA")?;
                writers[index].write(&row)?;
            }
            progress(n_done);
        }
        for (writer, folder) in writers.into_iter().zip(&folders) {
            parts.save(writer, shard, folder)?;
        }
    }
    merge::merge(folder, &folders, &parts)
}

impl Options {
    /// All that the shards must have in common.
    fn described(&self) -> String {
        let Options {
            isas,
            reads,
            sources,
            suites,
            n_generated,
            templates,
            n_variants,
            max_instructions,
            seed,
            shard: _,
        } = self;
        let isas = Vec::from_iter(isas.iter().map(|isa| isa.name()));
        format!("{:?}", (isas, reads, sources, suites, n_generated, templates, n_variants, max_instructions, seed))
    }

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

    /// There is a drafter for each ISA, or none.
    fn run(&self, job: Job, drafters: &[Drafter], seed: u64) -> Result<Vec<Row>> {
        let (text, origin, n_variants) = match job {
            // Any build of an evaluation set may be judged, so none may be trained on.
            Job::Real(input, Origin::Suite) => (input.preprocess()?, Origin::Suite, Compiler::ALL.len() * LEVELS.len()),
            Job::Real(input, origin) => (input.preprocess()?, origin, self.n_variants),
            Job::Generated { count, origin } => {
                (generate::generate(&self.templates, seed, count, origin == Origin::UnseenTemplate), origin, 1)
            }
        };
        let (unit, mut rng, mut rows) = (TranslationUnit::new(&text), SmallRng::seed_from_u64(seed), Vec::new());
        let max_instructions = if origin == Origin::Suite { usize::MAX } else { self.max_instructions };
        let variants: Vec<(Compiler, (&str, u32))> =
            Compiler::ALL.into_iter().flat_map(|compiler| LEVELS.map(|level| (compiler, level))).collect();
        for functions in
            unit.functions(max_instructions.saturating_mul(TOKENS_PER_INSTRUCTION)).chunks(FUNCTIONS_PER_FILE)
        {
            let Some(file) = File::compile(&unit, functions, origin)? else { continue };
            for (index, &isa) in self.isas.iter().enumerate() {
                for &(compiler, (level, _)) in
                    variants.choose_multiple_weighted(&mut rng, n_variants, |variant| variant.1.1)?
                {
                    rows.extend(file.rows(Build {
                        isa,
                        compiler,
                        level,
                        drafter: drafters.get(index),
                        max_instructions,
                    })?);
                }
            }
        }
        Ok(rows)
    }
}
