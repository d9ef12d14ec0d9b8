//! Finds the forms that compilers could have written but did not, by flipping bits in those they did.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::forms::{Form, Forms};
use crate::check::mutate;
use crate::isa::Isa;
use crate::train::pairs::outline;

const GENERATIONS: u64 = 3;
/// A family gets up to three times as many literal variants as compilers wrote, within these bounds.
const FAMILY_SIZES: (usize, usize) = (3, 128);
/// Literals below this are tried whatever compilers wrote.
const LEAST_LITERAL_BOUND: u64 = 8;

/// What compiled code says about which mutants are worth having.
#[derive(Default)]
struct Habits {
    /// Operands that no compiler wrote for any mnemonic are mostly stray prefixes.
    operands: Option<FxHashSet<String>>,
    /// By mnemonic. Larger literals only set bits that the instruction ignores.
    literal_bounds: FxHashMap<String, u64>,
    /// How many more forms each family may have.
    room: FxHashMap<(String, String), usize>,
}

impl Forms {
    /// Adds up to `limit` new forms. Those nearest to the most compiled forms come first: they fill
    /// the gaps in families that compilers use.
    pub fn mutate(&mut self, isa: &'static Isa, seed: u64, limit: usize) {
        let (mut habits, full) = (Habits::of(self), self.0.len().saturating_add(limit));
        let mut parents: Vec<String> = self.0.keys().cloned().collect();
        // With no prefixes to stray, a last generation may have operands that no compiler wrote.
        let n_generations = GENERATIONS + u64::from(isa.description.syntax.prefix.is_none());
        for generation in 0..n_generations {
            if self.0.len() == full {
                break;
            }
            if generation == GENERATIONS {
                (habits.operands, parents) = (None, self.0.keys().cloned().collect());
            }
            let nearby = |(parent, index): (&String, u64)| {
                self.neighbours(isa, &self.0[parent], SmallRng::seed_from_u64(seed ^ generation << 60 ^ index << 32))
            };
            let mut neighbours = Forms::default();
            for chunk in parents.iter().zip(0..).collect::<Vec<_>>().chunks(256) {
                let found: Vec<Forms> = chunk.par_iter().copied().map(nearby).collect();
                found.into_iter().flat_map(|forms| forms.0.into_values()).for_each(|form| neighbours.merge(form));
            }
            let mut ranked: Vec<Form> = neighbours.0.into_values().collect();
            ranked.sort_by_key(|form| std::cmp::Reverse(form.count));
            ranked.retain(|form| habits.admit(form));
            ranked.truncate(full - self.0.len());
            parents = ranked.iter().map(|form| form.seeds[0].form.clone()).collect();
            ranked.into_iter().for_each(|form| self.merge(Form { count: 0, ..form }));
        }
    }

    /// The new forms a bit or two away from `form`, each with a count that says how common `form` is.
    fn neighbours(&self, isa: &'static Isa, form: &Form, mut rng: SmallRng) -> Forms {
        let mut nearby = Forms::default();
        for parent in form.seeds.iter().take(if form.count > 0 { 2 } else { 1 }) {
            let n_bits = 8 * parent.bytes.len();
            for bit in 0..n_bits {
                for flips in [vec![bit], vec![bit, rng.random_range(0..n_bits)]] {
                    let mutant =
                        mutate(&mut rng, isa, parent, &flips).filter(|mutant| !self.0.contains_key(&mutant.form));
                    mutant.into_iter().for_each(|mutant| nearby.add(mutant, 0));
                }
            }
        }
        nearby.0.values_mut().for_each(|nearby| nearby.count = u64::from(form.count.max(1).ilog2()) + 1);
        nearby
    }
}

impl Habits {
    fn of(compiled: &Forms) -> Habits {
        let mut habits = Habits::default();
        for (text, form) in &compiled.0 {
            let (mnemonic, operands) = outline(text);
            let bound = habits.literal_bounds.entry(mnemonic.clone()).or_insert(LEAST_LITERAL_BOUND);
            for literal in &form.seeds[0].literals {
                *bound = literal.saturating_add(1).checked_next_power_of_two().unwrap_or(u64::MAX).max(*bound);
            }
            habits.operands.get_or_insert_default().insert(operands.clone());
            let room = habits.room.entry((mnemonic, operands)).or_default();
            *room = (*room + 3).min(FAMILY_SIZES.1);
        }
        habits
    }

    fn admit(&mut self, form: &Form) -> bool {
        let family = outline(&form.seeds[0].form);
        let bound = self.literal_bounds.get(&family.0).copied().unwrap_or(LEAST_LITERAL_BOUND);
        let is_unusual = self.operands.as_ref().is_some_and(|usual| !usual.contains(&family.1));
        if is_unusual || form.seeds[0].literals.iter().any(|&literal| literal >= bound) {
            return false;
        }
        let room = self.room.entry(family).or_insert(FAMILY_SIZES.0);
        room.checked_sub(1).map(|left| *room = left).is_some()
    }
}
