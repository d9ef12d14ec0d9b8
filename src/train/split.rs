//! Which forms are trained on, and which are held out.
//!
//! A family is held out whole, so that no form is tested on whose twin, but for a literal, was trained on.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;
use sha2::{Digest, Sha256};

use super::config::Data;
use super::pairs::{Pair, outline};
use crate::model::Checkpoint;

/// A form seen this often in compiled code is never held out, nor is its family: the product needs it.
const COMMON: u64 = 3;

pub struct Split {
    held_out: FxHashSet<(String, String)>,
    trained_mnemonics: FxHashSet<String>,
    /// Tells apart sets of trained forms.
    pub digest: String,
}

impl Split {
    pub fn new(pairs: &[Pair], data: &Data) -> Split {
        let common: FxHashSet<_> =
            pairs.iter().filter(|pair| pair.count >= COMMON).map(|pair| outline(&pair.form)).collect();
        let common_mnemonics: FxHashSet<&String> = common.iter().map(|(mnemonic, _)| mnemonic).collect();
        let is_drawn = |text: &str, percent: u8| u32::from(Sha256::digest(text)[0]) * 100 / 256 < percent.into();
        let is_chosen = |(mnemonic, operands): &(String, String)| {
            is_drawn(&format!("{mnemonic} {operands}"), data.held_out_percent)
                || (!common_mnemonics.contains(mnemonic) && is_drawn(mnemonic, data.held_out_mnemonics_percent))
        };
        let families = pairs.iter().map(|pair| outline(&pair.form));
        let held_out = families.filter(|family| !common.contains(family) && is_chosen(family)).collect();
        let mut split = Split { held_out, trained_mnemonics: FxHashSet::default(), digest: String::new() };
        let trained: BTreeSet<&str> =
            pairs.iter().filter(|pair| split.is_trained(pair)).map(|pair| &*pair.form).collect();
        split.trained_mnemonics = trained.iter().map(|form| outline(form).0).collect();
        split.digest = hex::encode(Sha256::digest(Vec::from_iter(trained).join("\n")));
        split
    }

    /// The split that the encoder for `isa` was trained on, and its pairs: `pairs`, or else the released ones. Measures on
    /// any other would mislead.
    pub fn of_encoder(pairs: Vec<Pair>, data: &Data, checkpoint: &Checkpoint, isa: &str) -> Result<(Split, Vec<Pair>)> {
        let trained = checkpoint.trained_forms(isa)?;
        // Mending labels does not change which forms are held out.
        let fits = |pairs: &Vec<Pair>| {
            [pairs, &Pair::unmended(pairs)].iter().any(|pairs| Split::new(pairs, data).digest == trained)
        };
        let pairs = Some(pairs).filter(fits).or_else(|| Pair::released(isa)?.ok().filter(fits));
        let pairs = pairs
            .with_context(|| format!("the {isa} encoder was trained on other forms; name its --pairs and --config"))?;
        Ok((Split::new(&pairs, data), pairs))
    }

    pub fn is_held_out(&self, form: &str) -> bool {
        self.held_out.contains(&outline(form))
    }

    pub fn is_trained(&self, pair: &Pair) -> bool {
        pair.effect.is_some() && !self.is_held_out(&pair.form)
    }

    pub fn has_trained_mnemonic(&self, form: &str) -> bool {
        self.trained_mnemonics.contains(&outline(form).0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::Config;

    #[test]
    fn families_are_held_out_whole() {
        let pairs = Pair::shipped("x86").unwrap().unwrap();
        let split = Split::new(&pairs, &Config::open(crate::model::Unit::Instruction, None).unwrap().data);
        let (held_out, kept): (Vec<_>, Vec<_>) = pairs.iter().partition(|pair| split.is_held_out(&pair.form));
        let kept: FxHashSet<_> = kept.iter().map(|pair| outline(&pair.form)).collect();
        assert!(held_out.iter().all(|pair| pair.count < COMMON && !kept.contains(&outline(&pair.form))));
        assert!(held_out.iter().any(|pair| pair.form.contains('#')));
        assert!(held_out.iter().filter(|pair| split.has_trained_mnemonic(&pair.form)).count() >= 300);
        assert!(held_out.iter().any(|pair| !split.has_trained_mnemonic(&pair.form)));
    }
}
