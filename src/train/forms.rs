//! The course of the instruction unit: forms with their effects, and noised effects to restore.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use sha2::{Digest, Sha256};
use tch::{Kind, Tensor};

use super::batches::{Denoising, Examples};
use super::config::Schedule;
use super::course::Course;
use super::learner::{Example, Languages, Learner};
use super::pairs::Pair;
use super::saved_run::SavedRun;
use super::{Job, Split, Validation};
use crate::effect::Token;
use crate::model::network::Encoder;
use crate::model::weights::{Store, Weights};
use crate::model::{DecoderInfo, Shape, Tokenizer, Vocabulary};

struct Forms {
    seed: u64,
    examples: Examples,
    /// Each trained example's loss when it was last drawn.
    losses: Tensor,
    denoiser: Option<(Encoder, Denoising)>,
    denoiser_store: Store,
    digest: String,
}

pub fn course(
    job: &Job,
    pairs: &[Pair],
    schedule: &Schedule,
    saved: Option<&SavedRun>,
) -> Result<(Box<dyn Course>, Languages)> {
    let config = job.config;
    let info = match &job.base {
        Some(base) => base.decoder()?.1,
        None => DecoderInfo { shape: config.model, vocabulary: vocabulary(saved)? },
    };
    let split = Split::new(pairs, &config.data);
    let mut forms = pairs.iter().filter(|pair| split.is_trained(pair)).map(|pair| pair.form.as_str()).peekable();
    ensure!(forms.peek().is_some(), "there are no checked pairs to train on");
    let sources =
        saved.map_or_else(|| Tokenizer::train(forms, config.data.tokenizer_pieces), |run| Ok(run.tokenizer.clone()))?;
    let examples = Examples::new(pairs, &sources, &info, &split);
    ensure!(!examples.trained.is_empty(), "every pair is longer than the model's max_length");

    let (n_target_tokens, mut denoiser_store, mut denoiser) =
        (info.vocabulary.tokens().len() as i64, job.fresh_store(2), None);
    if job.base.is_none() {
        let effects = Denoising::new(&info, &config.data, config.seed);
        if !effects.draw(&mut SmallRng::seed_from_u64(0), schedule.denoising_batch).is_empty() {
            let shallow = Shape { encoder_layers: 1, ..info.shape };
            denoiser =
                Some((Encoder::new(&mut denoiser_store, &shallow, n_target_tokens + Denoising::N_RESERVED)?, effects));
        }
    }
    let losses = Tensor::ones([examples.trained.len() as i64], tch::kind::FLOAT_CPU);
    let digest = hex::encode(Sha256::digest(serde_json::to_vec(pairs)?));
    let decoder = DecoderInfo { shape: info.shape, vocabulary: serde_json::to_value(&info.vocabulary)? };
    Ok((
        Box::new(Forms { seed: config.seed, examples, losses, denoiser, denoiser_store, digest }),
        Languages { sources, spellings: None, decoder, n_target_tokens, start: info.vocabulary.start() },
    ))
}

fn vocabulary(saved: Option<&SavedRun>) -> Result<Vocabulary> {
    let all = Token::all().iter().copied();
    Ok(match saved.map(|run| &run.vocabulary) {
        None => Vocabulary::new(all.collect()),
        Some(None) => Vocabulary::new(all.filter(|token| token.is_original()).collect()),
        Some(Some(names)) => serde_json::from_value(names.clone())?,
    })
}

impl Course for Forms {
    fn teach(&mut self, step: u64, schedule: &Schedule, learner: &Learner) -> Result<f32> {
        let (mut rng, scale) = (SmallRng::seed_from_u64(self.seed ^ step << 20), schedule.loss_scale());
        let mut losses = Vec::<f32>::try_from(&self.losses)?;
        let buckets = self.examples.draw(&mut rng, schedule.batch, &losses);
        let learn = |indices: &Vec<usize>| {
            let batch: Vec<Example> = indices.iter().map(|&index| self.examples.trained[index].clone()).collect();
            learner.learn(&learner.encoder, &batch, scale)
        };
        let passes: Vec<Tensor> = buckets.iter().map(learn).collect();
        if let Some((encoder, effects)) = &self.denoiser {
            let _ = learner.learn(encoder, &effects.draw(&mut rng, schedule.denoising_batch), scale / 4.0);
        }
        let new = Vec::<f32>::try_from(learner.losses(&passes))?;
        buckets.into_iter().flatten().zip(new).for_each(|(index, loss)| losses[index] = loss);
        self.losses = Tensor::from_slice(&losses);
        Ok(self.losses.mean(Kind::Float).double_value(&[]) as f32)
    }

    fn validate(&self, learner: &Learner, thorough: bool) -> Validation {
        let sample: Vec<Example> =
            self.examples.trained.iter().step_by(if thorough { 1 } else { 8 }).cloned().collect();
        learner.validate(&sample, &self.examples.held_out)
    }

    fn n_examples(&self) -> usize {
        self.examples.trained.len()
    }

    fn digest(&self) -> String {
        self.digest.clone()
    }

    fn own_weights(&self) -> Weights {
        self.denoiser_store.weights.iter().map(|(name, tensor)| (name.clone(), tensor.shallow_clone())).collect()
    }

    fn state(&self) -> Weights {
        Weights::from([("losses".into(), self.losses.shallow_clone())])
    }
}
