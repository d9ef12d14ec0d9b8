//! Beam search over many sources at once, under a grammar.

use tch::{Kind, Tensor};

use super::network::{Cache, Decoder, Memory};

/// A continuation less likely than this is not followed.
const LEAST_LOG_PROBABILITY: f32 = -16.0;

pub trait Grammar {
    /// Whether hypotheses rank by their tokens' mean log probability. The sum favours short ones.
    const RANKS_BY_MEAN: bool = false;

    /// Tells which tokens may follow `tokens`, in what is written for the source with that index.
    fn continuations(&self, source: usize, tokens: &[i64]) -> Option<impl Fn(i64) -> bool>;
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
    score: f32,
    /// Its parent's row in the previous step's batch.
    row: i64,
}

impl Beam<'_> {
    /// For each source, up to `width` finished hypotheses, the likeliest first.
    pub fn search<G: Grammar>(&self, memory: &Memory, n_sources: usize, grammar: &G) -> Vec<Vec<Hypothesis>> {
        let merit = |h: &Hypothesis| if G::RANKS_BY_MEAN { h.score / h.tokens.len() as f32 } else { h.score };
        let mut finished: Vec<Vec<Hypothesis>> = vec![Vec::new(); n_sources];
        let mut live: Vec<Hypothesis> =
            (0..n_sources).map(|source| Hypothesis { source, ..Default::default() }).collect();
        let mut cache = Cache::default();
        for _ in 0..self.max_length {
            if live.is_empty() {
                break;
            }
            let column =
                |value: &dyn Fn(&Hypothesis) -> i64| Tensor::from_slice(&live.iter().map(value).collect::<Vec<_>>());
            let last = column(&|h| h.tokens.last().copied().unwrap_or(self.start));
            cache = cache.select(&column(&|h| h.row));
            let logits =
                self.decoder.forward(&last.unsqueeze(1), &memory.select(&column(&|h| h.source as i64)), &mut cache);
            let scores = logits.log_softmax(-1, Kind::Float).flatten(0, -1);
            let scores = Vec::<f32>::try_from(scores).expect("the scores are floats");

            let rows = live.iter().zip(scores.chunks(scores.len() / live.len())).zip(0..);
            let mut extended: Vec<Hypothesis> =
                rows.flat_map(|((parent, scores), row)| self.extend(parent, scores, row, grammar)).collect();
            extended.sort_by(|a, b| a.source.cmp(&b.source).then(b.score.total_cmp(&a.score)));
            live.clear();
            for rivals in extended.chunk_by(|a, b| a.source == b.source) {
                let done = &mut finished[rivals[0].source];
                for hypothesis in rivals.iter().take(self.width) {
                    let n_better = done.iter().filter(|other| merit(other) >= merit(hypothesis)).count();
                    match hypothesis.tokens.last() {
                        _ if n_better >= self.width => {}
                        Some(&last) if last == self.end => done.insert(n_better, hypothesis.clone()),
                        _ => live.push(hypothesis.clone()),
                    }
                }
            }
        }
        finished.iter_mut().for_each(|done| done.truncate(self.width));
        finished
    }

    fn extend(&self, parent: &Hypothesis, scores: &[f32], row: i64, grammar: &impl Grammar) -> Vec<Hypothesis> {
        let Some(admits) = grammar.continuations(parent.source, &parent.tokens) else { return Vec::new() };
        let mut likely: Vec<(f32, i64)> =
            scores.iter().copied().zip(0..).filter(|&(score, _)| score > LEAST_LOG_PROBABILITY).collect();
        likely.sort_by(|a, b| b.0.total_cmp(&a.0));
        let child = |(score, token): (f32, i64)| Hypothesis {
            source: parent.source,
            tokens: [&parent.tokens[..], &[token]].concat(),
            scores: [&parent.scores[..], &[score]].concat(),
            score: parent.score + score,
            row,
        };
        likely.into_iter().filter(|&(_, token)| admits(token)).take(self.width).map(child).collect()
    }
}
