//! Finds all that some functions need.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::trace::Callee;
use crate::compose::Analysis;
use crate::read::{Address, Part, Place};

impl Analysis<'_> {
    /// A section of data is needed whole, and so is each function that it points to. So are constructors, which
    /// may fill any data.
    pub fn reach(&self, names: &[String]) -> Result<Part> {
        let program = self.program;
        let root = |name: &String| {
            let in_code = || program.symbols.iter().filter(|symbol| program.instruction_at(symbol.place).is_some());
            let entries = || in_code().filter(|symbol| self.functions.at(symbol.place).is_some());
            let found = entries().filter(|symbol| symbol.name == *name).max_by_key(|symbol| symbol.is_global);
            found.map(|symbol| symbol.place).with_context(|| {
                let nearest = entries().min_by_key(|symbol| strsim::levenshtein(&symbol.name, name));
                let advice =
                    nearest.map(|symbol| format!("; the nearest name is `{}`", symbol.name)).unwrap_or_default();
                format!("there is no function `{name}` in these files{advice}")
            })
        };
        let roots = names.iter().map(|name| Ok((root(name)?, name.clone()))).collect::<Result<_>>()?;
        let (mut part, mut seen) = (Part { roots, ..Part::default() }, BTreeSet::new());
        let tables = program
            .sections
            .iter()
            .zip(0..)
            .filter_map(|(found, section)| found.kind.lists_functions().then_some(Place { section, offset: 0 }));
        let mut pending: Vec<Address> =
            part.roots.iter().map(|(place, _)| *place).chain(tables).map(Address::Defined).collect();
        while let Some(address) = pending.pop() {
            let Some(place) = address.referent().place() else { continue };
            match self.function_at(address.referent()).and_then(|callee| callee.lifted()) {
                Some(function) if seen.insert(function) => {
                    let nodes = &self.bodies[function].nodes;
                    part.instructions.extend(nodes.keys());
                    let callees = self.bodies[function].callees().filter_map(Callee::lifted);
                    pending.extend(callees.map(|callee| Address::Defined(self.functions.all[callee].entry)));
                    let steps = nodes.keys().flat_map(|&index| &self.steps[index]);
                    pending.extend(steps.flat_map(|step| step.named_addresses()).cloned());
                }
                None if part.sections.insert(place.section) => {
                    pending.extend(program.sections[place.section].pointers.iter().map(|pointer| pointer.plus.clone()));
                }
                _ => {}
            }
        }
        Ok(part)
    }
}
