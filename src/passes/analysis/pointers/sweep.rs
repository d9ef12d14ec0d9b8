//! Recognises a sweep of memory: words are loaded through a pointer that runs towards an unrelated address.

use std::collections::BTreeSet;

use super::link::Holder;

/// What one function does, in any order.
#[derive(Default)]
pub struct Sweep {
    pub loading_words: BTreeSet<Holder>,
    /// These are compared with an unrelated address, or taken from one.
    pub measured: BTreeSet<Holder>,
    /// From which holder to which the moving pointer goes.
    pub copies: BTreeSet<(Holder, Holder)>,
}

impl Sweep {
    pub fn is_whole(&self) -> bool {
        let (mut pending, mut tied) = (Vec::from_iter(self.measured.iter().copied()), BTreeSet::new());
        while let Some(holder) = pending.pop() {
            if tied.insert(holder) {
                let both_ways = self.copies.iter().flat_map(|&(from, to)| [(from, to), (to, from)]);
                pending.extend(both_ways.filter(|&(one, _)| one == holder).map(|(_, other)| other));
            }
        }
        !tied.is_disjoint(&self.loading_words)
    }
}
