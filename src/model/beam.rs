//! Beam search over many sources at once, under a grammar.

use tch::{Kind, Tensor};

use super::network::{Cache, Decoder, Memory};

/// A continuation less likely than this is not followed.
const LEAST_LOG_PROBABILITY: f32 = -16.0;

pub trait Grammar {
    /// What it keeps of the tokens so far.
    type State;

    /// Whether hypotheses rank by their tokens' mean log probability. The sum favours short ones.
    const RANKS_BY_MEAN: bool = false;

    /// `None` unless `token` may follow `tokens`. It is asked only of tokens that would enter the beam.
    fn advance(&self, state: &Self::State, tokens: &[i64], token: i64) -> Option<Self::State>;
}

pub struct Beam<'a> {
    pub decoder: &'a Decoder,
    pub width: usize,
    pub max_length: usize,
    /// The token that the decoder is given first, and the one that ends what it writes.
    pub start: i64,
    pub end: i64,
}

#[derive(Clone, Default)]
pub struct Hypothesis {
    source: usize,
    pub tokens: Vec<i64>,
    /// The log probability of each token, and their sum.
    pub scores: Vec<f32>,
    pub score: f32,
    /// Its parent's row in the previous step's batch.
    row: usize,
}

/// One more token for the hypothesis in `row`.
pub struct Step {
    pub row: usize,
    pub token: i64,
    pub score: f32,
}

impl Beam<'_> {
    /// There is a state for each source. For each, up to `width` finished hypotheses, the likeliest first.
    pub fn search<G: Grammar>(&self, memory: &Memory, grammar: &G, mut states: Vec<G::State>) -> Vec<Vec<Hypothesis>> {
        let merit = |h: &Hypothesis| if G::RANKS_BY_MEAN { h.score / h.tokens.len() as f32 } else { h.score };
        let mut finished: Vec<Vec<Hypothesis>> = vec![Vec::new(); states.len()];
        let mut live: Vec<Hypothesis> =
            (0..states.len()).map(|source| Hypothesis { source, ..Default::default() }).collect();
        let mut cache = Cache::default();
        for _ in 0..self.max_length {
            if live.is_empty() {
                break;
            }
            let mut steps = self.steps(&Vec::from_iter(&live), memory, &mut cache);
            let total = |step: &Step| live[step.row].score + step.score;
            steps.sort_by(|a, b| live[a.row].source.cmp(&live[b.row].source).then(total(b).total_cmp(&total(a))));
            let (parents, parent_states) = (std::mem::take(&mut live), std::mem::take(&mut states));
            for rivals in steps.chunk_by(|a, b| parents[a.row].source == parents[b.row].source) {
                let advance = |step: &Step| {
                    let state = grammar.advance(&parent_states[step.row], &parents[step.row].tokens, step.token)?;
                    Some((parents[step.row].followed_by(step), state))
                };
                for (hypothesis, state) in rivals.iter().filter_map(advance).take(self.width) {
                    let done = &mut finished[hypothesis.source];
                    let n_better = done.iter().filter(|other| merit(other) >= merit(&hypothesis)).count();
                    match hypothesis.tokens.last() {
                        _ if n_better >= self.width => {}
                        Some(&last) if last == self.end => done.insert(n_better, hypothesis),
                        _ => _ = (live.push(hypothesis), states.push(state)),
                    }
                }
            }
        }
        finished.iter_mut().for_each(|done| done.truncate(self.width));
        finished
    }

    /// All that are likely enough to be worth trying.
    pub(super) fn steps(&self, live: &[&Hypothesis], memory: &Memory, cache: &mut Cache) -> Vec<Step> {
        let column =
            |value: &dyn Fn(&Hypothesis) -> i64| Tensor::from_slice(&Vec::from_iter(live.iter().copied().map(value)));
        let last = column(&|h| h.tokens.last().copied().unwrap_or(self.start));
        *cache = cache.select(&column(&|h| h.row as i64));
        let logits = self.decoder.forward(&last.unsqueeze(1), &memory.select(&column(&|h| h.source as i64)), cache);
        let scores = Vec::<f32>::try_from(logits.log_softmax(-1, Kind::Float).flatten(0, -1)).expect("they are floats");
        let rows = scores.chunks(scores.len() / live.len()).enumerate();
        let all = rows
            .flat_map(|(row, scores)| scores.iter().zip(0..).map(move |(&score, token)| Step { row, token, score }));
        all.filter(|step| step.score > LEAST_LOG_PROBABILITY).collect()
    }
}

impl Hypothesis {
    pub(super) fn followed_by(&self, &Step { row, token, score }: &Step) -> Hypothesis {
        Hypothesis {
            source: self.source,
            tokens: [&self.tokens[..], &[token]].concat(),
            scores: [&self.scores[..], &[score]].concat(),
            score: self.score + score,
            row,
        }
    }
}
