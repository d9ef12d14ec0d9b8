//! Memory as terms. An address is a *base* and a constant, so that most questions about two addresses need no solver.
//!
//! What a byte held when its epoch began is an unknown of its own for each base. So the proof does not use that two
//! addresses with different bases have the same contents where they happen to be equal. That allows more cases, never fewer.

use rustc_hash::FxHashMap;
use z3::ast::{Ast, BV, Bool};

use super::machine::Access;
use crate::effect::bits::{join, number};

/// The number of a base, and how far from it.
pub type Place = (usize, u64);

#[derive(Clone, Default)]
pub struct Memory {
    bases: Vec<BV>,
    places: FxHashMap<BV, Place>,
    /// For the bases that have been proved to lie at a fixed distance from another, the latest such place.
    moved: FxHashMap<usize, Place>,
}

impl Memory {
    pub fn place(&mut self, address: &BV) -> Place {
        if !self.places.contains_key(address) {
            let distance = |(base, start): (usize, &BV)| Some((base, address.bvsub(start).simplify().as_u64()?));
            let found = self.bases.iter().enumerate().find_map(distance);
            self.places.insert(address.clone(), found.unwrap_or((self.bases.len(), 0)));
            self.bases.extend(found.is_none().then(|| address.clone()));
        }
        self.places[address]
    }

    /// Notes that `own` is `other`, and so what else with its base is.
    pub fn identify(&mut self, own: Place, other: Place) {
        self.moved.insert(own.0, (other.0, other.1.wrapping_sub(own.1)));
    }

    /// `place` by another base, if there is one.
    pub fn identified(&self, (base, offset): Place) -> Option<Place> {
        self.moved.get(&base).map(|start| (start.0, start.1.wrapping_add(offset)))
    }

    pub fn address(&mut self, place @ (base, offset): Place) -> BV {
        let address = self.bases[base].bvadd(number(offset.into(), 64)).simplify();
        self.places.insert(address.clone(), place);
        address
    }

    pub fn bytes(&mut self, accesses: &[Access<BV>]) -> Vec<Place> {
        accesses.iter().flat_map(|access| span(self.place(&access.address), access.bytes)).collect()
    }

    /// A value as `writes` leave it.
    pub fn contents(&mut self, epoch: usize, writes: &[Access<BV>], start: Place, bytes: u32) -> BV {
        let written: Vec<(Place, BV)> = writes
            .iter()
            .flat_map(|write| {
                span(self.place(&write.address), write.bytes)
                    .zip(0..)
                    .map(|(place, at)| (place, write.value.extract(8 * at + 7, 8 * at)))
            })
            .collect();
        let byte = |own @ (base, offset): Place| {
            let latest = written.iter().rposition(|write| write.0 == own);
            let first = latest.map_or_else(
                || BV::new_const(format!("memory {epoch} {base} {offset}"), 8),
                |at| written[at].1.clone(),
            );
            let others = written[latest.unwrap_or(0)..].iter().filter(|write| write.0.0 != base);
            others.fold(first, |older, (place, value)| self.are_same(own, *place).ite(value, &older))
        };
        join(&span(start, bytes).map(byte).collect::<Vec<_>>()).simplify()
    }

    /// Whether one of `own` is none of `others`.
    pub fn strays(&self, own: &[Place], others: &[Place]) -> Bool {
        let is_outside = |&byte: &Place| {
            let rivals = others.iter().filter(|other| other.0 != byte.0);
            Bool::or(&rivals.map(|&other| self.are_same(byte, other)).collect::<Vec<_>>()).not()
        };
        Bool::or(&own.iter().filter(|byte| !others.contains(byte)).map(is_outside).collect::<Vec<_>>())
    }

    fn are_same(&self, a: Place, b: Place) -> Bool {
        let (a, b) = (a.min(b), a.max(b));
        self.bases[a.0].bvsub(&self.bases[b.0]).eq(number(b.1.wrapping_sub(a.1).into(), 64))
    }
}

pub fn span((base, offset): Place, bytes: u32) -> impl Iterator<Item = Place> {
    (0..bytes).map(move |at| (base, offset.wrapping_add(at.into())))
}
