//! Gives a linked file's jumps the labels that no table shows. A label too many costs only size.

use std::ops::Range;

use anyhow::Result;

use super::graph::{Edge, Visit};
use super::resolve::leaves_by_slot;
use super::slice::{before, steps_to};
use super::tracer::Tracer;
use crate::effect::{Binary, Op};
use crate::ir::{Kind, slots_read};
use crate::isa::{Class, SlotSet};
use crate::program::{Image, Place};

impl Tracer<'_, '_, '_> {
    /// For each jump that may go by its address.
    pub(super) fn guess_labels(&mut self) -> Result<()> {
        let mut extents: Vec<(Range<i64>, bool, bool)> = Vec::new();
        for jump in self.graph.indirect_jumps().into_iter().filter(|&jump| self.may_go_by_address(jump)) {
            let Visit { state, exits, .. } = &self.graph.visits[&jump];
            let is_summed = exits.table.is_none() && self.is_summed(jump);
            let stays = is_summed || exits.table.is_some() || state.height(self.isa) != Some(0);
            extents.push((self.around.outline.extent_of(self.program, jump), stays, is_summed));
        }
        extents.dedup();
        let entry = self.around.outline.extent_of(self.program, self.around.outline[self.function].place);
        for (extent, stays, is_summed) in extents {
            let places = |extent: &Range<i64>| Image::place(extent.start)..Image::place(extent.end);
            let named = [&extent, &entry].map(|extent| self.explorer.taken.range(places(extent)).copied());
            let mut labels: Vec<Place> =
                named.into_iter().flatten().filter(|&label| self.may_be_label(label)).collect();
            if stays {
                let unreached = self.first_unreached(extent.clone())?;
                labels.extend(unreached);
                if is_summed && unreached.is_none() {
                    let within = self.graph.visits.iter().filter(|(place, _)| extent.contains(&place.offset));
                    labels.extend(within.filter(|(_, visit)| self.could_start_case(visit)).map(|(&place, _)| place));
                }
            }
            self.add_labels(labels);
        }
        Ok(())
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
        self.program.may_run(place) && !is_others && !self.explorer.is_inside_instruction(place)
    }

    /// Whether its target is a sum, as one from a table of distances is, and a pointer to a function is not.
    fn is_summed(&self, jump: Place) -> bool {
        let mut target = self.graph.visits[&jump].operation.computed_target().cloned();
        for (visit, _) in steps_to(&self.graph, jump) {
            let Some(register) = target.as_ref().filter(|target| matches!(target.op, Op::Read(_))) else { break };
            target = before(&visit.operation, register);
        }
        target.is_some_and(|target| target.op == Op::Binary(Binary::Add))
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
            } else if operation.is_padding() || self.labels.contains(&place) {
                place = operation.span.end();
            } else {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    /// No case begins by using a flag or half an address.
    fn could_start_case(&self, visit: &Visit) -> bool {
        let Some(source) = visit.only_source.map(|source| &self.graph.visits[&source]) else { return true };
        let original = self.explorer.fetched(visit.operation.span.start).unwrap_or(&visit.operation);
        let read = original.effect.expressions().fold(SlotSet::EMPTY, |all, expr| all | slots_read(expr));
        let is_half = |slot| visit.state.get(slot).place().is_some() && source.operation.written().contains(slot);
        !read.iter().any(|slot| self.isa.register(slot).class == Class::Flag || is_half(slot))
    }
}
