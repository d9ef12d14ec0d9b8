//! The names of places.

use std::cmp::Reverse;

use super::address::Place;

#[derive(Debug, Default)]
pub struct Symbol {
    pub name: String,
    pub place: Place,
    /// 0 if it was not given.
    pub size: u64,
    pub is_function: bool,
    /// Whether its `.type` says so.
    pub is_variable: bool,
    pub is_global: bool,
    /// Whether it is of the kind that an assembler keeps to itself.
    pub is_temporary: bool,
    /// Whether it is a piece that a compiler has moved out of several functions, and that works in their frames.
    pub is_outlined: bool,
    /// The entry of the function that a compiler has split it off, and whose frame it runs in.
    pub part_of: Option<Place>,
}

/// In order of place, and at each place the best name first.
#[derive(Debug, Default)]
pub struct Symbols(Vec<Symbol>);

impl Symbols {
    pub fn iter(&self) -> impl Iterator<Item = &Symbol> {
        self.0.iter()
    }

    /// The best name for each place that has any.
    pub fn best(&self) -> impl Iterator<Item = &Symbol> {
        self.0.chunk_by(|a, b| a.place == b.place).map(|all| &all[0])
    }

    pub fn at(&self, place: Place) -> &[Symbol] {
        let rest = &self.0[self.0.partition_point(|symbol| symbol.place < place)..];
        &rest[..rest.partition_point(|symbol| symbol.place == place)]
    }

    /// The last one in its section that lies no later than `place`.
    pub fn around(&self, place: Place) -> Option<&Symbol> {
        let last = self.0[..self.n_up_to(place)].last().filter(|last| last.place.section == place.section)?;
        self.at(last.place).first()
    }

    /// The first one in its section that lies after `place`.
    pub fn after(&self, place: Place) -> Option<&Symbol> {
        self.0.get(self.n_up_to(place)).filter(|next| next.place.section == place.section)
    }

    fn n_up_to(&self, place: Place) -> usize {
        self.0.partition_point(|symbol| symbol.place <= place)
    }
}

impl From<Vec<Symbol>> for Symbols {
    fn from(mut all: Vec<Symbol>) -> Symbols {
        all.sort_by_key(|symbol| (symbol.place, Reverse((symbol.is_global, symbol.is_function, !symbol.is_temporary))));
        Symbols(all)
    }
}

impl From<Symbols> for Vec<Symbol> {
    fn from(symbols: Symbols) -> Vec<Symbol> {
        symbols.0
    }
}
