//! Finds all that some functions need.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use crate::ir::{Callee, Module, Operation};
use crate::program::{Address, Part, Place};

/// A section of data is needed whole, and so is each function that it points to. So are constructors, which
/// may fill any data.
pub fn reach(module: &Module, names: &[String]) -> Result<Part> {
    let program = module.program;
    let roots = names.iter().map(|name| Ok((entry_named(module, name)?, name.clone()))).collect::<Result<_>>()?;
    let (mut part, mut seen) = (Part { roots, ..Part::default() }, BTreeSet::new());
    let tables =
        program.sections.iter().filter(|(_, found)| found.kind.lists_functions()).map(|(id, _)| Place::start_of(id));
    let mut pending: Vec<Address> =
        part.roots.iter().map(|(place, _)| *place).chain(tables).map(Address::Defined).collect();
    while let Some(address) = pending.pop() {
        let Some(place) = address.referent().place() else { continue };
        match module.callee_at(address.referent()).and_then(|callee| callee.lifted()) {
            Some(id) if seen.insert(id) => {
                let function = &module.functions[id];
                part.code.extend(function.blocks.values().map(|block| block.start));
                let callees = function.callees().filter_map(Callee::lifted);
                pending.extend(callees.map(|callee| Address::Defined(module.functions[callee].entry)));
                pending.extend(function.operations().flat_map(Operation::named_addresses).cloned());
            }
            None if part.sections.insert(place.section) => {
                pending.extend(program.section_of(place).pointers.iter().map(|pointer| pointer.plus.clone()));
            }
            _ => {}
        }
    }
    part.left_out =
        module.functions.iter().filter(|(id, _)| !seen.contains(id)).map(|(_, found)| found.entry).collect();
    Ok(part)
}

fn entry_named(module: &Module, name: &str) -> Result<Place> {
    let entries = || module.program.symbols.iter().filter(|symbol| module.function_at(symbol.place).is_some());
    let found = entries().filter(|symbol| symbol.name == name).max_by_key(|symbol| symbol.is_global);
    found.map(|symbol| symbol.place).with_context(|| {
        let nearest = entries().min_by_key(|symbol| strsim::levenshtein(&symbol.name, name));
        let advice = nearest.map(|symbol| format!("; the nearest name is `{}`", symbol.name)).unwrap_or_default();
        format!("there is no function `{name}` in these files{advice}")
    })
}
