//! Measures the function unit on the held-out functions of a dataset, with no fallback.

mod bench;
mod faults;
mod summary;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

pub use summary::{Group, Results};

use crate::isa::Isa;
use crate::lift::LiftOptions;
use crate::train::rows::{self, Origin, Row};
use bench::Bench;

/// Real functions are measured up to this length.
const MAX_REAL_INSTRUCTIONS: usize = 100;

pub struct Plan<'a> {
    pub dataset: &'a Path,
    pub isas: Vec<&'static Isa>,
    /// If there are none, all.
    pub origins: Vec<Origin>,
    /// How many functions to take of each origin, for each ISA.
    pub sample: Option<usize>,
    pub seed: u64,
    /// How many faults to plant in each function whose true IR is accepted.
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
    let measure_set = |(isa, origin, rows): &(&'static Isa, Origin, Vec<Row>)| {
        let bench = Bench::new(isa, &plan.lift, plan.n_faults)?;
        let measure = |row| bench.measure(row).inspect(|_| progress(n_done.fetch_add(1, Ordering::Relaxed) + 1, total));
        let functions = rows.par_iter().with_max_len(1).map(measure).collect::<Result<_>>()?;
        Ok(summary::Set { isa: isa.name().into(), origin: *origin, functions })
    };
    Ok(Results::new(sets.iter().map(measure_set).collect::<Result<_>>()?))
}
