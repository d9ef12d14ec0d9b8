//! Divides the code into functions, and gives each the labels that an indirect jump in it may reach.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;

use cranelift_entity::PrimaryMap;

use super::explorer::{Explorer, listed_functions};
use crate::ir::FunctionId;
use crate::isa::Slot;
use crate::program::{Place, Program};

#[derive(PartialEq)]
pub struct Outline {
    /// In order of place.
    entries: PrimaryMap<FunctionId, Entry>,
    /// By its start, the function that each stretch of code belongs to. `None` is one that is left out.
    owners: BTreeMap<Place, Option<FunctionId>>,
    /// The places in code whose address is taken, but for those that are known to be data.
    pub taken: BTreeSet<Place>,
}

#[derive(PartialEq)]
pub struct Entry {
    pub place: Place,
    /// The register that its callers leave the return address in, if they do not push it.
    pub link: Option<Slot>,
    /// Those of the taken places that lie in it or in its cold parts.
    pub labels: Vec<Place>,
}

impl Outline {
    /// `untyped` are the entries that no symbol or call shows.
    pub fn find(program: &Program, explorer: &Explorer, untyped: &BTreeSet<Place>) -> Outline {
        let functions = || program.symbols.iter().filter(|symbol| symbol.is_function);
        let typed = functions().filter(|symbol| symbol.part_of.is_none()).map(|symbol| symbol.place);
        let all = typed.chain(listed_functions(program)).chain(explorer.called.keys().chain(untyped).copied());
        let places: BTreeSet<Place> =
            all.filter(|place| program.may_run(*place) && !program.left_out.contains(place)).collect();
        let entry = |place: Place| {
            let link = explorer.called.get(&place).copied().unwrap_or(program.isa.abi.link_register);
            Entry { place, link, labels: Vec::new() }
        };
        let entries: PrimaryMap<FunctionId, Entry> = places.into_iter().map(entry).collect();
        let owners = entries.iter().map(|(id, entry)| (entry.place, Some(id)));
        let owners = owners.chain(program.left_out.iter().map(|&place| (place, None))).collect();
        let mut outline = Outline { entries, owners, taken: BTreeSet::new() };
        for (part, parent) in functions().filter_map(|symbol| Some((symbol.place, symbol.part_of?))) {
            outline.owners.insert(part, outline.function_at(parent));
        }

        let pointers = program.pointers().filter(|(_, pointer)| pointer.minus.is_none());
        let in_data = pointers.filter_map(|(_, pointer)| pointer.plus.referent().place());
        let is_data = |place: Place| {
            program.section_of(place).data.contains(place.offset)
                || program.symbols.at(place).iter().any(|found| found.is_variable)
        };
        let taken = in_data.chain(program.named_in_data.iter().chain(&explorer.taken).copied());
        outline.taken = taken.filter(|&place| program.may_run(place) && !is_data(place)).collect();
        for &label in &outline.taken {
            if let Some(owner) = outline.owner_of(label) {
                outline.entries[owner].labels.push(label);
            }
        }
        outline
    }

    pub fn functions(&self) -> impl Iterator<Item = FunctionId> + use<> {
        self.entries.keys()
    }

    pub fn function_at(&self, place: Place) -> Option<FunctionId> {
        self.entries.binary_search_values_by_key(&place, |entry| entry.place).ok()
    }

    pub fn has_same(&self, entry: &Entry) -> bool {
        self.function_at(entry.place).is_some_and(|function| self[function] == *entry)
    }

    pub fn owner_of(&self, place: Place) -> Option<FunctionId> {
        *self.owners.range(..=place).next_back().filter(|(start, _)| start.section == place.section)?.1
    }
}

impl Index<FunctionId> for Outline {
    type Output = Entry;

    fn index(&self, function: FunctionId) -> &Entry {
        &self.entries[function]
    }
}
