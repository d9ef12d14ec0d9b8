//! Programs of forklift's own making, which may lie on a `noexec` mount.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use rustix::fs::{Access, MemfdFlags, access, memfd_create};

/// `program` itself if it can be run where it lies, or else a copy in memory.
pub fn runnable(program: &Path) -> Result<PathBuf> {
    // By content, so that there is one for each program, however often it is asked for.
    static COPIES: Mutex<BTreeMap<Vec<u8>, File>> = Mutex::new(BTreeMap::new());
    if access(program, Access::EXEC_OK).is_ok() {
        return Ok(program.to_owned());
    }
    let copy = || {
        let descriptor = match COPIES.lock().expect("no holder panics").entry(std::fs::read(program)?) {
            Entry::Occupied(known) => known.get().as_raw_fd(),
            Entry::Vacant(new) => {
                let mut file = File::from(memfd_create("forklift", MemfdFlags::CLOEXEC)?);
                file.write_all(new.key())?;
                new.insert(file).as_raw_fd()
            }
        };
        // To an emulator, `self` would be the emulator.
        Path::new("/proc/self/fd").canonicalize().map(|own| own.join(descriptor.to_string()))
    };
    copy().with_context(|| format!("cannot run {} where it lies, nor from memory", program.display()))
}
