//! An encoder's Unigram tokenizer, which cuts mnemonics into the pieces that they share.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use tokenizers::Model;
use tokenizers::models::unigram::{Unigram, UnigramTrainer};

/// Token 0 is the network's padding.
const RESERVED: [&str; 2] = ["<pad>", "<unk>"];

#[derive(Clone, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Tokenizer(Unigram);

impl Tokenizer {
    pub fn train<'a>(forms: impl Iterator<Item = &'a str>, n_pieces: u32) -> Result<Tokenizer> {
        let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
        forms.flat_map(words).for_each(|word| *counts.entry(word).or_default() += 1);
        // Damped, or the commonest mnemonics would be kept whole and share nothing with their kin.
        let words = counts.into_iter().map(|(word, count)| (word.to_owned(), count.isqrt())).collect();
        let alphabet = ('!'..='~').collect();
        let mut builder = UnigramTrainer::builder();
        let trainer =
            builder.show_progress(false).vocab_size(n_pieces).max_piece_length(6).initial_alphabet(alphabet).build()?;
        let mut trained = Unigram::default();
        trainer.do_train(words, &mut trained).map_err(|error| anyhow!("cannot train a tokenizer: {error}"))?;

        // The trainer's order and its last digits vary from run to run.
        let mut pieces: Vec<(String, f64)> =
            trained.iter().map(|(piece, score)| (piece.clone(), score.round())).collect();
        pieces.sort_by(|a, b| a.0.cmp(&b.0));
        let pieces = RESERVED.map(|piece| (piece.to_owned(), 0.0)).into_iter().chain(pieces).collect();
        Unigram::from(pieces, Some(1), false).map(Tokenizer).map_err(|error| anyhow!("{error}"))
    }

    pub fn n_tokens(&self) -> i64 {
        self.0.get_vocab_size() as i64
    }

    pub fn encode(&self, form: &str) -> Vec<i64> {
        words(form).flat_map(|word| self.0.tokenize(word).unwrap_or_default()).map(|token| token.id.into()).collect()
    }
}

/// Each digit of a literal is a word, and so are a register's view and its placeholder.
fn words(form: &str) -> impl Iterator<Item = &str> {
    form.split([' ', ':']).filter(|word| !word.is_empty()).flat_map(|word| match word.strip_prefix('#') {
        Some(digits) => digits.matches(|_| true).collect(),
        None => vec![word],
    })
}
