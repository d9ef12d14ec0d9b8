//! A Markov chain over abstract states, with the outcomes of the check bound to them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::statistics::mean;

/// Stands in for the probability of a step that no right guess took.
const UNSEEN: f32 = 1e-4;

#[derive(Clone, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Chain(Vec<Tally>);

#[derive(Clone, Default, Deserialize, Serialize)]
struct Tally {
    /// How often guesses passed through it, and how many of those were right.
    visits: u32,
    right: u32,
    /// Where right guesses went next.
    next: BTreeMap<usize, u32>,
}

impl Chain {
    /// Each trace comes with whether its guess was right.
    pub fn fit<'a>(n_states: usize, traces: impl Iterator<Item = (&'a [usize], bool)>) -> Chain {
        let mut states = vec![Tally::default(); n_states];
        for (trace, is_right) in traces {
            for &state in trace {
                states[state].visits += 1;
                states[state].right += u32::from(is_right);
            }
            for step in trace.windows(2).filter(|_| is_right) {
                *states[step[0]].next.entry(step[1]).or_default() += 1;
            }
        }
        Chain(states)
    }

    pub fn n_states(&self) -> usize {
        self.0.len()
    }

    /// The share of right guesses among those that passed through `state`; 0 if none did.
    pub fn score(&self, state: usize) -> f32 {
        self.0[state].right as f32 / self.0[state].visits.max(1) as f32
    }

    /// The probability of each step of `trace`; `None` for one that was never seen.
    pub fn steps(&self, trace: &[usize]) -> impl Iterator<Item = Option<f32>> {
        trace.windows(2).map(|step| Some(*self.0[step[0]].next.get(&step[1])? as f32 / self.0[step[0]].n_steps()))
    }

    /// The mean of the negative logarithms of its steps' probabilities.
    pub fn surprise(&self, trace: &[usize]) -> f32 {
        mean(self.steps(trace).map(|probability| -probability.unwrap_or(UNSEEN).ln()))
    }

    pub fn n_visited(&self) -> usize {
        self.0.iter().filter(|state| state.visits > 0).count()
    }

    pub fn n_transitions(&self) -> usize {
        self.0.iter().map(|state| state.next.len()).sum()
    }

    /// The states that lead only to themselves.
    pub fn n_sinks(&self) -> usize {
        self.0.iter().enumerate().filter(|&(index, state)| state.next.keys().eq([&index])).count()
    }

    /// The entropy of the next step in bits, with each state weighted by how often it is left.
    pub fn entropy(&self) -> f32 {
        let bits = |state: &Tally| {
            state.next.values().map(|&count| count as f32 * (state.n_steps() / count as f32).log2()).sum::<f32>()
        };
        self.0.iter().map(bits).sum::<f32>() / self.0.iter().map(Tally::n_steps).sum::<f32>().max(1.0)
    }
}

impl Tally {
    fn n_steps(&self) -> f32 {
        self.next.values().map(|&count| count as f32).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outcomes_bind_to_states_and_only_right_guesses_make_steps() {
        let traces: [(&[usize], bool); 3] = [(&[0, 1, 1], true), (&[0, 2], true), (&[0, 3], false)];
        let chain = Chain::fit(5, traces.into_iter());
        assert_eq!([0, 1, 3, 4].map(|state| chain.score(state)), [2.0 / 3.0, 1.0, 0.0, 0.0]);
        assert_eq!(chain.steps(&[0, 1, 1, 0, 3]).collect::<Vec<_>>(), [Some(0.5), Some(1.0), None, None]);
        assert_eq!((chain.n_visited(), chain.n_transitions(), chain.n_sinks()), (4, 3, 1));
        assert_eq!(chain.entropy(), 2.0 / 3.0);
    }
}
