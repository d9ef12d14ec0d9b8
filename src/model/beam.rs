//! Beam search over many forms at once, under the effect grammar.

use tch::{Kind, Tensor};

use super::network::{Cache, Memory};
use super::{Model, Vocabulary};
use crate::effect::{Effect, Expected, Token};

/// A continuation less likely than this is not followed.
const LEAST_LOG_PROBABILITY: f32 = -16.0;
const MAX_ROWS: usize = 256;

#[derive(Clone)]
struct Hypothesis {
    form: usize,
    tokens: Vec<Token>,
    score: f32,
    /// Its parent's row in the previous step's batch.
    row: i64,
}

impl Model {
    /// For each form, up to `width` well-typed effects, the likeliest first.
    pub fn translate(&self, forms: &[&str], width: usize) -> Vec<Vec<Effect>> {
        let translate = |forms: &[&str]| {
            tch::no_grad(|| self.search(&self.encoder.forward(&self.sources(forms.iter())), forms.len(), width))
        };
        forms.chunks(MAX_ROWS.div_ceil(width)).flat_map(translate).collect()
    }

    fn search(&self, memory: &Memory, n_forms: usize, width: usize) -> Vec<Vec<Effect>> {
        let mut finished: Vec<Vec<Hypothesis>> = vec![Vec::new(); n_forms];
        let mut live: Vec<Hypothesis> =
            (0..n_forms).map(|form| Hypothesis { form, tokens: Vec::new(), score: 0.0, row: 0 }).collect();
        let mut cache = Cache::default();
        for _ in 0..self.max_length {
            if live.is_empty() {
                break;
            }
            let column =
                |value: &dyn Fn(&Hypothesis) -> i64| Tensor::from_slice(&live.iter().map(value).collect::<Vec<_>>());
            let last =
                column(&|h| self.vocabulary.id(h.tokens.last().copied().unwrap_or(Vocabulary::START)).unwrap_or(0));
            cache = cache.select(&column(&|h| h.row));
            let logits =
                self.decoder.forward(&last.unsqueeze(1), &memory.select(&column(&|h| h.form as i64)), &mut cache);
            let scores = logits.log_softmax(-1, Kind::Float).flatten(0, -1);
            let scores = Vec::<f32>::try_from(scores).expect("the scores are floats");

            let rows = live.iter().zip(scores.chunks(self.vocabulary.tokens().len())).zip(0..);
            let mut extended: Vec<Hypothesis> =
                rows.flat_map(|((parent, scores), row)| self.extend(parent, scores, row, width)).collect();
            extended.sort_by(|a, b| a.form.cmp(&b.form).then(b.score.total_cmp(&a.score)));
            live.clear();
            for rivals in extended.chunk_by(|a, b| a.form == b.form) {
                let done = &mut finished[rivals[0].form];
                for hypothesis in rivals.iter().take(width) {
                    let n_better = done.iter().filter(|other| other.score >= hypothesis.score).count();
                    match hypothesis.tokens.last() {
                        _ if n_better >= width => {}
                        Some(Token::End) => done.insert(n_better, hypothesis.clone()),
                        _ => live.push(hypothesis.clone()),
                    }
                }
            }
        }
        let effects = |done: Vec<Hypothesis>| {
            done.iter().take(width).filter_map(|h| Effect::from_tokens(&h.tokens).ok()).collect()
        };
        finished.into_iter().map(effects).collect()
    }

    fn extend(&self, parent: &Hypothesis, scores: &[f32], row: i64, width: usize) -> Vec<Hypothesis> {
        let Some(expected) = Expected::after(&parent.tokens) else { return Vec::new() };
        let scored = scores.iter().copied().zip(self.vocabulary.tokens().iter().copied());
        let mut likely: Vec<(f32, Token)> = scored.filter(|&(score, _)| score > LEAST_LOG_PROBABILITY).collect();
        likely.sort_by(|a, b| b.0.total_cmp(&a.0));
        let child = |(score, token): (f32, Token)| Hypothesis {
            form: parent.form,
            tokens: [&parent.tokens[..], &[token]].concat(),
            score: parent.score + score,
            row,
        };
        likely.into_iter().filter(|&(_, token)| expected.admits(token)).take(width).map(child).collect()
    }
}
