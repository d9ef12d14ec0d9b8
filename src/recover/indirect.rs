//! Finds where jumps through a register may lead: to the cases of a table, to any label, or to another function.

use anyhow::Result;

use super::arithmetic;
use super::graph::{Choice, Edge, Exits, Fork, ForkId, UNKNOWN_ADDRESS};
use super::resolve::leaves_by_slot;
use super::tables::JumpTable;
use super::tracer::Tracer;
use crate::ir::{Callee, State, TableRead};
use crate::program::Place;

impl Tracer<'_, '_, '_> {
    /// Before a table with no bound is read, all that could end it must be known.
    pub(super) fn survey_for(&mut self, place: Place) -> Result<()> {
        let is_jump = self.graph.visits[&place].operation.is_indirect_jump();
        match is_jump.then(|| self.tables.find(&self.graph, place)).flatten() {
            Some((JumpTable { n_proved: None, .. }, _)) => {
                self.explorer.survey(self.around.outline.extent_of(self.program, place))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn jump_indirectly(&mut self, jump: Place, state: &State, exits: &mut Exits) {
        if leaves_by_slot(self.program, &self.graph.visits[&jump].operation) {
            return exits.taken = Some(Edge::TailCall(Callee::Pointer));
        }
        let is_frameless = state.height(self.isa) == Some(0);
        let may_leave = state.height(self.isa).is_none()
            || (is_frameless && (self.stack.is_dynamic || state.holds_return_address(self.isa)));
        let otherwise = if may_leave { Edge::TailCall(Callee::Pointer) } else { Edge::Stop(UNKNOWN_ADDRESS) };
        let found = self.tables.find(&self.graph, jump);
        let table = found.as_ref().filter(|_| self.program.is_linked()).map(|(table, _)| table.start);
        let fork = self.fork(Choice::ByAddress { is_frameless, table, otherwise });
        let anywhere = Edge::Fork(fork);
        let Some((table, reader)) = found else {
            let computed = arithmetic::targets(&self.tables.numbers, &self.graph, jump);
            let is_own = |&place: &Place| self.around.outline.may_hold_case(self.program, self.function, jump, place);
            self.add_labels(computed.into_iter().filter(is_own).collect());
            return exits.taken = Some(anywhere);
        };
        // An interpreter has as many jumps through its table as the table has entries.
        let key = (table, fork, state.height(self.isa).is_none());
        let edge = self.tables_read.get(&key).cloned().unwrap_or_else(|| self.through(jump, &key.0, &anywhere, state));
        let read = TableRead { start: key.0.start, entry_bytes: key.0.entry_bytes as u32, reader };
        exits.table = (edge != anywhere).then_some(read);
        exits.taken = Some(self.tables_read.entry(key).or_insert(edge).clone());
    }

    /// `anywhere` is the way that a jump takes if it is not known to go through a table.
    fn through(&mut self, jump: Place, table: &JumpTable, anywhere: &Edge, state: &State) -> Edge {
        self.tables.starts.insert(table.start);
        let (cases, is_proved) = self.cases(jump, table, state);
        if self.program.is_linked() {
            self.graph
                .table_room
                .push((table.start, (cases.len() * table.entry_bytes).saturating_sub(table.entry_bytes - 1)));
        }
        self.cases_read.entry(table.start).or_default().extend(cases.iter().flatten());
        self.add_labels(cases.iter().flatten().copied().collect());
        let otherwise = if is_proved { Edge::Stop("jumped past the end of a table") } else { anywhere.clone() };
        if cases.is_empty() { otherwise } else { Edge::Fork(self.fork(Choice::ByIndex { cases, otherwise })) }
    }

    pub(super) fn add_labels(&mut self, labels: Vec<Place>) {
        let n_labels = self.labels.len();
        self.labels.extend(labels);
        if self.labels.len() > n_labels {
            self.stale_forks.extend(self.forks_by_address.iter().copied());
        }
    }

    /// For the jumps through the table at `start` alone. Says whether any is new.
    pub(super) fn add_cases(&mut self, start: Place, cases: Vec<Place>) -> bool {
        let known = self.cases_read.entry(start).or_default();
        let has_news = cases.iter().filter(|&&case| known.insert(case)).count() > 0;
        if has_news {
            self.stale_forks.extend(self.forks_by_address.iter().copied());
        }
        self.add_labels(cases);
        has_news
    }

    /// Those that any jump by address may have, whatever table it reads.
    pub(super) fn add_guesses(&mut self, labels: Vec<Place>) {
        let n_guessed = self.guessed.len();
        self.guessed.extend(&labels);
        if self.guessed.len() > n_guessed {
            self.stale_forks.extend(self.forks_by_address.iter().copied());
        }
        self.add_labels(labels);
    }

    /// Also says whether they are proved to be all.
    fn cases(&self, jump: Place, table: &JumpTable, state: &State) -> (Vec<Option<Place>>, bool) {
        // A compiler's text names every label that a table holds.
        let are_named = |place: Place| self.is_compiled() && !self.program.section_of(place).lacks_labels;
        let is_own = |&place: &Place| self.around.outline.may_hold_case(self.program, self.function, jump, place);
        let is_label = |&place: &Place| {
            self.edge_to(place, state) == Edge::To(place)
                && !self.program.section_of(place).data.contains(place.offset)
                && self.has_height_of(place, state)
                && (!are_named(place) || self.labels.contains(&place))
        };
        let n_unnamed = self.tables.n_unnamed(table, &self.explorer.taken);
        let mut entries = self.tables.entries(table, table.n_proved.unwrap_or(n_unnamed).min(n_unnamed));
        if self.program.is_linked() {
            // Nothing need name what follows a table there. A case that cannot happen may lie just past the code.
            let is_near_code = |place: Place| self.program.is_code(place) || self.program.is_code(place.plus(-1));
            entries.truncate(entries.iter().take_while(|entry| entry.is_some_and(is_near_code)).count());
        }
        let mut cases: Vec<Option<Place>> = entries.into_iter().map(|entry| entry.filter(is_label)).collect();
        // A table of whole addresses, used with no frame, may be one of functions that no symbol shows.
        let may_hold_functions = table.entry_bytes == 8 && state.height(self.isa) == Some(0);
        let n_sure = cases.iter().flatten().filter(|case| !may_hold_functions || is_own(case)).count();
        let is_proved = table.n_proved == Some(n_sure);
        // Where the end is not known, an entry that leads to another function is more likely to lie past it.
        cases.iter_mut().for_each(|case| *case = case.filter(|case| is_proved || is_own(case)));
        cases.truncate(cases.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        (cases, is_proved)
    }

    /// A linked file's labels are guesses, and one that other paths reach with another frame is a wrong one.
    fn has_height_of(&self, label: Place, state: &State) -> bool {
        let known = self.graph.visits.get(&label).filter(|_| self.program.is_linked());
        known
            .and_then(|visit| visit.state.height(self.isa).zip(state.height(self.isa)))
            .is_none_or(|(there, here)| there == here)
    }

    fn fork(&mut self, choice: Choice) -> ForkId {
        let add =
            |choice: &Choice| self.graph.forks.push(Fork { choice: choice.clone(), state: None, labels: Vec::new() });
        *self.forks.entry(choice).or_insert_with_key(add)
    }

    pub(super) fn enter_fork(&mut self, id: ForkId, state: &State) -> Result<()> {
        let fork = &mut self.graph.forks[id];
        let is_first = fork.state.is_none();
        if !self.stack.join(self.isa, fork.state.get_or_insert_with(|| state.clone()), state) && !is_first {
            return Ok(());
        }
        match fork.choice {
            Choice::ByAddress { is_frameless, .. } => {
                self.forks_by_address.insert((is_frameless, id));
                self.stale_forks.insert((is_frameless, id));
            }
            Choice::ByIndex { .. } => self.leave_fork(id)?,
        }
        Ok(())
    }

    /// Makes the first choice by address that is waiting.
    pub(super) fn choose_labels(&mut self) -> Result<()> {
        let Some((is_frameless, fork)) = self.stale_forks.pop_first() else { return Ok(()) };
        let needs_frame = |label: &Place| {
            let height = self.graph.visits.get(label).and_then(|visit| visit.state.height(self.isa));
            height.is_some_and(|height| height != 0)
        };
        let entry = self.around.outline[self.function].place;
        let state = self.graph.forks[fork].state.as_ref().expect("a jump has reached it");
        let fits = |label: &&Place| {
            self.has_height_of(**label, state) && if is_frameless { !needs_frame(label) } else { **label != entry }
        };
        let candidates = match self.graph.forks[fork].choice {
            Choice::ByAddress { table: Some(start), .. } => &(&self.cases_read[&start] | &self.guessed),
            _ => &self.labels,
        };
        let fitting =
            Vec::from_iter(candidates.iter().filter(fits).filter(|label| !self.tables.starts.contains(label)).copied());
        let mut labels = Vec::new();
        for label in fitting {
            labels.extend(self.explorer.may_be_code(label)?.then_some(label));
        }
        self.graph.forks[fork].labels = labels;
        self.leave_fork(fork)
    }

    fn leave_fork(&mut self, fork: ForkId) -> Result<()> {
        let fork = &self.graph.forks[fork];
        let (targets, otherwise) = (fork.targets(), fork.otherwise().clone());
        let state = fork.state.clone().expect("a jump has reached it");
        self.explorer.explore(targets.clone())?;
        targets.into_iter().map(Edge::To).chain([otherwise]).try_for_each(|edge| self.follow(&edge, None, &state))
    }
}
