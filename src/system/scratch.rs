//! Temporary files and folders, which are listed so that they can be removed when a signal ends the program.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tempfile::{Builder, NamedTempFile, TempDir};

const PREFIX: &str = ".forklift-";
/// Other threads and tools may still be adding to a folder.
const REMOVAL_ATTEMPTS: usize = 100;

static LISTED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Has all that `tempfile` and the tools make lie in the one folder that is returned.
pub fn gather_scratch() -> io::Result<TempDir> {
    let folder = listed(0o700, |builder| builder.tempdir())?;
    // It fails only if it was called before.
    let _ = tempfile::env::override_temp_dir(folder.path());
    Ok(folder)
}

/// A file that is deleted unless it is given its name by [`persist`].
pub fn scratch_file(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    listed(mode, |builder| builder.tempfile_in(folder))
}

pub(super) fn scratch_folder(folder: &Path) -> io::Result<TempDir> {
    listed(0o777, |builder| builder.tempdir_in(folder))
}

fn listed<T: AsRef<Path>>(mode: u32, make: impl FnOnce(&Builder) -> io::Result<T>) -> io::Result<T> {
    let mut listed = LISTED.lock().expect("no holder panics");
    listed.retain(|path| path.exists());
    let made = make(Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(mode)))?;
    listed.push(made.as_ref().to_owned());
    Ok(made)
}

/// The bytes reach the disk before the name does, so a crash leaves the old file or the whole new one.
pub fn persist(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    rename_in(super::folder_of(path), || Ok(file.persist(path).map(drop)?))
}

/// No signal's clean-up comes in the middle of `rename`, and nothing is renamed after a signal, which the tools got too.
pub(super) fn rename_in(folder: &Path, rename: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    super::signals::end_unless_deferred();
    let turn = LISTED.lock().expect("no holder panics");
    rename()?;
    drop(turn);
    // Not every folder that can be written can be opened or flushed.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// No more can be made afterwards.
pub(super) fn remove_all() {
    let listed = LISTED.lock().expect("no holder panics");
    for path in listed.iter() {
        let remove = |_| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        (0..REMOVAL_ATTEMPTS)
            .map(remove)
            .find(|done| !matches!(done, Err(e) if e.kind() == ErrorKind::DirectoryNotEmpty));
    }
    std::mem::forget(listed);
}
