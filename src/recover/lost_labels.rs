//! Gives the jumps of a linked file or an object the labels that no table shows. A label too many costs only size.

use std::collections::BTreeSet;
use std::iter::successors;
use std::ops::Range;

use anyhow::Result;

use super::graph::{Edge, Visit};
use super::resolve::leaves_by_slot;
use super::slice::{before, steps_to};
use super::tables::JumpTable;
use super::tracer::Tracer;
use crate::effect::{Binary, Expr, Op};
use crate::ir::{Kind, Operation, slots_read};
use crate::isa::{Class, SlotSet};
use crate::program::{Address, Image, Place};

/// No compiler makes a table for fewer.
const FEWEST_CASES: usize = 3;
/// How far a table is read past where it seems to end.
const MOST_FURTHER_CASES: usize = 256;
/// Compilers put fewer instructions between a load-linked and its store-conditional.
const LONGEST_PAIR: usize = 32;

impl Tracer<'_, '_, '_> {
    /// For each jump that may go by its address. Each kind of guess is tried only once the better ones are followed.
    pub(super) fn guess_labels(&mut self) -> Result<()> {
        let (outline, program) = (self.around.outline, self.program);
        let jumps =
            Vec::from_iter(self.graph.indirect_jumps().into_iter().filter(|&jump| self.may_go_by_address(jump)));
        let extent_of = |place: Place| outline.extent_of(program, place);
        let mut extents = Vec::from_iter(jumps.iter().map(|&jump| extent_of(jump)));
        extents.extend((!jumps.is_empty()).then(|| extent_of(outline[self.function].place)));
        extents.dedup();
        let taken = extents
            .iter()
            .flat_map(|extent| self.explorer.taken.range(Image::place(extent.start)..Image::place(extent.end)));
        let mut taken = Vec::from_iter(taken.copied());
        // At a fixed address, a word of data may lead into an instruction by chance.
        for &label in taken.iter().filter(|&&label| program.image_at(label).is_some_and(|image| image.is_fixed)) {
            self.explorer.survey(extent_of(label))?;
        }
        taken.retain(|&label| self.may_be_label(label));
        // A table of distances has no use for whole addresses.
        let has_addresses =
            |jump: &Place| self.graph.visits[jump].exits.table.is_some_and(|read| read.entry_bytes == 8);
        if jumps.iter().any(has_addresses) {
            self.add_guesses(taken)
        } else {
            self.add_labels(taken)
        }

        let (mut is_lost, mut to_fill) = (false, Vec::new());
        for &jump in &jumps {
            let Visit { state, exits, .. } = &self.graph.visits[&jump];
            let sum = self.sum_behind(jump).filter(|_| exits.table.is_none());
            let stays = sum.is_some() || exits.table.is_some() || state.height(self.isa) != Some(0);
            to_fill.extend(stays.then(|| (extent_of(jump), sum.is_some())));
            if let Some(sum) = sum {
                let cases = self.cases_of_any_table(jump, &sum);
                is_lost |= cases.is_empty();
                self.add_labels(cases);
            }
        }
        to_fill.dedup();
        for (extent, is_summed) in to_fill {
            if !self.stale_forks.is_empty() {
                break;
            }
            let unreached = self.first_unreached(extent.clone())?;
            if unreached.is_some() && self.lengthen_tables(&jumps, unreached) {
                break;
            }
            self.graph.unreached.extend(unreached);
            self.add_guesses(unreached.into_iter().collect());
            if is_summed && unreached.is_none() && (is_lost || !self.graph.unreached.is_empty()) {
                let within = self.graph.visits.iter().filter(|(place, _)| extent.contains(&place.offset));
                self.add_labels(
                    within.filter(|(_, visit)| self.could_start_case(visit)).map(|(&place, _)| place).collect(),
                );
            }
        }
        // Code that nothing led to is a sign that a table was read short. Its other cases may follow one another.
        if self.stale_forks.is_empty() && !self.graph.unreached.is_empty() {
            self.lengthen_tables(&jumps, None);
        }
        Ok(())
    }

    /// Reads on in each table that would then lead to `wanted`, or in all. Says whether that gave any more cases.
    fn lengthen_tables(&mut self, jumps: &[Place], wanted: Option<Place>) -> bool {
        let mut has_news = false;
        for &jump in jumps {
            let Some((table, _)) = self.tables.find(&self.graph, jump) else { continue };
            let cases = self.further_cases(jump, &table);
            if wanted.is_none_or(|wanted| cases.contains(&wanted)) {
                has_news |= self.add_cases(table.start, cases);
            }
        }
        has_news
    }

    /// What seemed to end it may be no object's start, but no table runs into another.
    fn further_cases(&self, jump: Place, table: &JumpTable) -> Vec<Place> {
        let most = self.tables.n_unnamed(table, &self.explorer.taken) + MOST_FURTHER_CASES;
        let count = table.n_proved.unwrap_or(most.min(self.tables.n_unnamed(table, &self.tables.starts)));
        let entries = self.tables.entries(table, count);
        entries.into_iter().map_while(|entry| entry.filter(|&place| self.may_be_case(jump, place))).collect()
    }

    fn may_be_case(&self, jump: Place, place: Place) -> bool {
        let is_own = self.around.outline.may_hold_case(self.program, self.function, jump, place);
        is_own && self.program.may_run(place) && !self.explorer.seems_inside_instruction(place)
    }

    /// An object names all the code that it takes the address of, so only a table can hide a label.
    pub(super) fn guess_tables(&mut self) {
        for jump in self.graph.indirect_jumps() {
            let is_lost = self.graph.visits[&jump].exits.table.is_none() && self.program.section_of(jump).lacks_labels;
            if let Some(sum) = self.sum_behind(jump).filter(|_| is_lost) {
                self.add_labels(self.cases_of_any_table(jump, &sum));
            }
        }
    }

    /// A table's address may have been spilled. So each constant place that the function names is tried as its start.
    fn cases_of_any_table(&self, jump: Place, sum: &Expr) -> Vec<Place> {
        let named =
            self.graph.visits.values().flat_map(|visit| visit.operation.named_addresses()).filter_map(Address::place);
        let starts = BTreeSet::from_iter(
            named.filter(|&place| self.program.is_constant(place) && self.explorer.taken.contains(&place)),
        );
        let is_case = |&place: &Place| self.may_be_case(jump, place);
        let cases = |start: Place| {
            let table = JumpTable::guessed(start, sum, self.tables.numbers.number(start))?;
            let entries = self.tables.entries(&table, self.tables.n_unnamed(&table, &self.explorer.taken));
            Some(Vec::from_iter(entries.into_iter().map_while(|entry| entry.filter(is_case))))
                .filter(|cases| cases.len() >= FEWEST_CASES)
        };
        starts.into_iter().filter_map(cases).flatten().collect()
    }

    fn may_go_by_address(&self, jump: Place) -> bool {
        let Visit { operation, exits, .. } = &self.graph.visits[&jump];
        let is_proved = |edge: &Edge| match *edge {
            Edge::Fork(fork) => exits.table.is_some() && matches!(self.graph.forks[fork].otherwise(), Edge::Stop(_)),
            _ => true,
        };
        !exits.taken.iter().all(is_proved) && !leaves_by_slot(self.program, operation)
    }

    fn may_be_label(&self, place: Place) -> bool {
        let outline = self.around.outline;
        let is_others =
            outline.function_at(place).is_some_and(|other| other != self.function && !outline[other].is_tentative);
        self.program.may_run(place) && !is_others && !self.explorer.seems_inside_instruction(place)
    }

    /// Its target, back to the entry that is loaded for it, if that is a sum. A pointer to a function is none.
    fn sum_behind(&self, jump: Place) -> Option<Expr> {
        let (numbers, last) = (&self.tables.numbers, &self.graph.visits[&jump]);
        let mut target = numbers.settle(last, last.operation.computed_target()?);
        for (visit, _) in steps_to(&self.graph, jump) {
            let earlier = before(&visit.operation, &target).filter(|_| !target.any(&|part| part.op == Op::Load));
            let Some(earlier) = earlier else { break };
            target = numbers.settle(visit, &earlier);
        }
        (target.op == Op::Binary(Binary::Add)).then_some(target)
    }

    /// The first instruction of `extent` that no path has reached, and that has not been tried.
    fn first_unreached(&mut self, extent: Range<i64>) -> Result<Option<Place>> {
        let mut place = Image::place(extent.start);
        while place.offset < extent.end && self.program.may_run(place) {
            if let Some(visit) = self.graph.visits.get(&place) {
                place = visit.operation.span.end();
                continue;
            }
            let operation = self.explorer.peek(place)?;
            if operation.kind == Kind::Unreadable || self.tables.starts.contains(&place) {
                let later = self.graph.visits.keys().filter(|&&other| other > place).min();
                place = later.copied().unwrap_or(Image::place(extent.end));
            } else if self.is_idle(&operation)? || self.guessed.contains(&place) {
                place = operation.span.end();
            } else {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    /// Compilers follow a call that never returns with a trap, or with a jump to one that they share.
    fn is_idle(&mut self, operation: &Operation) -> Result<bool> {
        let to = operation.destination().and_then(Address::place).filter(|&to| self.program.may_run(to));
        let there = to.filter(|_| !operation.goes_on()).map(|to| self.explorer.peek(to)).transpose()?;
        Ok(operation.is_padding() || there.is_some_and(|there| there.kind == Kind::Trap))
    }

    /// Whether it runs into a store-conditional with no load-linked on the way.
    fn is_within_pair(&self, visit: &Visit) -> bool {
        let onward = successors(Some(visit), |Visit { operation, .. }| {
            self.graph.visits.get(&operation.span.end()).filter(|_| operation.goes_on())
        });
        let mut kinds = onward.take(LONGEST_PAIR).map(|visit| visit.operation.kind);
        kinds.find(|&kind| kind != Kind::Plain) == Some(Kind::StoreConditional)
    }

    /// No case begins by using a flag, half an address or what a load-linked has reserved.
    fn could_start_case(&self, visit: &Visit) -> bool {
        if self.is_within_pair(visit) {
            return false;
        }
        let Some(source) = visit.only_source.map(|source| &self.graph.visits[&source]) else { return true };
        let original = self.explorer.fetched(visit.operation.span.start).unwrap_or(&visit.operation);
        let read = original.effect.expressions().fold(SlotSet::EMPTY, |all, expr| all | slots_read(expr));
        let is_half = |slot| visit.state.get(slot).place().is_some() && source.operation.written().contains(slot);
        !read.iter().any(|slot| self.isa.register(slot).class == Class::Flag || is_half(slot))
    }
}
