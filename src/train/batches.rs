//! Turns pairs into examples, and draws each step's batches.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::config::Data;
use super::pairs::Pair;
use crate::effect::Effect;
use crate::model::{DecoderInfo, Tokenizer};

const N_BUCKETS: usize = 5;
/// Forms seen this often in compiled code are never held out: the product needs them.
const COMMON: u64 = 3;

#[derive(Clone)]
pub struct Example {
    pub source: Vec<i64>,
    pub target: Vec<i64>,
}

pub struct Examples {
    /// In order of length.
    pub trained: Vec<Example>,
    pub held_out: Vec<Example>,
    /// How much each trained example matters.
    importance: Vec<f32>,
}

pub fn is_held_out(pair: &Pair, data: &Data) -> bool {
    pair.count < COMMON && u32::from(Sha256::digest(&pair.form)[0]) * 100 / 256 < data.held_out_percent.into()
}

impl Examples {
    /// Leaves out pairs that the decoder could not write.
    pub fn new(pairs: &[Pair], tokenizer: &Tokenizer, decoder: &DecoderInfo, data: &Data) -> Examples {
        let (mut trained, mut held_out) = (Vec::new(), Vec::new());
        for pair in pairs {
            let Some(target) = pair.effect.as_ref().and_then(|effect| decoder.vocabulary.encode(effect)) else {
                continue;
            };
            let example = Example { source: tokenizer.encode(&pair.form), target };
            match is_held_out(pair, data) {
                _ if example.source.len().max(example.target.len()) as i64 > decoder.shape.max_length => {}
                true => held_out.push(example),
                false => trained.push((example, 1.0 + (1.0 + pair.count as f32).log10())),
            }
        }
        trained.sort_by_key(|(example, _)| example.target.len());
        let (trained, importance) = trained.into_iter().unzip();
        Examples { trained, held_out, importance }
    }

    /// The indices of a batch of like lengths. Examples with a high recent loss come up more often.
    pub fn draw(&self, rng: &mut SmallRng, size: usize, losses: &[f32]) -> Vec<usize> {
        let weight = |&index: &usize| self.importance[index] * (0.2 + losses[index].min(1.0));
        let pick =
            |rng: &mut SmallRng, from: &[usize]| *from.choose_weighted(rng, weight).expect("weights are positive");
        let all: Vec<usize> = (0..self.trained.len()).collect();
        let bucket_size = all.len().div_ceil(N_BUCKETS);
        let bucket = all.chunks(bucket_size).nth(pick(rng, &all) / bucket_size).unwrap_or(&all);
        (0..size).map(|_| pick(rng, bucket)).collect()
    }
}

/// Restoring noised effects teaches the decoder the whole language, not just the first ISA's part.
pub struct Denoising {
    effects: Vec<Vec<i64>>,
}

impl Denoising {
    /// Source tokens are the decoder's, after these two: padding and a mask.
    pub const N_RESERVED: i64 = 2;

    pub fn new(decoder: &DecoderInfo, data: &Data, seed: u64) -> Denoising {
        let random = |index: u64| {
            let mut rng = SmallRng::seed_from_u64(seed ^ index << 32);
            let length = rng.random_range(4..20);
            decoder
                .vocabulary
                .encode(&Effect::random(&mut rng, length))
                .filter(|tokens| tokens.len() as i64 <= decoder.shape.max_length.min(40))
        };
        Denoising { effects: (0..data.random_effects).into_par_iter().filter_map(random).collect() }
    }

    pub fn draw(&self, rng: &mut SmallRng, size: usize) -> Vec<Example> {
        let chosen: Vec<&Vec<i64>> = self.effects.choose_multiple(rng, size).collect();
        let mut noised = |token: &i64| match rng.random_range(0..25) {
            0 => None,
            1 => Some(1),
            _ => Some(token + Self::N_RESERVED),
        };
        chosen
            .into_iter()
            .map(|target| Example { source: target.iter().filter_map(&mut noised).collect(), target: target.clone() })
            .collect()
    }
}
