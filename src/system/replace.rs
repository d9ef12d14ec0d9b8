//! Replaces files and folders in one step.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::NamedTempFile;

use super::scratch::{scratch_file, scratch_folder, without_removal};
use super::signals::end_unless_deferred;
use super::{create_folder, folder_of};

/// Replaces `path` in one step, so that no reader sees half a file.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(path, bytes, 0o666)
}

pub fn write_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        // Renaming over a device or a pipe would replace it, not write to it.
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return fs::write(path, bytes);
        }
        let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let mut file = scratch_file(folder_of(path), mode)?;
        file.write_all(bytes)?;
        persist(file, path)
    };
    write().map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow::anyhow!("cannot write {}: its folder does not exist", path.display()),
        _ => anyhow::anyhow!("cannot write {}: {error}", path.display()),
    })
}

/// `fill` writes a hidden folder, which then changes places with `folder` in one step.
pub fn replace_folder(folder: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let cannot = || format!("cannot write {}", folder.display());
    create_folder(folder)?;
    let new = scratch_folder(folder_of(folder)).with_context(cannot)?;
    fill(new.path())?;
    let exchange = || {
        renameat_with(CWD, new.path(), CWD, folder, RenameFlags::EXCHANGE)
            // Some shared file systems cannot do that.
            .or_else(|_| fs::remove_dir_all(folder).and_then(|()| fs::rename(&new, folder)))
    };
    rename_in(folder_of(folder), exchange).with_context(cannot)
}

/// The bytes reach the disk before the name does, so a crash leaves the old file or the whole new one.
pub fn persist(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    rename_in(folder_of(path), || Ok(file.persist(path).map(drop)?))
}

/// No signal's clean-up comes in the middle of `rename`, and nothing is renamed after a signal, which the tools got too.
fn rename_in(folder: &Path, rename: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    end_unless_deferred();
    without_removal(rename)?;
    // Not every folder that can be written can be opened or flushed.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}
