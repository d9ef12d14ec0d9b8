//! Cuts a program down to some of its functions.

use std::collections::BTreeSet;

use super::{Program, SectionKind};

/// By index.
#[derive(Default)]
pub struct Part {
    pub instructions: BTreeSet<usize>,
    /// Those that are used as data.
    pub sections: BTreeSet<usize>,
}

impl Program {
    /// It becomes a library, whose only global functions are `names`.
    pub fn keep_only(&mut self, part: &Part, names: &[String]) {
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
        symbols
            .iter_mut()
            .filter(|symbol| self.is_code(symbol.place))
            .for_each(|symbol| symbol.is_global = names.contains(&symbol.name));
        symbols.iter_mut().for_each(|symbol| symbol.is_function |= symbol.is_global && self.is_code(symbol.place));
        self.symbols = symbols;
    }
}
