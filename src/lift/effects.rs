//! Decodes instructions as they are asked for, gets an effect for each distinct one, and has second tries for those
//! that fall short.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::translate::{BEAM_WIDTH, Translator};
use super::translated::{Distinct, Form, Key, Translated, keyed};
use super::translation::{Attempt, Translation};
use super::{cache, unchecked};
use crate::check;
use crate::effect::{Expr, Op};
use crate::ir::Operation;
use crate::isa::SlotSet;
use crate::model::{Guess, Model};
use crate::program::{Place, Program};
use crate::read::{Decoded, Instruction};
use crate::recover::Code;

/// Instructions, each with the flags that its effect must give.
type Wanted<'a> = Vec<(&'a Key, SlotSet)>;

pub enum Method {
    Checked(Box<Translator>),
    Unchecked { min_trust: f32 },
}

pub struct Effects<'a> {
    pub done: Translated<'a>,
    method: &'a Method,
    model: &'a Model,
    /// Whether all floats are to go by the floating-point environment. Extended ones always do.
    pub uses_environment: bool,
    /// On decoding and translating, since it was last taken.
    pub time_spent: Duration,
}

impl<'a> Effects<'a> {
    pub fn new(program: &'a Program, method: &'a Method, model: &'a Model) -> Result<Self> {
        let has_score = matches!(method, Method::Checked(_)) || model.has_trust();
        ensure!(has_score, "lifting unchecked needs a trust score; `forklift trust fit` gives the model one");
        Ok(Effects {
            done: Translated::new(program),
            method,
            model,
            uses_environment: false,
            time_spent: Duration::ZERO,
        })
    }

    /// Translates all the code, whether or not anything reaches it.
    pub fn sweep(&mut self) -> Result<()> {
        self.add(self.done.decoder.sweep())
    }

    pub fn reference_machine(&self) -> Option<String> {
        let Method::Checked(_) = self.method else { return None };
        Some(self.done.program.isa.emulator().first().map_or("this machine's CPU".into(), String::clone))
    }

    fn add(&mut self, instructions: Vec<Instruction>) -> Result<()> {
        let keys = instructions.iter().filter_map(keyed).filter(|(key, _)| !self.done.distinct.contains_key(key));
        let fresh: BTreeMap<Key, &Arc<Decoded>> = keys.collect();
        self.translate_forms(fresh.values().copied())?;
        let with_form = |decoded: &&'_ Arc<Decoded>| (Arc::clone(decoded), &self.done.forms[&decoded.form].attempt);
        let subjects: Vec<(Arc<Decoded>, &Attempt)> = fresh.values().map(with_form).collect();
        let attempts = match self.method {
            Method::Checked(translator) => translator.confirm_all(&subjects)?,
            Method::Unchecked { .. } => subjects.iter().map(|&(_, attempt)| attempt.clone()).collect(),
        };
        for ((key, decoded), attempt) in fresh.iter().zip(attempts) {
            let attempt = attempt.or_else(|failure| self.recall(key).ok_or(failure));
            self.done
                .distinct
                .insert(key.clone(), Distinct { decoded: Arc::clone(decoded), attempt, retried: None, manner: None });
        }
        self.find_manners(fresh.into_keys().collect())?;
        self.done.instructions.extend(instructions.into_iter().map(|instruction| (instruction.place, instruction)));
        Ok(())
    }

    /// What an earlier run's second try found. Waiting for one would mean recovering all the functions twice.
    fn recall(&self, (bytes, relocated): &Key) -> Option<Translation> {
        let Method::Checked(translator) = self.method else { return None };
        translator.cache.exceptions.get(&cache::exception(bytes, *relocated)).filter(|found| translator.allows(found))
    }

    /// Has all floats go by the environment from now on.
    pub fn use_environment(&mut self) -> Result<()> {
        self.uses_environment = true;
        self.find_manners(self.done.distinct.keys().cloned().collect())
    }

    fn find_manners(&mut self, keys: Vec<Key>) -> Result<()> {
        let (isa, method, distinct) = (self.done.program.isa, self.method, &self.done.distinct);
        let manner = |key: &Key| {
            let Distinct { decoded, attempt, .. } = &distinct[key];
            let (usual, Ok(Translation { effect, .. })) = (check::usual_manner(isa, decoded), attempt) else {
                return Ok(None);
            };
            // A plain move needs no runs.
            let computes = |expr: &Expr| !expr.args.is_empty() && expr.op != Op::Load;
            let has_floats = || check::names_floats(isa, decoded) || effect.expressions().any(Expr::uses_environment);
            let stores_or_sets =
                effect.statements.iter().filter_map(|statement| statement.expressions().last()).any(computes);
            if !(usual.is_extended || (self.uses_environment && stores_or_sets && has_floats())) {
                return Ok(None);
            }
            let Method::Checked(translator) = method else { return Ok(Some(usual)) };
            translator.machine.manner(decoded, effect).map(Some)
        };
        for (key, manner) in keys.iter().zip(keys.par_iter().map(manner).collect::<Result<Vec<_>>>()?) {
            self.done.distinct.get_mut(key).expect("it has been tried").manner = manner;
        }
        Ok(())
    }

    /// A form is checked again if its instructions so far have tied operands that a new one keeps apart.
    fn translate_forms<'d>(&mut self, instructions: impl Iterator<Item = &'d Arc<Decoded>>) -> Result<()> {
        let mut open: BTreeMap<String, Vec<Arc<Decoded>>> = BTreeMap::new();
        for decoded in instructions {
            let known = self.done.forms.get(&decoded.form).map_or(&[][..], |form| &form.seeds);
            if !known.iter().any(|seed| seed.is_as_general_as(decoded)) {
                open.entry(decoded.form.clone()).or_insert_with(|| known.to_vec()).push(decoded.clone());
            }
        }
        let forms = open.iter().map(|(form, seeds)| (form.as_str(), seeds.iter().map(Arc::as_ref).collect())).collect();
        let attempts: Vec<Attempt> = match self.method {
            _ if open.is_empty() => return Ok(()),
            Method::Checked(translator) => translator.forms(self.model, &forms)?.into_values().collect(),
            Method::Unchecked { min_trust } => {
                unchecked::translate(self.done.program.isa, self.model, &forms, *min_trust).into_values().collect()
            }
        };
        self.done
            .forms
            .extend(open.into_iter().zip(attempts).map(|((form, seeds), attempt)| (form, Form { seeds, attempt })));
        Ok(())
    }

    /// Tries again for instructions that have no effect, or one without the flags given. Says whether any got one.
    pub fn retry(&mut self, shortcomings: Vec<(Place, SlotSet)>) -> Result<bool> {
        let Method::Checked(translator) = self.method else { return Ok(false) };
        let mut wanted: BTreeMap<Key, SlotSet> = BTreeMap::new();
        for (place, flags) in shortcomings {
            let Some((key, _)) = keyed(&self.done.instructions[&place]) else { continue };
            let earlier = self.done.distinct[&key].retried;
            if earlier.is_none_or(|earlier| !(flags - earlier).is_empty()) {
                *wanted.entry(key).or_default() |= flags | earlier.unwrap_or_default();
            }
        }
        // A stop hides what lies behind it, so each round would find only the next few that a form's effect fails on.
        let failing: BTreeSet<&str> = wanted.keys().map(|key| &*self.done.distinct[key].decoded.form).collect();
        let is_alike = |known: &Distinct| {
            let has_effect = self.done.forms[&known.decoded.form].attempt.is_ok();
            known.attempt.is_err() && known.retried.is_none() && has_effect && failing.contains(&*known.decoded.form)
        };
        for (key, _) in self.done.distinct.iter().filter(|(_, known)| self.done.program.is_linked() && is_alike(known))
        {
            wanted.entry(key.clone()).or_default();
        }
        let (forms, distinct, mut by_form) = (&self.done.forms, &self.done.distinct, BTreeMap::<&str, Wanted>::new());
        wanted
            .iter()
            .for_each(|(key, &flags)| by_form.entry(&distinct[key].decoded.form).or_default().push((key, flags)));
        let guesses = self.model.guess(&by_form.keys().copied().collect::<Vec<_>>(), BEAM_WIDTH);

        let retry_form = |((form, keys), guesses): ((&str, Wanted), Vec<Guess>)| {
            // One better effect for the whole form saves a thorough check of each instruction.
            let needed = keys.iter().fold(SlotSet::EMPTY, |all, &(_, flags)| all | flags);
            let own = keys.iter().map(|(key, _)| &distinct[*key].decoded);
            let seeds: Vec<&Decoded> = forms[form].seeds.iter().chain(own).map(Arc::as_ref).collect();
            // The form's effect may have been checked on a short encoding, whose immediates are narrow.
            let is_shared = !needed.is_empty() || (keys.len() > 1 && forms[form].attempt.is_ok());
            let shared = if is_shared { translator.with_flags(&seeds, &guesses, needed)? } else { None };
            let retry_one = |(key, needed): (&Key, SlotSet)| {
                let decoded = &distinct[key].decoded;
                let confirmed =
                    shared.as_ref().map(|shared| translator.confirm(decoded, shared, needed)).transpose()?;
                let alone = || translator.alone(decoded, &guesses, !key.1, needed);
                Ok((key.clone(), needed, confirmed.filter(Result::is_ok).map_or_else(alone, Ok)?))
            };
            keys.into_par_iter().map(retry_one).collect::<Result<Vec<_>>>()
        };
        let jobs: Vec<_> = by_form.into_iter().zip(guesses).collect();
        let mut has_news = false;
        for (key, needed, attempt) in jobs.into_par_iter().map(retry_form).collect::<Result<Vec<_>>>()?.concat() {
            let known = self.done.distinct.get_mut(&key).expect("it has been tried");
            known.retried = Some(needed);
            if let (Err(_), Ok(found)) = (&known.attempt, &attempt) {
                translator.cache.exceptions.add([(cache::exception(&key.0, key.1), found.clone())].into());
            }
            if attempt.is_ok() {
                (known.attempt, has_news) = (attempt, true);
            }
        }
        self.find_manners(wanted.keys().cloned().collect())?;
        Ok(has_news)
    }
}

impl Code for Effects<'_> {
    fn operations(&mut self, places: &[Place]) -> Result<Vec<Operation>> {
        let (start, done) = (Instant::now(), &self.done);
        let fresh = places.par_iter().filter(|place| !done.instructions.contains_key(place));
        self.add(fresh.flat_map_iter(|&place| done.run_from(place, places)).collect())?;
        let done = &self.done;
        let operations = places.par_iter().flat_map_iter(|&place| done.operations_from(place, places)).collect();
        self.time_spent += start.elapsed();
        Ok(operations)
    }
}
