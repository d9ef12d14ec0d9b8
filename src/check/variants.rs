//! Other instructions of the same form, found by mutating encodings.

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use super::layout::{Access, EDGES};
use super::run::Subject;
use super::state::PAGE;
use crate::isa::{Isa, SlotSet};
use crate::read::{Decoded, decode};

/// Flips `bits` of an encoding. Random bytes follow it, in case the instruction grows.
pub fn mutate(rng: &mut SmallRng, isa: &'static Isa, parent: &Decoded, bits: &[usize]) -> Option<Decoded> {
    let mut bytes = parent.bytes.clone();
    bytes.extend(rng.random::<[u8; 8]>());
    bits.iter().for_each(|bit| bytes[bit / 8] ^= 1 << (bit % 8));
    let mutant = decode(isa, &bytes).filter(|mutant| mutant.role.has_effect())?;
    Some(if parent.pinned == 0 { mutant } else { mutant.pin(isa, parent.pinned) })
}

/// Up to `count` instructions of the form of `seeds`, with a spread of registers and immediates.
pub fn variants(rng: &mut SmallRng, isa: &'static Isa, seeds: &[&Decoded], count: usize) -> Vec<Decoded> {
    // Short encodings often tie two operands together, and no mutation unties them.
    let untied = seeds.iter().max_by_key(|seed| seed.slots().len());
    let mut found: Vec<Decoded> = seeds.choose_multiple(rng, count / 4).map(|&seed| seed.clone()).collect();
    found.extend(
        untied
            .filter(|seed| found.iter().all(|known| known.slots().len() < seed.slots().len()))
            .map(|&seed| seed.clone()),
    );
    let mut free_bits: Vec<Option<Vec<usize>>> = Vec::new();
    let same_form = |mutant: &Decoded| mutant.form == seeds[0].form;
    for _ in 0..8 * count {
        let parent = found.choose(rng).expect("there is a seed").clone();
        let length = parent.bytes.len();
        free_bits.resize(free_bits.len().max(length + 1), None);
        let free = free_bits[length].get_or_insert_with(|| {
            // A bit that changes nothing in the text is reserved, and machines may mind it.
            let is_variant = |mutant: Decoded| same_form(&mutant) && mutant.text != parent.text;
            (0..8 * length).filter(|&bit| mutate(rng, isa, &parent, &[bit]).is_some_and(is_variant)).collect()
        });
        // A stretch of the free bits is cleared, set or scrambled: a field's edge values matter most.
        let (start, style) = (rng.random_range(0..=free.len()), rng.random_range(0..4));
        let stretch =
            &free[start.saturating_sub(rng.random_range(1..40))..(start + rng.random_range(0..8)).min(free.len())];
        let is_set = |bit: usize| parent.bytes[bit / 8] >> (bit % 8) & 1 == 1;
        let flips =
            stretch.iter().copied().filter(|&bit| if style < 2 { is_set(bit) != (style == 1) } else { rng.random() });
        let flips: Vec<usize> = flips.collect();
        let mutant = mutate(rng, isa, &parent, &flips).filter(same_form);
        found.extend(mutant.filter(|mutant| found.iter().all(|known| known.bytes != mutant.bytes)));
        if found.len() == 3 * count {
            break;
        }
    }
    // Operands that alias, or are the stack pointer, would hide what the form does in general.
    let is_general = |variant: &Decoded| {
        let others = variant.slots() - SlotSet::of(isa.abi.stack_pointer);
        others.len() == variant.registers.len()
    };
    let most_distinct = found.iter().map(|variant| variant.slots().len()).max();
    if found.iter().any(is_general) {
        found.retain(is_general);
    } else {
        found.retain(|variant| Some(variant.slots().len()) == most_distinct);
    }
    // Random flips seldom give 1, which shifts treat apart.
    let ones: Vec<Decoded> =
        (0..found[0].immediates.len()).filter_map(|index| with_immediate(rng, isa, &found[0], index, 1)).collect();
    found.splice(1..1, ones);
    // New immediates tell more than new registers.
    let is_repeat: Vec<bool> =
        (0..found.len()).map(|i| found[..i].iter().any(|v| v.immediates == found[i].immediates)).collect();
    let mut ranked: Vec<(bool, Decoded)> = is_repeat.into_iter().zip(found).collect();
    ranked.sort_by_key(|(is_repeat, _)| *is_repeat);
    let n_novel = ranked.iter().filter(|(is_repeat, _)| !is_repeat).count();
    ranked.into_iter().take(n_novel.clamp(8, count)).map(|(_, variant)| variant).collect()
}

/// `subject` with its absolute address at each distance from the end of its page. No state can aim such an access.
pub fn at_page_edges(rng: &mut SmallRng, isa: &'static Isa, subject: &Subject) -> Vec<Decoded> {
    let mut found = Vec::new();
    for address in subject.layout.accesses.iter().filter_map(Access::absolute_address) {
        let Some(index) = subject.instruction.immediates.iter().position(|&value| value == address) else { continue };
        let targets = EDGES.map(|edge| (address & !(PAGE - 1)) + (PAGE - edge));
        found.extend(targets.into_iter().filter_map(|to| with_immediate(rng, isa, &subject.instruction, index, to)));
    }
    found
}

/// `parent` with `value` for the immediate at `index`.
pub fn with_immediate(
    rng: &mut SmallRng,
    isa: &'static Isa,
    parent: &Decoded,
    index: usize,
    value: u64,
) -> Option<Decoded> {
    let distance = |variant: &Decoded| (variant.immediates[index] ^ value).count_ones();
    let nearest = (0..8 * parent.bytes.len()).fold(parent.clone(), |nearest, bit| {
        let is_nearer = |mutant: &Decoded| {
            (&mutant.form, &mutant.registers, mutant.bytes.len())
                == (&parent.form, &parent.registers, parent.bytes.len())
                && distance(mutant) < distance(&nearest)
        };
        mutate(rng, isa, &nearest, &[bit]).filter(is_nearer).unwrap_or(nearest)
    });
    (distance(&nearest) == 0).then_some(nearest)
}
