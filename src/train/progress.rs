//! What a run reports after each step.

use std::time::Duration;

pub struct Progress {
    pub step: u64,
    pub steps: u64,
    /// The mean over recent examples, each summed over its tokens.
    pub loss: f32,
    /// The processor time that the run has taken in this process and in those that it resumes.
    pub seconds: f64,
    /// Source and target tokens of the whole team, over recent steps. Saving and validation are not timed.
    pub tokens_per_second: f64,
    /// Given whenever the run is saved, unless it was interrupted.
    pub validation: Option<Validation>,
}

/// How many examples the model writes exactly, and of how many.
pub struct Validation {
    pub trained: (usize, usize),
    pub held_out: (usize, usize),
    /// As the loss of a step, if anything is held out. It rises when the model begins to learn its examples by heart.
    pub held_out_loss: Option<f32>,
}

/// Sums in which older steps count for less.
#[derive(Default)]
pub struct Throughput {
    n_tokens: f64,
    seconds: f64,
}

impl Throughput {
    const DECAY: f64 = 0.9;

    /// Adds a step, and returns the tokens a second.
    pub fn after(&mut self, n_tokens: usize, time: Duration) -> f64 {
        self.n_tokens = self.n_tokens * Self::DECAY + n_tokens as f64;
        self.seconds = self.seconds * Self::DECAY + time.as_secs_f64();
        self.n_tokens / self.seconds
    }
}
