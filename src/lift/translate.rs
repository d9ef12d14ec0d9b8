//! Gets a checked effect for each instruction: the model's first guess, else its beam, else the search.
//!
//! A form is checked thoroughly, with its operands varied. Each instruction of it is then checked
//! briefly as it stands, so that no placeholder is taken on trust.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use crate::check::{Machine, Run, Unobservable, Verdict, forget_flags, judge};
use crate::effect::{Effect, Expr, Reg, Statement, Ty};
use crate::isa::SlotSet;
use crate::model::Model;
use crate::read::Decoded;
use crate::solve;

const BEAM_WIDTH: usize = 12;

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    FirstGuess,
    /// A later guess, or one that was right but for flags that the program may never read.
    Beam,
    Search,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Translation {
    pub effect: Effect,
    pub origin: Origin,
}

/// A translation, or why there is none.
pub type Attempt = Result<Translation, String>;

pub struct Translator {
    pub machine: Machine,
    pub cache: Cache,
    pub repair: bool,
}

impl Translator {
    /// `forms` gives some instructions of each form.
    pub fn forms<'a>(
        &self,
        model: &Model,
        forms: &BTreeMap<&'a str, Vec<&Decoded>>,
    ) -> Result<BTreeMap<&'a str, Attempt>> {
        let mut cached = self.cache.read();
        let usable = |form: &&'a str| {
            Some((*form, Ok(cached.remove(*form).filter(|found| self.repair || found.origin != Origin::Search)?)))
        };
        let mut attempts: BTreeMap<&str, Attempt> = forms.keys().filter_map(usable).collect();
        let fresh: Vec<&str> = forms.keys().copied().filter(|form| !attempts.contains_key(form)).collect();

        for (width, may_search) in [(1, false), (BEAM_WIDTH, self.repair)] {
            let open: Vec<&str> =
                fresh.iter().copied().filter(|form| !matches!(attempts.get(form), Some(Ok(_)))).collect();
            let attempt = |(form, guesses): (&&'a str, Vec<Effect>)| {
                let mut attempt = match self.machine.observe_form(&forms[form], 0)? {
                    Ok(runs) => self.choose(guesses, &runs, SlotSet::EMPTY, may_search)?,
                    Err(cause) => Err(cause.to_string()),
                };
                attempt
                    .iter_mut()
                    .filter(|_| width > 1)
                    .for_each(|found| found.origin = found.origin.max(Origin::Beam));
                Ok((*form, attempt))
            };
            attempts
                .extend(open.par_iter().zip(model.translate(&open, width)).map(attempt).collect::<Result<Vec<_>>>()?);
        }
        self.remember(fresh.iter().filter_map(|form| Some((&forms[form][..], attempts[form].clone().ok()?))));
        Ok(attempts)
    }

    /// Tries its form's translation on the instruction itself.
    pub fn confirm(&self, instruction: &Decoded, translation: &Translation, needed: SlotSet) -> Result<Attempt> {
        Ok(match self.machine.observe(instruction)? {
            Ok(runs) => self.accept(translation.clone(), &runs, needed),
            Err(cause) => unobservable(cause),
        })
    }

    /// Starts afresh for one instruction: its form's translation failed on it, or leaves flags
    /// unknown that are `needed`. The immediates in `fixed` may be taken as constants.
    pub fn alone(&self, instruction: &Decoded, guesses: Vec<Effect>, fixed: u32, needed: SlotSet) -> Result<Attempt> {
        let attempt = |subject: &Decoded, guesses| match (
            self.machine.observe_form(&[subject], 0)?,
            self.machine.observe(subject)?,
        ) {
            (Ok(varied), Ok(exact)) => self.choose(guesses, &[varied, exact].concat(), needed, self.repair),
            (_, Err(cause)) => Ok(unobservable(cause)),
            (Err(cause), _) => Ok(Err(cause.to_string())),
        };
        let general = attempt(instruction, guesses)?;
        if general.is_ok() || !self.repair || instruction.immediates.is_empty() {
            return Ok(general);
        }
        attempt(&instruction.pin(self.machine.isa, fixed), Vec::new())
    }

    /// A translation of the form of `seeds` that gives the `needed` flags.
    pub fn with_flags(&self, seeds: &[&Decoded], guesses: Vec<Effect>, needed: SlotSet) -> Result<Option<Translation>> {
        let Ok(runs) = self.machine.observe_form(seeds, 0)? else { return Ok(None) };
        let found = self.choose(guesses, &runs, needed, self.repair)?.ok();
        self.remember(
            found.iter().map(|found| (seeds, Translation { origin: found.origin.max(Origin::Beam), ..found.clone() })),
        );
        Ok(found)
    }

    pub fn guesses(model: &Model, forms: &[&str]) -> Vec<Vec<Effect>> {
        model.translate(forms, BEAM_WIDTH)
    }

    fn remember<'s>(&self, found: impl Iterator<Item = (&'s [&'s Decoded], Translation)>) {
        // Where all its instructions tie two operands, the check has not seen the whole form.
        let whole = found.filter(|(seeds, _)| seeds.iter().any(|seed| seed.slots().len() == seed.registers.len()));
        self.cache.add(whole.map(|(seeds, translation)| (seeds[0].form.clone(), translation)).collect());
    }

    fn choose(&self, guesses: Vec<Effect>, runs: &[Run], needed: SlotSet, may_search: bool) -> Result<Attempt> {
        let mut first_failure = None;
        for (rank, effect) in guesses.into_iter().enumerate() {
            match self.accept(
                Translation { effect, origin: if rank == 0 { Origin::FirstGuess } else { Origin::Beam } },
                runs,
                needed,
            ) {
                Ok(translation) => return Ok(Ok(translation)),
                Err(counterexample) => _ = first_failure.get_or_insert(counterexample),
            }
        }
        if may_search && let Some(found) = self.search(runs, needed)? {
            return Ok(Ok(found));
        }
        let searched = if may_search { ", and the search found none" } else { "" };
        let example = first_failure.map(|example| format!(" (against the first, {example})")).unwrap_or_default();
        Ok(Err(format!("none of the model's translations passed the check{searched}{example}")))
    }

    fn search(&self, runs: &[Run], needed: SlotSet) -> Result<Option<Translation>> {
        let mut seeds: Vec<&Decoded> = runs.iter().map(|run| &run.subject.instruction).collect();
        seeds.dedup_by(|a, b| a.bytes == b.bytes);
        let found = solve::search_and_confirm(&self.machine, &seeds, runs.to_vec(), 0)?;
        Ok(found.and_then(|effect| self.accept(Translation { effect, origin: Origin::Search }, runs, needed).ok()))
    }

    /// Machines differ on undefined flags, so a wrong flag becomes an unknown one unless it is `needed`.
    fn accept(&self, mut translation: Translation, runs: &[Run], needed: SlotSet) -> Attempt {
        match judge(self.machine.isa, &translation.effect, runs) {
            Verdict::Passed => {}
            Verdict::WrongFlags(flags) => {
                translation = Translation {
                    effect: forget_flags(&translation.effect, flags),
                    origin: translation.origin.max(Origin::Beam),
                };
            }
            Verdict::Wrong(counterexample) => return Err(counterexample),
        }
        let is_missing =
            |statement: &Statement| matches!(statement, Statement::Unknown(Reg::Slot(flag)) if needed.contains(*flag));
        if translation.effect.statements.iter().any(is_missing) {
            Err("a flag that the program reads is wrong".into())
        } else {
            Ok(translation)
        }
    }
}

/// An instruction that the reference machine shows to fault in every state needs no more than a trap.
fn unobservable(cause: Unobservable) -> Attempt {
    let trap = Effect { statements: vec![Statement::Trap(Expr::constant(Ty::BOOL, 1))] };
    if cause == Unobservable::NullPage {
        Ok(Translation { effect: trap, origin: Origin::Search })
    } else {
        Err(cause.to_string())
    }
}
