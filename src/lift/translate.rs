//! Gets a checked effect for each instruction: the model's first guess, else its beam, else a
//! repaired guess, else the search.
//!
//! A form is checked thoroughly, with its operands varied. Each instruction of it is then checked
//! briefly as it stands, so that no placeholder is taken on trust.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

use super::cache::{Cache, extent, fingerprint};
use super::translation::{Attempt, Failure, Miss, Origin, Translation};
use crate::check::{Machine, Run, Unobservable, Verdict, forget_flags, judge};
use crate::effect::{Effect, Expr, Op, Reg, Statement, Ty};
use crate::isa::SlotSet;
use crate::model::{Guess, Model};
use crate::read::Decoded;
use crate::solve::{self, sketch};

pub const BEAM_WIDTH: usize = 12;

pub struct Translator {
    pub machine: Machine,
    pub cache: Cache,
    /// The sketch's threshold; `None` allows neither sketch nor search.
    pub gamma: Option<f32>,
}

impl Translator {
    /// `forms` gives some instructions of each form.
    pub fn forms<'a>(
        &self,
        model: &Model,
        forms: &BTreeMap<&'a str, Vec<&Decoded>>,
    ) -> Result<BTreeMap<&'a str, Attempt>> {
        let cached = |key: &str| self.cache.forms.get(key).filter(|found| self.allows(found));
        let usable =
            |(&form, seeds): (&&'a str, &Vec<_>)| Some((form, Ok(cached(form).or_else(|| cached(&extent(seeds)))?)));
        let mut attempts: BTreeMap<&str, Attempt> = forms.iter().filter_map(usable).collect();
        let fresh: Vec<&str> = forms.keys().copied().filter(|form| !attempts.contains_key(form)).collect();

        for (width, gamma, origin) in [(1, None, Origin::FirstGuess), (BEAM_WIDTH, self.gamma, Origin::Beam)] {
            let open: Vec<&str> =
                fresh.iter().copied().filter(|form| !matches!(attempts.get(form), Some(Ok(_)))).collect();
            let attempt = |(form, guesses): (&&'a str, Vec<Guess>)| {
                let attempt = match self.machine.observe_form(&forms[form], 0)? {
                    Ok(runs) => self.choose(&guesses, &runs, SlotSet::EMPTY, gamma)?,
                    Err(cause) => Err(cause.into()),
                };
                let first_miss = attempts.get(form).and_then(|earlier| earlier.as_ref().err()?.miss.clone());
                let attempt = match attempt {
                    Ok(found) => {
                        Ok(Translation { miss: first_miss.or(found.miss.clone()), ..found.no_earlier_than(origin) })
                    }
                    Err(failure) => Err(Failure { miss: first_miss.or(failure.miss), ..failure }),
                };
                Ok((*form, attempt))
            };
            let tried = open.par_iter().zip(model.guess(&open, width)).map(attempt).collect::<Result<Vec<_>>>()?;
            attempts.extend(tried);
        }
        self.remember(fresh.iter().filter_map(|form| Some((&forms[form][..], attempts[form].clone().ok()?))));
        Ok(attempts)
    }

    /// Whether something from the cache could have been found under these options.
    pub fn allows(&self, found: &Translation) -> bool {
        self.gamma.is_some() || found.origin <= Origin::Beam
    }

    /// [`Self::confirm`] for each instruction and its form's attempt, less those that the cache knows to pass.
    pub fn confirm_all(&self, instructions: &[(Arc<Decoded>, &Attempt)]) -> Result<Vec<Attempt>> {
        let confirm = |(instruction, attempt): &(Arc<Decoded>, &Attempt)| {
            let found = match *attempt {
                Ok(found) => found,
                failed => return Ok((failed.clone(), None)),
            };
            let key = fingerprint(instruction, &found.effect);
            if let Some(n_runs) = self.cache.instructions.get(&key) {
                return Ok((Ok(Translation { n_runs: found.n_runs.saturating_add(n_runs), ..found.clone() }), None));
            }
            let attempt = self.confirm(instruction, found, SlotSet::EMPTY)?;
            let unchanged = attempt.as_ref().ok().filter(|passed| passed.effect == found.effect);
            let fresh = unchanged.map(|passed| (key, passed.n_runs.saturating_sub(found.n_runs)));
            Ok((attempt, fresh))
        };
        let (attempts, fresh): (Vec<_>, Vec<_>) = instructions.par_iter().map(confirm).collect::<Result<_>>()?;
        self.cache.instructions.add(fresh.into_iter().flatten().collect());
        Ok(attempts)
    }

    /// Tries its form's translation on the instruction itself.
    pub fn confirm(&self, instruction: &Decoded, translation: &Translation, needed: SlotSet) -> Result<Attempt> {
        Ok(match self.machine.observe(instruction)? {
            Ok(runs) => self.accept(translation.clone(), &runs, needed).map_err(Failure::from),
            Err(cause) => unobservable(cause),
        })
    }

    /// Starts afresh for one instruction: its form's translation failed on it, or leaves flags
    /// unknown that are `needed`. The immediates in `fixed` may be taken as constants.
    pub fn alone(&self, instruction: &Decoded, guesses: &[Guess], fixed: u32, needed: SlotSet) -> Result<Attempt> {
        let attempt = |subject: &Decoded, guesses| match (
            self.machine.observe_form(&[subject], 0)?,
            self.machine.observe(subject)?,
        ) {
            (Ok(varied), Ok(exact)) => self.choose(guesses, &[varied, exact].concat(), needed, self.gamma),
            (_, Err(cause)) => Ok(unobservable(cause)),
            (Err(cause), _) => Ok(Err(cause.into())),
        };
        let mut found = attempt(instruction, guesses)?;
        if found.is_err() && self.gamma.is_some() && !instruction.immediates.is_empty() {
            found = attempt(&instruction.pin(self.machine.isa, fixed), &[])?;
        }
        Ok(found.map(|found| found.no_earlier_than(Origin::Beam)))
    }

    /// A translation of the form of `seeds` that gives the `needed` flags.
    pub fn with_flags(&self, seeds: &[&Decoded], guesses: &[Guess], needed: SlotSet) -> Result<Option<Translation>> {
        let Ok(runs) = self.machine.observe_form(seeds, 0)? else { return Ok(None) };
        let found = self.choose(guesses, &runs, needed, self.gamma)?.ok();
        let found = found.map(|found| found.no_earlier_than(Origin::Beam));
        self.remember(found.iter().map(|found| (seeds, found.clone())));
        Ok(found)
    }

    fn remember<'s>(&self, found: impl Iterator<Item = (&'s [&'s Decoded], Translation)>) {
        self.cache.forms.add(found.map(|(seeds, translation)| (extent(seeds), translation)).collect());
    }

    fn choose(&self, guesses: &[Guess], runs: &[Run], needed: SlotSet, gamma: Option<f32>) -> Result<Attempt> {
        let mut miss = None;
        for guess in guesses {
            let origin = if miss.is_none() { Origin::FirstGuess } else { Origin::Beam };
            match self.accept(Translation::new(guess.effect.clone(), origin, Some(guess.trust)), runs, needed) {
                Ok(found) => return Ok(Ok(Translation { miss: miss.or(found.miss.clone()), ..found })),
                Err(counterexample) => {
                    let (effect, counterexample) = (guess.effect.clone(), Some(counterexample));
                    miss.get_or_insert(Miss { effect, trust: guess.trust, counterexample });
                }
            }
        }
        if let Some(gamma) = gamma
            && let Some(found) = self.repair(guesses, runs, needed, gamma)?
        {
            return Ok(Ok(Translation { miss, ..found }));
        }
        let repairs = if gamma.is_some() { ", none could be repaired, and the search found none" } else { "" };
        let example = miss.as_ref().and_then(|miss| miss.counterexample.as_ref());
        let example = example.map(|example| format!(" (against the first, {example})")).unwrap_or_default();
        let cure = format!(
            "`forklift finetune-encoder --isa {} --from FILE` teaches it the forms in a file",
            self.machine.isa.name()
        );
        Ok(Err(Failure {
            cause: format!("none of the model's translations passed the check{repairs}{example}; {cure}"),
            miss,
        }))
    }

    fn repair(&self, guesses: &[Guess], runs: &[Run], needed: SlotSet, gamma: f32) -> Result<Option<Translation>> {
        let mut seeds: Vec<&Decoded> = runs.iter().map(|run| &run.subject.instruction).collect();
        seeds.dedup_by(|a, b| a.bytes == b.bytes);
        let accept = |effect, origin, trust| self.accept(Translation::new(effect, origin, trust), runs, needed).ok();
        let sketched = sketch::repair_and_confirm(&self.machine, &seeds, runs, guesses, gamma)?;
        if let Some(found) = sketched.and_then(|(guess, effect)| accept(effect, Origin::Sketch, Some(guess.trust))) {
            return Ok(Some(found));
        }
        let searched = solve::search_and_confirm(&self.machine, &seeds, runs.to_vec(), 0, &[])?;
        Ok(searched.and_then(|effect| accept(effect, Origin::Search, None)))
    }

    /// Machines differ on undefined flags, so a wrong flag becomes an unknown one unless it is `needed`.
    fn accept(&self, mut translation: Translation, runs: &[Run], needed: SlotSet) -> Result<Translation, String> {
        match judge(self.machine.isa, &translation.effect, runs) {
            Verdict::Passed => {}
            Verdict::WrongFlags(flags) => {
                let names: Vec<&str> = flags.iter().map(|flag| &*self.machine.isa.register(flag).name).collect();
                let (effect, counterexample) =
                    (translation.effect, Some(format!("it has {} wrong", names.join(" and "))));
                translation.effect = forget_flags(&effect, flags);
                translation.miss =
                    translation.miss.or(translation.trust.map(|trust| Miss { effect, trust, counterexample }));
                translation = translation.no_earlier_than(Origin::Beam);
            }
            Verdict::Wrong(counterexample) => return Err(counterexample),
        }
        translation.n_runs += runs.len();
        let is_missing =
            |statement: &Statement| matches!(statement, Statement::Unknown(Reg::Slot(flag)) if needed.contains(*flag));
        if translation.effect.statements.iter().any(is_missing) {
            Err("a flag that the program reads is wrong".into())
        } else {
            Ok(translation)
        }
    }
}

/// An instruction that the reference machine shows to fault in every state needs no more than a load from the same address.
fn unobservable(cause: Unobservable) -> Attempt {
    let Unobservable::NullPage(address) = cause else { return Err(cause.into()) };
    let load = Expr::new(Op::Load, Ty::int(8), vec![Expr::constant(Ty::I64, address.into())]);
    let effect = Effect { statements: vec![Statement::only_loading(&load)] };
    Ok(Translation { n_runs: 1, ..Translation::new(effect, Origin::Search, None) })
}
