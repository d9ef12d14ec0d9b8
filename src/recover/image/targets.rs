//! Finds the functions of a linked file that a pointer may lead to. A call to any other is a stop, so it errs towards
//! more.

use std::collections::BTreeSet;

use crate::effect::Statement;
use crate::ir::{Callee, Function, Module, Operation, displacement};
use crate::program::{Address, Image, PAGE_BYTES, Place, Program};
use crate::recover::resolve::may_be_high_part;

/// The places that data holds the address of. At a fixed address, any word that leads into code may be meant so.
pub fn in_data(program: &Program, image: &Image) -> Vec<Place> {
    let mut places: Vec<Place> = program.pointers().filter_map(|(_, pointer)| pointer.plus.place()).collect();
    places.extend(program.named_in_data.iter().filter(|&&place| program.is_code(place) || program.is_constant(place)));
    let routines = image.exception_tables.iter().map(|table| table.personality);
    places.extend(routines.filter(|routine| !routine.is_indirect).map(|routine| Image::place(routine.offset)));
    for (id, section) in program.sections.iter().filter(|_| image.is_fixed) {
        // Until it is bound, a slot leads to the loader.
        let words = section
            .bytes
            .as_chunks()
            .0
            .iter()
            .zip((0..).step_by(4))
            .filter(|&(_, offset)| image.slot_at(Place { section: id, offset }).is_none());
        let words = words.map(|(&word, _)| u32::from_le_bytes(word).into());
        places.extend(words.filter_map(|word| program.place_numbered(word)).filter(|&place| program.may_run(place)));
    }
    places
}

pub fn all(module: &Module, image: &Image, taken: &BTreeSet<Place>) -> BTreeSet<Callee> {
    let called: BTreeSet<&Callee> = module.functions.values().flat_map(Function::callees).collect();
    let uncalled = module.functions.keys().filter(|&id| module.process.main != Some(id)).map(Callee::Lifted);
    let tabled = taken.iter().flat_map(|&table| by_distances(module, table));
    let joined = module.functions.values().flat_map(|function| from_parts(module.program, function));
    let places = taken.iter().chain(&image.entries).copied().chain(tabled).chain(joined);
    let native = module
        .named_addresses()
        .filter(|address| !matches!(address, Address::External { name, .. } if module.externals.returns_twice(name)));
    let sought = image.loading.sought.keys().map(|name| Callee::Library(name.as_str().into()));
    let named = places.filter_map(|place| module.function_at(place)).map(Callee::Lifted);
    let native = native.filter(|address| address.place().is_none()).filter_map(|address| module.callee_at(address));
    uncalled.filter(|callee| !called.contains(callee)).chain(named).chain(native).chain(sought).collect()
}

/// The functions that a table at `start` holds the distances to, from its start or from each entry.
fn by_distances(module: &Module, start: Place) -> impl Iterator<Item = Place> {
    let bytes = module.program.section_of(start).bytes.get(start.offset as usize..).unwrap_or_default();
    let entries = bytes.as_chunks().0.iter().zip((0..).step_by(4));
    entries.map_while(move |(&word, offset)| {
        let to = start.plus(i32::from_le_bytes(word).into());
        [to, to.plus(offset)].into_iter().find(|&place| module.function_at(place).is_some())
    })
}

/// A high part may have been spilled, or lost where paths join, so each is tried with each low part.
fn from_parts(program: &Program, function: &Function) -> Vec<Place> {
    let (mut highs, mut lows) = (BTreeSet::new(), BTreeSet::from([0]));
    for operation in function.operations() {
        highs.extend(places_made(program, operation).filter(|&place| may_be_high_part(place, operation.span.start)));
        let sums = operation.effect.statements.iter().flat_map(Statement::expressions).filter_map(displacement);
        lows.extend(sums.map(|(_, low)| low).filter(|low| low.unsigned_abs() < PAGE_BYTES as u64));
    }
    highs.iter().flat_map(|high| lows.iter().map(|&low| high.plus(low))).collect()
}

fn places_made(program: &Program, operation: &Operation) -> impl Iterator<Item = Place> {
    let numbers =
        operation.effect.expressions().filter_map(|expr| program.place_numbered(expr.eval(&[] as &[u128])? as u64));
    operation.named_addresses().into_iter().filter_map(Address::place).chain(numbers)
}
