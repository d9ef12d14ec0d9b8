//! Temporary files and folders, which are listed so that they can be removed when a signal ends the program.

use std::fs::{self, Permissions};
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

/// A file that is deleted unless it is given its name by [`persist`](super::persist).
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

/// [`remove_all`] does not run in the middle of `work`.
pub(super) fn without_removal<T>(work: impl FnOnce() -> T) -> T {
    let _turn = LISTED.lock().expect("no holder panics");
    work()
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
