//! Finds one checked effect for each form.

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Options;
use super::forms::Form;
use super::hints::Hints;
use crate::check::{self, Machine, Verdict, judge};
use crate::effect::Effect;
use crate::isa::Isa;
use crate::model::Model;
use crate::read::{Decoded, decode};
use crate::solve;
use crate::train::pairs::{FORMAT, Pair, outline};
use crate::train::trust::by_label;

const BEAM_WIDTH: usize = 4;
const ENCODINGS_KEPT: usize = 4;
/// A search that fails is slow, so a mnemonic's mutants are not searched once this many of its
/// forms, and a third of all that were tried, have failed.
const HOPELESS: usize = 2;

pub struct Labeller {
    teacher: Option<Model>,
    finder: Finder,
}

/// The part that threads share.
struct Finder {
    machine: Machine,
    hints: Hints,
    seed: u64,
}

impl Labeller {
    pub fn new(isa: &'static Isa, options: &Options) -> Result<Labeller> {
        let (hints, seed) = (Hints::open(isa, options.hints.as_deref())?, options.seed);
        let teacher = options.teacher.as_ref().map(|checkpoint| Model::load(checkpoint, isa.name())).transpose()?;
        Ok(Labeller { teacher, finder: Finder { machine: Machine::start(isa)?, hints, seed } })
    }

    /// `earlier` are the pairs made so far.
    pub fn label(&self, forms: &[&Form], earlier: &[Pair]) -> Result<Vec<Pair>> {
        let mut tallies: FxHashMap<String, (usize, usize)> = FxHashMap::default();
        for pair in earlier {
            let (n_failed, n_tried) = tallies.entry(outline(&pair.form).0).or_default();
            (*n_failed, *n_tried) = (*n_failed + usize::from(pair.effect.is_none()), *n_tried + 1);
        }
        let texts: Vec<&str> = forms.iter().map(|form| form.seeds[0].form.as_str()).collect();
        let guesses = match &self.teacher {
            Some(model) => model.translate(&texts, BEAM_WIDTH),
            None => vec![Vec::new(); forms.len()],
        };

        let finder = &self.finder;
        let label = |(form, guesses): (&&Form, Vec<Effect>)| {
            let mut seeds: Vec<&Decoded> = form.seeds.iter().collect();
            let (n_failed, n_tried) = tallies.get(&outline(&seeds[0].form).0).copied().unwrap_or_default();
            let may_search = form.count > 0 || n_failed < HOPELESS || 3 * n_failed < n_tried;
            let hint = finder.hints.effects.get(&seeds[0].form).cloned();
            let effect = finder.effect(&seeds, hint.into_iter().chain(guesses).collect(), may_search)?;
            let (text, example) = (seeds[0].form.clone(), seeds[0].text.clone());
            seeds.sort_by_key(|seed| std::cmp::Reverse(seed.slots().len()));
            let encodings = seeds.iter().take(ENCODINGS_KEPT).map(|seed| hex::encode(&seed.bytes)).collect();
            let isa = finder.machine.isa.name().to_owned();
            let (count, check) = (form.count, Some(check::VERSION));
            Ok(Pair { format: FORMAT, isa, form: text, example, encodings, count, effect, check, refuted: None })
        };
        forms.par_iter().zip(guesses).with_max_len(1).map(label).collect()
    }

    /// Checks `pairs` again, and labels afresh those that fail.
    pub fn mend(&self, pairs: &mut [&mut Pair]) -> Result<()> {
        let finder = &self.finder;
        let refuted: Vec<bool> = pairs.par_iter().map(|pair| finder.refutes(pair)).collect::<Result<_>>()?;
        for (pair, is_refuted) in pairs.iter_mut().zip(refuted) {
            pair.check = Some(check::VERSION);
            if is_refuted {
                let form = Form { seeds: seeds_of(finder.machine.isa, pair), count: pair.count };
                let wrong = std::mem::replace(&mut pair.effect, self.label(&[&form], &[])?.remove(0).effect);
                pair.refuted = pair.refuted.take().or(wrong);
            }
        }
        Ok(())
    }
}

impl Finder {
    /// A label whose form cannot be run stands, since nothing refutes it.
    fn refutes(&self, pair: &Pair) -> Result<bool> {
        let Some(label) = &pair.effect else { return Ok(false) };
        Ok(judge_guesses(&self.machine, pair, std::slice::from_ref(label))?.is_some_and(|passed| !passed[0]))
    }

    /// A hint, or a model's first guess, is in the style that it learns most easily, so it goes before the search's
    /// answer. Its other guesses are often right by a detour, and come last.
    fn effect(&self, seeds: &[&Decoded], guesses: Vec<Effect>, may_search: bool) -> Result<Option<Effect>> {
        let (machine, seed) = (&self.machine, self.seed);
        let Ok(runs) = machine.observe_form(seeds, seed)? else { return Ok(None) };
        let passes = |guess: &Effect| -> Result<bool> {
            Ok(judge(machine.isa, guess, &runs) == Verdict::Passed && machine.confirms(guess, seeds, seed)?)
        };
        if let Some(first) = guesses.first()
            && first.n_unknown() == 0
            && passes(first)?
        {
            return Ok(Some(first.clone()));
        }
        if may_search
            && let Some(found) = solve::search_and_confirm(machine, seeds, runs.clone(), seed, &self.hints.values())?
        {
            return Ok(Some(found));
        }
        for guess in guesses {
            if passes(&guess)? {
                return Ok(Some(guess));
            }
        }
        Ok(None)
    }
}

/// The instructions that `pair` records; less any that are not of its form.
pub fn seeds_of(isa: &'static Isa, pair: &Pair) -> Vec<Decoded> {
    let decoded = pair.encodings.iter().filter_map(|text| decode(isa, &hex::decode(text).ok()?));
    decoded.filter(|seed| seed.form == pair.form && seed.role.has_effect()).collect()
}

/// Which of `guesses` pass the check; `None` if the form cannot be run.
pub fn judge_guesses(machine: &Machine, pair: &Pair, guesses: &[Effect]) -> Result<Option<Vec<bool>>> {
    let seeds = seeds_of(machine.isa, pair);
    if seeds.is_empty() {
        return by_label(pair, guesses);
    }
    let runs = machine.observe_form(&seeds.iter().collect::<Vec<_>>(), 0)?.ok();
    Ok(runs.map(|runs| guesses.iter().map(|guess| judge(machine.isa, guess, &runs) == Verdict::Passed).collect()))
}
