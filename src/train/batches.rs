//! Turns pairs into examples, and draws each step's batches.

use rand::distr::weighted::WeightedIndex;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use super::config::Data;
use super::learner::Example;
use super::pairs::Pair;
use super::split::Split;
use crate::effect::Effect;
use crate::model::{DecoderInfo, Tokenizer};

pub struct Examples {
    /// In order of length.
    pub trained: Vec<Example>,
    pub held_out: Vec<Example>,
    /// How much each trained example matters.
    importance: Vec<f32>,
}

impl Examples {
    /// Leaves out pairs that the decoder could not write.
    pub fn new(pairs: &[Pair], tokenizer: &Tokenizer, decoder: &DecoderInfo, split: &Split) -> Examples {
        let (mut trained, mut held_out) = (Vec::new(), Vec::new());
        for pair in pairs {
            let Some(target) = pair.effect.as_ref().and_then(|effect| decoder.vocabulary.encode(effect)) else {
                continue;
            };
            let example = Example { source: tokenizer.encode(&pair.form), target };
            match split.is_held_out(&pair.form) {
                _ if example.source.len().max(example.target.len()) as i64 > decoder.shape.max_length => {}
                true => held_out.push(example),
                false => trained.push((example, 1.0 + (1.0 + pair.count as f32).log10())),
            }
        }
        trained.sort_by_key(|(example, _)| example.target.len());
        let (trained, importance) = trained.into_iter().unzip();
        Examples { trained, held_out, importance }
    }

    /// The indices of a step's examples, in buckets of like length, so that little is padding.
    /// Examples with a high recent loss come up more often.
    pub fn draw(&self, rng: &mut SmallRng, size: usize, losses: &[f32]) -> Vec<Vec<usize>> {
        let weights = self.importance.iter().zip(losses).map(|(importance, loss)| importance * (0.15 + loss.min(1.0)));
        let weights = WeightedIndex::new(weights).expect("weights are positive");
        let mut drawn: Vec<usize> = rng.sample_iter(weights).take(size).collect();
        drawn.sort_unstable();
        let length = |index: usize| self.trained[index].target.len();
        let mut buckets: Vec<Vec<usize>> = Vec::new();
        for index in drawn {
            match buckets.last_mut().filter(|bucket| length(index) <= length(bucket[0]) * 4 / 3 + 6) {
                Some(bucket) => bucket.push(index),
                None => buckets.push(vec![index]),
            }
        }
        buckets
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
        let mut effects: Vec<Vec<i64>> = (0..data.random_effects).into_par_iter().filter_map(random).collect();
        effects.sort_by_key(Vec::len);
        Denoising { effects }
    }

    pub fn draw(&self, rng: &mut SmallRng, size: usize) -> Vec<Example> {
        // They are in order of length, so neighbours need little padding.
        let start = rng.random_range(0..=self.effects.len().saturating_sub(8 * size));
        let near = &self.effects[start..self.effects.len().min(start + 8 * size)];
        let chosen: Vec<&Vec<i64>> = near.choose_multiple(rng, size).collect();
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
