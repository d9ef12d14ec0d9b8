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

/// Code is left out, since it could not run on the target. A link may lead to the whole system, or to its secrets.
fn gather(folder: &Path, search: &Search, files: &mut BTreeMap<PathBuf, PathBuf>) {
    let found = |path: &Path| search.followed(&search.root().join(path));
    let (Some(parent), Some(name)) = (folder.parent(), folder.file_name()) else { return };
    let own = Some(found(parent).join(name)).filter(|own| !own.is_symlink());
    let is_installed = |file: &Path| {
        let both = file.canonicalize().ok().zip(found(Path::new("usr")).canonicalize().ok());
        both.is_some_and(|(file, installed)| file.starts_with(installed))
    };
    for entry in own.into_iter().flat_map(|own| own.read_dir()).flatten().flatten() {
        let path = folder.join(entry.file_name());
        match found(&path) {
            file if file.is_file() => files.extend((is_installed(&file) && !is_linked(&file)).then_some((path, file))),
            _ => gather(&path, search, files),
        }
    }
}
