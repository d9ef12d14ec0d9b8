//! Cuts a program down to some of its functions.

use std::collections::BTreeSet;

use super::{Place, Program, SectionId, SectionKind, Symbol};

#[derive(Default)]
pub struct Part {
    /// The functions that were asked for.
    pub roots: BTreeSet<(Place, String)>,
    /// Where the blocks of those, and of all that they need, start.
    pub code: BTreeSet<Place>,
    /// The entries of the other functions.
    pub left_out: BTreeSet<Place>,
    /// Those that are used as data.
    pub sections: BTreeSet<SectionId>,
}

impl Program {
    /// It becomes a library, whose only global functions are the roots.
    pub fn keep_only(&mut self, part: Part) {
        for (_, section) in self.sections.iter_mut().filter(|(id, _)| !part.sections.contains(id)) {
            section.pointers.clear();
            if section.kind != SectionKind::Code {
                (section.size, section.bytes) = (0, Vec::new());
            }
        }
        let mut symbols: Vec<Symbol> = std::mem::take(&mut self.symbols).into();
        symbols.retain(|symbol| part.sections.contains(&symbol.place.section) || self.is_code(symbol.place));
        for symbol in symbols.iter_mut().filter(|symbol| self.is_code(symbol.place)) {
            symbol.is_global = part.roots.contains(&(symbol.place, symbol.name.clone()));
            symbol.is_function |= symbol.is_global;
        }
        self.symbols = symbols.into();
        self.named_in_data.retain(|place| part.code.contains(place));
        let is_root = |place: &Place| part.roots.iter().any(|(root, _)| root == place);
        (self.main, self.start) = (self.main.filter(is_root), self.start.filter(is_root));
        self.left_out = part.left_out;
    }
}
