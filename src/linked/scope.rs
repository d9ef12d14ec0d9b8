//! Puts files in the order in which the loader looks for symbols.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use object::Object;
use rustc_hash::{FxHashMap, FxHashSet};

use super::dynamic::DynamicSymbol;
use super::file::LinkedFile;
use super::search::{Search, is_systems};
use crate::isa::DynamicRole;
use crate::read::limits;

const MOST_FILES: usize = 1000;

/// What the loader has loaded, in order.
#[derive(Clone)]
pub struct Scope {
    pub files: Vec<Loaded>,
    /// The C library's files, which lie among those.
    systems: Vec<System>,
    /// How many files are loaded as the program starts. What the others bind to depends on what has been opened.
    pub n_at_start: usize,
    /// The libraries that the user named.
    plug_ins: Vec<Loaded>,
}

#[derive(Clone)]
struct System {
    name: String,
    n_files_before: usize,
    /// `None` where the source's system lacks the file.
    offers: Option<Arc<FxHashSet<Vec<u8>>>>,
}

#[derive(Clone)]
pub struct Loaded {
    pub file: Arc<LinkedFile>,
    asker: Option<usize>,
    pub needed: Vec<usize>,
    /// Its symbols by name, of those that other files can bind to.
    pub offers: Arc<FxHashMap<String, Vec<usize>>>,
}

impl Loaded {
    fn new(file: Arc<LinkedFile>, asker: Option<usize>) -> Loaded {
        let mut offers = FxHashMap::<String, Vec<usize>>::default();
        for (index, symbol) in file.dynamic.symbols.iter().enumerate() {
            if symbol.is_visible && (symbol.is_defined || symbol.value != 0) {
                offers.entry(symbol.name.clone()).or_default().push(index);
            }
        }
        Loaded { file, asker, needed: Vec::new(), offers: offers.into() }
    }

    /// The thread-local variables that it reaches at a fixed distance from the thread pointer.
    pub fn static_thread_variables(&self) -> impl Iterator<Item = &String> {
        let roles = [DynamicRole::ThreadPointerOffset, DynamicRole::ThreadDescriptor];
        let relocations = self.file.dynamic.relocations.iter().filter(move |found| roles.contains(&found.role));
        relocations.map(|found| &self.file.dynamic.symbols[found.symbol].name)
    }
}

impl Scope {
    /// With nothing loaded yet. `named` are the files that the user named.
    pub fn new(named: &[Arc<LinkedFile>]) -> Scope {
        let plug_ins = named.iter().filter(|file| !file.is_executable).map(|file| Loaded::new(file.clone(), None));
        Scope { files: Vec::new(), systems: Vec::new(), n_at_start: 0, plug_ins: plug_ins.collect() }
    }

    /// Adds `root` and all that it needs, and returns those, breadth first.
    pub fn load(&mut self, root: &Arc<LinkedFile>, named: &[Arc<LinkedFile>], search: &Search) -> Result<Vec<usize>> {
        let (mut order, mut next) = (vec![self.add(root.clone(), None)], 0);
        while let Some(&asker) = order.get(next) {
            self.files[asker].needed.clear();
            for name in &self.files[asker].file.clone().dynamic.needed {
                if search.is_native(name) {
                    self.add_native(name, asker, search);
                    continue;
                }
                let known = self.files.iter().map(|loaded| &loaded.file).chain(named).find(|file| file.name() == *name);
                let open = || LinkedFile::open(&search.find(name, &self.askers(asker))?).map(Arc::new);
                let index = self.add(known.cloned().map_or_else(open, Ok)?, Some(asker));
                let own = &self.files[index].file;
                if let Some(other) = self.files[..index].iter().find(|other| other.file.name() == own.name()) {
                    let [one, other] = [own, &other.file].map(|file| file.path.display());
                    bail!(
                        "{}: it needs {other} and {one}, and a port knows a library by its name",
                        root.path.display()
                    );
                }
                ensure!(index < MOST_FILES, "{}: it is past the limit of {MOST_FILES} libraries", root.path.display());
                self.files[asker].needed.push(index);
                order.extend((!order.contains(&index)).then_some(index));
            }
            next += 1;
        }
        if root.is_executable {
            self.n_at_start = self.files.len();
        }
        Ok(order)
    }

    pub fn add(&mut self, file: Arc<LinkedFile>, asker: Option<usize>) -> usize {
        if let Some(index) = self.files.iter().position(|loaded| loaded.file.is_same_as(&file)) {
            return index;
        }
        self.files.push(Loaded::new(file, asker));
        self.files.len() - 1
    }

    fn add_native(&mut self, name: &str, asker: usize, search: &Search) {
        if !is_systems(name) || self.systems.iter().any(|system| system.name == name) {
            return;
        }
        let offers = || {
            let bytes = limits::read_limited(&search.find(name, &self.askers(asker)).ok()?).ok()?;
            let exports = object::File::parse(&bytes[..]).ok()?.exports().ok()?;
            Some(Arc::new(exports.iter().map(|export| export.name().to_vec()).collect()))
        };
        self.systems.push(System { name: name.into(), n_files_before: self.files.len(), offers: offers() });
    }

    pub fn askers(&self, first: usize) -> Vec<&LinkedFile> {
        let chain = std::iter::successors(Some(first), |&index| self.files[index].asker);
        chain.map(|index| &*self.files[index].file).collect()
    }

    pub fn precedes_libc(&self, index: usize) -> bool {
        self.systems.first().is_none_or(|system| index < system.n_files_before)
    }

    /// Whether one file comes before all of the C library's that define `name`.
    pub fn hides_native(&self, index: usize, name: &str) -> bool {
        let defines = |system: &&System| system.offers.as_ref().is_none_or(|offers| offers.contains(name.as_bytes()));
        self.systems.iter().find(defines).is_none_or(|system| index < system.n_files_before)
    }

    /// The files that may be loaded together with one.
    pub fn others(&self, index: usize) -> impl Iterator<Item = &Loaded> {
        self.files.iter().chain(&self.plug_ins).filter(move |other| other.file.digest != self.files[index].file.digest)
    }

    /// The symbols of one file that `wanted` could bind to.
    pub fn offer<'s>(&'s self, index: usize, wanted: &'s DynamicSymbol) -> impl Iterator<Item = &'s DynamicSymbol> {
        let Loaded { file, offers, .. } = &self.files[index];
        let fits = move |offer: &&DynamicSymbol| match (&wanted.version, &offer.version) {
            (Some(wanted), Some(offered)) => wanted.name == offered.name,
            _ => offer.is_default || offer.is_oldest,
        };
        offers.get(&wanted.name).into_iter().flatten().map(|&number| &file.dynamic.symbols[number]).filter(fits)
    }
}
