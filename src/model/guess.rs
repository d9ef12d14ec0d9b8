//! The model as its users see it: forms in, guesses out, each with how far to trust it.

use anyhow::Result;
use tch::{Device, Kind, Tensor};

use super::beam::{Beam, Grammar, Hypothesis};
use super::network::{Decoder, Encoder, PAD};
use super::weights::Store;
use super::{Checkpoint, DecoderInfo, Doubt, Reading, Tokenizer, Trust, Vocabulary, padded};
use crate::effect::{Effect, Expected, Token};

const READINGS_PER_BATCH: usize = 64;
const MAX_BEAM_ROWS: usize = 256;

/// The decoder with one ISA's encoder, ready to translate.
pub struct Model {
    tokenizer: Tokenizer,
    encoder: Encoder,
    decoder: Decoder,
    vocabulary: Vocabulary,
    max_length: usize,
    width: i64,
    trust: Option<Trust>,
}

#[derive(Clone, Debug)]
pub struct Guess {
    pub effect: Effect,
    /// One for each token of the effect's spelling.
    pub doubts: Vec<Doubt>,
    /// The estimated chance that it is right; for a model with no trust file, the probability of its tokens.
    pub trust: f32,
}

// SAFETY: its tensors are only read, which libtorch allows from many threads.
unsafe impl Sync for Model {}

impl Model {
    pub fn load(checkpoint: &Checkpoint, isa: &str) -> Result<Model> {
        let model = Model::without_trust(checkpoint, isa)?;
        Ok(Model { trust: checkpoint.trust(isa, model.width)?, ..model })
    }

    pub fn without_trust(checkpoint: &Checkpoint, isa: &str) -> Result<Model> {
        let (decoder, DecoderInfo::<Vocabulary> { shape, vocabulary }) = checkpoint.decoder()?;
        let (encoder, tokenizer) = checkpoint.encoder(isa)?;
        Ok(Model {
            encoder: Encoder::new(&mut Store::loaded(encoder, Device::Cpu), &shape, tokenizer.n_tokens())?,
            decoder: Decoder::new(&mut Store::loaded(decoder, Device::Cpu), &shape, vocabulary.tokens().len() as i64)?,
            tokenizer,
            vocabulary,
            max_length: shape.max_length as usize,
            width: shape.width,
            trust: None,
        })
    }

    pub fn has_trust(&self) -> bool {
        self.trust.is_some()
    }

    /// For each form, up to `width` well-typed effects, the likeliest first.
    pub fn translate(&self, forms: &[&str], width: usize) -> Vec<Vec<Effect>> {
        let start = self.vocabulary.start();
        let beam = Beam { decoder: &self.decoder, width, max_length: self.max_length, start, end: start };
        let search = |forms: &[&str]| {
            tch::no_grad(|| {
                beam.search(&self.encoder.forward(&self.sources(forms.iter())), &self.vocabulary, vec![(); forms.len()])
            })
        };
        let effect = |found: &Hypothesis| Effect::from_tokens(&self.vocabulary.decode(&found.tokens)).ok();
        forms
            .chunks(MAX_BEAM_ROWS.div_ceil(width))
            .flat_map(search)
            .map(|beam| beam.iter().filter_map(effect).collect())
            .collect()
    }

    /// For each form, up to `width` guesses, the most trusted first.
    pub fn guess(&self, forms: &[&str], width: usize) -> Vec<Vec<Guess>> {
        let beams = self.translate(forms, width);
        let all = forms.iter().zip(&beams).flat_map(|(&form, beam)| beam.iter().map(move |effect| (form, effect)));
        let mut assessed = self.assess(&all.collect::<Vec<_>>()).into_iter();
        let ranked = |beam: &Vec<Effect>| {
            let mut guesses: Vec<Guess> = assessed.by_ref().take(beam.len()).flatten().collect();
            guesses.sort_by(|a, b| b.trust.total_cmp(&a.trust));
            guesses
        };
        beams.iter().map(ranked).collect()
    }

    /// Each effect as if it were the model's guess for its form; `None` if the decoder could not write it.
    pub fn assess(&self, pairs: &[(&str, &Effect)]) -> Vec<Option<Guess>> {
        let guess = |(reading, &(_, effect)): (Option<Reading>, &(&str, &Effect))| {
            let reading = reading?;
            let trust = self.trust.as_ref().map_or(reading.log_probability().exp(), |trust| trust.score(&reading));
            Some(Guess { effect: effect.clone(), doubts: reading.doubts, trust })
        };
        self.read(pairs).into_iter().zip(pairs).map(guess).collect()
    }

    /// Leads the decoder through each effect, given its form.
    pub fn read(&self, pairs: &[(&str, &Effect)]) -> Vec<Option<Reading>> {
        let target = |(index, (_, effect)): (usize, &(&str, &Effect))| {
            Some((index, self.vocabulary.encode(effect).filter(|target| target.len() <= self.max_length)?))
        };
        let mut targets: Vec<(usize, Vec<i64>)> = pairs.iter().enumerate().filter_map(target).collect();
        targets.sort_by_key(|(_, target)| target.len());
        let mut readings: Vec<Option<Reading>> = pairs.iter().map(|_| None).collect();
        for batch in targets.chunks(READINGS_PER_BATCH) {
            let rows: Vec<(&str, &[i64])> =
                batch.iter().map(|(index, target)| (pairs[*index].0, &target[..])).collect();
            for ((index, _), reading) in batch.iter().zip(tch::no_grad(|| self.read_batch(&rows))) {
                readings[*index] = Some(reading);
            }
        }
        readings
    }

    fn sources(&self, forms: impl Iterator<Item = impl AsRef<str>>) -> Tensor {
        // The steps are too small to share out, and idle threads would spin against the checker's.
        tch::set_num_threads(1);
        let rows: Vec<Vec<i64>> = forms
            .map(|form| self.tokenizer.encode(form.as_ref()).into_iter().take(self.max_length).collect())
            .collect();
        padded(&rows, PAD, Device::Cpu)
    }

    fn read_batch(&self, rows: &[(&str, &[i64])]) -> Vec<Reading> {
        let start = self.vocabulary.start();
        let sources = self.sources(rows.iter().map(|row| row.0));
        let targets = padded(&rows.iter().map(|row| row.1).collect::<Vec<_>>(), start, Device::Cpu);
        let shifted: Vec<Vec<i64>> = rows.iter().map(|row| self.vocabulary.shifted(row.1)).collect();
        let insides = self.decoder.inspect(&padded(&shifted, start, Device::Cpu), &self.encoder.forward(&sources));
        let (length, n_sources) = (targets.size()[1] as usize, sources.size()[1] as usize);
        let floats = |all: Tensor| Vec::<f32>::try_from(all.flatten(0, -1)).expect("they are floats");
        let probabilities = floats(insides.logits.softmax(-1, Kind::Float).gather(2, &targets.unsqueeze(2), false));
        let attention = floats(insides.attention.narrow(2, -(n_sources as i64), n_sources as i64));

        let reading = |(row, (form, target)): (usize, &(&str, &[i64]))| {
            let operands = self.tokenizer.operands(form);
            let doubt = |at: usize| {
                let weights = operands.iter().zip(&attention[at * n_sources..][..n_sources]);
                let most = weights.filter(|(operand, _)| operand.is_some()).max_by(|a, b| a.1.total_cmp(b.1));
                Doubt { probability: probabilities[at], aligned: most.and_then(|(operand, _)| *operand) }
            };
            Reading {
                doubts: (row * length..).take(target.len()).map(doubt).collect(),
                hidden: insides.hidden.get(row as i64).narrow(0, 0, target.len() as i64),
            }
        };
        rows.iter().enumerate().map(reading).collect()
    }
}

impl Vocabulary {
    fn decode(&self, ids: &[i64]) -> Vec<Token> {
        ids.iter().map(|&id| self.tokens()[id as usize]).collect()
    }
}

impl Grammar for Vocabulary {
    type State = ();

    fn advance(&self, (): &(), tokens: &[i64], token: i64) -> Option<()> {
        Expected::after(&self.decode(tokens))?.admits(self.tokens()[token as usize]).then_some(())
    }
}
