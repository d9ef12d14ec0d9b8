//! A Unigram tokenizer, which cuts mnemonics and rare words into the pieces that they share.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use tokenizers::Model;
use tokenizers::models::unigram::{Unigram, UnigramTrainer};

use crate::effect::{Op, Reg, Token};

/// Token 0 is the network's padding.
const RESERVED: [&str; 2] = ["<pad>", "<unk>"];
/// Enough for every printable character.
const ALPHABET_PIECES: u32 = 100;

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
        Tokenizer::of(pieces_of(words, n_pieces)?)
    }

    /// For listings and spellings, whose common words stay whole. A word's last piece ends in a space.
    pub fn train_on_words<'a>(texts: impl Iterator<Item = &'a str>, n_pieces: u32) -> Result<Tokenizer> {
        const COMMON: u32 = 3;
        let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
        texts.flat_map(str::split_whitespace).for_each(|word| *counts.entry(word).or_default() += 1);
        let mut words: Vec<(String, u32)> =
            counts.into_iter().map(|(word, count)| (format!("{word} "), count)).collect();
        words.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        // The trainer never proposes a whole word, so those are added, with a score that no cut can beat.
        let whole = words.iter().take_while(|(_, count)| *count >= COMMON).take(n_pieces as usize / 4 * 3);
        let mut pieces =
            pieces_of(words.iter().map(|(word, _)| (word.clone(), 1)).collect(), (n_pieces / 4).max(ALPHABET_PIECES))?;
        pieces.extend(whole.map(|(word, _)| (word.clone(), -1.0)));
        Tokenizer::of(pieces)
    }

    fn of(pieces: BTreeMap<String, f64>) -> Result<Tokenizer> {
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

/// With their scores. The trainer's order and its last digits vary from run to run, so neither is kept.
fn pieces_of(words: Vec<(String, u32)>, n_pieces: u32) -> Result<BTreeMap<String, f64>> {
    let (alphabet, mut builder) = (('!'..='~').collect(), UnigramTrainer::builder());
    let trainer =
        builder.show_progress(false).vocab_size(n_pieces).max_piece_length(6).initial_alphabet(alphabet).build()?;
    let mut trained = Unigram::default();
    trainer.do_train(words, &mut trained).map_err(|error| anyhow!("cannot train a tokenizer: {error}"))?;
    Ok(trained.iter().map(|(piece, score)| (piece.clone(), score.round())).collect())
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
    fn common_words_stay_whole_and_any_word_comes_back() {
        let tokenizer = Tokenizer::train_on_words(["a0 ptr load.i32 ret"; 3].into_iter(), 200).unwrap();
        assert_eq!(tokenizer.encode_words("ptr load.i32").len(), 2);
        let tokens = tokenizer.encode_words("a0 load.i128 >p7");
        assert_eq!(tokens.into_iter().map(|token| tokenizer.piece(token)).collect::<String>(), "a0 load.i128 >p7 ");
    }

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
