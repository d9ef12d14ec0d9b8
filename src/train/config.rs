//! A training configuration, as in configs/.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::{Shape, Unit};
use crate::system;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(default)]
    pub unit: Unit,
    pub first_isa: String,
    pub seed: u64,
    #[serde(default)]
    pub precision: Precision,
    pub model: Shape,
    pub data: Data,
    pub train: Schedule,
    pub finetune: Schedule,
}

/// What matrices are multiplied in while training.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    #[default]
    F32,
    Bf16,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    pub tokenizer_pieces: u32,
    /// The shares of rare families, and of rare mnemonics, that are not trained on.
    #[serde(default)]
    pub held_out_percent: u8,
    #[serde(default)]
    pub held_out_mnemonics_percent: u8,
    /// How many random effects the denoising task draws on.
    #[serde(default)]
    pub random_effects: u64,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub steps: u64,
    /// Cuts `steps` short for a small dataset.
    pub max_epochs: Option<u64>,
    /// Examples in each step, for each process.
    pub batch: usize,
    /// How many functions go through the network at once. Gradients are added up until the batch is done.
    pub micro_batch: Option<usize>,
    #[serde(default)]
    pub denoising_batch: usize,
    pub learning_rate: f64,
    /// If given, the layers' matrices are trained by Muon at this rate, and only the rest by AdamW.
    pub muon_rate: Option<f64>,
    pub warm_up_steps: u64,
    pub weight_decay: f64,
    /// The share of each sublayer's output that is zeroed, so that many passes over the data teach less of it by heart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropout: Option<f64>,
    pub save_every: u64,
    /// How often to keep a checkpoint of the unfinished model.
    pub snapshot_every: Option<u64>,
}

impl Config {
    /// The configuration in `path`, or else that of the shipped model.
    pub fn open(unit: Unit, path: Option<&Path>) -> Result<Config> {
        let Some(path) = path else {
            return Config::parse(match unit {
                Unit::Instruction => include_str!("../../configs/instruction.toml"),
                Unit::Function => include_str!("../../configs/function.toml"),
            });
        };
        let config = Config::parse(&system::read_text(path)?).with_context(|| path.display().to_string())?;
        ensure!(config.unit == unit, "{}: its `unit` is not the one that --unit names", path.display());
        Ok(config)
    }

    fn parse(text: &str) -> Result<Config> {
        let config: Config = system::versioned_toml(text, FORMAT)?;
        ensure!(!config.model.bart, "only an imported model can have `bart`");
        ensure!(!config.model.copies, "`copies` follows from the dataset, and cannot be set");
        config.model.validate()?;
        for schedule in [config.train, config.finetune] {
            ensure!(schedule.batch > 0 && schedule.save_every > 0, "batch and save_every must be at least 1");
            ensure!(
                schedule.micro_batch.is_none_or(|size| schedule.batch.is_multiple_of(size)),
                "micro_batch must divide batch"
            );
            ensure!(
                schedule.dropout.is_none_or(|share| (0.0..1.0).contains(&share)),
                "dropout must be from 0 to under 1"
            );
            ensure!(schedule.snapshot_every != Some(0), "snapshot_every must be at least 1");
        }
        Ok(config)
    }
}

impl Precision {
    pub fn kind(self) -> tch::Kind {
        match self {
            Precision::F32 => tch::Kind::Float,
            Precision::Bf16 => tch::Kind::BFloat16,
        }
    }
}

impl Schedule {
    /// With the batches of all the processes counted as one.
    pub fn for_team(self, size: usize) -> Schedule {
        let micro_batch = self.micro_batch.map(|each| each * size);
        Schedule { batch: self.batch * size, denoising_batch: self.denoising_batch * size, micro_batch, ..self }
    }

    /// Every token counts alike, however long its batch's examples are.
    pub fn loss_scale(&self) -> f64 {
        1.0 / (16 * self.batch) as f64
    }
    /// The share of the full learning rate: a linear rise, then a linear fall to nothing.
    pub fn pace(&self, step: u64) -> f64 {
        let rise = (step + 1) as f64 / self.warm_up_steps.max(1) as f64;
        let fall = (self.steps - step) as f64 / self.steps.saturating_sub(self.warm_up_steps).max(1) as f64;
        rise.min(fall).min(1.0)
    }
}
