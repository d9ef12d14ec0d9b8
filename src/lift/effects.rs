//! The effect of each distinct instruction in a program, and second tries for those that fall short.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::translate::{Attempt, BEAM_WIDTH, Origin, Translation, Translator};
use super::unchecked;
use crate::compose::Analysis;
use crate::effect::Effect;
use crate::headers::Externals;
use crate::isa::SlotSet;
use crate::model::{Guess, Model};
use crate::read::{Decoded, Instruction, Program};

/// Instructions that are the same but for their place: the bytes, and which immediates are relocated.
type Key<'a> = (&'a [u8], u32);

/// Instructions, each with the flags that its effect must give.
type Wanted<'a> = Vec<(Key<'a>, SlotSet)>;

pub enum Method {
    Checked(Translator),
    Unchecked { min_trust: f32 },
}

pub struct Effects<'a> {
    program: &'a Program,
    method: &'a Method,
    model: &'a Model,
    distinct: BTreeMap<Key<'a>, &'a Decoded>,
    forms: BTreeMap<&'a str, Vec<&'a Decoded>>,
    attempts: BTreeMap<Key<'a>, Attempt>,
    /// The flags that each second try was asked for.
    retried: BTreeMap<Key<'a>, SlotSet>,
}

impl<'a> Effects<'a> {
    pub fn find(program: &'a Program, method: &'a Method, model: &'a Model) -> Result<Self> {
        let distinct: BTreeMap<Key, &Decoded> = program.instructions.iter().filter_map(keyed).collect();
        let mut forms: BTreeMap<&str, Vec<&Decoded>> = BTreeMap::new();
        distinct.values().for_each(|&decoded| forms.entry(&decoded.form).or_default().push(decoded));
        let instructions: Vec<&Decoded> = distinct.values().copied().collect();
        let attempts = match method {
            Method::Checked(translator) => translator.confirm_all(&instructions, &translator.forms(model, &forms)?)?,
            Method::Unchecked { min_trust } => {
                ensure!(
                    model.has_trust(),
                    "lifting unchecked needs a trust score; `forklift trust fit` gives the model one"
                );
                let by_form = unchecked::translate(program.isa, model, &forms, *min_trust);
                instructions.iter().map(|decoded| by_form[decoded.form.as_str()].clone()).collect()
            }
        };
        let attempts = distinct.keys().copied().zip(attempts).collect();
        Ok(Effects { program, method, model, distinct, forms, attempts, retried: BTreeMap::new() })
    }

    /// What is reached, and which flags are read, shows only once the effects are put together.
    pub fn analyse(&mut self, externals: &'a Externals) -> Result<Analysis<'a>> {
        loop {
            let analysis = Analysis::new(self.program, externals, self.by_instruction());
            if !self.retry(analysis.shortcomings().collect())? {
                return Ok(analysis);
            }
        }
    }

    /// `None` if the instruction with that index needs no effect.
    pub fn attempt(&self, index: usize) -> Option<&Attempt> {
        keyed(&self.program.instructions[index]).map(|(key, _)| &self.attempts[&key])
    }

    pub fn reference_machine(&self) -> Option<String> {
        let Method::Checked(_) = self.method else { return None };
        Some(self.program.isa.emulator().first().map_or("this machine's CPU".into(), String::clone))
    }

    /// Gives the effect of the instruction with an index, or why there is none.
    pub fn by_instruction<'s>(&'s self) -> impl Fn(usize) -> Result<&'s Effect, String> + Sync {
        let (instructions, attempts) = (&self.program.instructions, &self.attempts);
        move |index| {
            let (key, _) = keyed(&instructions[index]).expect("it has an effect");
            attempts[&key].as_ref().map(|found| &found.effect).map_err(|failure| failure.cause.clone())
        }
    }

    /// Tries again for instructions that have no effect, or one without the flags given. Says whether any was new.
    pub fn retry(&mut self, shortcomings: Vec<(usize, SlotSet)>) -> Result<bool> {
        let Method::Checked(translator) = self.method else { return Ok(false) };
        let mut wanted: BTreeMap<Key, SlotSet> = BTreeMap::new();
        for (index, flags) in shortcomings {
            let Some((key, _)) = keyed(&self.program.instructions[index]) else { continue };
            let earlier = self.retried.get(&key).copied();
            if earlier.is_none_or(|earlier| !(flags - earlier).is_empty()) {
                *wanted.entry(key).or_default() |= flags | earlier.unwrap_or_default();
            }
        }
        let mut by_form: BTreeMap<&str, Wanted> = BTreeMap::new();
        wanted
            .iter()
            .for_each(|(key, &flags)| by_form.entry(&self.distinct[key].form).or_default().push((*key, flags)));
        let guesses = self.model.guess(&by_form.keys().copied().collect::<Vec<_>>(), BEAM_WIDTH);

        let (forms, distinct) = (&self.forms, &self.distinct);
        let retry_form = |((form, keys), guesses): ((&str, Wanted<'a>), Vec<Guess>)| {
            // One better effect for the whole form saves a thorough check of each instruction.
            let needed = keys.iter().fold(SlotSet::EMPTY, |all, &(_, flags)| all | flags);
            let shared =
                if needed.is_empty() { None } else { translator.with_flags(&forms[form], &guesses, needed)? };
            let retry_one = |(key, needed): (Key<'a>, SlotSet)| {
                let confirmed =
                    shared.as_ref().map(|shared| translator.confirm(distinct[&key], shared, needed)).transpose()?;
                let alone = || translator.alone(distinct[&key], &guesses, !key.1, needed);
                Ok((key, confirmed.filter(Result::is_ok).map_or_else(alone, Ok)?))
            };
            keys.into_par_iter().map(retry_one).collect::<Result<Vec<_>>>()
        };
        let jobs: Vec<_> = by_form.into_iter().zip(guesses).collect();
        let attempts = jobs.into_par_iter().map(retry_form).collect::<Result<Vec<_>>>()?;
        self.attempts.extend(attempts.into_iter().flatten().filter(|(_, attempt)| attempt.is_ok()));
        self.retried.extend(&wanted);
        Ok(!wanted.is_empty())
    }

    /// For each form, the last resort that any of its instructions needed.
    pub fn origins(&self) -> Vec<Origin> {
        let mut origins: BTreeMap<&str, Origin> = BTreeMap::new();
        for (key, attempt) in &self.attempts {
            let Ok(&Translation { origin, .. }) = attempt.as_ref() else { continue };
            origins.entry(&self.distinct[key].form).and_modify(|worst| *worst = origin.max(*worst)).or_insert(origin);
        }
        origins.into_values().collect()
    }
}

/// `None` if the instruction needs no effect.
fn keyed(instruction: &Instruction) -> Option<(Key<'_>, &Decoded)> {
    let decoded = instruction.decoded.as_deref().ok().filter(|decoded| decoded.role.has_effect())?;
    let relocated = instruction.relocations.iter().fold(0, |mask, relocation| mask | 1 << relocation.immediate);
    Some(((&decoded.bytes, relocated), decoded))
}
