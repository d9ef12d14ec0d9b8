//! Says where each of a file's symbols leads, among the files that are loaded with it.

use std::collections::BTreeSet;
use std::sync::Arc;

use object::elf;

use super::dynamic::DynamicSymbol;
use super::file::LinkedFile;
use super::scope::{Loaded, Scope};
use super::search::{Search, is_systems};
use super::strings;
use crate::headers::Externals;

const MATHS: &str = "libm.so.6";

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

impl Scope {
    /// `root` is the first of its bundle.
    pub fn setting(&self, index: usize, root: usize, search: &Search, externals: &Externals) -> Setting {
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
        // It is not ported, but `dlsym` must know whether it was loaded. The user's native libraries may need it.
        let loads_maths = |name: &String| name == MATHS || (search.is_native(name) && !is_systems(name));
        let maths = file.dynamic.needed.iter().any(loads_maths).then(|| MATHS.to_owned());
        Setting {
            is_open: !(file.is_executable && is_alone),
            shares_thread_data: self
                .others(index)
                .flat_map(Loaded::static_thread_variables)
                .any(|name| offers.contains_key(name)),
            offered: (0..symbols.len()).filter(is_offered).collect(),
            needed: needed.iter().map(|&other| self.files[other].file.name()).chain(maths).collect(),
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
        let is_contested = is_native && !(externals.is_users(&symbol.name) && symbol.version.is_none());
        let is_copy = |other: usize| is_variable && other != index && symbol.version.is_some();
        let comes_first = |&other: &usize| !is_contested || (self.hides_native(other, &symbol.name) && !is_copy(other));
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

    fn has_stand_in(&self, symbol: &DynamicSymbol) -> bool {
        self.offer(0, symbol).any(|offer| !offer.is_defined)
    }

    /// The libraries that one file may open, that the source's loader would find, and that are not ported.
    /// It holds the name of each, or else each lies in a folder of its own choice.
    pub fn optional(&self, index: usize, named: &[Arc<LinkedFile>], search: &Search) -> BTreeSet<String> {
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
