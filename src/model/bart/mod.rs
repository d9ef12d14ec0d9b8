//! A BART model from elsewhere, which reads and writes plain text through its own tokenizer.

#[cfg(feature = "llvm")]
mod download;
mod import;
mod pickle;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor};

#[cfg(feature = "llvm")]
pub use download::download;
pub use import::import;

use super::beam::{Beam, Grammar};
use super::network::{Cache, Decoder, Encoder, Memory, PAD};
use super::weights::Store;
use super::{Checkpoint, DecoderInfo, padded};

/// BART has a use for token 0, which is padding to the encoder. So its source tokens are moved up by this.
const SHIFT: i64 = PAD + 1;

#[derive(Deserialize, Serialize)]
struct Text {
    tokenizer: tokenizers::Tokenizer,
    n_tokens: i64,
    start: i64,
    end: i64,
}

pub struct Bart {
    text: Text,
    encoder: Encoder,
    decoder: Decoder,
    max_length: usize,
}

/// What another implementation makes of one text, as scripts/bart_reference.py writes it.
#[derive(Deserialize)]
pub struct Expected {
    text: String,
    /// Greedy output, after the start token.
    tokens: Vec<i64>,
    /// The logits before each of those.
    logits: Vec<Vec<f32>>,
}

impl Bart {
    pub fn load(checkpoint: &Checkpoint, isa: &str) -> Result<Bart> {
        let (decoder, DecoderInfo::<Text> { shape, vocabulary: text }) = checkpoint.decoder()?;
        Ok(Bart {
            encoder: Encoder::new(
                &mut Store::loaded(checkpoint.encoder_weights(isa)?, Device::Cpu),
                &shape,
                text.n_tokens + SHIFT,
            )?,
            decoder: Decoder::new(&mut Store::loaded(decoder, Device::Cpu), &shape, text.n_tokens)?,
            text,
            max_length: shape.max_length as usize,
        })
    }

    /// Up to `width` answers, the likeliest first. `None` if the prompt is too long.
    pub fn translate(&self, prompt: &str, width: usize) -> Option<Vec<String>> {
        let _guard = tch::no_grad_guard();
        let beam = Beam {
            decoder: &self.decoder,
            width,
            max_length: self.max_length,
            start: self.text.start,
            end: self.text.end,
        };
        let found = beam.search(&self.read(prompt).ok()?, &self.text, vec![()]).remove(0);
        // `<eol>` and `<tab>` may count as special, so those are kept.
        let decode = |tokens: &[i64]| {
            self.text.tokenizer.decode(&tokens.iter().map(|&token| token as u32).collect::<Vec<_>>(), false).ok()
        };
        Some(found.iter().filter_map(|hypothesis| decode(&hypothesis.tokens)).collect())
    }

    /// Decodes greedily. Returns the largest difference in any logit, or fails if the tokens differ.
    pub fn compare(&self, expected: &Expected) -> Result<f64> {
        let _guard = tch::no_grad_guard();
        ensure!(
            (1..=self.max_length).contains(&expected.tokens.len()) && expected.logits.len() == expected.tokens.len(),
            "it needs logits for each token"
        );
        let (memory, mut cache, mut last, mut largest) =
            (self.read(&expected.text)?, Cache::default(), self.text.start, 0f64);
        for (position, (&token, wanted)) in expected.tokens.iter().zip(&expected.logits).enumerate() {
            let logits =
                self.decoder.forward(&Tensor::from_slice(&[last]).view([1, 1]), &memory, &mut cache).flatten(0, -1);
            last = logits.argmax(0, false).int64_value(&[]);
            ensure!(last == token, "token {position} of the greedy output is {last}, not {token}");
            largest = largest.max(logits.f_sub(&Tensor::from_slice(wanted))?.abs().max().double_value(&[]));
        }
        Ok(largest)
    }

    fn read(&self, prompt: &str) -> Result<Memory> {
        let encoding = self.text.tokenizer.encode(prompt, true).map_err(|error| anyhow!("{error}"))?;
        let source: Vec<i64> = encoding.get_ids().iter().map(|&token| i64::from(token) + SHIFT).collect();
        ensure!((1..=self.max_length).contains(&source.len()), "the text is empty, or longer than the model can read");
        Ok(self.encoder.forward(&padded(&[source], PAD, Device::Cpu)))
    }
}

impl Grammar for Text {
    type State = ();

    const RANKS_BY_MEAN: bool = true;

    fn advance(&self, (): &(), _: &[i64], _: i64) -> Option<()> {
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_rank_by_their_mean_log_probability() {
        // The beam is wide enough to hold every answer of up to three tokens.
        let folder = std::path::Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bart"));
        let bart = Bart::load(&import(folder, "x86").unwrap(), "x86").unwrap();
        let beam =
            Beam { decoder: &bart.decoder, width: 4000, max_length: 3, start: bart.text.start, end: bart.text.end };
        let found = beam.search(&bart.read("retq").unwrap(), &bart.text, vec![()]).remove(0);
        let sums: Vec<f32> = found.iter().map(|hypothesis| hypothesis.scores.iter().sum()).collect();
        let means = sums.iter().zip(&found).map(|(sum, hypothesis)| sum / hypothesis.tokens.len() as f32);
        assert!(means.rev().is_sorted() && !sums.iter().rev().is_sorted(), "{sums:?}");
    }
}
