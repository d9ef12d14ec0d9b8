//! What the loop asks of each unit.

use anyhow::Result;

use super::Validation;
use super::config::Schedule;
use super::learner::Learner;
use crate::model::weights::Weights;

/// What one unit is taught, and in what order.
pub trait Course {
    /// Has `learner` work out the gradients of a step, and returns the recent loss.
    fn teach(&mut self, step: u64, schedule: &Schedule, learner: &Learner) -> Result<f32>;

    /// Takes a sample, unless `thorough`.
    fn validate(&self, learner: &Learner, thorough: bool) -> Validation;

    fn n_examples(&self) -> usize;

    /// Tells apart courses with different examples.
    fn digest(&self) -> String;

    /// What it trains besides the learner.
    fn own_weights(&self) -> Weights {
        Weights::new()
    }

    /// What else a resumed run needs of it. These share memory with the course's own.
    fn state(&self) -> Weights;
}
