//! Chooses the places at which a linked file's functions start.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use cranelift_entity::PrimaryMap;

use super::gaps;
use super::start::Start;
use crate::ir::{FunctionId, Kind};
use crate::program::{ExceptionTable, Image, Place, Program};
use crate::recover::explorer::{Explorer, roots};
use crate::recover::graph::Graph;
use crate::recover::outline::Outline;
use crate::recover::resolve::first_held;

pub struct Entries<'a> {
    pub program: &'a Program,
    pub image: &'a Image,
    pub start: Option<Start>,
    pub in_gaps: BTreeSet<Place>,
    /// Tentative ones that have turned out to lie in the middle of a function.
    pub rejected: BTreeSet<Place>,
}

impl Entries<'_> {
    /// Explores from each entry, since that shows more.
    pub fn outline(&self, explorer: &mut Explorer) -> Result<Outline> {
        let described =
            self.image.extents.iter().filter(|extent| !extent.is_part).map(|extent| Image::place(extent.offsets.start));
        let described: BTreeSet<Place> = described.filter(|&place| self.may_start(place)).collect();
        let shown = self.shown();
        explorer.explore(shown.iter().chain(&described).copied().collect())?;
        let pads = self.image.exception_tables.iter().flat_map(ExceptionTable::pads).map(Image::place);
        explorer.explore(pads.filter(|&pad| self.program.may_run(pad)).collect())?;
        loop {
            let (firm, doubtful) = self.firm(&shown, &described, explorer);
            let tentative = self.tentative(&firm, doubtful, explorer)?;
            let unexplored = Vec::from_iter(tentative.iter().copied().filter(|&place| !explorer.has_explored(place)));
            if unexplored.is_empty() {
                return Ok(Outline::of_image(self.program, explorer, &firm, &tentative));
            }
            explorer.explore(unexplored)?;
        }
    }

    pub fn learn(
        &mut self,
        outline: &Outline,
        graphs: &PrimaryMap<FunctionId, Graph>,
        explorer: &mut Explorer,
    ) -> Result<()> {
        let (stray, sound): (Vec<_>, Vec<_>) = graphs.iter().partition(|(_, graph)| graph.is_stray);
        self.rejected.extend(stray.into_iter().map(|(id, _)| outline[id].place));
        // Where no unwind entry gives a function's end, what it took for a label may be the next function.
        let unreached = sound.iter().flat_map(|(_, graph)| &graph.unreached);
        self.in_gaps.extend(unreached.filter(|&&place| self.image.extent_around(place).is_none()));
        let reached = sound.into_iter().flat_map(|(_, graph)| graph.visits.values().map(|visit| visit.operation.span));
        let covered = reached.chain(self.start.iter().flat_map(|start| start.skipped.iter().copied()));
        self.in_gaps.extend(gaps::entries(self.program, self.image, covered, explorer)?);
        Ok(())
    }

    fn may_start(&self, place: Place) -> bool {
        let is_skipped = self.start.as_ref().is_some_and(|start| start.skipped.iter().any(|span| span.start == place));
        self.program.may_run(place) && !is_skipped
    }

    /// Those that the file itself names as functions.
    fn shown(&self) -> BTreeSet<Place> {
        let routines = &self.image.loading.routines;
        let lists = [&routines.earliest, &routines.constructors, &routines.destructors];
        let words = lists.into_iter().flat_map(|list| list.clone().step_by(8));
        let listed = words.filter_map(|offset| first_held(self.program, Image::place(offset))?.place());
        let all = roots(self.program).into_iter().chain(self.image.entries.iter().copied()).chain(listed);
        all.filter(|&place| self.may_start(place)).chain(self.start.as_ref().map(|start| start.main)).collect()
    }

    /// Also returns what is called but seems to lie in another function.
    fn firm(
        &self,
        shown: &BTreeSet<Place>,
        described: &BTreeSet<Place>,
        explorer: &Explorer,
    ) -> (BTreeSet<Place>, Vec<Place>) {
        let (doubtful, called): (Vec<Place>, Vec<Place>) = explorer
            .called
            .keys()
            .partition(|&&place| self.is_inside_extent(place) || explorer.is_inside_instruction(place));
        let mut firm: BTreeSet<Place> = shown.iter().copied().chain(called).collect();
        let outline = Outline::of_image(self.program, explorer, &firm, &BTreeSet::new());
        let home = |place: Place| outline.extent_of(self.program, place).start;
        let mut sources = BTreeMap::<Place, BTreeSet<i64>>::new();
        for &(to, from) in explorer.jumps.iter().filter(|(to, from)| home(*to) != home(*from)) {
            sources.entry(to).or_default().insert(home(from));
        }
        // What one function alone jumps to may be its cold part, and count on what lies below its stack pointer.
        let is_apart = |place: &&Place| !sources.contains_key(place) || explorer.taken.contains(place);
        let may_be_shared = |place: &Place| described.contains(place) || self.image.extent_around(*place).is_none();
        firm.extend(described.iter().filter(is_apart).filter(|&&place| explorer.stub_at(place).is_none()));
        firm.extend(
            sources.iter().filter(|(place, sources)| sources.len() > 1 && may_be_shared(place)).map(|(place, _)| place),
        );
        (firm, doubtful)
    }

    fn is_inside_extent(&self, place: Place) -> bool {
        self.image.extent_around(place).is_some_and(|extent| extent.offsets.start != place.offset)
    }

    /// The start-up code's unwind entry may take in a way to `main`, which only a static executable goes by.
    fn is_in_start(&self, place: Place) -> bool {
        let start = self.program.start.filter(|_| self.image.is_static);
        start.is_some_and(|start| self.image.extent_around(start) == self.image.extent_around(place))
    }

    fn tentative(
        &self,
        firm: &BTreeSet<Place>,
        called: Vec<Place>,
        explorer: &mut Explorer,
    ) -> Result<BTreeSet<Place>> {
        let is_new = |place: &Place| self.may_start(*place) && !firm.contains(place) && !self.rejected.contains(place);
        let is_variable = |place: Place| self.program.symbols.at(place).iter().any(|symbol| symbol.is_variable);
        let may_be_entry = |&place: &Place| {
            let is_in_stubs = self.image.extent_around(place).is_some_and(|extent| extent.is_part);
            (!self.is_inside_extent(place) || is_in_stubs || self.is_in_start(place))
                && !is_variable(place)
                && !explorer.is_run_into(place)
        };
        let taken: Vec<Place> = explorer.taken.iter().copied().filter(is_new).filter(may_be_entry).collect();
        let mut tentative: BTreeSet<Place> = self.in_gaps.iter().copied().filter(is_new).chain(called).collect();
        tentative.extend(explorer.thread_starts.iter().filter(|&&place| self.may_start(place)));
        explorer.fetch(taken.iter().copied())?;
        for place in taken {
            let is_function = match self.is_inside_extent(place) && !self.is_in_start(place) {
                true => explorer.stub_at(place).is_some(),
                false => explorer.peek(place)?.kind != Kind::Unreadable,
            };
            tentative.extend(is_function.then_some(place));
        }
        Ok(&tentative - firm)
    }
}
