//! The user's cache. A file that is missing, damaged or cannot be written only costs time.

use std::fs::{self, File, FileTimes};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::SystemTime;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

const DIGEST_BYTES: usize = 32;
/// Past this, the files that have gone unused for longest are deleted.
const MOST_BYTES: u64 = 2 << 30;

/// One file. It ends with a digest of the rest, where even a program does not mind one.
#[derive(Default)]
pub struct Cached(Option<PathBuf>);

impl Cached {
    /// It is named after everything that its content depends on.
    pub fn new(stem: &str, inputs: &[&[u8]]) -> Cached {
        let mut hasher = Sha256::new();
        for input in inputs {
            hasher.update(input.len().to_le_bytes());
            hasher.update(input);
        }
        let folder = dirs::cache_dir().map(|all| all.join("forklift")).filter(|own| fs::create_dir_all(own).is_ok());
        Cached(folder.map(|folder| folder.join(format!("{stem}-{}", hex::encode(&hasher.finalize()[..12])))))
    }

    #[cfg(test)]
    pub fn at(path: PathBuf) -> Cached {
        Cached(Some(path))
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.0.as_ref()?).ok()?;
        let digest = bytes.split_off(bytes.len().checked_sub(DIGEST_BYTES)?);
        let _ = File::open(self.0.as_ref()?)
            .and_then(|file| file.set_times(FileTimes::new().set_accessed(SystemTime::now())));
        (Sha256::digest(&bytes)[..] == digest).then_some(bytes)
    }

    /// `None` unless it holds what was written.
    pub fn path(&self) -> Option<&Path> {
        self.read().and(self.0.as_deref())
    }

    pub fn write(&self, bytes: &[u8]) {
        self.write_with_mode(bytes, 0o666);
    }

    pub fn write_with_mode(&self, bytes: &[u8], mode: u32) {
        static TRIMMED: Once = Once::new();
        if let Some(path) = &self.0 {
            TRIMMED.call_once(|| trim(super::folder_of(path), MOST_BYTES));
            let _ = super::write_with_mode(path, &[bytes, &Sha256::digest(bytes)].concat(), mode);
        }
    }

    /// What `make` gives, which depends on this very build of forklift. A later build's takes its place.
    pub fn or_make<T: Serialize + DeserializeOwned>(&self, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let (_turn, build) =
            (self.lock(), fs::metadata("/proc/self/exe").and_then(|own| Ok((own.len(), own.modified()?))).ok());
        let kept = self.read().and_then(|packed| serde_json::from_slice(&zstd::decode_all(&packed[..]).ok()?).ok());
        if let Some((_, value)) =
            kept.filter(|(maker, _): &(Option<(u64, SystemTime)>, T)| maker.is_some() && *maker == build)
        {
            return Ok(value);
        }
        let value = make()?;
        // A path that is not UTF-8 has no JSON.
        if let Ok(json) = serde_json::to_vec(&(build, &value)) {
            self.write(&zstd::encode_all(&json[..], 1)?);
        }
        Ok(value)
    }

    /// Waits for other runs' turns. The file itself is replaced when it is written, so another holds the lock.
    pub fn lock(&self) -> Option<File> {
        File::create(self.0.as_ref()?.with_extension("lock")).ok().filter(|file| file.lock().is_ok())
    }
}

/// Deletes the least recently used of the files in `folder`, with their locks, until the rest fit in `most_bytes`.
fn trim(folder: &Path, most_bytes: u64) {
    let describe = |entry: fs::DirEntry| {
        let facts = entry.metadata().ok().filter(|facts| facts.is_file() && facts.len() > 0)?;
        Some((facts.accessed().ok()?, facts.len(), entry.path()))
    };
    let mut files = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe));
    files.sort_unstable();
    let mut total = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        total += bytes;
        if total > most_bytes {
            let _ = (fs::remove_file(path.with_extension("lock")), fs::remove_file(path));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn trimming_keeps_what_was_last_used() {
        let folder = tempfile::tempdir().unwrap();
        let cached = |name: &str| Cached::at(folder.path().join(name));
        for (name, seconds) in [("oldest but read", 1), ("old", 2), ("new", 3)] {
            cached(name).write(&[0; 100 - DIGEST_BYTES]);
            drop(cached(name).lock());
            let times = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
            File::open(folder.path().join(name)).unwrap().set_times(times).unwrap();
        }
        assert!(cached("oldest but read").read().is_some());
        trim(folder.path(), 250);
        let mut left = Vec::from_iter(fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().file_name()));
        left.sort();
        assert_eq!(left, ["new", "new.lock", "oldest but read", "oldest but read.lock"]);
    }
}
