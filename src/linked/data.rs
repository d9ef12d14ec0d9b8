//! Finds the data that a program keeps in its own ISA's library folder, such as `/usr/lib/aarch64-linux-gnu/NAME`.
//! A system of another ISA has no such folder, so a port takes a copy with it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

use super::file::{LinkedFile, is_linked};
use super::search::Search;

#[derive(Default)]
pub struct Data {
    /// As the program names them.
    pub folders: Vec<String>,
    /// Each file's path from the root, and where it was found.
    pub files: BTreeMap<PathBuf, PathBuf>,
}

/// For `files`, which are an executable and its libraries.
pub fn named_by<'a>(files: impl Iterator<Item = &'a LinkedFile>, search: &Search) -> Data {
    let named_in = |file: &'a LinkedFile| {
        let pattern = format!(r"(?-u)/usr/lib/{}/\w[\w.+-]*", regex::escape(&file.isa.description.triple));
        let pattern = Regex::new(&pattern).expect("valid");
        Vec::from_iter(pattern.find_iter(&file.memory.bytes).map(|found| found.as_bytes().escape_ascii().to_string()))
    };
    let mut data = Data::default();
    for folder in BTreeSet::from_iter(files.filter(|_| search.sysroot.is_some()).flat_map(named_in)) {
        let n_files = data.files.len();
        gather(Path::new(&folder[1..]), search, &mut data.files);
        data.folders.extend((data.files.len() > n_files).then_some(folder));
    }
    data
}

/// Code is left out, since it could not run on the target.
fn gather(folder: &Path, search: &Search, files: &mut BTreeMap<PathBuf, PathBuf>) {
    let found = |path: &Path| search.followed(&search.root().join(path));
    let entries = found(folder).read_dir().into_iter().flatten().flatten();
    for path in entries.map(|entry| folder.join(entry.file_name())) {
        match found(&path) {
            file if file.is_file() => files.extend((!is_linked(&file)).then_some((path, file))),
            // A folder that a link leads to may be the whole system.
            _ if !found(folder).join(path.file_name().unwrap_or_default()).is_symlink() => gather(&path, search, files),
            _ => {}
        }
    }
}
