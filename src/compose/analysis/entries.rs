//! Divides the code into functions, and finds the labels that an indirect jump may reach.

use std::collections::{BTreeMap, BTreeSet};

use super::step::Step;
use crate::isa::Slot;
use crate::read::{Address, Place, Program, Role, Symbol};

pub struct Function {
    pub name: String,
    pub entry: Place,
    pub is_global: bool,
    /// Instructions in it and in its cold parts whose address is taken.
    pub labels: Vec<usize>,
    /// The register that its callers leave the return address in, if they do not push it.
    pub link: Option<Slot>,
}

#[derive(Default)]
pub struct Functions {
    /// In order of entry.
    pub all: Vec<Function>,
    /// The function that each stretch of code belongs to, by its start.
    owners: BTreeMap<Place, usize>,
    /// The instructions whose address is taken.
    pub taken: BTreeSet<Place>,
}

impl Functions {
    /// `untyped` are the entries that no symbol or call shows.
    pub fn find(program: &Program, all_steps: &[Result<Step, String>], untyped: &BTreeSet<Place>) -> Functions {
        let steps = || all_steps.iter().flatten();
        let in_code =
            |address: &Address| address.referent().place().filter(|&place| program.instruction_at(place).is_some());
        // The compiler split these off; they run in their parent's frame.
        let parent_of = |symbol: &Symbol| symbol.name.split_once(".cold").map(|(parent, _)| parent.to_owned());
        let functions = || {
            program.symbols.iter().filter(|symbol| symbol.is_function && program.instruction_at(symbol.place).is_some())
        };

        let mut entries: BTreeSet<Place> =
            functions().filter(|symbol| parent_of(symbol).is_none()).map(|symbol| symbol.place).collect();
        let calls = steps().filter(|step| step.role == Role::Call);
        let links: BTreeMap<Place, Option<Slot>> =
            calls.filter_map(|step| Some((in_code(step.destination()?)?, step.link(program.isa)))).collect();
        entries.extend(links.keys());
        let tables = program.sections.iter().filter(|section| section.kind.lists_functions());
        entries.extend(tables.flat_map(|table| &table.pointers).filter_map(|pointer| in_code(&pointer.plus)));
        let mut taken = program.named_in_data.clone();
        taken.extend(steps().flat_map(Step::named_addresses).filter_map(in_code));
        let pointers = program.sections.iter().flat_map(|section| &section.pointers);
        taken.extend(pointers.filter(|pointer| pointer.minus.is_none()).filter_map(|pointer| in_code(&pointer.plus)));

        program.symbols.iter().filter(|symbol| symbol.is_variable).for_each(|symbol| _ = taken.remove(&symbol.place));
        taken.retain(|&place| {
            let (source, line) = program.origin(place);
            let cannot_run = program
                .instruction_at(place)
                .is_some_and(|index| all_steps[index].as_ref().map_or(true, |step| step.role == Role::Trap));
            let is_unread = program.instruction_at(place).is_some_and(|index| program.instructions[index].is_unknown());
            !(source.holds_string_or_table(line)
                || (cannot_run && source.has_directive(line))
                || (is_unread && source.is_object))
        });

        let names = program.names();
        entries.extend(untyped);
        let function = |&entry: &Place| Function {
            name: names.get(&entry).map_or_else(|| format!("function.{}", entry.offset), |symbol| symbol.name.clone()),
            entry,
            is_global: names.get(&entry).is_some_and(|symbol| symbol.is_global),
            labels: Vec::new(),
            link: links.get(&entry).copied().unwrap_or(program.isa.abi.link_register),
        };
        let all: Vec<Function> = entries.iter().map(function).collect();

        let source_of = |place: Place| program.sections[place.section].source;
        let mut owners: BTreeMap<Place, usize> = entries.iter().copied().zip(0..).collect();
        for (symbol, parent) in functions().filter_map(|symbol| Some((symbol, parent_of(symbol)?))) {
            let is_parent =
                |function: &Function| function.name == parent && source_of(function.entry) == source_of(symbol.place);
            owners.extend(all.iter().position(is_parent).map(|index| (symbol.place, index)));
        }
        let mut functions = Functions { all, owners, taken: taken.clone() };
        for label in taken {
            if let Some(index) = functions.owner_of(label) {
                functions.all[index].labels.extend(program.instruction_at(label));
            }
        }
        functions
    }

    pub fn owner_of(&self, place: Place) -> Option<usize> {
        self.owners
            .range(..=place)
            .next_back()
            .filter(|(start, _)| start.section == place.section)
            .map(|(_, &index)| index)
    }

    /// How many instructions lie between the entry of `function` and that of the next.
    pub fn length(&self, program: &Program, function: usize) -> usize {
        let entry = self.all[function].entry;
        let next = self.owners.range(entry.plus(1)..).next().map(|(&start, _)| start);
        let before = |end: Place| program.instructions.partition_point(|instruction| instruction.place < end);
        let section_end = Place { offset: i64::MAX, ..entry };
        before(next.map_or(section_end, |next| next.min(section_end))) - before(entry)
    }

    pub fn at(&self, entry: Place) -> Option<usize> {
        self.all.binary_search_by_key(&entry, |function| function.entry).ok()
    }
}
