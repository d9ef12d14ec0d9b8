//! Draws sentences for one source, under a grammar that may turn down any token.
//!
//! Beam search keeps the likeliest beginnings, so it loses a kind of sentence that can be put in many ways to one that
//! can be put in few, such as a copy of the source. Here each beginning stands for a share of all that the model might
//! write, and that share is its chance to go on. This is priority sampling, at each token.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::beam::{Beam, Grammar, Hypothesis, Step};
use super::network::{Cache, Memory};

/// A beginning is given up if its weight falls below this, or this far behind that of a finished sentence.
const LEAST_WEIGHT: f32 = -30.0;
const MAX_LAG: f32 = 8.0;

struct Particle<State> {
    hypothesis: Hypothesis,
    state: State,
    /// The logarithm of its share.
    weight: f32,
}

impl Beam<'_> {
    /// The likeliest first. The same source always gives the same.
    pub fn sample<G: Grammar>(&self, memory: &Memory, grammar: &G, state: G::State) -> Vec<Hypothesis> {
        let (mut rng, mut cache, mut floor) = (SmallRng::seed_from_u64(0), Cache::default(), LEAST_WEIGHT);
        let mut live = vec![Particle { hypothesis: Hypothesis::default(), state, weight: 0.0 }];
        let mut finished = Vec::new();
        for _ in 0..self.max_length {
            if live.is_empty() || finished.len() >= self.width {
                break;
            }
            let mut steps = self.steps(&Vec::from_iter(live.iter().map(|own| &own.hypothesis)), memory, &mut cache);
            steps.retain(|step| live[step.row].weight + step.score >= floor);
            for particle in self.draw(&std::mem::take(&mut live), &steps, grammar, &mut rng) {
                if particle.hypothesis.tokens.last() == Some(&self.end) {
                    floor = floor.max(particle.weight - MAX_LAG);
                    finished.push(particle.hypothesis);
                } else {
                    live.push(particle);
                }
            }
        }
        finished.sort_by(|a, b| b.score.total_cmp(&a.score));
        finished
    }

    /// Takes up to `width` of the `steps` that `grammar` allows.
    fn draw<G: Grammar>(
        &self,
        parents: &[Particle<G::State>],
        steps: &[Step],
        grammar: &G,
        rng: &mut SmallRng,
    ) -> Vec<Particle<G::State>> {
        let weight = |step: &Step| parents[step.row].weight + step.score;
        let mut queue = Vec::from_iter(steps.iter().map(|step| (weight(step) - rng.random::<f32>().ln(), step)));
        queue.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut allowed = queue.into_iter().filter_map(|(priority, step)| {
            let Particle { hypothesis, state, .. } = &parents[step.row];
            let state = grammar.advance(state, &hypothesis.tokens, step.token)?;
            Some((priority, Particle { hypothesis: hypothesis.followed_by(step), state, weight: weight(step) }))
        });
        let mut kept = Vec::from_iter(allowed.by_ref().take(self.width).map(|(_, particle)| particle));
        // Those that were lucky to be kept stand for those that were not.
        if let Some((threshold, _)) = allowed.next() {
            kept.iter_mut().for_each(|particle| particle.weight = particle.weight.max(threshold));
        }
        kept
    }
}
