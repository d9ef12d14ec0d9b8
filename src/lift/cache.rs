//! The user's cache of what has passed the check: an effect for each form, and single instructions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::translation::Translation;
use crate::check;
use crate::effect::Effect;
use crate::isa::Isa;
use crate::model::Checkpoint;
use crate::read::Decoded;
use crate::system::Cached;

/// Past this, a shelf starts afresh, so that reading it stays quick.
const MOST_ENTRIES: usize = 400_000;

#[derive(Default)]
pub struct Cache {
    /// By form, or by [`extent`] of one.
    pub forms: Shelf<Translation>,
    /// By [`fingerprint`]: how many runs of an instruction an effect has agreed with.
    pub instructions: Shelf<usize>,
    /// By [`exception`]: the effects of instructions that their form has none for.
    pub exceptions: Shelf<Translation>,
}

/// Its file is read once, and what is new is added as it is dropped.
pub struct Shelf<T: Entry> {
    file: Cached,
    known: OnceLock<BTreeMap<String, T>>,
    fresh: Mutex<BTreeMap<String, T>>,
}

pub trait Entry: Clone + DeserializeOwned + Serialize {}

impl<T: Clone + DeserializeOwned + Serialize> Entry for T {}

impl Cache {
    pub fn of(isa: &Isa, checkpoint: &Checkpoint) -> Cache {
        let model = checkpoint.identity(isa.name());
        let inputs = [model.as_bytes(), isa.source.as_bytes(), &check::VERSION.to_le_bytes()];
        let file = |stem: &str| Cached::new(&format!("{stem}-{}", isa.name()), &inputs);
        Cache {
            forms: Shelf::at(file("effects")),
            instructions: Shelf::at(file("instructions")),
            exceptions: Shelf::at(file("exceptions")),
        }
    }
}

/// Names how much of their form a check of `seeds` sees. That is only a part, if each of them ties two operands.
pub fn extent(seeds: &[&Decoded]) -> String {
    let form = &seeds[0].form;
    if seeds.iter().any(|seed| seed.slots().len() == seed.registers.len()) {
        return form.clone();
    }
    format!("{form} tied {:?}", BTreeSet::from_iter(seeds.iter().map(|seed| seed.ties())))
}

/// `relocated` has a bit for each immediate that stands for an address.
pub fn exception(bytes: &[u8], relocated: u32) -> String {
    format!("{} {relocated}", hex::encode(bytes))
}

pub fn fingerprint(instruction: &Decoded, effect: &Effect) -> String {
    let digest = Sha256::digest(format!("{} {effect}", hex::encode(&instruction.bytes)));
    hex::encode(&digest[..12])
}

impl<T: Entry> Shelf<T> {
    fn at(file: Cached) -> Self {
        Shelf { file, known: OnceLock::new(), fresh: Mutex::default() }
    }

    pub fn get(&self, key: &str) -> Option<T> {
        let fresh = self.fresh.lock().expect("adding does not panic").get(key).cloned();
        fresh.or_else(|| self.known.get_or_init(|| self.read()).get(key).cloned())
    }

    pub fn add(&self, fresh: BTreeMap<String, T>) {
        self.fresh.lock().expect("adding does not panic").extend(fresh);
    }

    fn read(&self) -> BTreeMap<String, T> {
        self.file.read().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }
}

impl<T: Entry> Default for Shelf<T> {
    fn default() -> Self {
        Shelf::at(Cached::default())
    }
}

impl<T: Entry> Drop for Shelf<T> {
    /// Runs that add at once take turns, and a reader never sees half a file.
    fn drop(&mut self) {
        let fresh = self.fresh.get_mut().map(std::mem::take).unwrap_or_default();
        if fresh.is_empty() {
            return;
        }
        let _turn = self.file.lock();
        let mut entries = self.read();
        if entries.len() > MOST_ENTRIES {
            entries.clear();
        }
        entries.extend(fresh);
        let _ = serde_json::to_vec(&entries).map(|bytes| self.file.write(&bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::decode;

    #[test]
    fn a_check_of_tied_operands_does_not_stand_for_the_whole_form() {
        let arm = Isa::named("arm").unwrap();
        let add = |[to, a, b]: [u32; 3]| decode(arm, &(0x8b00_0000 | b << 16 | a << 5 | to).to_le_bytes()).unwrap();
        let [apart, tied, tied_alike, tied_otherwise] = [[0, 1, 2], [0, 0, 1], [5, 5, 3], [0, 1, 1]].map(add);
        assert_eq!(extent(&[&tied, &apart]), apart.form);
        assert_ne!(extent(&[&tied, &tied_otherwise]), apart.form);
        assert_eq!(extent(&[&tied]), extent(&[&tied_alike]));
        assert_ne!(extent(&[&tied]), extent(&[&tied_otherwise]));
    }

    #[test]
    fn writers_at_once_lose_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let shelf = || Shelf::<usize>::at(Cached::at(folder.path().join("shelf")));
        std::thread::scope(|scope| {
            for writer in 0..8 {
                scope.spawn(move || (0..10).for_each(|n| shelf().add([(format!("{writer} {n}"), n)].into())));
            }
        });
        assert_eq!(shelf().read().len(), 80);
    }
}
