//! Brings candidates before the comparison: many to a module, and one function's to a child process.

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::guesser::Guess;
use super::probes::{self, Probes};
use crate::compare::{Filling, fill_holes, isolated};
use crate::emit::Candidate;
use crate::ir::{FunctionId, Module};
use crate::read::Listing;
use crate::typed::{Parser, Type, Value};

/// Each module repeats the program's data, so it pays to share one.
const FUNCTIONS_PER_MODULE: usize = 16;

/// A sketch, by its position, and what goes in its holes.
type Repair = (usize, Vec<Filling>);

/// For each function, why no candidate could be compared with it.
pub fn obstacles(module: &Module, subjects: &[(FunctionId, &Listing)]) -> Result<Vec<Option<&'static str>>> {
    let try_some = |subjects: &[(FunctionId, &Listing)]| {
        let empty = |&(index, listing): &(FunctionId, _)| Candidate {
            index,
            listing,
            function: Parser::parse("ret.void", &listing.legend).expect("it is a function"),
        };
        let candidates: Vec<Candidate> = subjects.iter().map(empty).collect();
        Ok(probes::of(module, &candidates.iter().collect::<Vec<_>>())?.into_iter().map(Result::err).collect::<Vec<_>>())
    };
    Ok(subjects.par_chunks(4 * FUNCTIONS_PER_MODULE).map(try_some).collect::<Result<Vec<_>>>()?.concat())
}

/// Runs `work` on each group's pairs, with the group's position. `None` where the child failed.
pub fn examine<T: Serialize + DeserializeOwned + Send>(
    module: &Module,
    groups: &[Vec<Candidate>],
    work: impl Fn(usize, &[Option<Probes>]) -> T + Sync,
) -> Result<Vec<Option<T>>> {
    let examine_some = |(chunk, groups): (usize, &[Vec<Candidate>])| {
        let candidates: Vec<&Candidate> = groups.iter().flatten().collect();
        let mut pairs = if candidates.is_empty() { Vec::new() } else { probes::of(module, &candidates)? }
            .into_iter()
            .map(Result::ok);
        let examine_one = |(group, position): (&Vec<Candidate>, usize)| match &pairs
            .by_ref()
            .take(group.len())
            .collect::<Vec<_>>()[..]
        {
            [] => Some(work(position, &[])),
            own => isolated(|| work(position, own)),
        };
        Ok(groups.iter().zip(chunk * FUNCTIONS_PER_MODULE..).map(examine_one).collect::<Vec<_>>())
    };
    let all = groups.par_chunks(FUNCTIONS_PER_MODULE).enumerate().map(examine_some).collect::<Result<Vec<_>>>()?;
    Ok(all.into_iter().flatten().collect())
}

/// For each guess, its first sketch whose holes could be filled. The result is yet to be compared.
pub fn repair<'a>(module: &Module, guesses: &[Vec<Guess<'a>>], gamma: f32) -> Result<Vec<Vec<Option<Candidate<'a>>>>> {
    let sketches_of = |guesses: &Vec<Guess<'a>>| {
        let ranked = guesses
            .iter()
            .enumerate()
            .flat_map(|(rank, guess)| guess.sketches(gamma).into_iter().map(move |sketch| (rank, sketch)));
        ranked.unzip()
    };
    let (ranks, sketches): (Vec<Vec<usize>>, Vec<Vec<Candidate>>) = guesses.par_iter().map(sketches_of).unzip();
    let fill = |group: usize, pairs: &[Option<Probes>]| {
        let fill_one = |at: usize| {
            let Probes { reference, candidate, .. } = pairs[at].as_ref()?;
            Some((at, fill_holes(reference, candidate, &hole_kinds(&sketches[group][at]))?))
        };
        let first = |rank: usize| (0..pairs.len()).filter(|&at| ranks[group][at] == rank).find_map(fill_one);
        (0..guesses[group].len()).map(first).collect::<Vec<_>>()
    };
    let filled = |(found, sketches): (Option<Vec<Option<Repair>>>, &Vec<Candidate<'a>>)| {
        found
            .into_iter()
            .flatten()
            .map(|found| found.map(|(at, fillings)| filled(sketches[at].clone(), &fillings)))
            .collect()
    };
    Ok(examine(module, &sketches, fill)?.into_iter().zip(&sketches).map(filled).collect())
}

/// Whether each hole is a pointer.
fn hole_kinds(sketch: &Candidate) -> Vec<bool> {
    let holes = sketch.function.values().filter_map(|value| {
        if let Value::Hole(ty, index) = value { Some((index, *ty == Type::Pointer)) } else { None }
    });
    std::collections::BTreeMap::from_iter(holes).into_values().collect()
}

fn filled<'a>(mut sketch: Candidate<'a>, fillings: &[Filling]) -> Candidate<'a> {
    for value in sketch.function.values_mut() {
        if let Value::Hole(ty, index) = *value {
            *value = match &fillings[index] {
                Filling::Number(number) => Value::Constant(ty, *number as u64 as u128 & ty.held().mask()),
                Filling::Address(name, offset) => Value::Address(format!("@{name}"), *offset),
            };
        }
    }
    sketch
}
