//! The user's cache of effects that have passed the check of their form.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::translate::Translation;
use crate::isa::Isa;
use crate::model::Checkpoint;
use crate::{check, system};

type Entries = BTreeMap<String, Translation>;

/// A cache that is missing, damaged or cannot be written only costs time.
#[derive(Default)]
pub struct Cache {
    path: Option<PathBuf>,
}

impl Cache {
    pub fn of(isa: &Isa, checkpoint: &Checkpoint) -> Cache {
        let model = checkpoint.identity(isa.name());
        Cache {
            path: system::cache_file(
                &format!("effects-{}", isa.name()),
                &[model.as_bytes(), isa.source.as_bytes(), &check::VERSION.to_le_bytes()],
            ),
        }
    }

    /// By form.
    pub fn read(&self) -> Entries {
        self.path.as_ref().and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok()).unwrap_or_default()
    }

    /// Two runs at once may lose some of each other's entries, but never leave half a file.
    pub fn add(&self, fresh: Entries) {
        let Some(path) = self.path.as_ref().filter(|_| !fresh.is_empty()) else { return };
        let mut entries = self.read();
        entries.extend(fresh);
        let _ = serde_json::to_vec(&entries).map(|bytes| system::write_atomically(path, &bytes));
    }
}
