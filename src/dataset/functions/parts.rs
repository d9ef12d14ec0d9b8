//! The files in which shards leave their rows until all are there.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::system;
use crate::train::rows;

pub struct Parts {
    pub n_shards: usize,
    /// Kept beside each part. Shards that differ in these number their work differently, so between them they might
    /// leave out some of what is to be held out.
    pub options: String,
}

impl Parts {
    pub fn of_shard(&self, shard: usize, folder: &Path) -> PathBuf {
        folder.join(format!("part-{shard}-of-{}.jsonl.zst", self.n_shards))
    }

    pub fn all(&self, folder: &Path) -> Vec<PathBuf> {
        (0..self.n_shards).map(|shard| self.of_shard(shard, folder)).collect()
    }

    pub fn are_all_in(&self, folders: &[PathBuf]) -> bool {
        folders.iter().flat_map(|folder| self.all(folder)).all(|part| part.exists())
    }

    pub fn save(&self, rows: rows::Writer, shard: usize, folder: &Path) -> Result<()> {
        let part = self.of_shard(shard, folder);
        system::write_atomically(&options_file(&part), self.options.as_bytes())?;
        rows.finish(&part)
    }

    pub fn refuse_others_in(&self, folder: &Path) -> Result<()> {
        for part in self.all(folder).iter().filter(|part| part.exists() && options_file(part).exists()) {
            ensure!(
                system::read(&options_file(part))? == self.options.as_bytes(),
                "{} was built with other sources or options; give the same, or choose another folder",
                part.display()
            );
        }
        Ok(())
    }
}

pub fn remove(parts: &[PathBuf]) -> Result<()> {
    let files = parts.iter().flat_map(|part| [part.clone(), options_file(part)]);
    Ok(files.filter(|file| file.exists()).try_for_each(std::fs::remove_file)?)
}

fn options_file(part: &Path) -> PathBuf {
    part.with_added_extension("options")
}
