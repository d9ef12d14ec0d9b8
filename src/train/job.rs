//! What one run of training is asked to do.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tch::Device;

use super::config::Schedule;
use super::pairs::Pair;
use super::{Config, Team};
use crate::model::Checkpoint;
use crate::model::weights::Store;

#[derive(Clone, Copy)]
pub enum Material<'a> {
    Pairs(&'a [Pair]),
    /// The folder of a dataset, for one ISA.
    Functions(&'a Path),
}

#[derive(Clone)]
pub struct Job<'a> {
    pub config: &'a Config,
    pub isa: &'a str,
    pub material: Material<'a>,
    /// The checkpoint whose decoder is frozen; `None` trains a decoder too.
    pub base: Option<Checkpoint>,
    /// The ISA whose encoder in `base` the new one starts from.
    pub init_from: Option<&'a str>,
    /// A function model whose training goes on: its tokenizers are kept, and its weights are the first ones.
    pub warm_start: Option<Checkpoint>,
    pub output: PathBuf,
    pub device: Device,
    pub team: &'a Team,
    pub resume: bool,
    /// Replaces the schedule's length. A resumed run remembers it.
    pub steps: Option<u64>,
    /// Save and stop at this step, or after this long.
    pub stop_at: Option<u64>,
    pub time_limit: Option<Duration>,
}

impl Job<'_> {
    pub(super) fn schedule(&self) -> Schedule {
        if self.base.is_some() { self.config.finetune } else { self.config.train }.for_team(self.team.size())
    }

    /// Each `part` of a model draws its first weights from a seed of its own.
    pub(super) fn fresh_store(&self, part: u64) -> Store {
        Store::fresh(self.config.seed.wrapping_mul(3).wrapping_add(part), self.device)
            .computing_in(self.config.precision.kind())
            .with_dropout(self.schedule().dropout.unwrap_or(0.0))
    }
}
