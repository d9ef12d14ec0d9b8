//! Joins the parts of a dataset into files of a bounded size, without duplicates.
//!
//! A row's file is chosen by the hash of what the model reads. That shuffles the rows, and brings duplicates together.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;
use sha2::{Digest, Sha256};

use super::parts::{self, Parts};
use crate::train::rows::{self, Row};

const ROWS_PER_FILE: usize = 32_000;

pub struct Merged {
    pub folder: PathBuf,
    pub n_trained: usize,
    /// How many of those are real code.
    pub n_real: usize,
    pub n_held_out: usize,
    pub n_duplicates: usize,
}

/// `folders` are those of the ISAs, within `top`. Nothing is merged until every part is there.
pub fn merge(top: &Path, folders: &[PathBuf], parts: &Parts) -> Result<Vec<Merged>> {
    let turn = File::open(top).with_context(|| format!("cannot open {}", top.display()))?;
    // Some shared file systems have no locks.
    let _ = turn.lock();
    if !parts.are_all_in(folders) {
        return Ok(Vec::new());
    }
    folders.iter().try_for_each(|folder| parts.refuse_others_in(folder))?;
    let all: Vec<PathBuf> = folders.iter().flat_map(|folder| parts.all(folder)).collect();
    // Two ISAs can give one draft.
    let (mut tested, mut reads) = (FxHashSet::default(), None);
    visit(&all, |row| {
        let is_alike = *reads.get_or_insert(row.reads) == row.reads;
        anyhow::ensure!(is_alike, "the parts in {} were built with different --reads; remove them", top.display());
        tested.extend(row.recipe.is_some().then(|| hash(&row)));
        Ok(())
    })?;
    if let Some(folder) = folders.iter().find(|folder| parts.all(folder).iter().all(|part| is_empty(part))) {
        parts::remove(&all)?;
        anyhow::bail!("no source gave a function for {}", folder.display());
    }
    let merged = folders.iter().map(|folder| merge_one(folder, &parts.all(folder), &tested)).collect::<Result<_>>()?;
    // Each ISA's merge needs the parts of all, so until now one that is cut short can begin again.
    parts::remove(&all)?;
    Ok(merged)
}

fn is_empty(part: &Path) -> bool {
    rows::read(part).is_ok_and(|mut rows| rows.next().is_none())
}

fn visit(parts: &[PathBuf], mut see: impl FnMut(Row) -> Result<()>) -> Result<()> {
    parts.iter().try_for_each(|part| rows::read(part)?.try_for_each(|row| see(row?)))
}

/// No row whose hash is `tested` is trained on.
fn merge_one(folder: &Path, parts: &[PathBuf], tested: &FxHashSet<u64>) -> Result<Merged> {
    let (mut held_out, mut own, mut n_rows) = (rows::Writer::compact(folder)?, FxHashSet::default(), 0usize);
    visit(parts, |row| {
        n_rows += 1;
        if row.recipe.is_some() && own.insert((hash(&row), row.origin)) { held_out.write(&row) } else { Ok(()) }
    })?;
    let n_held_out = own.len();

    let new = |_| rows::Writer::quick(folder);
    let mut buckets = (0..n_rows.div_ceil(ROWS_PER_FILE)).map(new).collect::<Result<Vec<_>>>()?;
    visit(parts, |row| {
        let (hash, n_buckets) = (hash(&row), buckets.len());
        if tested.contains(&hash) { Ok(()) } else { buckets[hash as usize % n_buckets].write(&row) }
    })?;
    let (mut n_trained, mut n_real) = (0, 0);
    for (index, bucket) in buckets.into_iter().enumerate() {
        let (path, mut unique, mut seen) =
            (folder.join(rows::trained_file(index)), rows::Writer::compact(folder)?, FxHashSet::default());
        bucket.finish(&path)?;
        for row in rows::read(&path)? {
            let row = row?;
            if seen.insert(hash(&row)) {
                n_real += usize::from(row.origin == rows::Origin::Real);
                unique.write(&row)?;
            }
        }
        n_trained += seen.len();
        unique.finish(&path)?;
    }
    // This file marks the dataset as finished.
    held_out.finish(&folder.join(rows::HELD_OUT))?;
    Ok(Merged { folder: folder.into(), n_trained, n_real, n_held_out, n_duplicates: n_rows - n_trained - n_held_out })
}

fn hash(row: &Row) -> u64 {
    Sha256::digest(&row.source)[..8].iter().fold(0, |hash, &byte| hash << 8 | u64::from(byte))
}
