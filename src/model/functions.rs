//! The model of the function unit: drafts or listings in, spelled functions out.

use std::marker::PhantomData;

use anyhow::Result;
use tch::Device;

use super::beam::{Beam, Grammar, Hypothesis};
use super::network::{Decoder, Encoder, PAD};
use super::weights::Store;
use super::{Checkpoint, DecoderInfo, Shape, Tokenizer, padded};

const LONGEST_WORD: usize = 16;
/// No true spelling has more tokens than this for each that it is written from, beyond the first few.
const MAX_GROWTH: usize = 2;
const SPARE_TOKENS: usize = 24;

/// A parser that is fed one word at a time.
pub trait Syntax: Clone {
    /// Returns whether the words so far can still become a function.
    fn accept(&mut self, word: &str) -> bool;

    fn is_complete(&self) -> bool;
}

/// Words, each with the probability that the model gave it.
pub type Sentence = Vec<(String, f32)>;

pub struct FunctionModel {
    sources: Tokenizer,
    spellings: Tokenizer,
    encoder: Encoder,
    decoder: Decoder,
    shape: Shape,
}

impl FunctionModel {
    pub fn load(checkpoint: &Checkpoint, isa: &str) -> Result<FunctionModel> {
        let (decoder, DecoderInfo::<Tokenizer> { shape, vocabulary: spellings }) = checkpoint.decoder()?;
        let (encoder, sources) = checkpoint.encoder(isa)?;
        Ok(FunctionModel {
            encoder: Encoder::new(&mut Store::loaded(encoder, Device::Cpu), &shape, sources.n_tokens())?,
            decoder: Decoder::new(&mut Store::loaded(decoder, Device::Cpu), &shape, spellings.n_tokens())?,
            sources,
            spellings,
            shape,
        })
    }

    pub fn reads_drafts(&self) -> bool {
        self.shape.copies
    }

    pub fn can_read(&self, text: &str) -> bool {
        self.sources.encode_words(text).len() as i64 <= self.shape.max_length
    }

    /// Up to `width` sentences that `syntax` accepts, the likeliest first. `None` if it cannot read so long a text.
    pub fn translate(&self, text: &str, syntax: impl Syntax, width: usize) -> Option<Vec<Sentence>> {
        // Functions are shared out, and not the steps of one.
        tch::set_num_threads(1);
        let (source, _guard) = (self.can_read(text).then(|| self.sources.encode_words(text))?, tch::no_grad_guard());
        let max_length = (self.shape.max_length as usize).min(MAX_GROWTH * source.len() + SPARE_TOKENS);
        let beam = Beam { decoder: &self.decoder, width, max_length, start: Tokenizer::END, end: Tokenizer::END };
        let memory = self.encoder.forward(&padded(&[source], PAD, Device::Cpu));
        let (words, start) = (Words(&self.spellings, PhantomData), (syntax, String::new()));
        let found = match self.reads_drafts() {
            true => beam.sample(&memory, &words, start),
            false => beam.search(&memory, &words, vec![start]).remove(0),
        };
        Some(found.iter().map(|hypothesis| self.sentence(hypothesis)).collect())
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

struct Words<'a, S>(&'a Tokenizer, PhantomData<S>);

impl<S: Syntax> Grammar for Words<'_, S> {
    /// With the start of a word that is not finished.
    type State = (S, String);

    fn advance(&self, (syntax, started): &Self::State, _: &[i64], token: i64) -> Option<Self::State> {
        let (mut syntax, text) = (syntax.clone(), started.clone() + &self.0.piece(token));
        match text.strip_suffix(' ') {
            _ if token == Tokenizer::END => (started.is_empty() && syntax.is_complete()).then_some((syntax, text)),
            Some(word) => syntax.accept(word).then_some((syntax, String::new())),
            None => (text.len() <= LONGEST_WORD).then_some((syntax, text)),
        }
    }
}
