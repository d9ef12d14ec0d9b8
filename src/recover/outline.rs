//! Divides the code into functions, and gives each the labels that an indirect jump in it may reach.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, Range};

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
    /// In a linked file, whether it may be no function at all.
    pub is_tentative: bool,
}

impl Entry {
    fn at(program: &Program, explorer: &Explorer, place: Place) -> Entry {
        let link = explorer.called.get(&place).copied().unwrap_or(program.isa.abi.link_register);
        Entry { place, link, labels: Vec::new(), is_tentative: false }
    }
}

impl Outline {
    /// `untyped` are the entries that no symbol or call shows.
    pub fn find(program: &Program, explorer: &Explorer, untyped: &BTreeSet<Place>) -> Outline {
        let functions = || program.symbols.iter().filter(|symbol| symbol.is_function);
        let typed = functions().filter(|symbol| symbol.part_of.is_none()).map(|symbol| symbol.place);
        let all = typed.chain(listed_functions(program)).chain(explorer.called.keys().chain(untyped).copied());
        let places: BTreeSet<Place> =
            all.filter(|place| program.may_run(*place) && !program.left_out.contains(place)).collect();
        let entries: PrimaryMap<FunctionId, Entry> =
            places.into_iter().map(|place| Entry::at(program, explorer, place)).collect();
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

    /// Only firm entries own code. Labels are found as each function is traced.
    pub fn of_image(
        program: &Program,
        explorer: &Explorer,
        firm: &BTreeSet<Place>,
        tentative: &BTreeSet<Place>,
    ) -> Outline {
        let entry =
            |&place: &Place| Entry { is_tentative: !firm.contains(&place), ..Entry::at(program, explorer, place) };
        let entries: PrimaryMap<FunctionId, Entry> = firm.union(tentative).map(entry).collect();
        let owners = entries.iter().filter(|(_, entry)| !entry.is_tentative).map(|(id, entry)| (entry.place, Some(id)));
        Outline { owners: owners.collect(), entries, taken: BTreeSet::new() }
    }

    /// The offsets of the code around `place` in an image: those of its unwind entry, or else up to the nearest entries.
    pub fn extent_of(&self, program: &Program, place: Place) -> Range<i64> {
        let Some((image, code)) =
            program.image_at(place).and_then(|image| Some((image, image.code.around(place.offset)?)))
        else {
            return 0..0;
        };
        if let Some(extent) = image.extent_around(place) {
            return extent.offsets.clone();
        }
        let (before, after) =
            image.extents.split_at(image.extents.partition_point(|extent| extent.offsets.start <= place.offset));
        let starts = [
            before.last().map(|last| last.offsets.end),
            self.owners.range(..=place).next_back().map(|(last, _)| last.offset),
        ];
        let ends = [
            after.first().map(|next| next.offsets.start),
            self.owners.range(place.plus(1)..).next().map(|(next, _)| next.offset),
        ];
        starts.into_iter().flatten().fold(code.start, i64::max)..ends.into_iter().flatten().fold(code.end, i64::min)
    }

    /// Whether the jump at `jump` in `function` may have a case at `place`.
    pub fn may_hold_case(&self, program: &Program, function: FunctionId, jump: Place, place: Place) -> bool {
        let Some(image) = program.image_at(place) else { return self.owner_of(place) == Some(function) };
        let is_no_function = |start: i64| self.function_at(Place { offset: start, ..place }).is_none();
        [jump, self[function].place].into_iter().any(|own| self.extent_of(program, own).contains(&place.offset))
            || image.extent_around(place).is_some_and(|extent| extent.is_part || is_no_function(extent.offsets.start))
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
