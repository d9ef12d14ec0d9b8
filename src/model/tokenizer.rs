//! A Unigram tokenizer, which cuts mnemonics and rare words into the pieces that they share.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use tokenizers::Model;
use tokenizers::models::unigram::{Unigram, UnigramTrainer};

use crate::effect::{Op, Reg, Token};

/// Token 0 is the network's padding.
const RESERVED: [&str; 2] = ["<pad>", "<unk>"];

#[derive(Clone, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Tokenizer(Unigram);

impl Tokenizer {
    /// Starts and ends a spelled function. Nothing that a decoder writes is padding, so the token is free.
    pub const END: i64 = 0;

    pub fn train<'a>(forms: impl Iterator<Item = &'a str>, n_pieces: u32) -> Result<Tokenizer> {
        let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
        forms.flat_map(words).for_each(|word| *counts.entry(word).or_default() += 1);
        // Damped, or the commonest mnemonics would be kept whole and share nothing with their kin.
        let words = counts.into_iter().map(|(word, count)| (word.to_owned(), count.isqrt())).collect();
        Tokenizer::fit(words, n_pieces, 6)
    }

    /// For listings and spellings, whose common words stay whole. A word's last piece ends in a space.
    pub fn train_on_words<'a>(texts: impl Iterator<Item = &'a str>, n_pieces: u32) -> Result<Tokenizer> {
        const COMMON: u32 = 3;
        let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
        texts.flat_map(str::split_whitespace).for_each(|word| *counts.entry(word).or_default() += 1);
        // The trainer starts from the pieces that it finds in two entries.
        let entries =
            |(word, count): (&str, u32)| vec![(format!("{word} "), count); if count < COMMON { 1 } else { 2 }];
        Tokenizer::fit(counts.into_iter().flat_map(entries).collect(), n_pieces, 16)
    }

    fn fit(words: Vec<(String, u32)>, n_pieces: u32, longest: usize) -> Result<Tokenizer> {
        let alphabet = ('!'..='~').collect();
        let mut builder = UnigramTrainer::builder();
        let trainer = builder
            .show_progress(false)
            .vocab_size(n_pieces)
            .max_piece_length(longest)
            .initial_alphabet(alphabet)
            .build()?;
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
        words(form).flat_map(|word| self.ids(word)).collect()
    }

    pub fn encode_words(&self, text: &str) -> Vec<i64> {
        text.split_whitespace().flat_map(|word| self.ids(&format!("{word} "))).collect()
    }

    fn ids(&self, word: &str) -> Vec<i64> {
        self.0.tokenize(word).unwrap_or_default().iter().map(|token| token.id.into()).collect()
    }

    pub fn piece(&self, token: i64) -> String {
        self.0.id_to_token(token as u32).unwrap_or_default()
    }

    /// The pieces that both have, as each one's token.
    pub fn shared_with(&self, other: &Tokenizer) -> impl Iterator<Item = (i64, i64)> {
        (0..self.n_tokens()).filter_map(|token| Some((token, other.0.token_to_id(&self.piece(token))?.into())))
    }

    /// For each token of `form`, the operand that it is part of.
    pub fn operands(&self, form: &str) -> Vec<Option<Op>> {
        form.split(' ').flat_map(|word| vec![operand(word); self.encode(word).len()]).collect()
    }
}

fn operand(word: &str) -> Option<Op> {
    if let Some(digits) = word.strip_prefix('#') {
        return u128::from_str_radix(digits, 16).ok().map(Op::Const);
    }
    match Token::named(word.rsplit(':').next()?)? {
        Token::Op(leaf @ (Op::Read(Reg::Operand(_)) | Op::Immediate(_))) => Some(leaf),
        _ => None,
    }
}

/// Each digit of a literal is a word. Commas say nothing that the placeholders' numbers do not.
fn words(form: &str) -> impl Iterator<Item = &str> {
    form.split(' ').filter(|word| !matches!(*word, "" | ",")).flat_map(|word| match word.strip_prefix('#') {
        Some(digits) => digits.matches(|_| true).collect(),
        None => vec![word],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_token_knows_its_operand() {
        let form = "pinsrw $ #03 , k0 ( q:r0 ) , x:r1";
        let tokenizer = Tokenizer::train([form].into_iter(), 100).unwrap();
        let mut operands = tokenizer.operands(form);
        assert_eq!(operands.len(), tokenizer.encode(form).len());
        operands.dedup();
        let register = |index| Op::Read(Reg::Operand(index));
        let expected = [Op::Const(3), Op::Immediate(0), register(0), register(1)];
        assert_eq!(operands.into_iter().flatten().collect::<Vec<_>>(), expected);
    }
}
