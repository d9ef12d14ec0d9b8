//! The files that this process and its tools have read, which no output may replace.

use std::collections::BTreeSet;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Mutex;

use rustix::fs::{FileType, Stat};

static INPUTS: Mutex<BTreeSet<FileId>> = Mutex::new(BTreeSet::new());

/// A regular file, by whichever name or link it is reached.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId(u64, u64);

impl FileId {
    pub fn at(path: &Path) -> Option<FileId> {
        FileId::new(rustix::fs::stat(path).ok()?)
    }

    pub fn behind(stream: impl AsFd) -> Option<FileId> {
        FileId::new(rustix::fs::fstat(stream).ok()?)
    }

    fn new(found: Stat) -> Option<FileId> {
        FileType::from_raw_mode(found.st_mode).is_file().then_some(FileId(found.st_dev, found.st_ino))
    }

    pub fn is_input(self) -> bool {
        INPUTS.lock().expect("no holder panics").contains(&self)
    }
}

pub fn note_input(path: &Path) {
    note(FileId::at(path));
}

pub fn note_standard_input() {
    note(FileId::behind(std::io::stdin()));
}

fn note(file: Option<FileId>) {
    INPUTS.lock().expect("no holder panics").extend(file);
}
