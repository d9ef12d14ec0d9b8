//! The names by which the text refers to places and functions. No two are alike.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use crate::ir::ids::FunctionId;
use crate::isa::Isa;
use crate::program::Place;

/// Parts a name from the number that tells it from others like it.
const COPY: char = '#';

pub struct Names {
    pub isa: &'static Isa,
    places: FxHashMap<String, Place>,
    /// The last name that each place was given.
    by_place: BTreeMap<Place, String>,
    functions: FxHashMap<String, FunctionId>,
    by_function: PrimaryMap<FunctionId, String>,
}

impl Names {
    pub fn new(isa: &'static Isa) -> Names {
        let (places, by_place, functions, by_function) = Default::default();
        Names { isa, places, by_place, functions, by_function }
    }

    /// Gives `place` a name that [`Names::plain`] turns back into `name`, and returns it.
    pub fn invent(&mut self, name: &str, place: Place) -> String {
        let plain = (!name.contains(COPY)).then(|| name.to_owned());
        let copies = (self.places.len()..).map(|number| format!("{name}{COPY}{number}"));
        let mut free = plain.into_iter().chain(copies).filter(|name| self.define(name, place).is_ok());
        free.next().expect("numbers do not run out")
    }

    pub fn plain(name: &str) -> &str {
        name.rsplit_once(COPY).map_or(name, |(plain, _)| plain)
    }

    pub fn define(&mut self, name: &str, place: Place) -> Result<()> {
        ensure!(*self.places.entry(name.to_owned()).or_insert(place) == place, "`{name}` names two places");
        self.by_place.insert(place, name.to_owned());
        Ok(())
    }

    /// Names the next function.
    pub fn add_function(&mut self, name: String) {
        self.functions.insert(name.clone(), self.by_function.push(name));
    }

    pub fn place(&self, name: &str) -> Result<Place> {
        self.places.get(name).copied().with_context(|| format!("nothing is called `{name}`"))
    }

    /// The name that `place` is nearest after, and how far. One before its section counts from the start of that.
    pub fn around(&self, place: Place) -> (&str, i64) {
        let before = self.by_place.range(..=place).next_back().filter(|(start, _)| start.section == place.section);
        let (start, name) = before.or(self.by_place.range(place..).next()).expect("each section has a name");
        (name, place.offset.wrapping_sub(start.offset))
    }

    pub fn function(&self, name: &str) -> Result<FunctionId> {
        self.functions.get(name).copied().with_context(|| format!("there is no function `{name}`"))
    }

    pub fn of_function(&self, function: FunctionId) -> &str {
        &self.by_function[function]
    }
}
