//! Fills a candidate's holes with the constants and addresses that make it agree with the reference.

use std::collections::{BTreeMap, BTreeSet};

use super::machine::Domain;
use super::trials::{Trial, constants};
use super::world::{World, address_of};
use crate::effect::numbered;
use crate::typed::{Type, TypedFunction, Value};

const N_TRIALS: u64 = 60;
const MAX_ATTEMPTS: usize = 1500;
/// Divisors and factors, which leave no trace among the reference's constants.
const SMALL_NUMBERS: std::ops::RangeInclusive<i64> = -1..=32;
const ROUND_NUMBERS: [i64; 7] = [60, 64, 100, 255, 256, 1000, 1_000_000];
const NEAR_LOCALS: [i64; 4] = [-8, -4, 8, 16];

enum Filling {
    Number(i64),
    /// A global or a local as the reference names it, and an offset.
    Address(String, i64),
}

/// The candidate with no holes left. If it had any, it has passed some trials, and no more.
pub fn fill_holes(reference: &TypedFunction, mut candidate: TypedFunction) -> Option<TypedFunction> {
    let kind =
        |value: &Value| if let Value::Hole(ty, index) = *value { Some((index, ty == Type::Pointer)) } else { None };
    let holes = BTreeMap::from_iter(candidate.values().filter_map(kind));
    let Some(&last) = holes.keys().last() else { return Some(candidate) };
    let are_pointers: Vec<bool> = (0..=last).map(|index| holes.get(&index) != Some(&false)).collect();
    let named = constants(&[reference]);
    let (numbers, addresses) = (numbers(reference, &named), addresses(reference));
    let pools: Vec<&[Filling]> =
        are_pointers.iter().map(|&is_pointer| if is_pointer { &addresses[..] } else { &numbers }).collect();
    let mut trials: Vec<Trial> = (0..N_TRIALS).filter_map(|seed| Trial::new(reference, &named, seed, false)).collect();
    trials.sort_by_key(|trial| trial.expected.n_blocks_run);
    let mut passes = |fillings: &Vec<&Filling>| {
        let failed = trials.iter_mut().position(|trial| {
            trial.world.holes = fillings.iter().map(|filling| filling.bits(&trial.world)).collect();
            !trial.is_passed_by(&candidate)
        });
        // A trial that caught one filling will catch most.
        failed.inspect(|&index| trials[..=index].rotate_right(1)).is_none()
    };
    // The front of each pool is likeliest, so it is cut to a length that lets every hole have its turn.
    let n_numbers = are_pointers.iter().filter(|is_pointer| !**is_pointer).count().max(1);
    let length = ((MAX_ATTEMPTS as f64).powf(1.0 / n_numbers as f64)) as usize;
    let combinations = pools.iter().fold(vec![Vec::new()], |starts: Vec<Vec<&Filling>>, pool| {
        let extended =
            starts.iter().flat_map(|start| pool.iter().take(length).map(move |last| [&start[..], &[last]].concat()));
        extended.take(MAX_ATTEMPTS).collect()
    });
    let fillings = combinations.into_iter().find(&mut passes)?;
    for value in candidate.values_mut() {
        if let Value::Hole(ty, index) = *value {
            *value = match fillings[index] {
                Filling::Number(number) => Value::Constant(ty, *number as u64 as u128 & ty.held().mask()),
                Filling::Address(name, offset) => Value::Address(name.clone(), *offset),
            };
        }
    }
    Some(candidate)
}

impl Filling {
    fn bits(&self, world: &World) -> u128 {
        match self {
            Filling::Number(number) => (*number as u64).into(),
            Filling::Address(name, offset) => world.locate(name, *offset),
        }
    }
}

fn numbers(reference: &TypedFunction, named: &[u128]) -> Vec<Filling> {
    let is_address = |bits: &u128| {
        reference.values().any(|value| matches!(value, Value::Address(name, at) if address_of(name, *at) == *bits))
    };
    let exact: Vec<i64> = named.iter().filter(|bits| !is_address(bits)).map(|&bits| bits as i64).collect();
    let near = exact.iter().flat_map(|&number| [number.wrapping_add(1), number.wrapping_sub(1), !number]);
    let mut seen = BTreeSet::new();
    let all = exact.iter().copied().chain(near).chain(SMALL_NUMBERS).chain(ROUND_NUMBERS);
    all.filter(|&number| seen.insert(number)).map(Filling::Number).collect()
}

fn addresses(reference: &TypedFunction) -> Vec<Filling> {
    let all = reference
        .values()
        .filter_map(|value| if let Value::Address(name, offset) = value { Some((name, *offset)) } else { None });
    let mut named: Vec<(String, i64)> =
        BTreeSet::from_iter(all).into_iter().map(|(name, at)| (name.clone(), at)).collect();
    // The instructions need not name the very start of a local.
    let near = reference.locals().flat_map(|(local, offset)| NEAR_LOCALS.map(|step| (local.name(), offset + step)));
    near.for_each(|address| _ = numbered(&mut named, address));
    named.into_iter().map(|(name, offset)| Filling::Address(name, offset)).collect()
}
