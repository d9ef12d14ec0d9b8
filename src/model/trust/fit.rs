//! Fits the trust score, and measures it by cross-validation.
//!
//! The abstract states come from trained forms alone. Each other form is scored by a chain and a
//! blend that were not given the outcomes of its fold.

use anyhow::{Result, ensure};
use tch::Tensor;

use super::blend::Blend;
use super::statistics::{mean, roc_auc};
use super::{Chain, Evidence, N_SIGNALS, Partition, Scoring, States, Trace, Trust};
use crate::model::Reading;

const N_FOLDS: u8 = 5;
/// A score that has seen no wrong guesses would trust anything.
const MIN_WRONG: usize = 10;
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
    pub evidence: Evidence,
    pub scores: Scores,
}

/// The score and the outcome of each held-out first guess.
#[derive(Default)]
pub struct Scores {
    /// For each of [`Evidence::ALL`].
    pub by_evidence: [Vec<(f32, bool)>; 3],
    /// By the evidence that the fit kept.
    pub kept: Vec<(f32, bool)>,
}

impl Scores {
    pub fn areas(&self) -> [Option<f32>; 3] {
        self.by_evidence.each_ref().map(|scored| roc_auc(scored))
    }

    /// The mean distance between score and outcome.
    pub fn imprecision(&self) -> f32 {
        mean(self.kept.iter().map(|&(score, is_right)| (score - f32::from(is_right)).abs()))
    }

    /// How many guesses score at least `least`, and how many of those are wrong.
    pub fn reaching(&self, least: f32) -> (usize, usize) {
        let accepted = || self.kept.iter().filter(|(score, _)| *score >= least);
        (accepted().count(), accepted().filter(|(_, is_right)| !is_right).count())
    }

    pub fn add(&mut self, more: Scores) {
        self.by_evidence.iter_mut().zip(more.by_evidence).for_each(|(all, more)| all.extend(more));
        self.kept.extend(more.kept);
    }
}

/// A sample as a chain without its fold sees it. Trained forms are in no fold, as they are when lifting.
struct Observation<'a> {
    sample: &'a Sample,
    fold: Option<u8>,
    signals: [f32; N_SIGNALS],
    steps_seen: Vec<bool>,
    surprise: f32,
}

impl Trust {
    pub fn fit(samples: &[Sample], partition: Partition, n_states: u16) -> Result<(Trust, Quality)> {
        let trained: Vec<&Tensor> =
            samples.iter().filter(|sample| sample.group.is_none()).map(|sample| &sample.reading.hidden).collect();
        ensure!(!trained.is_empty(), "there are no checked pairs to fit the trust score on");
        let n_wrong = samples.iter().filter(|sample| !sample.is_right).count();
        ensure!(
            n_wrong >= MIN_WRONG,
            "the trust score needs {MIN_WRONG} wrong guesses to learn from; hold out more forms"
        );
        let hidden = Tensor::cat(&trained, 0);
        let states = States::fit(&hidden, partition, n_states.into());
        let traces: Vec<Trace> = samples.iter().map(|sample| Trace::of(&sample.reading, &states)).collect();
        let fold_of = |sample: &Sample| sample.group.map(|group| group % N_FOLDS);
        let chain_without = |fold: Option<u8>| {
            let kept = samples.iter().zip(&traces).filter(|(sample, _)| fold.is_none() || fold_of(sample) != fold);
            Chain::fit(states.count(), kept.map(|(sample, trace)| (&trace.states[..], sample.is_right)))
        };

        let mut observations = Vec::new();
        for fold in (0..N_FOLDS).map(Some).chain([None]) {
            let chain = chain_without(fold);
            for (sample, trace) in samples.iter().zip(&traces).filter(|(sample, _)| fold_of(sample) == fold) {
                let steps_seen = chain.steps(&trace.states).map(|step| step.is_some()).collect();
                let (signals, surprise) = (trace.signals(&chain), chain.surprise(&trace.states));
                observations.push(Observation { sample, fold, signals, steps_seen, surprise });
            }
        }
        let by_evidence = Evidence::ALL.map(|evidence| cross_validate(&observations, evidence));
        let area = |index: &usize| roc_auc(&by_evidence[*index]).unwrap_or(0.0);
        let best = (0..by_evidence.len()).max_by(|a, b| area(a).total_cmp(&area(b))).unwrap_or_default();
        let evidence = Evidence::ALL[best];
        let blend = blend_without(&observations, evidence, None);

        let chain = chain_without(None);
        let measured = || observations.iter().filter(|one| one.sample.is_measured);
        let perplexity =
            |is_right| mean(measured().filter(|one| one.sample.is_right == is_right).map(|one| one.surprise)).exp();

        let quality = Quality {
            n_hidden_states: traces.iter().map(|trace| trace.states.len()).sum(),
            n_states: chain.n_visited(),
            n_transitions: chain.n_transitions(),
            n_sinks: chain.n_sinks(),
            coverage: mean(measured().flat_map(|one| &one.steps_seen).map(|&is_seen| is_seen.into())),
            sensitivity: sensitivity(&states, &hidden),
            entropy: chain.entropy(),
            perplexities: [true, false].map(perplexity),
            evidence,
            scores: Scores { kept: by_evidence[best].clone(), by_evidence },
        };
        Ok((Trust { states, scoring: Scoring { chain, evidence, blend } }, quality))
    }
}

fn blend_without(observations: &[Observation], evidence: Evidence, fold: Option<u8>) -> Blend {
    let kept = observations.iter().filter(|one| fold.is_none() || one.fold != fold);
    Blend::fit(&kept.map(|one| (&one.signals[evidence.signals()], one.sample.is_right)).collect::<Vec<_>>())
}

/// The score and the outcome of each measured sample.
fn cross_validate(observations: &[Observation], evidence: Evidence) -> Vec<(f32, bool)> {
    let mut scored = Vec::new();
    for fold in 0..N_FOLDS {
        // One signal needs no weighing, and a blend for each fold would only blur its order.
        let blend = blend_without(observations, evidence, Some(fold).filter(|_| evidence.signals().len() > 1));
        let measured = observations.iter().filter(|one| one.fold == Some(fold) && one.sample.is_measured);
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
