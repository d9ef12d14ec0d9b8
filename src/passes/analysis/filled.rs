//! Finds how far the stack arguments of a compiled function's calls can reach.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::effect::{Expr, Statement};
use crate::ir::{Block, Function, Module, Operation, State, Value, displacement, slots_read};
use crate::isa::{AggregateRule, Isa, SlotSet};

/// How many bytes among a call's arguments may show no sign of being written, as padding does not.
const GAP: i64 = 256;
const WIDEST_STORE: i64 = 32;
/// Past this, an array at the foot of a frame is not taken for a struct that another function has put there to be
/// passed on. Otherwise a call could double a large frame. GCC and Clang copy a larger one there, even a call's result.
const MOST_UNSEEN_BYTES: i64 = 64 << 10;

/// The parts of a compiled function's frame that it fills as it would fill arguments.
pub struct Filled {
    /// In order, and more than [`GAP`] apart.
    runs: Vec<Range<i64>>,
    /// The offsets whose addresses it hands out, where a struct of any length may be put there.
    handed_out: BTreeSet<i64>,
    /// How long that may be.
    unseen_bytes: i64,
    /// The most that it can pass while its stack pointer is not fixed.
    unfixed_bytes: i64,
}

impl Filled {
    pub fn by(module: &Module, function: &Function) -> Filled {
        let (isa, blocks) = (module.isa, copied_blocks(module, function));
        let stored = function.stack.stored.iter().map(|&offset| (Value::Frame(offset), WIDEST_STORE));
        // An outlined piece may fill them.
        let by_callees = function.calls().filter_map(|(block, call)| {
            let bytes = module.functions[call.callee.lifted()?].stack.highest - isa.abi.arguments_offset;
            Some((Value::Frame(block.known.first_argument(isa)?), bytes)).filter(|_| bytes > 0)
        });
        let fixed = |(start, bytes): (Value, i64)| start.offset().map(|start| start..start.saturating_add(bytes));
        let copied = blocks.iter().fold(0i64, |sum, &(_, bytes)| sum.saturating_add(bytes));
        let is_measured = repeated_copies(function).all(|copy| copy.is_some());
        Filled {
            runs: merged(stored.chain(by_callees).chain(blocks).filter_map(fixed)),
            handed_out: if passes_large_structs(isa) { function.stack.escaped.clone() } else { BTreeSet::new() },
            unseen_bytes: if is_measured { MOST_UNSEEN_BYTES } else { i64::MAX },
            unfixed_bytes: filled_from_top(isa, function).saturating_add(copied).min(i32::MAX.into()),
        }
    }

    /// How many bytes of arguments can start at `first`, or at an offset that is not fixed.
    pub fn bytes_from(&self, first: Option<i64>) -> i64 {
        let Some(first) = first else { return self.unfixed_bytes };
        let seen = run_from(&self.runs, first);
        let nearby = first.saturating_sub(GAP)..=first.saturating_add(seen).saturating_add(GAP);
        seen.saturating_add(if self.handed_out.range(nearby).next().is_some() { self.unseen_bytes } else { 0 })
    }
}

/// How many bytes it pushes, or stores near the top of the stack, while its stack pointer is not fixed.
fn filled_from_top(isa: &Isa, function: &Function) -> i64 {
    let (mut near_top, mut pushed) = (Vec::new(), 0i64);
    let from_top = |expr: &Expr| {
        let distance = displacement(expr).map_or(expr.args.is_empty().then_some(0), |(_, distance)| Some(distance));
        distance.filter(|_| slots_read(expr) == SlotSet::of(isa.abi.stack_pointer))
    };
    for operation in function.operations().filter(|operation| operation.known.height(isa).is_none()) {
        let stored = operation.stores().filter_map(|(address, _)| from_top(address));
        near_top.extend(stored.map(|at| at..at.saturating_add(WIDEST_STORE)));
        let growth = operation.set_to(isa.abi.stack_pointer).and_then(from_top).map_or(0, i64::saturating_neg);
        pushed = pushed.saturating_add(growth.max(0));
    }
    run_from(&merged(near_top.into_iter()), 0).saturating_add(pushed)
}

/// Other ABIs pass their addresses.
fn passes_large_structs(isa: &Isa) -> bool {
    matches!(isa.abi.aggregates, AggregateRule::Words | AggregateRule::Image)
}

/// Where copies of a constant length go, with that length, if those may be arguments.
pub fn copied_blocks(module: &Module, function: &Function) -> Vec<(Value, i64)> {
    let by_calls = function.calls().filter_map(|(block, call)| {
        let name = call.callee.library().or(call.callee.lifted().map(|own| module.functions[own].name.as_str()));
        let [to, _, bytes, ..] = module.isa.abi.integer_arguments[..] else { return None };
        Some((block.known.get(to), block.known.get(bytes).constant()?)).filter(|_| name == Some("memcpy"))
    });
    by_calls.chain(repeated_copies(function).flatten()).filter(|_| passes_large_structs(module.isa)).collect()
}

/// For each instruction that loads and repeats, where it starts to store and how many bytes, if that is known.
fn repeated_copies(function: &Function) -> impl Iterator<Item = Option<(Value, i64)>> {
    let earlier = std::iter::once(None).chain(function.blocks.values().map(Some));
    function.blocks.iter().zip(earlier).filter_map(|((id, block), earlier): (_, Option<&Block>)| {
        let copy = block.operations.last().filter(|last| last.may_skip() && !last.loads().is_empty())?;
        // What it knows itself is what holds on every turn.
        let first_turn =
            earlier.filter(|earlier| earlier.terminator.onward() == Some(id) && earlier.terminator.call().is_none());
        Some(first_turn.and_then(|earlier| repeated_store(copy, &earlier.known)))
    })
}

fn repeated_store(operation: &Operation, state: &State) -> Option<(Value, i64)> {
    let Statement::Skip(is_done) = operation.effect.statements.first()? else { return None };
    let (count, (address, value)) = (state.get(slots_read(is_done).iter().next()?).constant()?, operation.store()?);
    Some((state.value(address), count.saturating_mul(i64::from(value.ty.bits() / 8))))
}

fn merged(ranges: impl Iterator<Item = Range<i64>>) -> Vec<Range<i64>> {
    let (mut ranges, mut runs): (Vec<_>, Vec<Range<i64>>) = (ranges.collect(), Vec::new());
    ranges.sort_by_key(|range| range.start);
    for range in ranges {
        match runs.last_mut() {
            Some(last) if range.start <= last.end.saturating_add(GAP) => last.end = last.end.max(range.end),
            _ => runs.push(range),
        }
    }
    runs
}

/// How far above `first` the run that starts near it ends.
fn run_from(runs: &[Range<i64>], first: i64) -> i64 {
    let run = runs.get(runs.partition_point(|run| run.end < first));
    run.filter(|run| run.start <= first.saturating_add(GAP))
        .map_or(0, |run| run.end.abs_diff(first).min(1 << 40) as i64)
}
