//! Reads jump tables, by evaluating a jump's target for each entry.
//!
//! A table is *proved* if a mask or a branch shows which entries its index can reach. Any other is taken to end
//! where something else is named, and past that end the general jump still applies.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxBuildHasher;

use super::bounds::Bounds;
use super::graph::{Edge, Graph, Visit};
use super::slice::before;
use crate::effect::{Binary, Expr, Op, Ty, low_bits};
use crate::ir::{Kind, Value, replace, slot_of, slots_read};
use crate::program::{Address, Place, Program, SectionId, SectionKind};

/// How many instructions before a jump are looked at.
const REACH: usize = 32;
const MOST_ENTRIES: usize = 1 << 16;
/// Sections are laid out this far apart, to give the evaluation numbers to work on.
const GAP: u64 = 4096;

/// An entry of the table, and what was loaded before a store. No operation holds either.
const ENTRY: Op = Op::Hole(8);
const UNKNOWN: Op = Op::Hole(9);

pub struct Tables<'a> {
    program: &'a Program,
    /// A made-up address for each section.
    addresses: PrimaryMap<SectionId, u64>,
    /// The starts of those that have been read. One may lie among the code, and is then no label of that.
    pub starts: BTreeSet<Place>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Table {
    pub start: Place,
    /// How many entries the index can reach, if that is proved.
    pub n_proved: Option<usize>,
    pub entry_bytes: usize,
    /// The jump's target, in terms of [`ENTRY`] alone.
    target: Expr,
}

/// An instruction on the only way to a jump, and the truth that its own jump's condition has on that way.
type Step<'g> = (&'g Visit, Option<bool>);

impl<'a> Tables<'a> {
    pub fn new(program: &'a Program) -> Self {
        let sizes = program.sections.values().map(|section| (section.size + GAP).next_multiple_of(GAP));
        let addresses = sizes.scan(1 << 28, |next, size| Some(std::mem::replace(next, *next + size))).collect();
        Tables { program, addresses, starts: BTreeSet::new() }
    }

    /// The one that the indirect jump at `jump` goes through, and the instruction that reads it.
    pub fn find(&self, graph: &Graph, jump: Place) -> Option<(Table, Place)> {
        let (last, mut steps) = (&graph.visits[&jump], steps_to(graph, jump));
        let mut slice = Slice::default();
        let (mut visit, mut target) = (last, self.settle(last, last.operation.jump()?.1));
        let mut read: Option<(Place, Ty)> = None;
        let start = loop {
            if read.is_none() && target.any(&|part| part.op == Op::Load) {
                let load = self.settle(visit, visit.operation.loads().first()?);
                target = replace(&target, &mut |part| (*part == load).then(|| Expr::leaf(ENTRY, part.ty)));
                (read, slice) = (Some((visit.operation.span.start, load.ty)), Slice::of(load.args[0].clone()));
            }
            if let Some(start) = slice.address.as_ref().and_then(|address| self.base_of(address))
                && slots_read(&target).is_empty()
            {
                break start;
            }
            let step = steps.next()?;
            (visit, target) = (step.0, self.settle(step.0, &before(&step.0.operation, &target)?));
            slice.step_back(self, step);
        };
        let (reader, entry) = read?;
        let entry_bytes = entry.bits() as usize / 8;
        // An index that seems constant may only have been made of made-up addresses.
        let n_entries = |slice: &Slice| {
            let last = Bounds::given(&slice.conditions)
                .most(slice.address.as_ref()?)
                .checked_sub(self.number(start).into())?;
            usize::try_from(last / entry_bytes as u128 + 1).ok().filter(|count| (2..=MOST_ENTRIES).contains(count))
        };
        let first = n_entries(&slice);
        let further = steps.map(|step| n_entries(slice.step_back(self, step)));
        let n_proved = further.chain([first]).flatten().min();
        Some((Table { start, n_proved, entry_bytes, target }, reader))
    }

    /// Where the first `count` entries lead.
    pub fn entries(&self, table: &Table, count: usize) -> Vec<Option<Place>> {
        let target = |index: usize| {
            let entry = self.entry(table.start.plus((index * table.entry_bytes) as i64), table.entry_bytes)?;
            let entry = |part: &Expr| (part.op == ENTRY).then(|| Expr::constant(part.ty, entry));
            self.place(replace(&table.target, &mut { entry }).eval(&[] as &[u128])? as u64)
        };
        (0..count).map(target).collect()
    }

    /// How many entries lie before the next symbol, or the next place that code names, such as one of `taken`.
    pub fn n_unnamed(&self, table: &Table, taken: &BTreeSet<Place>) -> usize {
        let start = table.start;
        let named = [taken, &self.program.named_in_code].map(|places| places.range(start.plus(1)..).next());
        let ends = named.into_iter().flatten().filter(|next| next.section == start.section).map(|next| next.offset);
        let bytes = ends.fold(self.program.end_of_object(start), i64::min).saturating_sub(start.offset).max(0);
        (bytes as usize).div_ceil(table.entry_bytes).min(MOST_ENTRIES)
    }

    fn number(&self, place: Place) -> u64 {
        self.addresses[place.section].wrapping_add_signed(place.offset)
    }

    fn place(&self, number: u64) -> Option<Place> {
        let index = self.addresses.as_values_slice().partition_point(|&start| start <= number).checked_sub(1)?;
        let section = SectionId::from_u32(index as u32);
        let offset =
            Some(number - self.addresses[section]).filter(|&offset| offset <= self.program.sections[section].size)?;
        Some(Place { section, offset: offset as i64 })
    }

    /// Puts numbers for the addresses and constants that are known before `visit`.
    fn settle(&self, visit: &Visit, expr: &Expr) -> Expr {
        replace(expr, &mut |part| {
            let number = match part.op {
                Op::Read(reg) if part.ty == Ty::int(part.ty.bits()) => match visit.state.get(slot_of(reg)) {
                    Value::Constant(number) => number,
                    other => self.number(other.place().filter(|_| part.ty == Ty::I64)?),
                },
                Op::Immediate(index) => {
                    let address = visit.operation.addresses.get(usize::from(index))?;
                    // Any other address lies far from all sections, and apart from the rest.
                    address
                        .place()
                        .map_or_else(|| FxBuildHasher.hash_one(address) | 1 << 63, |place| self.number(place))
                }
                _ => return None,
            };
            Some(Expr::constant(part.ty, number.into()))
        })
    }

    /// The read-only place that an index is added to.
    fn base_of(&self, address: &Expr) -> Option<Place> {
        fn constant_part(expr: &Expr) -> u64 {
            match expr.op {
                Op::Const(number) => number as u64,
                Op::Binary(Binary::Add) => expr.args.iter().map(constant_part).fold(0, u64::wrapping_add),
                _ => 0,
            }
        }
        self.place(constant_part(address)).filter(|&place| {
            let section = self.program.section_of(place);
            matches!(section.kind, SectionKind::ReadOnly | SectionKind::Code) && !section.is_writable_code
        })
    }

    fn entry(&self, place: Place, bytes: usize) -> Option<u128> {
        let section = self.program.section_of(place);
        let number = |address: &Address| address.place().map(|place| self.number(place));
        let next =
            section.pointers.partition_point(|pointer| pointer.offset + i64::from(pointer.bytes) <= place.offset);
        let Some(pointer) = section.pointers.get(next).filter(|next| next.offset < place.offset + bytes as i64) else {
            let content = section.bytes.get(place.offset as usize..)?.get(..bytes)?;
            return Some(content.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte)));
        };
        let value = number(&pointer.plus)?.wrapping_sub(pointer.minus.as_ref().map_or(Some(0), number)?);
        let is_whole = (pointer.offset, usize::from(pointer.bytes)) == (place.offset, bytes);
        is_whole.then(|| u128::from(value) & low_bits(8 * bytes as u32))
    }
}

/// The instructions that must come before the one at `last`, the nearest first.
fn steps_to(graph: &Graph, mut last: Place) -> impl Iterator<Item = Step<'_>> {
    let step = move || {
        let visit = &graph.visits[&graph.visits[&last].only_source?];
        let (operation, here) =
            (&visit.operation, Some(Edge::To(std::mem::replace(&mut last, visit.operation.span.start))));
        let (is_taken, is_onward) = (visit.exits.taken == here, visit.exits.onward == here);
        let is_plain = operation.kind == Kind::Plain && !operation.may_skip();
        (is_plain && operation.refusal.is_none()).then_some((visit, (is_taken != is_onward).then_some(is_taken)))
    };
    std::iter::from_fn(step).fuse().take(REACH)
}

/// The address of an entry, and what is known to hold as it is loaded, in terms of the registers at some earlier point.
#[derive(Default)]
struct Slice {
    address: Option<Expr>,
    conditions: Vec<(Expr, bool)>,
}

impl Slice {
    fn of(address: Expr) -> Slice {
        Slice { address: Some(address), conditions: Vec::new() }
    }

    fn step_back(&mut self, tables: &Tables, (visit, is_taken): Step) -> &Slice {
        let operation = &visit.operation;
        // Two loads that are spelled alike differ if a store comes between them.
        let is_stale = |expr: &Expr| operation.store().is_some() && expr.any(&|part| part.op == Op::Load);
        let earlier = |expr: &Expr| Some(tables.settle(visit, &before(operation, expr)?));
        self.conditions.retain_mut(|(condition, _)| {
            !is_stale(condition) && earlier(condition).map(|new| *condition = new).is_some()
        });
        self.conditions.extend(
            operation.jump().zip(is_taken).map(|((condition, _), holds)| (tables.settle(visit, condition), holds)),
        );
        self.address = self.address.as_ref().and_then(|address| {
            earlier(&replace(address, &mut |part| {
                (part.op == Op::Load && is_stale(part)).then(|| Expr::leaf(UNKNOWN, part.ty))
            }))
        });
        self
    }
}
