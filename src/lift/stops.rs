//! The stops of a linked file, and which of them a run cannot avoid.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use cranelift_entity::EntitySet;
use serde::{Deserialize, Serialize};

use crate::demangle::{demangled, readable};
use crate::ir::{Block, BlockId, Fault, Function, FunctionId, Module, Terminator};
use crate::program::{Image, Place};

/// An instruction of a linked file that could not be translated. A port that gets there says so, and aborts.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Stop {
    pub file: PathBuf,
    pub address: u64,
    /// As its source spelled it, if it is of C++ or Rust.
    pub function: String,
    pub cause: String,
    /// Whether every way through `main` or a constructor leads to a stop, and this is one of those.
    pub is_likely: bool,
}

impl Stop {
    /// Its cause, without what holds of only this one.
    pub fn kind(&self) -> &str {
        self.cause.split(" (against").next().and_then(|cause| cause.split("; ").next()).unwrap_or_default()
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{:#x}", self.file.file_name().unwrap_or_default().display(), self.address)
    }
}

/// One for each place, in order.
pub fn stops(module: &Module) -> Vec<Stop> {
    let Some(image) = &module.program.image else { return Vec::new() };
    let (likely, file) = (unavoidable(module, image), &module.program.origin(Image::place(0)).0.path);
    let stop = |function: &Function, Fault { place, cause }: &Fault| Stop {
        file: file.clone(),
        address: image.address_of(*place),
        function: demangled(&function.name).unwrap_or_else(|| function.name.clone()),
        cause: readable(cause).into(),
        is_likely: likely.contains(place),
    };
    let mut all = Vec::from_iter(
        module.functions.values().flat_map(|function| function.stops.iter().map(move |found| stop(function, found))),
    );
    all.sort();
    all.dedup_by_key(|stop| stop.address);
    all
}

fn unavoidable(module: &Module, image: &Image) -> BTreeSet<Place> {
    let mut doomed = EntitySet::<FunctionId>::new();
    while let Some(more) = Some(Vec::from_iter(
        module.functions.keys().filter(|&id| !doomed.contains(id) && ends(module, id, &doomed).is_some()),
    ))
    .filter(|more| !more.is_empty())
    {
        more.into_iter().for_each(|id| _ = doomed.insert(id));
    }
    let routines = &image.loading.routines;
    let is_constructor = |offset: i64| routines.constructors.contains(&offset) || routines.earliest.contains(&offset);
    let listed = module.program.pointers().filter(|(place, _)| Image::holds(*place) && is_constructor(place.offset));
    let first = listed.filter_map(|(_, pointer)| pointer.plus.place()).chain(routines.first.map(Image::place));
    let mut pending = Vec::from_iter(first.filter_map(|place| module.function_at(place)).chain(module.process.main));
    let (mut seen, mut places) = (EntitySet::new(), BTreeSet::new());
    while let Some(id) = pending.pop() {
        for end in seen.insert(id).then(|| ends(module, id, &doomed)).flatten().into_iter().flatten() {
            match end {
                End::Stop(place) => _ = places.insert(place),
                End::Call(callee) => pending.push(callee),
            }
        }
    }
    places
}

enum End {
    Stop(Place),
    Call(FunctionId),
}

/// The stops, and the calls of `doomed` functions, at which all paths through a function end. `None` if one gets out.
fn ends(module: &Module, id: FunctionId, doomed: &EntitySet<FunctionId>) -> Option<Vec<End>> {
    let function = &module.functions[id];
    let end_of = |block: &Block| {
        let is_within = |place: Place| {
            (block.start..block.exit.end()).contains(&place) || (block.exit.length == 0 && place == block.start)
        };
        let is_stop = |place: Place| {
            matches!(block.terminator, Terminator::Stop(_))
                || block.operations.iter().any(|found| found.stop.is_some() && found.span.start == place)
        };
        let stop = function.stops.iter().map(|stop| stop.place).find(|&place| is_within(place) && is_stop(place));
        stop.map(End::Stop).or_else(|| {
            block.terminator.call()?.callee.lifted().filter(|&callee| doomed.contains(callee)).map(End::Call)
        })
    };
    let (mut pending, mut seen, mut ends) = (vec![BlockId::ENTRY], EntitySet::new(), Vec::new());
    while let Some(block) = pending.pop() {
        let (is_new, block) = (seen.insert(block), &function.blocks[block]);
        match is_new.then(|| end_of(block)) {
            Some(Some(end)) => ends.push(end),
            Some(None) if let Terminator::Call { next, .. } = block.terminator => pending.push(next),
            Some(None) => pending.extend(block.terminator.onward().map(|_| block.terminator.successors())?),
            None => {}
        }
    }
    (!ends.is_empty()).then_some(ends)
}
