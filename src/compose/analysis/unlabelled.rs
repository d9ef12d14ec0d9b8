//! Finds the cases of jump tables where no text names them: in object files, and behind numeric labels.

use std::collections::BTreeSet;

use super::step::Step;
use super::trace::Edge;
use crate::compose::Analysis;
use crate::read::{Place, Role};

impl Analysis<'_> {
    /// Says whether any were new. Those may lead to more tables.
    pub fn find_more_labels(&mut self) -> bool {
        let program = self.program;
        let lacks_names = |&function: &usize| !self.is_compiled(function) || self.is_from_object(function);
        let jumps: Vec<(usize, usize)> = (0..self.n_functions())
            .filter(lacks_names)
            .flat_map(|function| self.indirect_jumps(function).map(move |jump| (function, jump)))
            .collect();
        if jumps.is_empty() {
            return false;
        }
        let in_code = self.steps.iter().flatten().flat_map(Step::named_addresses);
        let named = in_code.filter_map(|address| address.referent().place());
        let starts: BTreeSet<Place> = named.chain(program.symbols.iter().map(|symbol| symbol.place)).collect();
        let end_of = |place: Place| {
            let next = starts.range(place.plus(1)..).next().filter(|next| next.section == place.section);
            next.map_or(program.sections[place.section].size as i64, |next| next.offset)
        };
        let (mut has_news, mut tables) = (false, BTreeSet::new());
        for (function, jump) in jumps {
            let nodes = &self.bodies[function].nodes;
            let before = (0..jump).rev().map_while(|index| {
                Some((index, nodes.get(&index).filter(|node| node.onward == Some(Edge::To(index + 1)))?))
            });
            let Some(table) = self.table([(jump, &nodes[&jump])].into_iter().chain(before), end_of) else { continue };
            let is_own = |&label: &usize| self.functions.owner_of(program.instructions[label].place) == Some(function);
            let cases: Vec<usize> = table.entries.into_iter().flatten().filter(is_own).collect();
            self.read_tables.extend((!cases.is_empty()).then_some(jump));
            let labels = &mut self.functions.all[function].labels;
            tables.insert(table.start);
            let is_in_table = |label: usize| tables.contains(&program.instructions[label].place);
            // A table may lie among the code.
            let known = labels.iter().copied().filter(|&label| !is_in_table(label));
            let all: Vec<usize> = known.chain(cases).collect::<BTreeSet<_>>().into_iter().collect();
            has_news |= all != *labels;
            *labels = all;
        }
        has_news
    }

    /// An object's jump that may have cases which were not found, since some of its function is never reached.
    pub fn jump_with_lost_cases(&self, function: usize) -> Option<usize> {
        let jump = self
            .indirect_jumps(function)
            .find(|jump| !self.read_tables.contains(jump) && self.is_from_object(function))?;
        let is_own = |&index: &usize| self.functions.owner_of(self.program.instructions[index].place) == Some(function);
        let does_something =
            |step: &Step| step.role == Role::Return || (step.role == Role::Plain && !step.effect.statements.is_empty());
        let own = (self.entry_of(function)..self.steps.len()).take_while(is_own);
        let mut unreached = own.filter(|index| !self.bodies[function].nodes.contains_key(index));
        unreached.any(|index| self.steps[index].as_ref().is_ok_and(does_something)).then_some(jump)
    }

    fn indirect_jumps(&self, function: usize) -> impl Iterator<Item = usize> {
        self.bodies[function]
            .nodes
            .keys()
            .copied()
            .filter(|&index| self.steps[index].as_ref().is_ok_and(Step::is_indirect_jump))
    }
}
