//! Fits the trust score, and measures it by cross-validation.
//!
//! The abstract states come from trained forms alone. Each other form is scored by a chain and a
//! blend that have seen nothing of its fold.

use anyhow::{Context, Result, ensure};
use tch::Tensor;

use super::blend::{Blend, roc_auc};
use super::{Chain, Evidence, Partition, Scoring, States, Trace, Trust, mean};
use crate::model::Reading;

/// Without the check, guesses that score less are refused.
pub const DEFAULT_MIN_TRUST: f32 = 0.9;
const N_FOLDS: u8 = 5;
/// The size of the nudge that sensitivity is measured with, against that of a hidden state.
const NUDGE: f64 = 0.05;

pub struct Sample {
    pub reading: Reading,
    pub is_right: bool,
    /// `None` for a trained form. Others that share this number share a fold.
    pub group: Option<u8>,
    /// Whether it is the first guess for a held-out form. The measures are of these.
    pub is_measured: bool,
}

pub struct Quality {
    pub n_hidden_states: usize,
    pub n_states: usize,
    pub n_transitions: usize,
    pub n_sinks: usize,
    /// The share of held-out steps that the chain has seen.
    pub coverage: f32,
    /// The share of hidden states that a nudge moves to another abstract state.
    pub sensitivity: f32,
    pub entropy: f32,
    /// Of the held-out guesses that are right, and of those that are wrong.
    pub perplexities: [f32; 2],
    pub n_measured: usize,
    pub n_wrong: usize,
    /// For each of [`Evidence::ALL`].
    pub areas: [Option<f32>; 3],
    pub evidence: Evidence,
    /// The mean distance between score and outcome.
    pub imprecision: f32,
    /// How many held-out guesses reach [`DEFAULT_MIN_TRUST`], and how many of those are wrong.
    pub accepted: (usize, usize),
}

/// A sample of an untrained form, as a chain without its fold sees it.
struct Unseen<'a> {
    sample: &'a Sample,
    fold: u8,
    signals: [f32; 8],
    steps_seen: Vec<bool>,
    surprise: f32,
}

impl Trust {
    pub fn fit(samples: &[Sample], partition: Partition, n_states: u16) -> Result<(Trust, Quality)> {
        let trained: Vec<&Tensor> =
            samples.iter().filter(|sample| sample.group.is_none()).map(|sample| &sample.reading.hidden).collect();
        ensure!(!trained.is_empty(), "there are no checked pairs to fit the trust score on");
        let hidden = Tensor::cat(&trained, 0);
        let states = States::fit(&hidden, partition, n_states.into());
        let traces: Vec<Trace> = samples.iter().map(|sample| Trace::of(&sample.reading, &states)).collect();
        let fold_of = |sample: &Sample| sample.group.map(|group| group % N_FOLDS);
        let chain_without = |fold: u8| {
            let kept = samples.iter().zip(&traces).filter(|(sample, _)| fold_of(sample) != Some(fold));
            Chain::fit(states.count(), kept.map(|(sample, trace)| (&trace.states[..], sample.is_right)))
        };

        let mut unseen = Vec::new();
        for fold in 0..N_FOLDS {
            let chain = chain_without(fold);
            for (sample, trace) in samples.iter().zip(&traces).filter(|(sample, _)| fold_of(sample) == Some(fold)) {
                let steps_seen = chain.steps(&trace.states).map(|step| step.is_some()).collect();
                let (signals, surprise) = (trace.signals(&chain), chain.surprise(&trace.states));
                unseen.push(Unseen { sample, fold, signals, steps_seen, surprise });
            }
        }
        let areas = Evidence::ALL.map(|evidence| roc_auc(&cross_validate(&unseen, evidence)));
        let best =
            Evidence::ALL.into_iter().zip(areas).max_by(|a, b| a.1.unwrap_or(0.0).total_cmp(&b.1.unwrap_or(0.0)));
        let evidence = best.map_or(Evidence::Both, |best| best.0);
        let blend = blend_without(&unseen, evidence, N_FOLDS)
            .context("the trust score needs guesses for forms that were not trained on, and there are none")?;

        let (chain, scored) = (chain_without(N_FOLDS), cross_validate(&unseen, evidence));
        let measured = || unseen.iter().filter(|unseen| unseen.sample.is_measured);
        let perplexity = |is_right| {
            mean(measured().filter(|unseen| unseen.sample.is_right == is_right).map(|unseen| unseen.surprise)).exp()
        };
        let accepted = || scored.iter().filter(|(score, _)| *score >= DEFAULT_MIN_TRUST);
        let quality = Quality {
            n_hidden_states: traces.iter().map(|trace| trace.states.len()).sum(),
            n_states: chain.n_visited(),
            n_transitions: chain.n_transitions(),
            n_sinks: chain.n_sinks(),
            coverage: mean(measured().flat_map(|unseen| &unseen.steps_seen).map(|&is_seen| is_seen.into())),
            sensitivity: sensitivity(&states, &hidden),
            entropy: chain.entropy(),
            perplexities: [true, false].map(perplexity),
            n_measured: scored.len(),
            n_wrong: scored.iter().filter(|(_, is_right)| !is_right).count(),
            areas,
            evidence,
            imprecision: mean(scored.iter().map(|&(score, is_right)| (score - f32::from(is_right)).abs())),
            accepted: (accepted().count(), accepted().filter(|(_, is_right)| !is_right).count()),
        };
        Ok((Trust { states, scoring: Scoring { chain, evidence, blend } }, quality))
    }
}

fn blend_without(unseen: &[Unseen], evidence: Evidence, fold: u8) -> Option<Blend> {
    let kept = unseen.iter().filter(|unseen| unseen.fold != fold);
    let kept: Vec<_> = kept.map(|unseen| (&unseen.signals[evidence.signals()], unseen.sample.is_right)).collect();
    (!kept.is_empty()).then(|| Blend::fit(&kept))
}

/// The score and the outcome of each measured sample.
fn cross_validate(unseen: &[Unseen], evidence: Evidence) -> Vec<(f32, bool)> {
    let mut scored = Vec::new();
    for fold in 0..N_FOLDS {
        // One signal needs no weighing, and a blend for each fold would only blur its order.
        let left_out = if evidence.signals().len() == 1 { N_FOLDS } else { fold };
        let Some(blend) = blend_without(unseen, evidence, left_out) else { continue };
        let measured = unseen.iter().filter(|unseen| unseen.fold == fold && unseen.sample.is_measured);
        scored.extend(measured.map(|one| (blend.probability(&one.signals[evidence.signals()]), one.sample.is_right)));
    }
    scored
}

/// Nudges each hidden state towards another.
fn sensitivity(states: &States, hidden: &Tensor) -> f32 {
    let some = hidden.slice(0, 0, None, 16);
    let (before, after) = (states.of(&some).0, states.of(&(&some + some.roll(7, 0) * NUDGE)).0);
    mean(before.iter().zip(after).map(|(before, after)| (*before != after).into()))
}
