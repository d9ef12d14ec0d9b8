//! The model of the function unit: listings in, spelled functions out.

use anyhow::Result;
use rayon::prelude::*;
use tch::Device;

use super::beam::{Beam, Grammar, Hypothesis};
use super::network::{Decoder, Encoder, PAD};
use super::weights::Store;
use super::{Checkpoint, DecoderInfo, Tokenizer, padded};

const LISTINGS_PER_BATCH: usize = 8;
/// No true spelling has more tokens than this for each in its listing, beyond the first few.
const MAX_GROWTH: usize = 2;
const SPARE_TOKENS: usize = 24;

/// A parser that is fed one word at a time.
pub trait Syntax: Clone + Sync {
    /// Returns whether the words so far can still become a function.
    fn accept(&mut self, word: &str) -> bool;

    fn is_complete(&self) -> bool;
}

/// Words, each with the probability that the model gave it.
pub type Sentence = Vec<(String, f32)>;

pub struct FunctionModel {
    listings: Tokenizer,
    spellings: Tokenizer,
    encoder: Encoder,
    decoder: Decoder,
    max_length: usize,
}

// SAFETY: its tensors are only read, which libtorch allows from many threads.
unsafe impl Sync for FunctionModel {}

impl FunctionModel {
    pub fn load(checkpoint: &Checkpoint, isa: &str) -> Result<FunctionModel> {
        let (decoder, DecoderInfo::<Tokenizer> { shape, vocabulary: spellings }) = checkpoint.decoder()?;
        let (encoder, listings) = checkpoint.encoder(isa)?;
        Ok(FunctionModel {
            encoder: Encoder::new(&mut Store::loaded(encoder, Device::Cpu), &shape, listings.n_tokens())?,
            decoder: Decoder::new(&mut Store::loaded(decoder, Device::Cpu), &shape, spellings.n_tokens())?,
            listings,
            spellings,
            max_length: shape.max_length as usize,
        })
    }

    pub fn max_length(&self) -> usize {
        self.max_length
    }

    /// For each listing, up to `width` sentences that its parser accepts, the likeliest first.
    /// `None` for one that is longer than the model can read.
    pub fn translate<S: Syntax>(&self, listings: &[(&str, S)], width: usize) -> Vec<Option<Vec<Sentence>>> {
        let encoded = listings.iter().map(|(listing, _)| self.listings.encode_words(listing)).enumerate();
        let mut sources: Vec<(usize, Vec<i64>)> =
            encoded.filter(|(_, source)| source.len() <= self.max_length).collect();
        sources.sort_by_key(|(_, source)| source.len());
        let translate = |batch: &[(usize, Vec<i64>)]| {
            // Batches are shared out, and not the steps of one.
            tch::set_num_threads(1);
            let (indices, rows): (Vec<usize>, Vec<&Vec<i64>>) = batch.iter().map(|(index, row)| (index, row)).unzip();
            let max_length = self.max_length.min(MAX_GROWTH * rows[rows.len() - 1].len() + SPARE_TOKENS);
            let beam = Beam { decoder: &self.decoder, width, max_length, start: Tokenizer::END, end: Tokenizer::END };
            let grammar = Words {
                spellings: &self.spellings,
                parsers: indices.iter().map(|&index| &listings[index].1).collect(),
            };
            let found = tch::no_grad(|| {
                beam.search(&self.encoder.forward(&padded(&rows, PAD, Device::Cpu)), rows.len(), &grammar)
            });
            indices.into_iter().zip(found).collect::<Vec<_>>()
        };
        let mut all = vec![None; listings.len()];
        for (index, beam) in sources.par_chunks(LISTINGS_PER_BATCH).flat_map_iter(translate).collect::<Vec<_>>() {
            all[index] = Some(beam.iter().map(|hypothesis| self.sentence(hypothesis)).collect());
        }
        all
    }

    fn sentence(&self, hypothesis: &Hypothesis) -> Sentence {
        let (mut words, mut word, mut probability) = (Sentence::new(), String::new(), 1.0);
        for (&token, score) in hypothesis.tokens.iter().zip(&hypothesis.scores) {
            word += &self.spellings.piece(token);
            probability *= score.exp();
            if let Some(whole) = word.strip_suffix(' ') {
                words.push((whole.into(), probability));
                (word, probability) = (String::new(), 1.0);
            }
        }
        words
    }
}

struct Words<'a, S> {
    spellings: &'a Tokenizer,
    parsers: Vec<&'a S>,
}

impl<S: Syntax> Grammar for Words<'_, S> {
    fn continuations(&self, source: usize, tokens: &[i64]) -> Option<impl Fn(i64) -> bool> {
        let text: String = tokens.iter().map(|&token| self.spellings.piece(token)).collect();
        let (whole, started) = text.rsplit_once(' ').unwrap_or(("", &text));
        let (mut parser, started) = (self.parsers[source].clone(), started.to_owned());
        whole.split_whitespace().all(|word| parser.accept(word)).then_some(move |token| {
            match self.spellings.piece(token) {
                _ if token == Tokenizer::END => started.is_empty() && parser.is_complete(),
                piece => piece.strip_suffix(' ').is_none_or(|last| parser.clone().accept(&(started.clone() + last))),
            }
        })
    }
}
