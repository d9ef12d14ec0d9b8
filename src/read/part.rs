//! Cuts a program down to some of its functions.

use std::collections::BTreeSet;

use super::{Place, Program, SectionKind};

#[derive(Default)]
pub struct Part {
    /// The functions that were asked for.
    pub roots: BTreeSet<(Place, String)>,
    /// By index.
    pub instructions: BTreeSet<usize>,
    /// Those that are used as data.
    pub sections: BTreeSet<usize>,
}

impl Program {
    /// It becomes a library, whose only global functions are the roots.
    pub fn keep_only(&mut self, part: &Part) {
        let mut indices = 0..;
        self.instructions.retain(|_| indices.next().is_some_and(|index| part.instructions.contains(&index)));
        for (section, _) in self.sections.iter_mut().zip(0..).filter(|(_, index)| !part.sections.contains(index)) {
            section.pointers.clear();
            if section.kind != SectionKind::Code {
                (section.size, section.bytes) = (0, Vec::new());
            }
        }
        let mut symbols = std::mem::take(&mut self.symbols);
        symbols.retain(|symbol| {
            part.sections.contains(&symbol.place.section) || self.instruction_at(symbol.place).is_some()
        });
        for symbol in symbols.iter_mut().filter(|symbol| self.is_code(symbol.place)) {
            symbol.is_global = part.roots.contains(&(symbol.place, symbol.name.clone()));
            symbol.is_function |= symbol.is_global;
        }
        self.symbols = symbols;
    }
}
