//! The network under training: its losses, its gradients, and what it gets exactly right.

use std::cell::Cell;

use anyhow::{Context, Result};
use tch::{Device, Kind, Reduction, Tensor};

use super::{Job, Team, Validation};
use crate::model::network::{Cache, Decoder, Encoder, PAD, TOKEN_EMBEDDING};
use crate::model::weights::{Store, Weights};
use crate::model::{Checkpoint, DecoderInfo, Tokenizer, padded};

const IGNORED_TARGET: i64 = -100;

#[derive(Clone)]
pub struct Example {
    pub source: Vec<i64>,
    pub target: Vec<i64>,
}

/// What the network reads and writes.
pub struct Languages {
    pub sources: Tokenizer,
    /// Only the function unit has a tokenizer for what it writes.
    pub spellings: Option<Tokenizer>,
    pub decoder: DecoderInfo<serde_json::Value>,
    pub n_target_tokens: i64,
    /// What the decoder is given before the first token.
    pub start: i64,
}

/// What a model gets right of some examples. The better compares as greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Marks {
    pub n_exact: usize,
    /// Each is written after the true ones before it.
    pub n_tokens: usize,
}

pub struct Learner<'a> {
    pub encoder: Encoder,
    decoder: Decoder,
    stores: [Store; 2],
    start: i64,
    device: Device,
    team: &'a Team,
    /// How many tokens the team has learned from since this was last taken. Padding does not count.
    pub n_tokens: Cell<usize>,
}

impl<'a> Learner<'a> {
    pub fn new(job: &Job<'a>, languages: &Languages) -> Result<Self> {
        let (shape, mut encoder_store, mut decoder_store) =
            (&languages.decoder.shape, job.fresh_store(1), job.fresh_store(0));
        if let Some(base) = &job.base {
            let weights = base.decoder::<serde_json::Value>()?.0;
            decoder_store = Store::loaded(weights, job.device).computing_in(job.config.precision.kind());
        }
        let encoder = Encoder::new(&mut encoder_store, shape, languages.sources.n_tokens())?;
        // Drafts are much the same whatever the ISA, so an encoder for one is most of an encoder for another.
        let first = Some(&*job.config.first_isa).filter(|_| shape.copies && job.warm_start.is_none());
        let init_from =
            job.init_from.or(first.filter(|isa| job.base.as_ref().is_some_and(|base| base.has_encoder(isa))));
        if let Some((base, isa)) = job.base.as_ref().zip(init_from).or(job.warm_start.as_ref().zip(Some(job.isa))) {
            let (weights, tokenizer) = base.encoder(isa)?;
            copy_encoder(&weights, &tokenizer, &encoder_store.weights, &languages.sources)?;
        }
        let decoder = Decoder::new(&mut decoder_store, shape, languages.n_target_tokens)?;
        if let Some(earlier) = job.warm_start.as_ref().filter(|_| job.base.is_none()) {
            let weights = earlier.decoder::<serde_json::Value>()?.0;
            for (name, to) in &decoder_store.weights {
                to.shallow_clone()
                    .f_copy_(weights.get(name).with_context(|| format!("the earlier decoder has no {name}"))?)?;
            }
        }
        Ok(Learner {
            encoder,
            decoder,
            stores: [encoder_store, decoder_store],
            start: languages.start,
            device: job.device,
            team: job.team,
            n_tokens: Cell::new(0),
        })
    }

    /// The model in `checkpoint`, as it is.
    pub fn finished(job: &Job<'a>, checkpoint: &Checkpoint, n_target_tokens: i64, start: i64) -> Result<Self> {
        let ((encoder, sources), (decoder, info)) =
            (checkpoint.encoder(job.isa)?, checkpoint.decoder::<serde_json::Value>()?);
        let mut stores = [encoder, decoder].map(|weights| Store::loaded(weights, job.device));
        Ok(Learner {
            encoder: Encoder::new(&mut stores[0], &info.shape, sources.n_tokens())?,
            decoder: Decoder::new(&mut stores[1], &info.shape, n_target_tokens)?,
            stores,
            start,
            device: job.device,
            team: job.team,
            n_tokens: Cell::new(0),
        })
    }

    pub fn encoder_weights(&self) -> &Weights {
        &self.stores[0].weights
    }

    pub fn decoder_weights(&self) -> &Weights {
        &self.stores[1].weights
    }

    /// Adds to the gradients those of this process's share of `batch`, times `scale`.
    /// Returns what [`Self::losses`] needs, and does not wait for the device.
    pub fn learn(&self, encoder: &Encoder, batch: &[Example], scale: f64) -> Tensor {
        let n_tokens: usize = batch.iter().map(|example| example.source.len() + example.target.len()).sum();
        self.n_tokens.update(|earlier| earlier + n_tokens);
        let share = self.team.share(batch.len());
        if share.is_empty() {
            return Tensor::zeros([batch.len() as i64], (Kind::Float, self.device));
        }
        let (logits, targets) = self.predict(encoder, &batch[share.clone()]);
        let losses = cross_entropy(&logits, &targets);
        (losses.sum(Kind::Float) * scale).backward();
        losses.detach().constant_pad_nd([share.start as i64, (batch.len() - share.end) as i64])
    }

    /// The loss of every example in a step's `passes`, summed over its tokens. This waits for the device and the team.
    pub fn losses(&self, passes: &[Tensor]) -> Tensor {
        let losses = Tensor::cat(passes, 0).to_device(Device::Cpu);
        self.team.add_up(vec![losses.shallow_clone()]);
        losses
    }

    pub fn validate(&self, trained: &[Example], held_out: &[Example]) -> Validation {
        let (marks, loss) = self.mark(held_out);
        Validation {
            trained: (self.mark(trained).0.n_exact, trained.len()),
            held_out: (marks.n_exact, held_out.len()),
            held_out_loss: (!held_out.is_empty()).then(|| loss as f32 / held_out.len() as f32),
        }
    }

    /// With the sum of their losses.
    pub fn mark(&self, examples: &[Example]) -> (Marks, f64) {
        let count = |holds: &Tensor| holds.sum(Kind::Int64).int64_value(&[]) as usize;
        let (mut marks, mut loss) = (Marks::default(), 0.0);
        for batch in examples.chunks(32) {
            let (logits, targets) = tch::no_grad(|| self.predict(&self.encoder, batch));
            let right = logits.argmax(-1, false).eq_tensor(&targets);
            marks.n_tokens += count(&right);
            marks.n_exact += count(&right.logical_or(&targets.eq(IGNORED_TARGET)).all_dim(1, false));
            loss += cross_entropy(&logits, &targets).sum(Kind::Float).double_value(&[]);
        }
        (marks, loss)
    }

    /// Logits [B, T, V] under teacher forcing, and the targets [B, T].
    fn predict(&self, encoder: &Encoder, batch: &[Example]) -> (Tensor, Tensor) {
        let rows = |row: &dyn Fn(&Example) -> Vec<i64>, padding| {
            padded(&batch.iter().map(row).collect::<Vec<_>>(), padding, self.device)
        };
        let memory = encoder.forward(&rows(&|example| example.source.clone(), PAD));
        let shifted =
            rows(&|example| [&[self.start], &example.target[..example.target.len() - 1]].concat(), self.start);
        (
            self.decoder.forward(&shifted, &memory, &mut Cache::default()),
            rows(&|example| example.target.clone(), IGNORED_TARGET),
        )
    }
}

/// [B]: each example's, summed over its tokens.
fn cross_entropy(logits: &Tensor, targets: &Tensor) -> Tensor {
    let (logits, wanted) = (logits.flatten(0, 1), targets.flatten(0, 1));
    let losses = logits.cross_entropy_loss::<Tensor>(&wanted, None, Reduction::None, IGNORED_TARGET, 0.0);
    losses.view_as(targets).sum_dim_intlist(1, false, Kind::Float)
}

/// A piece that the old tokenizer lacks keeps its fresh embedding.
fn copy_encoder(old: &Weights, old_pieces: &Tokenizer, new: &Weights, new_pieces: &Tokenizer) -> Result<()> {
    for ((name, to), from) in new.iter().zip(old.values()) {
        if name != TOKEN_EMBEDDING {
            to.shallow_clone().f_copy_(from)?;
            continue;
        }
        for (token, old_token) in new_pieces.shared_with(old_pieces) {
            to.f_get(token)?.f_copy_(&from.f_get(old_token)?)?;
        }
    }
    Ok(())
}
