//! Puts files in the order in which the loader looks for symbols, and says where each of theirs leads.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use object::{Object, elf};
use rustc_hash::{FxHashMap, FxHashSet};

use super::dynamic::DynamicSymbol;
use super::file::LinkedFile;
use super::search::{Search, is_systems};
use super::{names, strings};
use crate::headers::Externals;
use crate::isa::DynamicRole;
use crate::read::limits;

const MOST_FILES: usize = 1000;

/// A file that the user named, and then the libraries that it needs. They are ported as one file.
pub struct Bundle {
    pub members: Vec<Member>,
}

#[derive(Clone)]
pub struct Member {
    pub file: Arc<LinkedFile>,
    pub debug_file: Option<Arc<[u8]>>,
    pub setting: Setting,
}

/// All that lifting a file needs to know of the others.
#[derive(Clone, Debug)]
pub struct Setting {
    pub(super) is_open: bool,
    pub(super) shares_thread_data: bool,
    /// For each of its dynamic symbols.
    pub(super) resolutions: Vec<Resolution>,
    /// Those of them that native code is to use.
    pub(super) offered: BTreeSet<usize>,
    pub(super) needed: Vec<String>,
    pub(super) native: Vec<String>,
    pub optional: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resolution {
    Own,
    /// It is left to the port's loader.
    Ported,
    Native,
    /// Its address is that of a stub in the executable.
    NativeForCalls,
    Absent,
}

/// What the loader has loaded, in order.
#[derive(Clone, Default)]
struct Scope {
    files: Vec<Loaded>,
    /// The C library's files, which lie among those.
    systems: Vec<System>,
    /// How many files are loaded as the program starts. What the others bind to depends on what has been opened.
    n_at_start: usize,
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
struct Loaded {
    file: Arc<LinkedFile>,
    asker: Option<usize>,
    needed: Vec<usize>,
    /// Its symbols by name, of those that other files can bind to.
    offers: Arc<FxHashMap<String, Vec<usize>>>,
}

/// A bundle for each of `named`. Libraries among them are taken to be opened by the first executable, if there is one.
pub fn bundles(named: Vec<LinkedFile>, search: &Search, externals: &Externals) -> Result<Vec<Bundle>> {
    let named: Vec<Arc<LinkedFile>> = named.into_iter().map(Arc::new).collect();
    let plug_ins = named.iter().filter(|file| !file.is_executable).map(|file| Loaded::new(file.clone(), None));
    let empty = Scope { plug_ins: plug_ins.collect(), ..Scope::default() };
    let mut host = empty.clone();
    for file in &named {
        let (path, first) = (file.path.display(), &named[0]);
        ensure!(file.isa.name() == first.isa.name(), "{path} is not for the ISA of {}", first.path.display());
        ensure!(!is_systems(&file.name()), "{path}: a port uses the target's own {}, so it is not ported", file.name());
    }
    if let Some(executable) = named.iter().find(|file| file.is_executable) {
        host.load(executable, &named, search)?;
    }
    let bundle = |file: &Arc<LinkedFile>| {
        let mut scope = if file.is_executable { empty.clone() } else { host.clone() };
        let order = scope.load(file, &named, search)?;
        let member = |&index: &usize| {
            let (file, mut setting) =
                (scope.files[index].file.clone(), scope.setting(index, order[0], search, externals));
            setting.optional = scope.optional(index, &named, search);
            Member { debug_file: names::debug_file(&file, search.root()).map(Into::into), file, setting }
        };
        Ok(Bundle { members: order.iter().map(member).collect() })
    };
    named.iter().map(bundle).collect()
}

impl Member {
    #[cfg(any(test, fuzzing))]
    pub(super) fn alone(file: LinkedFile, externals: &Externals) -> Member {
        let (file, mut scope) = (Arc::new(file), Scope::default());
        scope.add(file.clone(), None);
        Member { file, debug_file: None, setting: scope.setting(0, 0, &Search::default(), externals) }
    }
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
    fn static_thread_variables(&self) -> impl Iterator<Item = &String> {
        let roles = [DynamicRole::ThreadPointerOffset, DynamicRole::ThreadDescriptor];
        let relocations = self.file.dynamic.relocations.iter().filter(move |found| roles.contains(&found.role));
        relocations.map(|found| &self.file.dynamic.symbols[found.symbol].name)
    }
}

impl Scope {
    /// Adds `root` and all that it needs, and returns those, breadth first.
    fn load(&mut self, root: &Arc<LinkedFile>, named: &[Arc<LinkedFile>], search: &Search) -> Result<Vec<usize>> {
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

    fn add(&mut self, file: Arc<LinkedFile>, asker: Option<usize>) -> usize {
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

    fn askers(&self, first: usize) -> Vec<&LinkedFile> {
        let chain = std::iter::successors(Some(first), |&index| self.files[index].asker);
        chain.map(|index| &*self.files[index].file).collect()
    }

    /// `root` is the first of its bundle.
    fn setting(&self, index: usize, root: usize, search: &Search, externals: &Externals) -> Setting {
        let Loaded { file, needed, offers, .. } = &self.files[index];
        let symbols = &file.dynamic.symbols;
        let resolutions: Vec<Resolution> =
            symbols.iter().map(|symbol| self.resolve(index, symbol, search, externals)).collect();
        let is_offered = |&number: &usize| {
            let symbol = &symbols[number];
            let is_wanted = match externals.is_users(&symbol.name) {
                true => index == root,
                false if file.is_fixed && externals.is_set_early(&symbol.name) => false,
                false => self.precedes_libc(index) && (index == 0 || symbol.kind == elf::STT_FUNC),
            };
            let is_first =
                symbol.is_visible && symbol.is_defined && symbol.is_default && resolutions[number] == Resolution::Own;
            is_first && is_wanted && externals.is_exported(&symbol.name, symbol.kind == elf::STT_FUNC)
        };
        let is_alone = needed.is_empty() && !["dlopen", "dlsym", "dlvsym"].iter().any(|name| file.imports(name));
        Setting {
            is_open: !(file.is_executable && is_alone),
            shares_thread_data: self
                .others(index)
                .flat_map(Loaded::static_thread_variables)
                .any(|name| offers.contains_key(name)),
            offered: (0..symbols.len()).filter(is_offered).collect(),
            needed: needed.iter().map(|&other| self.files[other].file.name()).collect(),
            native: file
                .dynamic
                .needed
                .iter()
                .filter(|name| search.is_native(name) && !is_systems(name))
                .cloned()
                .collect(),
            optional: BTreeSet::new(),
            resolutions,
        }
    }

    fn precedes_libc(&self, index: usize) -> bool {
        self.systems.first().is_none_or(|system| index < system.n_files_before)
    }

    /// Whether one file comes before all of the C library's that define `name`.
    fn hides_native(&self, index: usize, name: &str) -> bool {
        let defines = |system: &&System| system.offers.as_ref().is_none_or(|offers| offers.contains(name.as_bytes()));
        self.systems.iter().find(defines).is_none_or(|system| index < system.n_files_before)
    }

    /// The files that may be loaded together with one.
    fn others(&self, index: usize) -> impl Iterator<Item = &Loaded> {
        self.files.iter().chain(&self.plug_ins).filter(move |other| other.file.digest != self.files[index].file.digest)
    }

    fn resolve(&self, index: usize, symbol: &DynamicSymbol, search: &Search, externals: &Externals) -> Resolution {
        let file = &self.files[index].file;
        if !symbol.is_visible || (symbol.is_defined && (file.is_executable || !symbol.is_replaceable)) {
            return Resolution::Own;
        }
        let is_native = match &symbol.version {
            Some(version) => version.library.as_deref().is_some_and(|library| search.is_native(library)),
            None => externals.is_systems(&symbol.name) || (externals.is_users(&symbol.name) && !symbol.is_defined),
        };
        // The executable's copy of a native variable is exported, so the target's loader finds it.
        let is_variable = externals.find(&symbol.name).is_ok_and(|entity| entity.function.is_none());
        let comes_first = |&other: &usize| match () {
            () if !is_native || (externals.is_users(&symbol.name) && symbol.version.is_none()) => true,
            () => {
                self.hides_native(other, &symbol.name) && !(is_variable && other != index && symbol.version.is_some())
            }
        };
        let definer = (0..self.files.len()).find(|&other| self.offer(other, symbol).any(|offer| offer.is_defined));
        let is_opened = index >= self.n_at_start;
        let has_rival = || is_opened && self.others(index).any(|other| other.offers.contains_key(&symbol.name));
        match definer.filter(comes_first) {
            Some(definer) if definer == index && !self.has_stand_in(symbol) && !has_rival() => Resolution::Own,
            Some(_) => Resolution::Ported,
            None if is_native && self.has_stand_in(symbol) => Resolution::NativeForCalls,
            None if is_native => Resolution::Native,
            // Whatever opens a library may define what that lacks.
            None if is_opened => Resolution::Ported,
            None if symbol.is_weak => Resolution::Absent,
            None => Resolution::Native,
        }
    }

    /// The symbols of one file that `wanted` could bind to.
    fn offer<'s>(&'s self, index: usize, wanted: &'s DynamicSymbol) -> impl Iterator<Item = &'s DynamicSymbol> {
        let Loaded { file, offers, .. } = &self.files[index];
        let fits = move |offer: &&DynamicSymbol| match (&wanted.version, &offer.version) {
            (Some(wanted), Some(offered)) => wanted.name == offered.name,
            _ => offer.is_default || offer.is_oldest,
        };
        offers.get(&wanted.name).into_iter().flatten().map(|&number| &file.dynamic.symbols[number]).filter(fits)
    }

    fn has_stand_in(&self, symbol: &DynamicSymbol) -> bool {
        self.offer(0, symbol).any(|offer| !offer.is_defined)
    }

    /// The libraries that one file may open, that the source's loader would find, and that are not ported.
    /// It holds the name of each, or else each lies in a folder of its own choice.
    fn optional(&self, index: usize, named: &[Arc<LinkedFile>], search: &Search) -> BTreeSet<String> {
        let file = &*self.files[index].file;
        let ported: BTreeSet<String> =
            self.files.iter().map(|loaded| &loaded.file).chain(named).map(|file| file.name()).collect();
        let askers = self.askers(index);
        let names = || strings::endings(file).map(String::from).chain(search.private_names(&askers));
        let is_library = |name: &String| name.contains(".so") && !is_systems(name) && !ported.contains(name);
        let mut found: BTreeSet<String> =
            file.imports("dlopen").then(names).into_iter().flatten().filter(is_library).collect();
        found.retain(|name| search.find(name, &askers).is_ok());
        found
    }
}
