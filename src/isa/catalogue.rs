//! Where descriptions are found: built into the program, installed by the user, or in a file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};

use super::{Isa, Provenance};
use crate::system;

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/configs/isa");

/// The ISAs that the libc boundary can be compiled for. Any other is only a source.
const TARGETS: [&str; 3] = ["x86", "arm", "riscv"];
const EXTENSION: &str = "toml";
const HINTS_EXTENSION: &str = "hints.toml";
/// In an installed ISA's folder, beside its checkpoint.
const INSTALLED_FILE: &str = "description.toml";

impl Isa {
    /// Finds an ISA by its name, an alias or a Linux triple, or reads the description at a path that ends in `.toml`.
    pub fn named(name: &str) -> Result<&'static Isa> {
        Isa::find(name)?.with_context(|| {
            let known: Vec<String> =
                Isa::known().iter().map(|isa| format!("{} ({})", isa.name(), isa.architecture())).collect();
            format!("unknown ISA `{name}`; choose from {}, or name a description's .toml file", known.join(", "))
        })
    }

    /// As [`Isa::named`], for an ISA that code is to be made for.
    pub(crate) fn target_named(name: &str) -> Result<&'static Isa> {
        let isa = Isa::find(name)?.with_context(|| format!("unknown target `{name}`; {}", choice_of_targets()))?;
        isa.require_target().map(|()| isa)
    }

    fn find(name: &str) -> Result<Option<&'static Isa>> {
        if Path::new(name).extension().is_some_and(|found| found == EXTENSION) {
            return Isa::open(Path::new(name), Provenance::File).map(Some);
        }
        let wanted = name.to_lowercase();
        let matches = |isa: &&Isa| isa.name() == wanted || isa.description.aliases.contains(&wanted);
        if let Some(target) = Isa::targets().iter().find(matches) {
            return Ok(Some(target));
        }
        // Asked for by name, a damaged one must say so.
        if let Some(path) = installed_files().get(&wanted) {
            return Isa::open(path, Provenance::Installed).map(Some);
        }
        let known = Isa::known();
        Ok(known.iter().copied().find(matches).or_else(|| known.into_iter().find(|isa| isa.is_spelled(name))))
    }

    pub(crate) fn targets() -> &'static [Isa] {
        static ALL: LazyLock<[Isa; 3]> = LazyLock::new(|| TARGETS.map(built_in));
        &*ALL
    }

    /// The targets, then all other sources. An installed description hides a built-in one of its name.
    pub(crate) fn known() -> Vec<&'static Isa> {
        static OTHERS: LazyLock<Vec<Isa>> = LazyLock::new(|| {
            let stems = FOLDER.files().filter_map(|file| file.path().file_stem()?.to_str());
            stems.filter(|stem| !stem.contains('.') && !TARGETS.contains(stem)).map(built_in).collect()
        });
        let installed = installed_files().into_values().flat_map(|path| Isa::open(&path, Provenance::Installed));
        let others: BTreeMap<&str, &Isa> = OTHERS.iter().chain(installed).map(|isa| (isa.name(), isa)).collect();
        Isa::targets().iter().chain(others.into_values().filter(|isa| !isa.is_target())).collect()
    }

    pub(crate) fn is_target(&self) -> bool {
        TARGETS.contains(&self.name())
    }

    pub(crate) fn require_target(&self) -> Result<()> {
        ensure!(self.is_target(), "{} can be lifted from, but is not a target; {}", self.name(), choice_of_targets());
        Ok(())
    }

    /// The user's own checkpoint for it, if one is installed.
    pub(crate) fn installed_model(&self) -> Option<PathBuf> {
        let path = installed_files().remove(self.name()).filter(|_| self.provenance != Provenance::BuiltIn)?;
        Some(system::folder_of(&path).to_owned())
    }

    /// Makes it known by name, in place of any that was.
    pub(crate) fn install(&self, save_model: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = installed_folder()?.join(self.name());
        system::replace_folder(&folder, |new| {
            save_model(new)?;
            if let Some((_, hints)) = self.hints()? {
                system::write_atomically(&new.join(INSTALLED_FILE).with_extension(HINTS_EXTENSION), hints.as_bytes())?;
            }
            system::write_atomically(&new.join(INSTALLED_FILE), self.source.as_bytes())
        })?;
        Ok(folder)
    }

    /// The name and text of the hints that lie beside the description.
    pub(crate) fn hints(&self) -> Result<Option<(String, String)>> {
        let (Provenance::Installed(path) | Provenance::File(path)) = &self.provenance else {
            let name = format!("{}.{HINTS_EXTENSION}", self.name());
            return Ok(FOLDER.get_file(&name).and_then(|file| Some((name, file.contents_utf8()?.into()))));
        };
        let path = path.with_extension(HINTS_EXTENSION);
        path.exists().then(|| Ok((path.display().to_string(), system::read_text(&path)?))).transpose()
    }

    fn open(path: &Path, provenance: fn(PathBuf) -> Provenance) -> Result<&'static Isa> {
        static OPENED: Mutex<Vec<&Isa>> = Mutex::new(Vec::new());
        let (text, provenance) = (system::read_text(path)?, provenance(path.to_owned()));
        let mut opened = OPENED.lock().expect("parsing does not panic");
        if let Some(isa) = opened.iter().find(|isa| isa.provenance == provenance && isa.source == text) {
            return Ok(isa);
        }
        let isa = Isa::parse(&text, provenance).with_context(|| path.display().to_string())?;
        // Caches and checkpoints go by name.
        let is_own = Isa::targets().iter().all(|target| target.name() != isa.name() || target.source == text);
        ensure!(is_own, "{}: `{}` is the name of a target; choose another", path.display(), isa.name());
        opened.push(Box::leak(isa.into()));
        Ok(opened[opened.len() - 1])
    }
}

fn choice_of_targets() -> String {
    let names: Vec<&str> = Isa::targets().iter().map(Isa::architecture).collect();
    format!("choose from {}, alone or as a triple that ends in -linux-gnu", names.join(", "))
}

fn built_in(name: &str) -> Isa {
    let text = FOLDER.get_file(format!("{name}.{EXTENSION}")).and_then(|file| file.contents_utf8());
    Isa::parse(text.unwrap_or_default(), Provenance::BuiltIn).expect("the built-in descriptions are valid")
}

fn installed_folder() -> Result<PathBuf> {
    Ok(system::data_folder()?.join("isa"))
}

/// By name.
fn installed_files() -> BTreeMap<String, PathBuf> {
    let folders = installed_folder().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let files =
        folders.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path().join(INSTALLED_FILE))));
    files.filter(|(name, path)| !name.starts_with('.') && path.exists()).collect()
}
