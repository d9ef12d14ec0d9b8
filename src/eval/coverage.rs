//! How many of the instructions in some binary files have a form that translates.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::Serialize;

use super::{FORMAT, Share};
use crate::dataset::{Form, Forms};
use crate::isa::Isa;
use crate::lift::{LiftOptions, Lifter, Origin};
use crate::read::{self, Decoded, Role};
use crate::system;

/// Data among the code seldom decodes as so many instructions in a row.
const SHORTEST_RUN: usize = 128;

#[derive(Serialize)]
pub struct Results {
    format: u32,
    pub isa: String,
    pub n_forms: usize,
    /// By count of instructions: those that translate, and those that the model's first guess does.
    pub translated: Share,
    pub first_guess: Share,
    /// Each with its count. These are among those that do not translate.
    pub by_absent_extension: BTreeMap<String, u64>,
    /// The others, the commonest first.
    pub missing: Vec<Missing>,
}

#[derive(Serialize)]
pub struct Missing {
    pub count: u64,
    pub example: String,
    pub cause: String,
}

pub fn run(isa: &'static Isa, files: &[PathBuf], options: &LiftOptions) -> Result<Results> {
    let of_file = |path: &PathBuf| {
        let mut forms = Forms::default();
        let count_run = |run: Vec<Decoded>, is_whole_section| {
            let is_code = is_whole_section || run.len() >= SHORTEST_RUN;
            run.into_iter()
                .filter(|_| is_code)
                .for_each(|decoded| forms.merge(Form { seeds: vec![keyed(isa, decoded)], count: 1 }));
        };
        read::decode_runs(isa, &system::read(path)?, count_run).with_context(|| path.display().to_string())?;
        Ok(forms)
    };
    let mut forms = Forms::default();
    files
        .par_iter()
        .map(of_file)
        .collect::<Result<Vec<Forms>>>()?
        .into_iter()
        .flat_map(|more| more.0.into_values())
        .for_each(|form| forms.merge(form));

    let to_run = forms.0.iter().filter(|(_, form)| form.seeds[0].role.has_effect());
    let mut origins = Lifter::new(isa, options)?
        .origins(&to_run.map(|(text, form)| (&**text, form.seeds.iter().collect())).collect())?;
    let (mut by_absent_extension, mut missing, mut n_guessed) = (BTreeMap::new(), Vec::new(), 0);
    for (text, Form { seeds, count }) in &forms.0 {
        let cause = match (seeds[0].role, origins.remove(&**text)) {
            (Role::Refused(reason), _) if !read::names_pointer_register(isa, &seeds[0]) => reason.to_owned(),
            (_, Some(Err(cause))) => cause.split(" (against").next().unwrap_or_default().to_owned(),
            (_, origin) => {
                n_guessed += if origin.is_none_or(|origin| origin == Ok(Origin::FirstGuess)) { *count } else { 0 };
                continue;
            }
        };
        match isa.lacks_extension(&cause) {
            true => *by_absent_extension.entry(cause).or_default() += count,
            false => missing.push(Missing { count: *count, example: seeds[0].text.clone(), cause }),
        }
    }
    missing.sort_by_key(|found| std::cmp::Reverse(found.count));
    let all: u64 = forms.0.values().map(|form| form.count).sum();
    let n_missing: u64 = missing.iter().map(|found| &found.count).chain(by_absent_extension.values()).sum();
    let share = |right: u64| Share { right: right as usize, of: all as usize };
    Ok(Results {
        format: FORMAT,
        isa: isa.name().into(),
        n_forms: forms.0.len(),
        translated: share(all - n_missing),
        first_guess: share(n_guessed),
        by_absent_extension,
        missing,
    })
}

/// One form may be refused with some registers and not with others, so those are counted apart.
fn keyed(isa: &'static Isa, mut decoded: Decoded) -> Decoded {
    if !decoded.role.has_effect() {
        decoded.form += &format!(" {:?} {}", decoded.role, read::names_pointer_register(isa, &decoded));
    }
    decoded
}
