//! Tells a function from a label that stands at the same place, such as the end of a table before it.
//!
//! A port moves functions away from the bytes around them, so the two get different addresses.

use std::collections::BTreeMap;

use crate::program::{Address, Place, Program, SectionId, Symbol};

/// The places in code that have a local label and a name of another kind, each with its labels.
pub struct SharedPlaces<'a> {
    program: &'a Program,
    labels: BTreeMap<Place, Vec<&'a str>>,
}

impl<'a> SharedPlaces<'a> {
    pub fn of(program: &'a Program) -> Self {
        let is_label = |symbol: &Symbol| symbol.name.starts_with(".L") && !symbol.is_function;
        let in_code = || program.symbols.iter().filter(|symbol| program.is_code(symbol.place));
        let mut labels: BTreeMap<Place, Vec<&str>> =
            in_code().filter(|symbol| !is_label(symbol)).map(|symbol| (symbol.place, Vec::new())).collect();
        for symbol in in_code().filter(|symbol| is_label(symbol)) {
            labels.entry(symbol.place).and_modify(|names| names.push(&symbol.name));
        }
        labels.retain(|_, names| !names.is_empty());
        SharedPlaces { program, labels }
    }

    /// What the line that produced `user` means by `address`.
    pub fn meant_at(&self, user: Place, address: &Address) -> Address {
        let label = address.place().filter(|place| {
            self.labels.get(place).is_some_and(|labels| {
                let (source, line) = self.program.origin(user);
                source.may_name_label(line) && source.names(line).iter().any(|name| labels.contains(&name.as_str()))
            })
        });
        label.map_or_else(|| address.clone(), Address::Label)
    }
}

/// Marks the pointers in data that mean a label, and refuses distances that the port would change.
pub fn settle_data(program: &mut Program) {
    let shared = SharedPlaces::of(program);
    let mut labels = Vec::new();
    for (section, found) in &program.sections {
        for (index, pointer) in found.pointers.iter().enumerate() {
            let meant = shared.meant_at(Place { section, offset: pointer.offset }, &pointer.plus);
            labels.extend((meant != pointer.plus).then_some((section, index, meant)));
        }
        labels.extend(
            cases_like_functions(program, section).map(|(index, place)| (section, index, Address::Label(place))),
        );
    }
    for (section, index, label) in labels {
        program.sections[section].pointers[index].plus = label;
    }
    let cause =
        "it holds a distance to or from a function, which the port moves; measure from a label that is no function's";
    let fixed: Vec<_> = distances_of_functions(program).map(|place| program.refusal(place, cause)).collect();
    program.refusals.extend(fixed);
}

/// An assembler counts a table's entry from the entry itself, and so names a place some way past its case. A function may
/// happen to start there. The first entry is not displaced, and shows whether the table is one of labels.
fn cases_like_functions(program: &Program, section: SectionId) -> impl Iterator<Item = (usize, Place)> {
    let is_function = |place: Place| program.symbols.at(place).iter().any(|symbol| symbol.is_function);
    let (mut end, mut holds_labels) = (0, false);
    program.sections[section].pointers.iter().enumerate().filter_map(move |(index, pointer)| {
        let own = Place { section, offset: pointer.offset };
        let named = pointer
            .plus
            .place()
            .filter(|&place| program.is_code(place) && pointer.minus == Some(Address::Defined(own)));
        holds_labels = match named {
            Some(first) if program.named_in_code.contains(&own) => !is_function(first),
            _ => holds_labels && named.is_some() && pointer.offset == end,
        };
        end = pointer.offset + i64::from(pointer.bytes);
        Some((index, named.filter(|&place| holds_labels && is_function(place))?))
    })
}

/// The data that names a function, though it is no pointer to one that a linker could fill in.
fn distances_of_functions(program: &Program) -> impl Iterator<Item = Place> {
    let functions = program.symbols.iter().filter(|symbol| symbol.is_function);
    let functions: rustc_hash::FxHashSet<_> =
        functions.map(|symbol| (program.sections[symbol.place.section].source, symbol.name.as_str())).collect();
    let lines = program
        .sections
        .iter()
        .flat_map(|(section, found)| found.lines.iter().map(move |&(offset, line)| (Place { section, offset }, line)));
    let is_distance = move |&(place, line): &(Place, usize)| {
        let section = &program.sections[place.section];
        let names = program.sources[section.source].names_in_data(line);
        let next = section.pointers.partition_point(|pointer| pointer.offset < place.offset);
        let is_filled_in = section.pointers.get(next).is_some_and(|pointer| {
            let minus = pointer.minus.as_ref().and_then(Address::place);
            program.origin(Place { offset: pointer.offset, ..place }).1 == line
                && minus.is_none_or(|minus| !program.is_code(minus))
        });
        !is_filled_in && names.iter().any(|name| functions.contains(&(section.source, name.as_str())))
    };
    lines.filter(is_distance).map(|(place, _)| place)
}
