//! Writes a whole module.

use cranelift_entity::PrimaryMap;

use super::names::Names;
use super::syntax::{Record, Text};
use super::{code, inputs};
use crate::ir::module::Module;
use crate::program::{Place, Section, SectionId, Symbol};

pub fn print(module: &Module) -> String {
    let (program, mut names) = (module.program, Names::new(module.isa));
    let name_section = |(id, section): (_, &Section)| names.invent(&section.name, Place::start_of(id));
    let sections: PrimaryMap<SectionId, String> = program.sections.iter().map(name_section).collect();
    // The best name for a place comes first, and the last that is given is the one that is used.
    let mut symbols: Vec<(&Symbol, String)> = program.symbols.iter().map(|symbol| (symbol, String::new())).collect();
    symbols.iter_mut().rev().for_each(|(symbol, name)| *name = names.invent(&symbol.name, symbol.place));
    for function in module.functions.values() {
        let known = symbols[symbols.partition_point(|(symbol, _)| symbol.place < function.entry)..].first();
        let known = known.filter(|(symbol, _)| symbol.place == function.entry && symbol.name == function.name);
        let name = known.map_or_else(|| names.invent(&function.name, function.entry), |(_, name)| name.clone());
        names.add_function(name);
    }
    let (names, mut symbols) = (&names, symbols.iter().peekable());

    let mut lines = vec![format!("isa {}", module.isa.name())];
    for (id, section) in &program.sections {
        let (name, kind) = (sections[id].show(names), section.kind.show(names));
        lines.push(format!("section {name} {kind} {}{}", section.size, section.show_if_any(names)));
        while let Some((symbol, name)) = symbols.next_if(|(symbol, _)| symbol.place.section == id) {
            lines.push(format!("    symbol {} {}{}", name.show(names), symbol.place.offset, symbol.show_if_any(names)));
        }
        lines.extend(inputs::show_contents(section, names));
    }
    let declare = |symbol| inputs::show_declaration(module.externals, symbol, names);
    lines.extend(module.crossing_symbols().into_iter().filter_map(declare));
    lines.extend(
        module.imports.iter().map(|(name, import)| format!("import {} {}", name.show(names), import.show(names))),
    );
    let facts = [
        ("program", program.show_if_any(names)),
        ("process", module.process.show_if_any(names)),
        ("pointers", module.pointers.show_if_any(names)),
    ];
    lines
        .extend(facts.into_iter().filter(|(_, facts)| !facts.is_empty()).map(|(word, facts)| word.to_owned() + &facts));
    lines.extend(module.faults.iter().map(|fault| format!("fault {}", fault.show(names))));
    for (id, function) in &module.functions {
        let (name, section) =
            (names.of_function(id).to_owned().show(names), sections[function.entry.section].show(names));
        lines.push(format!("\nfunction {name} at @{section}+{}", function.entry.offset));
        lines.extend(code::show(function, names));
    }
    lines.join("\n") + "\n"
}
