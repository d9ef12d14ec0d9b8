//! Finds a library where the source's loader would.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::file::LinkedFile;
use crate::system;

const MOST_LINKS: usize = 40;
const DEEPEST_INCLUDE: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Search {
    /// The root of the source's system. `None` is this machine, with the source's cross toolchain.
    pub sysroot: Option<PathBuf>,
    /// These stand where `LD_LIBRARY_PATH` would.
    pub folders: Vec<PathBuf>,
    /// The libraries to take the target's own build of, besides glibc's.
    pub native: Vec<String>,
}

/// Whether every target has a library of its own by this name.
pub fn is_systems(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(ld-linux[\w-]*|lib(c|m|dl|rt|pthread|resolv|util|anl|mvec|gcc_s))\.so\.\d+$").expect("valid")
    });
    NAME.is_match(name)
}

impl Search {
    pub fn root(&self) -> &Path {
        self.sysroot.as_deref().unwrap_or(Path::new("/"))
    }

    /// The user may leave out the version.
    pub fn is_native(&self, library: &str) -> bool {
        let is_meant =
            |name: &String| library.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        is_systems(library) || self.native.iter().any(is_meant)
    }

    /// `askers` are the file that needs `name`, the one that needs that, and so on.
    pub fn find(&self, name: &str, askers: &[&LinkedFile]) -> Result<PathBuf> {
        let folders = if name.contains('/') { vec![PathBuf::new()] } else { self.folders_for(askers) };
        let candidates = folders.iter().map(|folder| self.followed(&folder.join(self.expanded(name, askers[0]))));
        let mut passed_over = String::new();
        for path in candidates.filter(|path| path.is_file()) {
            // The loader passes over what is for another machine.
            match machine_of(&path) == askers[0].isa.description.elf_machine {
                true => return Ok(path),
                false => passed_over = format!("\n{} is not for {}", path.display(), askers[0].isa.architecture()),
            }
        }
        let sought: String = folders.iter().map(|folder| format!("\n  {}", folder.join(name).display())).collect();
        bail!(
            "{}: it needs {}, which is not among:{sought}{passed_over}\n\
             name the source system's root with --sysroot, or the library's folder with -L",
            askers[0].path.display(),
            name.escape_debug()
        )
    }

    /// The names of the files in the folders that are sought before the system's.
    pub fn private_names(&self, askers: &[&LinkedFile]) -> Vec<String> {
        let entries = self.private_folders(askers).into_iter().flat_map(|folder| self.followed(&folder).read_dir());
        entries.flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    fn private_folders(&self, askers: &[&LinkedFile]) -> Vec<PathBuf> {
        let asker = askers[0];
        let listed = |file: &LinkedFile, list: &Option<String>| -> Vec<PathBuf> {
            list.iter().flat_map(|list| list.split(':')).map(|folder| self.expanded(folder, file)).collect()
        };
        let inherited = askers.iter().filter(|file| asker.dynamic.runpath.is_none() && file.dynamic.runpath.is_none());
        let mut folders: Vec<PathBuf> = inherited.flat_map(|file| listed(file, &file.dynamic.rpath)).collect();
        folders.extend(self.folders.iter().cloned().chain(listed(asker, &asker.dynamic.runpath)));
        folders
    }

    fn folders_for(&self, askers: &[&LinkedFile]) -> Vec<PathBuf> {
        let (mut folders, triple) = (self.private_folders(askers), &askers[0].isa.description.triple);
        folders.extend(self.configured(&self.root().join("etc/ld.so.conf"), 0));
        let usual = [&format!("lib/{triple}"), "lib64", "lib"];
        folders
            .extend(usual.iter().flat_map(|folder| [self.root().join(folder), self.root().join("usr").join(folder)]));
        folders.extend(self.sysroot.is_none().then(|| Path::new("/usr").join(triple).join("lib")));
        let mut seen = std::collections::BTreeSet::new();
        folders.retain(|folder| seen.insert(folder.clone()));
        folders
    }

    /// A path that `file` gives, as one on this machine.
    fn expanded(&self, path: &str, file: &LinkedFile) -> PathBuf {
        let own = file.path.canonicalize().unwrap_or_default();
        let variables = [
            ("ORIGIN", system::folder_of(&own).display().to_string()),
            ("LIB", format!("lib/{}", file.isa.description.triple)),
            ("PLATFORM", file.isa.architecture().into()),
        ];
        let rooted = path.strip_prefix('/').map_or(path.into(), |rest| self.root().join(rest).display().to_string());
        let expand = |path: String, (name, value): &(&str, String)| {
            path.replace(&format!("${{{name}}}"), value).replace(&format!("${name}"), value)
        };
        variables.iter().fold(rooted, expand).into()
    }

    /// The folders that `ldconfig` would put in the loader's cache.
    fn configured(&self, file: &Path, depth: usize) -> Vec<PathBuf> {
        let file = Some(self.followed(file)).filter(|file| file.is_file() && depth < DEEPEST_INCLUDE);
        let Some((text, folder)) = file.as_ref().and_then(|file| system::read_text(file).ok().zip(file.parent()))
        else {
            return Vec::new();
        };
        let of_line =
            |line: &str| match line.split('#').next().unwrap_or_default().split_whitespace().collect::<Vec<_>>()[..] {
                ["include", pattern] => {
                    let (base, rest) = pattern.strip_prefix('/').map_or((folder, pattern), |rest| (self.root(), rest));
                    let files = glob::glob(&format!("{}/{rest}", glob::Pattern::escape(&base.to_string_lossy())));
                    files.into_iter().flatten().flatten().flat_map(|file| self.configured(&file, depth + 1)).collect()
                }
                [folder] => Vec::from_iter(folder.strip_prefix('/').map(|rest| self.root().join(rest))),
                _ => Vec::new(),
            };
        text.lines().flat_map(of_line).collect()
    }

    /// Under the sysroot, a link to an absolute path means one under the sysroot.
    pub(super) fn followed(&self, path: &Path) -> PathBuf {
        let Some(inside) = self.sysroot.as_ref().and_then(|root| path.strip_prefix(root).ok()) else {
            return path.into();
        };
        let (mut done, mut rest, mut n_links) = (PathBuf::new(), inside.to_owned(), 0);
        while let Some(part) = rest.components().next() {
            let mut after: PathBuf = rest.components().skip(1).collect();
            match (part, self.root().join(&done).join(part).read_link()) {
                (Component::RootDir, _) => done.clear(),
                (Component::ParentDir, _) => _ = done.pop(),
                (Component::Normal(_), Ok(target)) if n_links < MOST_LINKS => {
                    (after, n_links) = (target.join(after), n_links + 1)
                }
                _ => done.push(part),
            }
            rest = after;
        }
        // The name that was asked for says more, where it leads to the same file.
        Some(self.root().join(done))
            .filter(|found| found.canonicalize().ok() != path.canonicalize().ok())
            .unwrap_or(path.into())
    }
}

fn machine_of(path: &Path) -> Option<u16> {
    let mut start = [0; 20];
    std::io::Read::read_exact(&mut std::fs::File::open(path).ok()?, &mut start).ok()?;
    crate::read::elf_machine(&start).filter(|_| start.starts_with(b"\x7fELF\x02"))
}
