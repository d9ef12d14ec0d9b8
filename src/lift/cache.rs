//! The user's cache of what has passed the check: an effect for each form, and single instructions.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::translate::Translation;
use crate::effect::Effect;
use crate::isa::Isa;
use crate::model::Checkpoint;
use crate::read::Decoded;
use crate::{check, system};

/// Past this, a shelf starts afresh, so that reading it stays quick.
const MOST_ENTRIES: usize = 400_000;

#[derive(Default)]
pub struct Cache {
    /// By form.
    pub forms: Shelf<Translation>,
    /// By [`fingerprint`]: how many runs of an instruction an effect has agreed with.
    pub instructions: Shelf<usize>,
}

/// One file of the cache. If it is missing, damaged or cannot be written, that only costs time.
pub struct Shelf<T> {
    path: Option<PathBuf>,
    entry: std::marker::PhantomData<T>,
}

impl Cache {
    pub fn of(isa: &Isa, checkpoint: &Checkpoint) -> Cache {
        let model = checkpoint.identity(isa.name());
        let inputs = [model.as_bytes(), isa.source.as_bytes(), &check::VERSION.to_le_bytes()];
        let file = |stem: &str| system::cache_file(&format!("{stem}-{}", isa.name()), &inputs);
        Cache { forms: Shelf::at(file("effects")), instructions: Shelf::at(file("instructions")) }
    }
}

pub fn fingerprint(instruction: &Decoded, effect: &Effect) -> String {
    let digest = Sha256::digest(format!("{} {effect}", hex::encode(&instruction.bytes)));
    hex::encode(&digest[..12])
}

impl<T> Shelf<T> {
    fn at(path: Option<PathBuf>) -> Self {
        Shelf { path, entry: std::marker::PhantomData }
    }
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Shelf::at(None)
    }
}

impl<T: DeserializeOwned + Serialize> Shelf<T> {
    pub fn read(&self) -> BTreeMap<String, T> {
        self.path.as_ref().and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok()).unwrap_or_default()
    }

    /// Runs that add at once take turns, and a reader never sees half a file.
    pub fn add(&self, fresh: BTreeMap<String, T>) {
        let Some(path) = self.path.as_ref().filter(|_| !fresh.is_empty()) else { return };
        let _turn = lock(path);
        let mut entries = self.read();
        if entries.len() > MOST_ENTRIES {
            entries.clear();
        }
        entries.extend(fresh);
        let _ = serde_json::to_vec(&entries).map(|bytes| system::write_atomically(path, &bytes));
    }
}

/// The shelf itself is replaced when it is written, so another file holds the lock.
fn lock(shelf: &Path) -> Option<File> {
    File::create(shelf.with_extension("lock")).ok().filter(|file| file.lock().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_at_once_lose_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let shelf = || Shelf::<usize>::at(Some(folder.path().join("shelf")));
        std::thread::scope(|scope| {
            for writer in 0..8 {
                scope.spawn(move || (0..10).for_each(|n| shelf().add([(format!("{writer} {n}"), n)].into())));
            }
        });
        assert_eq!(shelf().read().len(), 80);
    }
}
