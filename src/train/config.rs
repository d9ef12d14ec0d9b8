//! A training configuration, as in configs/.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::Shape;
use crate::system;

const FORMAT: u32 = 1;
const SHIPPED: &str = include_str!("../../configs/instruction.toml");

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    format: u32,
    pub first_isa: String,
    pub seed: u64,
    pub model: Shape,
    pub data: Data,
    pub train: Schedule,
    pub finetune: Schedule,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    pub tokenizer_pieces: u32,
    /// The shares of rare families, and of rare mnemonics, that are not trained on.
    pub held_out_percent: u8,
    #[serde(default)]
    pub held_out_mnemonics_percent: u8,
    /// How many random effects the denoising task draws on.
    pub random_effects: u64,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub steps: u64,
    /// Cuts `steps` short for a small dataset.
    pub max_epochs: Option<u64>,
    /// Pairs in each step.
    pub batch: usize,
    #[serde(default)]
    pub denoising_batch: usize,
    pub learning_rate: f64,
    /// If given, the layers' matrices are trained by Muon at this rate, and only the rest by AdamW.
    pub muon_rate: Option<f64>,
    pub warm_up_steps: u64,
    pub weight_decay: f64,
    pub save_every: u64,
}

impl Config {
    /// The configuration in `path`, or else that of the shipped model.
    pub fn open(path: Option<&Path>) -> Result<Config> {
        let Some(path) = path else { return Config::parse(SHIPPED) };
        Config::parse(&system::read_text(path)?).with_context(|| path.display().to_string())
    }

    fn parse(text: &str) -> Result<Config> {
        let config: Config = toml::from_str(text)?;
        ensure!(config.format <= FORMAT, "format {} needs a newer forklift", config.format);
        config.model.validate()?;
        for schedule in [config.train, config.finetune] {
            ensure!(schedule.batch > 0 && schedule.save_every > 0, "batch and save_every must be at least 1");
        }
        Ok(config)
    }
}

impl Schedule {
    /// The share of the full learning rate: a linear rise, then a linear fall to nothing.
    pub fn pace(&self, step: u64) -> f64 {
        let rise = (step + 1) as f64 / self.warm_up_steps.max(1) as f64;
        let fall = (self.steps - step) as f64 / self.steps.saturating_sub(self.warm_up_steps).max(1) as f64;
        rise.min(fall).min(1.0)
    }
}
