//! An instruction's effect and where it came from, or why there is none.

use serde::{Deserialize, Serialize};

use crate::effect::Effect;

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    FirstGuess,
    /// A later guess, or one that was right but for flags that the program may never read.
    Beam,
    Sketch,
    Search,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Translation {
    pub effect: Effect,
    pub origin: Origin,
    /// That of the guess which it is, or was repaired from.
    pub trust: Option<f32>,
    /// How many runs of the real instruction it has agreed with.
    pub n_runs: usize,
    /// The first guess, if that failed.
    pub miss: Option<Miss>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Miss {
    pub effect: Effect,
    pub trust: f32,
    /// `None` if it was never run.
    pub counterexample: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: String,
    pub miss: Option<Miss>,
}

pub type Attempt = Result<Translation, Failure>;

impl Translation {
    pub fn new(effect: Effect, origin: Origin, trust: Option<f32>) -> Translation {
        Translation { effect, origin, trust, n_runs: 0, miss: None }
    }

    pub fn no_earlier_than(self, origin: Origin) -> Translation {
        Translation { origin: self.origin.max(origin), ..self }
    }
}

impl<T: ToString> From<T> for Failure {
    fn from(cause: T) -> Failure {
        Failure { cause: cause.to_string(), miss: None }
    }
}
