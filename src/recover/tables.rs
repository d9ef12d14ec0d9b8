//! Reads jump tables, by evaluating a jump's target for each entry.
//!
//! A table is *proved* if a mask or a branch shows which entries its index can reach. Any other is taken to end
//! where something else is named, and past that end the general jump still applies.

use std::collections::BTreeSet;

use super::bounds::Bounds;
use super::graph::Graph;
use super::numbering::{ENTRY, Numbering};
use super::slice::{Slice, before, steps_to};
use crate::effect::{Expr, Op, Ty};
use crate::ir::{replace, slots_read};
use crate::program::{Place, Program};

const MOST_ENTRIES: usize = 1 << 16;

pub struct Tables<'a> {
    pub numbers: Numbering<'a>,
    /// The starts of those that have been read. One may lie among the code, and is then no label of that.
    pub starts: BTreeSet<Place>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct JumpTable {
    pub start: Place,
    /// How many entries the index can reach, if that is proved.
    pub n_proved: Option<usize>,
    pub entry_bytes: usize,
    /// The jump's target, in terms of [`ENTRY`] alone.
    target: Expr,
}

impl JumpTable {
    /// The one at `start`, were the first load in `target` of its entry, and all else that is unknown its `address`.
    pub fn guessed(start: Place, target: &Expr, address: u64) -> Option<JumpTable> {
        let mut entry = None;
        let target = replace(target, &mut |part| match part.op {
            Op::Load if part.ty.bits() < 64 && entry.is_none() => Some(Expr::leaf(ENTRY, *entry.insert(part.ty))),
            Op::Load | Op::Read(_) => Some(Expr::constant(part.ty, address.into())),
            _ => None,
        });
        Some(JumpTable { start, n_proved: None, entry_bytes: entry?.bits() as usize / 8, target })
    }
}

impl<'a> Tables<'a> {
    pub fn new(program: &'a Program) -> Self {
        Tables { numbers: Numbering::of(program), starts: BTreeSet::new() }
    }

    /// The one that the indirect jump at `jump` goes through, and the instruction that reads it.
    pub fn find(&self, graph: &Graph, jump: Place) -> Option<(JumpTable, Place)> {
        let (last, mut steps) = (&graph.visits[&jump], steps_to(graph, jump));
        let mut slice = Slice::default();
        let (mut visit, mut target) = (last, self.numbers.settle(last, last.operation.jump()?.1));
        let mut read: Option<(Place, Ty)> = None;
        let start = loop {
            if read.is_none() && target.any(&|part| part.op == Op::Load) {
                let load = self.numbers.settle(visit, visit.operation.loads().first()?);
                target = replace(&target, &mut |part| (*part == load).then(|| Expr::leaf(ENTRY, part.ty)));
                (read, slice) = (Some((visit.operation.span.start, load.ty)), Slice::of(load.args[0].clone()));
            }
            if let Some(start) = slice.address.as_ref().and_then(|address| self.numbers.base_of(address))
                && slots_read(&target).is_empty()
            {
                break start;
            }
            let step = steps.next()?;
            (visit, target) = (step.0, self.numbers.settle(step.0, &before(&step.0.operation, &target)?));
            slice.step_back(&self.numbers, step);
        };
        let (reader, entry) = read?;
        let entry_bytes = entry.bits() as usize / 8;
        // An index that seems constant may only have been worked out from made-up addresses.
        let n_entries = |slice: &Slice| {
            let last = Bounds::given(&slice.conditions)
                .most(slice.address.as_ref()?)
                .checked_sub(self.numbers.number(start).into())?;
            usize::try_from(last / entry_bytes as u128 + 1).ok().filter(|count| (2..=MOST_ENTRIES).contains(count))
        };
        let first = n_entries(&slice);
        let further = steps.map(|step| n_entries(slice.step_back(&self.numbers, step)));
        let n_proved = further.chain([first]).flatten().min();
        Some((JumpTable { start, n_proved, entry_bytes, target }, reader))
    }

    /// Where the first `count` entries lead.
    pub fn entries(&self, table: &JumpTable, count: usize) -> Vec<Option<Place>> {
        let target = |index: usize| {
            let entry = self.numbers.read(table.start.plus((index * table.entry_bytes) as i64), table.entry_bytes)?;
            self.numbers.evaluate(&table.target, &|part| part.op == ENTRY, entry)
        };
        (0..count).map(target).collect()
    }

    /// How many entries lie before the next symbol, or the next place that code names, such as one of `taken`.
    pub fn n_unnamed(&self, table: &JumpTable, taken: &BTreeSet<Place>) -> usize {
        self.room_at(table.start, taken).div_ceil(table.entry_bytes).min(MOST_ENTRIES)
    }

    /// Whether something has since been named in what `graph` took for a table.
    pub fn has_overread(&self, graph: &Graph, taken: &BTreeSet<Place>) -> bool {
        graph.table_room.iter().any(|&(start, bytes)| self.room_at(start, taken) < bytes)
    }

    fn room_at(&self, start: Place, taken: &BTreeSet<Place>) -> usize {
        let named = [taken, &self.numbers.program.named_in_code].map(|places| places.range(start.plus(1)..).next());
        let ends = named.into_iter().flatten().filter(|next| next.section == start.section).map(|next| next.offset);
        ends.fold(self.numbers.program.end_of_object(start), i64::min).saturating_sub(start.offset).max(0) as usize
    }
}
