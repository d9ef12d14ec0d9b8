//! Weighs a guess's signals into one probability, by logistic regression.

use serde::{Deserialize, Serialize};

use super::statistics::mean;

const ROUNDS: usize = 1000;
/// As strong as this many samples that say nothing.
const PRIOR: f32 = 1.0;

#[derive(Clone, Deserialize, Serialize)]
pub struct Blend {
    weights: Vec<f32>,
    bias: f32,
}

impl Blend {
    /// Each sample is some signals, and whether the guess was right. There must be one at least.
    pub fn fit(samples: &[(&[f32], bool)]) -> Blend {
        let column = |index: usize| samples.iter().map(move |sample| sample.0[index]);
        let spread = |index| {
            let centre = mean(column(index));
            (centre, mean(column(index).map(|value| (value - centre).powi(2))).sqrt().max(1e-6))
        };
        let spreads: Vec<(f32, f32)> = (0..samples[0].0.len()).map(spread).collect();
        let scale =
            |signals: &[f32]| signals.iter().zip(&spreads).map(|(x, (centre, unit))| (x - centre) / unit).collect();
        let scaled: Vec<Vec<f32>> = samples.iter().map(|sample| scale(sample.0)).collect();

        let (mut blend, count) = (Blend { weights: vec![0.0; spreads.len()], bias: 0.0 }, samples.len() as f32 + PRIOR);
        for _ in 0..ROUNDS {
            let error = |(signals, sample): (&Vec<f32>, &(_, bool))| f32::from(sample.1) - blend.probability(signals);
            let errors: Vec<f32> = scaled.iter().zip(samples).map(error).collect();
            blend.bias += errors.iter().sum::<f32>() / count;
            for (index, weight) in blend.weights.iter_mut().enumerate() {
                let pull: f32 = errors.iter().zip(&scaled).map(|(error, signals)| error * signals[index]).sum();
                *weight += (pull - PRIOR * *weight) / count;
            }
        }
        for (weight, (centre, unit)) in blend.weights.iter_mut().zip(spreads) {
            *weight /= unit;
            blend.bias -= *weight * centre;
        }
        blend
    }

    pub fn probability(&self, signals: &[f32]) -> f32 {
        let odds = self.bias + self.weights.iter().zip(signals).map(|(weight, signal)| weight * signal).sum::<f32>();
        1.0 / (1.0 + (-odds).exp())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn the_fit_recovers_known_odds() {
        let mut rng = SmallRng::seed_from_u64(0);
        let truth = Blend { weights: vec![0.2, 0.0], bias: -2.0 };
        let signals: Vec<[f32; 2]> = (0..4000).map(|_| [rng.random_range(0.0..30.0), rng.random()]).collect();
        let samples: Vec<_> = signals.iter().map(|x| (&x[..], rng.random::<f32>() < truth.probability(x))).collect();
        let fitted = Blend::fit(&samples);
        assert!(signals.iter().all(|x| (fitted.probability(x) - truth.probability(x)).abs() < 0.06));
    }
}
