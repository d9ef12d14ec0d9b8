//! The training loop, for a whole model or for one new encoder. It knows nothing of assembly or LLVM.
//!
//! Each step's randomness comes from its number, and all other state is saved, so a resumed run
//! ends with the same bytes as an unbroken one.

mod batches;
mod config;
mod device;
mod optimiser;
pub mod pairs;
mod split;
pub mod trust;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tch::{Device, Kind, Reduction, Tensor};

pub use config::Config;
pub use device::choose_device;
pub use split::Split;

use crate::effect::Token;
use crate::model::network::{Cache, Decoder, Encoder, PAD};
use crate::model::weights::{self, Store, Weights};
use crate::model::{Checkpoint, DecoderInfo, Tokenizer, Vocabulary, padded};
use crate::system;
use batches::{Denoising, Example, Examples};
use config::Schedule;
use optimiser::Optimiser;
use pairs::Pair;

/// Holds an unfinished run, beside the checkpoint that it will become.
pub const STATE_FILE: &str = "training.safetensors";
const IGNORED_TARGET: i64 = -100;

pub struct Job<'a> {
    pub config: &'a Config,
    pub isa: &'a str,
    pub pairs: &'a [Pair],
    /// The checkpoint whose decoder is frozen; `None` trains a decoder too.
    pub base: Option<Checkpoint>,
    pub output: &'a Path,
    pub device: Device,
    pub resume: bool,
    /// Replaces the schedule's length.
    pub steps: Option<u64>,
    /// Save and stop at this step, or after this long.
    pub stop_at: Option<u64>,
    pub time_limit: Option<Duration>,
}

pub struct Progress {
    pub step: u64,
    pub steps: u64,
    /// The mean over recent examples, each summed over its tokens.
    pub loss: f32,
    /// Given whenever the run is saved.
    pub validation: Option<Validation>,
}

/// How many examples the model writes exactly, and of how many.
pub struct Validation {
    pub trained: (usize, usize),
    pub held_out: (usize, usize),
}

#[derive(Deserialize, Serialize)]
struct SavedRun {
    step: u64,
    tokenizer: Tokenizer,
    /// A digest of the settings, pairs and decoder, which a resumed run must share.
    recipe: String,
}

/// Returns whether the run reached its last step, and so wrote a checkpoint.
pub fn train(job: Job, mut report: impl FnMut(Progress)) -> Result<bool> {
    let (deadline, state_path) = (job.time_limit.map(|limit| Instant::now() + limit), job.output.join(STATE_FILE));
    ensure!(
        !Checkpoint::exists_in(job.output),
        "{} already holds a checkpoint; choose another folder",
        job.output.display()
    );
    ensure!(
        job.resume || !state_path.exists(),
        "{} holds an unfinished run; add --resume, or choose another folder",
        job.output.display()
    );
    let saved = match job.resume && state_path.exists() {
        true => Some(
            weights::deserialize(&system::read(&state_path)?)
                .with_context(|| format!("cannot load {}", state_path.display()))?,
        ),
        false => None,
    };
    let mut trainer = Trainer::new(&job, saved)?;
    system::create_folder(job.output)?;

    let steps = trainer.schedule.steps;
    while trainer.run.step < steps {
        trainer.step(job.config.seed);
        let step = trainer.run.step;
        let stopping = step < steps
            && (job.stop_at.is_some_and(|at| step >= at) || deadline.is_some_and(|at| Instant::now() >= at));
        let loss = trainer.losses.iter().sum::<f32>() / trainer.losses.len() as f32;
        ensure!(loss.is_finite(), "training diverged at step {step}; lower the learning rate");
        let saving = stopping || step == steps || step % trainer.schedule.save_every == 0;
        if saving {
            system::write_atomically(&state_path, &trainer.saved_state()?)?;
        }
        report(Progress { step, steps, loss, validation: saving.then(|| trainer.validate(stopping || step == steps)) });
        if stopping {
            return Ok(false);
        }
    }
    let mut checkpoint = job.base.map_or_else(|| Checkpoint::new(&trainer.decoder_weights, &trainer.info), Ok)?;
    let forms = Split::new(job.pairs, &job.config.data).digest;
    checkpoint.set_encoder(job.isa, &trainer.encoder_weights, &trainer.run.tokenizer, forms)?;
    checkpoint.save(job.output)?;
    let _ = std::fs::remove_file(state_path);
    Ok(true)
}

struct Trainer {
    run: SavedRun,
    schedule: Schedule,
    device: Device,
    info: DecoderInfo,
    examples: Examples,
    /// Each trained example's loss when it was last drawn.
    losses: Vec<f32>,
    encoder: Encoder,
    encoder_weights: Weights,
    decoder: Decoder,
    decoder_weights: Weights,
    denoiser: Option<(Encoder, Denoising)>,
    optimiser: Optimiser,
}

impl Trainer {
    fn new(job: &Job, saved: Option<(Weights, SavedRun)>) -> Result<Trainer> {
        let Job { config, device, .. } = *job;
        let fresh = |part: u64| Store::fresh(config.seed.wrapping_mul(3).wrapping_add(part), device);
        let (mut decoder_store, info, mut schedule) = match &job.base {
            Some(base) => {
                base.decoder().map(|(weights, info)| (Store::loaded(weights, device), info, config.finetune))?
            }
            None => (
                fresh(0),
                DecoderInfo { shape: config.model, vocabulary: Vocabulary::new(Token::all().to_vec()) },
                config.train,
            ),
        };
        let split = Split::new(job.pairs, &config.data);
        let usable = || job.pairs.iter().filter(|pair| split.is_trained(pair));
        let epoch_limit =
            schedule.max_epochs.map(|epochs| (epochs * usable().count() as u64).div_ceil(schedule.batch as u64));
        schedule.steps = job.steps.unwrap_or(schedule.steps.min(epoch_limit.unwrap_or(u64::MAX)));

        let base = job.base.as_ref().map(Checkpoint::decoder_digest);
        let recipe = serde_json::to_vec(&(config.seed, config.data, schedule, info.shape, base, job.pairs))?;
        let recipe = format!("{:02x?}", &Sha256::digest(recipe)[..8]);
        ensure!(usable().next().is_some(), "there are no checked pairs to train on");
        let (state, run) = match saved {
            Some((state, run)) => (Some(state), run),
            None => {
                let tokenizer =
                    Tokenizer::train(usable().map(|pair| pair.form.as_str()), config.data.tokenizer_pieces)?;
                (None, SavedRun { step: 0, tokenizer, recipe: recipe.clone() })
            }
        };
        ensure!(run.recipe == recipe, "the run in {} was started with other settings or pairs", job.output.display());
        let examples = Examples::new(job.pairs, &run.tokenizer, &info, &split);
        ensure!(!examples.trained.is_empty(), "every pair is longer than the model's max_length");

        let n_tokens = info.vocabulary.tokens().len() as i64;
        let (mut encoder_store, mut denoiser_store) = (fresh(1), fresh(2));
        let encoder = Encoder::new(&mut encoder_store, &info.shape, run.tokenizer.n_tokens())?;
        let decoder = Decoder::new(&mut decoder_store, &info.shape, n_tokens)?;
        let mut learning = vec![("encoder", &encoder_store)];
        let mut denoiser = None;
        if job.base.is_none() {
            let effects = Denoising::new(&info, &config.data, config.seed);
            if !effects.draw(&mut SmallRng::seed_from_u64(0), schedule.denoising_batch).is_empty() {
                let shallow = crate::model::Shape { encoder_layers: 1, ..info.shape };
                denoiser =
                    Some((Encoder::new(&mut denoiser_store, &shallow, n_tokens + Denoising::N_RESERVED)?, effects));
            }
            learning.extend([("decoder", &decoder_store), ("denoiser", &denoiser_store)]);
        }
        let named = learning.into_iter().flat_map(|(part, store)| {
            store.weights.iter().map(move |(name, tensor)| (format!("{part}.{name}"), tensor.shallow_clone()))
        });
        let mut trainer = Trainer {
            optimiser: Optimiser::new(named.collect()),
            losses: vec![1.0; examples.trained.len()],
            encoder_weights: encoder_store.weights,
            decoder_weights: decoder_store.weights,
            run,
            schedule,
            device,
            info,
            examples,
            encoder,
            decoder,
            denoiser,
        };
        state.map_or(Ok(()), |state| trainer.restore(&state)).context("the saved run is damaged")?;
        Ok(trainer)
    }

    fn step(&mut self, seed: u64) {
        let (step, schedule) = (self.run.step, self.schedule);
        let mut rng = SmallRng::seed_from_u64(seed ^ step << 20);
        // Every token counts alike, however long its batch's examples are.
        let scale = 1.0 / (16 * schedule.batch) as f64;
        for indices in self.examples.draw(&mut rng, schedule.batch, &self.losses) {
            let batch: Vec<Example> = indices.iter().map(|&index| self.examples.trained[index].clone()).collect();
            let losses = self.losses_of(&self.encoder, &batch);
            (losses.sum(Kind::Float) * scale).backward();
            let losses = Vec::<f32>::try_from(losses.detach().to_device(Device::Cpu)).expect("losses are floats");
            indices.into_iter().zip(losses).for_each(|(index, loss)| self.losses[index] = loss);
        }
        if let Some((encoder, effects)) = &self.denoiser {
            let losses = self.losses_of(encoder, &effects.draw(&mut rng, schedule.denoising_batch));
            (losses.sum(Kind::Float) * (scale / 4.0)).backward();
        }
        self.optimiser.step(step, &schedule);
        self.run.step += 1;
    }

    /// Logits [B, T, V] under teacher forcing, and the targets [B, T].
    fn predict(&self, encoder: &Encoder, batch: &[Example]) -> (Tensor, Tensor) {
        let vocabulary = &self.info.vocabulary;
        let rows = |row: &dyn Fn(&Example) -> Vec<i64>, padding| {
            padded(&batch.iter().map(row).collect::<Vec<_>>(), padding, self.device)
        };
        let memory = encoder.forward(&rows(&|example| example.source.clone(), PAD));
        let shifted = rows(&|example| vocabulary.shifted(&example.target), vocabulary.start());
        (
            self.decoder.forward(&shifted, &memory, &mut Cache::default()),
            rows(&|example| example.target.clone(), IGNORED_TARGET),
        )
    }

    fn losses_of(&self, encoder: &Encoder, batch: &[Example]) -> Tensor {
        let (logits, targets) = self.predict(encoder, batch);
        let losses = logits.flatten(0, 1).cross_entropy_loss::<Tensor>(
            &targets.flatten(0, 1),
            None,
            Reduction::None,
            IGNORED_TARGET,
            0.0,
        );
        losses.view_as(&targets).sum_dim_intlist(1, false, Kind::Float)
    }

    /// Samples the trained examples, unless `thorough`.
    fn validate(&self, thorough: bool) -> Validation {
        let n_exact = |batch: &[Example]| {
            let (logits, targets) = tch::no_grad(|| self.predict(&self.encoder, batch));
            let right = logits.argmax(-1, false).eq_tensor(&targets).logical_or(&targets.eq(IGNORED_TARGET));
            right.all_dim(1, false).sum(Kind::Int64).int64_value(&[]) as usize
        };
        let score = |examples: &[Example]| (examples.chunks(32).map(n_exact).sum(), examples.len());
        let sample: Vec<Example> =
            self.examples.trained.iter().step_by(if thorough { 1 } else { 8 }).cloned().collect();
        Validation { trained: score(&sample), held_out: score(&self.examples.held_out) }
    }

    fn saved_state(&self) -> Result<Vec<u8>> {
        let mut state = self.optimiser.state();
        state.insert("losses".into(), Tensor::from_slice(&self.losses));
        weights::serialize(&state, Kind::Float, &self.run)
    }

    fn restore(&mut self, state: &Weights) -> Result<()> {
        let saved = |name: &str| state.get(name).with_context(|| format!("{name} is missing"));
        for (name, mut tensor) in self.optimiser.state() {
            tensor.f_copy_(saved(&name)?)?;
        }
        self.losses = saved("losses")?.try_into()?;
        ensure!(self.losses.len() == self.examples.trained.len(), "it has losses for other pairs");
        Ok(())
    }
}
