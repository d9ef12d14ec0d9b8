//! Adds up the measured functions, by origin, ISA and length.

use std::collections::BTreeMap;

use serde::Serialize;

use super::faults::Caught;
use crate::eval::{FORMAT, Share};
use crate::train::rows::Origin;

const LENGTHS: [(usize, usize); 3] = [(1, 30), (31, 100), (101, usize::MAX)];

#[derive(Default, Serialize)]
pub struct Measured {
    pub name: String,
    pub n_instructions: usize,
    /// Spellings of the instruction unit's IR, the model's first guess, and the source's own IR.
    pub draft: Option<String>,
    pub guess: Option<String>,
    pub truth: Option<String>,
    /// The rank of the first guess that gives the right outputs, as it is and after a repair.
    pub first_right: Option<usize>,
    pub first_right_with_sketch: Option<usize>,
    /// Whether a lift would use the model's IR.
    pub is_accepted: bool,
    /// If so, its size over the draft's, and if not, why not.
    pub size: Option<f64>,
    pub guesses_rejected: Option<String>,
    /// Why the comparison did not accept the true IR.
    pub truth_rejected: Option<String>,
    /// Why the instruction unit refused it.
    pub refusal: Option<String>,
    pub faults: Caught,
}

#[derive(Serialize)]
pub struct Results {
    format: u32,
    pub groups: Vec<Group>,
    /// Why the true IR of real functions was not accepted, with how often.
    pub rejections: BTreeMap<String, usize>,
    /// The planted faults that were caught.
    pub faults: Share,
    pub faults_in_loops: Share,
    sets: Vec<Set>,
}

#[derive(Serialize)]
pub struct Set {
    pub isa: String,
    pub origin: Origin,
    pub functions: Vec<Measured>,
}

#[derive(Serialize)]
pub struct Group {
    pub origin: Origin,
    /// `all`, an ISA, a range of instructions, or both.
    pub part: String,
    pub verifies: Share,
    pub top_1: Share,
    pub top_5: Share,
    pub top_1_with_sketch: Share,
    pub top_5_with_sketch: Share,
    /// The mean over the words of the first guess and the truth; 0 where either is missing.
    pub edit_similarity: f64,
    pub accepted: Share,
    /// Of those that are accepted: the geometric mean of their sizes, and how many are shorter than their drafts.
    pub size: Option<f64>,
    pub shorter: Share,
    pub truth_accepted: Share,
}

impl Results {
    pub fn new(sets: Vec<Set>) -> Results {
        let of = |origin: Origin| sets.iter().filter(move |set| set.origin == origin);
        let mut groups = Vec::new();
        for origin in [Origin::Generated, Origin::UnseenTemplate, Origin::Real, Origin::Suite] {
            let all = || of(origin).flat_map(|set| &set.functions);
            groups.push(Group::new(origin, "all".into(), all().collect()));
            groups.extend(of(origin).map(|set| Group::new(origin, set.isa.clone(), set.functions.iter().collect())));
            for (least, most) in LENGTHS {
                let part = if most == usize::MAX { format!("{least} or more") } else { format!("{least} to {most}") };
                let fits = |found: &&Measured| (least..=most).contains(&found.n_instructions);
                groups.push(Group::new(origin, part.clone(), all().filter(fits).collect()));
                let of_isa = |set: &Set| {
                    Group::new(origin, format!("{}, {part}", set.isa), set.functions.iter().filter(fits).collect())
                };
                groups.extend(of(origin).filter(|_| origin == Origin::Real).map(of_isa));
            }
        }
        groups.retain(|group| group.verifies.of > 0);
        let (real, mut rejections) = (|| of(Origin::Real).flat_map(|set| &set.functions), BTreeMap::new());
        real()
            .filter_map(|found| found.truth_rejected.clone())
            .for_each(|cause| *rejections.entry(cause).or_default() += 1);
        let caught = || sets.iter().flat_map(|set| &set.functions).map(|found| found.faults);
        let faults = caught().flat_map(|caught| [caught.in_loops, caught.elsewhere]).sum();
        let faults_in_loops = caught().map(|caught| caught.in_loops).sum();
        Results { format: FORMAT, groups, rejections, faults, faults_in_loops, sets }
    }
}

impl Group {
    fn new(origin: Origin, part: String, functions: Vec<&Measured>) -> Group {
        let share = |holds: fn(&Measured) -> bool| functions.iter().map(|found| holds(found)).collect();
        let sizes: Vec<f64> = functions.iter().filter_map(|found| found.size).collect();
        Group {
            origin,
            part,
            verifies: share(|found| found.guess.is_some()),
            top_1: share(|found| found.first_right == Some(0)),
            top_5: share(|found| found.first_right.is_some_and(|rank| rank < 5)),
            top_1_with_sketch: share(|found| found.first_right_with_sketch == Some(0)),
            top_5_with_sketch: share(|found| found.first_right_with_sketch.is_some_and(|rank| rank < 5)),
            edit_similarity: functions.iter().map(|found| similarity(found).unwrap_or(0.0)).sum::<f64>()
                / functions.len().max(1) as f64,
            accepted: share(|found| found.is_accepted),
            size: (!sizes.is_empty())
                .then(|| (sizes.iter().map(|size| size.ln()).sum::<f64>() / sizes.len() as f64).exp()),
            shorter: sizes.iter().map(|&size| size < 1.0).collect(),
            truth_accepted: share(|found| found.truth_rejected.is_none()),
        }
    }
}

fn similarity(found: &Measured) -> Option<f64> {
    let [guess, truth] = [found.guess.as_ref()?, found.truth.as_ref()?].map(|text| text.split(' ').collect::<Vec<_>>());
    Some(1.0 - strsim::generic_levenshtein(&guess, &truth) as f64 / guess.len().max(truth.len()) as f64)
}
