//! Gathers the guesses, right and wrong, that the trust score is fitted on.

use anyhow::Result;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::Split;
use super::pairs::{Pair, outline};
use crate::effect::Effect;
use crate::model::Model;
use crate::model::trust::Sample;

/// Says which of some guesses for a pair's form are right; `None` if it cannot tell.
pub type Judge<'a> = dyn Fn(&Pair, &[Effect]) -> Result<Option<Vec<bool>>> + Sync + 'a;

/// Takes only the label as right, for machines that cannot run the check.
pub fn by_label(pair: &Pair, guesses: &[Effect]) -> Result<Option<Vec<bool>>> {
    Ok(pair.effect.as_ref().map(|label| guesses.iter().map(|guess| guess == label).collect()))
}

/// The label of each trained form, and two guesses for each other: the score must also put a beam in order.
pub fn samples(model: &Model, pairs: &[Pair], split: &Split, judge: &Judge) -> Result<Vec<Sample>> {
    let (trained, others): (Vec<&Pair>, Vec<&Pair>) = pairs.iter().partition(|pair| split.is_trained(pair));
    let labels: Vec<_> = trained.iter().filter_map(|pair| Some((pair.form.as_str(), pair.effect.as_ref()?))).collect();
    let of_label = |reading| Sample { reading, is_right: true, group: None, is_measured: false };
    let mut samples: Vec<Sample> = model.read(&labels).into_iter().flatten().map(of_label).collect();

    let forms: Vec<&str> = others.iter().map(|pair| pair.form.as_str()).collect();
    let mut guesses = model.translate(&forms, 1);
    for (first, beam) in guesses.iter_mut().zip(model.translate(&forms, 2)) {
        let rival = beam.into_iter().find(|rival| !first.contains(rival));
        first.extend(rival);
    }
    let verdicts = others.par_iter().zip(&guesses).map(|(pair, guesses)| judge(pair, guesses));
    let verdicts: Vec<Option<Vec<bool>>> = verdicts.collect::<Result<_>>()?;
    let (mut judged, mut outcomes) = (Vec::new(), Vec::new());
    for ((&form, guesses), verdicts) in forms.iter().zip(&guesses).zip(verdicts) {
        let is_measured = verdicts.is_some() && split.is_held_out(form);
        // A mnemonic with no checked effect at all is one that the score must learn to refuse.
        let presumed = vec![false; if split.has_trained_mnemonic(form) { 0 } else { guesses.len() }];
        for (rank, (guess, is_right)) in guesses.iter().zip(verdicts.unwrap_or(presumed)).enumerate() {
            judged.push((form, guess));
            // By mnemonic, since a mnemonic's forms tend to be wrong together.
            outcomes.push((is_right, Some(Sha256::digest(outline(form).0)[1]), rank == 0 && is_measured));
        }
    }
    let of_guess = |(reading, (is_right, group, is_measured)): (Option<_>, _)| {
        Some(Sample { reading: reading?, is_right, group, is_measured })
    };
    samples.extend(model.read(&judged).into_iter().zip(outcomes).filter_map(of_guess));
    Ok(samples)
}
