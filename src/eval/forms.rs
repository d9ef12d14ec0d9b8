//! Which method gets each distinct form right. Right means that the effect passes the check with no flag wrong.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::plant::plant;
use super::{Builds, FORMAT, Share};
use crate::check::{Machine, Run, Verdict, judge};
use crate::dataset::{Forms, seeds_of};
use crate::effect::Effect;
use crate::isa::Isa;
use crate::lift::BEAM_WIDTH;
use crate::model::{Guess, Model};
use crate::read::Decoded;
use crate::solve::search_and_confirm;
use crate::solve::sketch::{DEFAULT_GAMMA, repair_and_confirm};
use crate::train::Split;
use crate::train::pairs::{Pair, outline};

pub const GAMMAS: [f32; 4] = [0.5, 0.9, 0.99, 1.0];
/// For each set of forms.
const MAX_FAULTS: usize = 120;
const MOST_TRAINED: usize = 100;

#[derive(Serialize)]
pub struct Results {
    format: u32,
    gammas: [f32; GAMMAS.len()],
    pub sets: Vec<Set>,
}

/// Each method from `first_guess` on also counts what those before it got right.
#[derive(Serialize)]
pub struct Set {
    pub isa: String,
    pub name: &'static str,
    /// Forms that the reference machine cannot run, which count neither way.
    unchecked: usize,
    pub lookup: Share,
    pub search_alone: Share,
    pub first_guess: Share,
    /// How many right first guesses leave some flag unknown.
    with_unknown_flags: usize,
    pub beam: Share,
    pub sketch: Share,
    pub search: Share,
    /// For each of [`GAMMAS`]: how many the sketch repairs of the beam's misses, and of planted faults.
    pub misses_repaired: [Share; GAMMAS.len()],
    pub faults_repaired: [Share; GAMMAS.len()],
    /// The forms whose first guess is wrong, each with that guess.
    misses: Vec<(String, Option<Effect>)>,
}

/// One ISA's model, with what it was trained on.
pub struct Bench<'a> {
    pub machine: Machine,
    pub model: Model,
    pub pairs: &'a [Pair],
    pub split: Split,
}

struct Outcome {
    lookup: bool,
    search_alone: bool,
    first_guess: bool,
    beam: bool,
    /// Tried only if the beam missed.
    sketch: Option<[bool; GAMMAS.len()]>,
    fault: Option<[bool; GAMMAS.len()]>,
}

impl Results {
    pub fn new(sets: Vec<Set>) -> Results {
        Results { format: FORMAT, gammas: GAMMAS, sets }
    }
}

impl Bench<'_> {
    /// The forms that `files` compile to, if there are any files, and then the held-out forms.
    pub fn measure(&self, files: &[PathBuf], builds: &Builds, progress: &(impl Fn(usize) + Sync)) -> Result<Vec<Set>> {
        let isa: &'static Isa = self.machine.isa;
        for file in files {
            ensure!(file.extension().is_some_and(|end| end == "c"), "{}: --forms takes C files", file.display());
        }
        let compiled = Forms::gather(isa, files, &builds.compilers, &builds.levels, |file, compiler, level| {
            compiler.assembly(isa, file, &builds.flags_at(level))
        })?;
        let released = Pair::released(isa.name()).transpose()?;
        let labelled = released.iter().flatten().filter(|pair| pair.effect.is_some());
        let old_mnemonics = FxHashSet::from_iter(labelled.map(|pair| outline(&pair.form).0));
        let is_new = |pair: &Pair| released.is_some() && !old_mnemonics.contains(&outline(&pair.form).0);
        let forms = |is_wanted: &dyn Fn(&Pair) -> bool| {
            Vec::from_iter(
                self.pairs
                    .iter()
                    .filter(|pair| is_wanted(pair))
                    .map(|pair| seeds_of(isa, pair))
                    .filter(|seeds| !seeds.is_empty()),
            )
        };
        let is_held_out = |pair: &Pair| self.split.is_held_out(&pair.form);
        let held_out = |is_known: bool| {
            forms(&|pair| is_held_out(pair) && !is_new(pair) && self.split.has_trained_mnemonic(&pair.form) == is_known)
        };
        let trained_new = forms(&|pair| is_new(pair) && self.split.is_trained(pair));
        let step = trained_new.len().div_ceil(MOST_TRAINED).max(1);
        let sets: [(_, Vec<Vec<Decoded>>); 5] = [
            ("in the files", compiled.0.into_values().map(|form| form.seeds).collect()),
            ("held out, trained mnemonic", held_out(true)),
            ("held out, unseen mnemonic", held_out(false)),
            ("new, trained", trained_new.into_iter().step_by(step).collect()),
            ("new, held out", forms(&|pair| is_new(pair) && is_held_out(pair))),
        ];
        sets.iter()
            .filter(|(_, forms)| !forms.is_empty())
            .map(|(name, forms)| self.set(name, forms, progress))
            .collect()
    }

    fn set(&self, name: &'static str, forms: &[Vec<Decoded>], progress: &(impl Fn(usize) + Sync)) -> Result<Set> {
        let texts: Vec<&str> = forms.iter().map(|seeds| seeds[0].form.as_str()).collect();
        let firsts: Vec<Option<Effect>> =
            self.model.translate(&texts, 1).into_iter().map(|mut one| one.pop()).collect();
        let (beams, faults) = (self.model.guess(&texts, BEAM_WIDTH), self.faults(forms, &firsts));
        let trained = self.pairs.iter().filter(|pair| self.split.is_trained(pair));
        let labels: FxHashMap<&str, &Effect> =
            trained.filter_map(|pair| Some((pair.form.as_str(), pair.effect.as_ref()?))).collect();

        let machine = &self.machine;
        let try_form = |index: usize| {
            progress(forms.len());
            let seeds: Vec<&Decoded> = forms[index].iter().collect();
            let Ok(runs) = machine.observe_form(&seeds, 0)? else { return Ok(None) };
            let passes = |effect: &Effect| judge(machine.isa, effect, &runs) == Verdict::Passed;
            let first_guess = firsts[index].as_ref().is_some_and(passes);
            let beam = first_guess || beams[index].iter().any(|guess| passes(&guess.effect));
            let fault = faults.get(&index).filter(|fault| first_guess && !passes(&fault.effect));
            Ok(Some(Outcome {
                lookup: labels.get(texts[index]).is_some_and(|label| passes(label)),
                search_alone: search_and_confirm(machine, &seeds, runs.clone(), 0, &[])?.is_some(),
                first_guess,
                beam,
                sketch: (!beam).then(|| sweep(machine, &seeds, &runs, &beams[index])).transpose()?,
                fault: fault.map(|fault| sweep(machine, &seeds, &runs, std::slice::from_ref(fault))).transpose()?,
            }))
        };
        let outcomes: Vec<Option<Outcome>> =
            (0..forms.len()).into_par_iter().with_max_len(1).map(try_form).collect::<Result<_>>()?;

        let share = |is_right: &dyn Fn(&Outcome) -> bool| outcomes.iter().flatten().map(is_right).collect();
        let by_gamma = |tries: fn(&Outcome) -> Option<[bool; GAMMAS.len()]>| {
            std::array::from_fn(|index| outcomes.iter().flatten().filter_map(tries).map(|all| all[index]).collect())
        };
        let default = GAMMAS.iter().position(|&gamma| gamma == DEFAULT_GAMMA).expect("the sweep holds the default");
        let is_sketched = |outcome: &Outcome| outcome.sketch.is_none_or(|repaired| repaired[default]);
        let is_miss = |&index: &usize| outcomes[index].as_ref().is_some_and(|outcome| !outcome.first_guess);
        Ok(Set {
            isa: machine.isa.name().to_owned(),
            name,
            unchecked: outcomes.iter().filter(|outcome| outcome.is_none()).count(),
            lookup: share(&|outcome| outcome.lookup),
            search_alone: share(&|outcome| outcome.search_alone),
            first_guess: share(&|outcome| outcome.first_guess),
            with_unknown_flags: (outcomes.iter().zip(&firsts))
                .filter(|(outcome, _)| outcome.as_ref().is_some_and(|outcome| outcome.first_guess))
                .filter(|(_, first)| first.as_ref().is_some_and(|first| first.n_unknown() > 0))
                .count(),
            beam: share(&|outcome| outcome.beam),
            sketch: share(&is_sketched),
            search: share(&|outcome| is_sketched(outcome) || outcome.search_alone),
            misses_repaired: by_gamma(|outcome| outcome.sketch),
            faults_repaired: by_gamma(|outcome| outcome.fault),
            misses: (0..forms.len()).filter(is_miss).map(|at| (texts[at].to_owned(), firsts[at].clone())).collect(),
        })
    }

    /// By index, for some forms: the first guess with a fault or two, and the doubts that the model has about that.
    fn faults(&self, forms: &[Vec<Decoded>], firsts: &[Option<Effect>]) -> FxHashMap<usize, Guess> {
        let mut rng = SmallRng::seed_from_u64(0);
        let chosen = rand::seq::index::sample(&mut rng, forms.len(), MAX_FAULTS.min(forms.len())).into_iter();
        let spoil = |at: usize| {
            let n_faults = 1 + at % 2;
            let plant = |effect, _| plant(&mut rng, self.machine.isa, &forms[at][0], &effect);
            Some((at, (0..n_faults).try_fold(firsts[at].clone()?, plant)?))
        };
        let planted: Vec<(usize, Effect)> = chosen.filter_map(spoil).collect();
        let pairs: Vec<(&str, &Effect)> =
            planted.iter().map(|(at, fault)| (forms[*at][0].form.as_str(), fault)).collect();
        planted.iter().zip(self.model.assess(&pairs)).filter_map(|((at, _), guess)| Some((*at, guess?))).collect()
    }
}

/// Whether the sketch makes one of `guesses` right at each gamma. Giving up on a flag does not count.
fn sweep(machine: &Machine, seeds: &[&Decoded], runs: &[Run], guesses: &[Guess]) -> Result<[bool; GAMMAS.len()]> {
    let mut repaired = [false; GAMMAS.len()];
    for (is_repaired, gamma) in repaired.iter_mut().zip(GAMMAS) {
        let found = repair_and_confirm(machine, seeds, runs, guesses, gamma)?;
        *is_repaired = found.is_some_and(|(guess, effect)| effect.n_unknown() <= guess.effect.n_unknown());
    }
    Ok(repaired)
}
