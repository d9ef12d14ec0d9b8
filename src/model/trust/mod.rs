//! Says how far to trust a guess without running it, after LUNA (Song et al., 2023).
//!
//! A guess leaves a *trace* of abstract states, one for each token. Its *signals* are how well guesses
//! fared in those states, how usual its steps between them are, and the probability of its tokens.

mod blend;
mod chain;
mod fit;
mod states;
mod statistics;

use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use fit::{Quality, Sample, Scores};
pub use states::Partition;

use super::Reading;
use super::weights::Weights;
use blend::Blend;
use chain::Chain;
use states::States;
use statistics::mean;

/// Without the check, guesses that score less are refused.
pub const DEFAULT_MIN_TRUST: f32 = 0.9;
const N_SIGNALS: usize = 7;

pub struct Trust {
    states: States,
    pub(super) scoring: Scoring,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Scoring {
    chain: Chain,
    evidence: Evidence,
    blend: Blend,
}

/// Which signals a score rests on.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    Tokens,
    States,
    Both,
}

struct Trace {
    states: Vec<usize>,
    distances: Vec<f32>,
    log_probability: f32,
}

impl Trust {
    pub fn score(&self, reading: &Reading) -> f32 {
        let Scoring { chain, evidence, blend } = &self.scoring;
        blend.probability(&Trace::of(reading, &self.states).signals(chain)[evidence.signals()])
    }

    pub(super) fn weights(&self) -> Weights {
        self.states.weights()
    }

    pub(super) fn from_parts(weights: &Weights, scoring: Scoring, width: i64) -> Result<Trust> {
        let states = States::from_weights(weights, width)?;
        ensure!(states.count() == scoring.chain.n_states(), "it is damaged");
        Ok(Trust { states, scoring })
    }
}

impl Evidence {
    pub const ALL: [Evidence; 3] = [Evidence::Tokens, Evidence::States, Evidence::Both];

    fn signals(self) -> Range<usize> {
        match self {
            Evidence::Tokens => 0..1,
            Evidence::States => 1..N_SIGNALS,
            Evidence::Both => 0..N_SIGNALS,
        }
    }
}

impl Trace {
    fn of(reading: &Reading, states: &States) -> Trace {
        let (states, distances) = states.of(&reading.hidden);

        Trace { states, distances, log_probability: reading.log_probability() }
    }

    /// Most shares are close to 1, so they are taken as the logarithm of what they lack.
    fn signals(&self, chain: &Chain) -> [f32; N_SIGNALS] {
        let lack = |share: f32| (1.0 - share + 1e-4).ln();
        let scores = || self.states.iter().map(|&state| chain.score(state));
        [
            (1e-6 - self.log_probability).ln(),
            lack(mean(scores())),
            lack(scores().fold(1.0, f32::min)),
            chain.surprise(&self.states),
            (chain.steps(&self.states).filter(Option::is_none).count() as f32).ln_1p(),
            mean(self.distances.iter().copied()),
            self.distances.iter().copied().fold(0.0, f32::max),
        ]
    }
}
