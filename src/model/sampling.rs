//! Draws sentences for one source, under a grammar that may turn down any token.
//!
//! Beam search keeps the likeliest beginnings, so it loses a kind of sentence that can be put in many ways to one that
//! can be put in few, such as a copy of the source. Here each beginning stands for a share of all that the model might
//! write, and that share is its chance to go on: priority sampling (Duffield, Lund and Thorup, 2007) at each token.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::beam::{Beam, Grammar, Hypothesis, Step};
use super::network::{Cache, Memory};

struct Particle<State> {
    hypothesis: Hypothesis,
    state: State,
    /// The logarithm of its share.
    weight: f32,
}

impl Beam<'_> {
    /// The likeliest first. The same source always gives the same.
    pub fn sample<G: Grammar>(&self, memory: &Memory, grammar: &G, state: G::State) -> Vec<Hypothesis> {
        let (sharpness, lead, mut floor) =
            (super::knob("SHARP", 1.0), super::knob("LEAD", 8.0), -super::knob("FLOOR", 30.0));
        let (mut rng, mut cache) = (SmallRng::seed_from_u64(0), Cache::default());
        let (mut live, mut finished) =
            (vec![Particle { hypothesis: Hypothesis::default(), state, weight: 0.0 }], Vec::new());
        for _ in 0..self.max_length {
            if live.is_empty() || finished.len() >= self.width {
                break;
            }
            let mut steps =
                self.steps(&Vec::from_iter(live.iter().map(|particle| &particle.hypothesis)), memory, &mut cache);
            let mut totals = vec![0.0; live.len()];
            steps.iter().for_each(|step| totals[step.row] += (sharpness * step.score).exp());
            let weight = |step: &Step| live[step.row].weight + sharpness * step.score - totals[step.row].ln();
            steps.retain(|step| weight(step) >= floor);
            let mut drawn = Vec::from_iter(steps.iter().map(|step| (weight(step) - rng.random::<f32>().ln(), step)));
            drawn.sort_by(|a, b| b.0.total_cmp(&a.0));
            let mut allowed = drawn.into_iter().filter_map(|(priority, step)| {
                let Particle { hypothesis, state, .. } = &live[step.row];
                let state = grammar.advance(state, &hypothesis.tokens, step.token)?;
                Some((priority, Particle { hypothesis: hypothesis.followed_by(step), state, weight: weight(step) }))
            });
            let kept = Vec::from_iter(allowed.by_ref().take(self.width).map(|found| found.1));
            // Those that were lucky to be kept stand for those that were not.
            let threshold = allowed.next().map_or(f32::NEG_INFINITY, |first_dropped| first_dropped.0);
            live.clear();
            for mut particle in kept {
                particle.weight = particle.weight.max(threshold);
                if particle.hypothesis.tokens.last() == Some(&self.end) {
                    floor = floor.max(particle.weight - lead);
                    finished.push(particle.hypothesis);
                } else {
                    live.push(particle);
                }
            }
        }
        finished.sort_by(|a, b| b.score.total_cmp(&a.score));
        finished
    }
}
