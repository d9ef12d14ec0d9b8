//! What a run reports after each step.

pub struct Progress {
    pub step: u64,
    pub steps: u64,
    /// The mean over recent examples, each summed over its tokens.
    pub loss: f32,
    /// The processor time that the run has taken in this process and in those that it resumes.
    pub seconds: f64,
    /// Given whenever the run is saved, unless it was interrupted.
    pub validation: Option<Validation>,
}

/// How many examples the model writes exactly, and of how many.
pub struct Validation {
    pub trained: (usize, usize),
    pub held_out: (usize, usize),
}
