//! Files, folders and this process.

#[cfg(feature = "llvm")]
mod cache;
mod format;
mod inputs;
mod replace;
#[cfg(feature = "llvm")]
mod runnable;
mod scratch;
mod signals;
#[cfg(feature = "llvm")]
mod turns;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

#[cfg(feature = "llvm")]
pub use cache::Cached;
pub use format::{require_format, versioned_json, versioned_toml};
pub use inputs::{FileId, note_input, note_standard_input};
pub use replace::{persist, replace_folder, write_atomically, write_with_mode};
#[cfg(feature = "llvm")]
pub use runnable::runnable;
pub use scratch::{gather_scratch, scratch_file};
pub use signals::{
    defer_signals, end_if_interrupted, end_unless_deferred, is_interrupted, stop_deferring_signals, watch_signals,
};
#[cfg(feature = "llvm")]
pub use turns::in_turns;

/// Opens a file, through zstd if its name ends in `.zst`.
pub fn open_decompressed(path: &Path) -> Result<Box<dyn std::io::Read + Send>> {
    note_input(path);
    let file = fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(if path.extension().is_some_and(|found| found == "zst") {
        Box::new(zstd::Decoder::new(file)?)
    } else {
        Box::new(file)
    })
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    note_input(path);
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read(path)?).with_context(|| format!("{} is not UTF-8 text", path.display()))
}

/// The lines that are not blank, each with its number.
pub fn json_lines(bytes: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    text.split(|&byte| byte == b'\n').zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty())
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

/// The processor time that this process has used, in all its threads.
pub fn processor_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// Where trained models and datasets go unless the user names a place.
pub fn data_folder() -> Result<PathBuf> {
    match dirs::data_dir() {
        Some(folder) => Ok(folder.join("forklift")),
        None => bail!("there is no home folder; name an output with -o"),
    }
}

/// Keeps other runs out of `folder` for as long as the result lives.
pub fn lock_folder(folder: &Path) -> Result<fs::File> {
    let handle = fs::File::open(folder).with_context(|| format!("cannot open {}", folder.display()))?;
    lock(&handle, folder).map(|()| handle)
}

/// Fails if another run holds it. Some shared file systems have no locks, which is no failure.
pub fn lock(handle: &fs::File, path: &Path) -> Result<()> {
    match handle.try_lock() {
        Err(fs::TryLockError::WouldBlock) => bail!("another run is writing {}", path.display()),
        _ => Ok(()),
    }
}

/// Binds this process and its children. It only makes a system call, so it may come between fork and exec.
pub fn set_limit(resource: libc::__rlimit_resource_t, most: u64) {
    // SAFETY: it only reads the limit that it is given.
    unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
}
