//! The function unit: the model's typed function takes the place of a lifted one wherever the two compare alike.

pub mod guesser;
pub mod judge;
mod probes;
mod published;
mod source_ir;
mod subjects;
#[cfg(test)]
mod tests;

use std::fmt;

use anyhow::Result;
use cranelift_entity::PrimaryMap;
use serde::Serialize;

pub use source_ir::SourceIr;
pub use subjects::listing;

use crate::compare::{Verdict, compare};
use crate::emit::Candidate;
use crate::ir::{FunctionId, Module};
use crate::read::{Lister, Listing};
use guesser::{Guess, Guesser};
pub use probes::Probes;

const TOO_LONG: &str = "it is longer than the model can read";

/// Where a function's IR came from, under [`Unit::Function`](crate::Unit::Function).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "from", content = "cause", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Standing {
    /// It is the model's, and Z3 proved it equal to the function's instructions.
    Proved,
    /// It is put together from the instructions, for this reason.
    Instructions(&'static str),
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Standing::Proved => f.write_str("the model's, proved"),
            Standing::Instructions(cause) => write!(f, "from its instructions: {cause}"),
        }
    }
}

impl From<Verdict> for Standing {
    fn from(verdict: Verdict) -> Standing {
        match verdict {
            Verdict::Proved => Standing::Proved,
            Verdict::Undecided => Standing::Instructions("the proof was not finished"),
            Verdict::Differs => Standing::Instructions("no guess does the same"),
        }
    }
}

/// A listing for each function, or why it keeps its instructions.
type Listings = PrimaryMap<FunctionId, Result<Listing, &'static str>>;

pub fn listings(module: &Module, lister: &Lister) -> Listings {
    module.functions.keys().map(|function| listing(module, lister, function)).collect()
}

/// Returns each function's standing, and the typed functions that were accepted. Without `gamma` nothing is repaired.
pub fn choose<'a>(
    module: &Module,
    listings: &'a Listings,
    guesser: &Guesser,
    gamma: Option<f32>,
) -> Result<(PrimaryMap<FunctionId, Standing>, Vec<Candidate<'a>>)> {
    let mut standings: PrimaryMap<FunctionId, Standing> =
        listings.values().map(|listing| Standing::Instructions(listing.as_ref().err().unwrap_or(&TOO_LONG))).collect();
    let listed = listings.iter().filter_map(|(index, listing)| Some((index, listing.as_ref().ok()?)));
    let mut subjects: Vec<(FunctionId, &Listing)> = listed.filter(|(_, listing)| guesser.might_read(listing)).collect();
    // Decoding is the slow part, so it is spared the functions that no guess could be compared with.
    let mut obstacles = judge::obstacles(module, &subjects)?.into_iter();
    subjects.retain(|&(index, _)| {
        obstacles.next().flatten().inspect(|cause| standings[index] = Standing::Instructions(cause)).is_none()
    });

    let (mut open, mut accepted): (Vec<Vec<Guess>>, _) = (Vec::new(), Vec::new());
    for (&(index, _), guesses) in subjects.iter().zip(guesser.guess(module, &subjects)) {
        open.extend(guesses.inspect(|_| standings[index] = Verdict::Differs.into()));
    }
    for repair in [None].into_iter().chain(gamma.map(Some)) {
        let groups = match repair {
            None => open.iter().map(|guesses| guesses.iter().filter_map(Guess::finished).collect()).collect(),
            Some(gamma) => judge::repair(module, &open, gamma)?
                .into_iter()
                .map(|repaired| repaired.into_iter().flatten().collect())
                .collect::<Vec<Vec<_>>>(),
        };
        let mut is_settled = Vec::new();
        for (found, group) in judge::examine(module, &groups, |_, pairs| best(pairs))?.into_iter().zip(groups) {
            let found = found.unwrap_or(Some((Verdict::Undecided, 0))).filter(|found| found.0 != Verdict::Differs);
            if let Some((verdict, position)) = found {
                standings[group[position].index] = verdict.into();
                accepted.extend(verdict.is_accepted().then(|| group[position].clone()));
            }
            is_settled.push(found.is_some_and(|found| found.0.is_accepted()));
        }
        open = open
            .into_iter()
            .zip(is_settled)
            .filter_map(|(guesses, is_settled)| (!is_settled).then_some(guesses))
            .collect();
    }
    Ok((standings, accepted))
}

/// The first that is accepted, or else the one that came closest, with its position.
pub fn best(pairs: &[Option<Probes>]) -> Option<(Verdict, usize)> {
    let mut closest = None;
    for (position, pair) in pairs.iter().enumerate() {
        let Some(pair) = pair else { continue };
        let found = (compare(&pair.reference, &pair.candidate), position);
        if found.0.is_accepted() {
            return Some(found);
        }
        closest = closest.into_iter().chain([found]).min();
    }
    closest
}
