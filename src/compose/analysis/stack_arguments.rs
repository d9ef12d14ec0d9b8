//! Finds which calls pass arguments on the stack, and how far those can reach.
//!
//! A function may reach a struct that it was passed through an address that seems to lie in its own frame, as in
//! `s.digits[c - '0']`. Only its callers show that the struct is there.

use std::collections::BTreeSet;
use std::ops::Range;

use super::demand::displacement;
use super::frame::{Extent, State, Value};
use super::step::{Step, slots_read};
use super::trace::{Body, Callee, Node};
use crate::compose::Analysis;
use crate::effect::{Expr, Statement};
use crate::isa::{AggregateRule, SlotSet};
use crate::read::Role;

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
    /// How many bytes of arguments can start at `first`, or at an offset that is not fixed.
    pub fn bytes_from(&self, first: Option<i64>) -> i64 {
        let Some(first) = first else { return self.unfixed_bytes };
        let seen = run_from(&self.runs, first);
        let nearby = first.saturating_sub(GAP)..=first.saturating_add(seen).saturating_add(GAP);
        seen.saturating_add(if self.handed_out.range(nearby).next().is_some() { self.unseen_bytes } else { 0 })
    }
}

impl Analysis<'_> {
    pub fn given_structs(&self) -> BTreeSet<usize> {
        let mut pending: Vec<&Callee> = self.bodies.iter().flat_map(|body| self.callees_given_structs(body)).collect();
        let mut given = BTreeSet::new();
        while let Some(callee) = pending.pop() {
            match callee {
                _ if !given.insert(callee) => {}
                Callee::Lifted(index) => pending.extend(self.bodies[*index].tail_callees()),
                Callee::Pointer => pending.extend(&self.address_taken),
                Callee::Library(_) | Callee::Formatted(_) => {}
            }
        }
        let exported = self.exported().filter_map(|symbol| {
            self.library_signature(&symbol.name).stack.then(|| self.functions.at(symbol.place))?
        });
        given.into_iter().filter_map(Callee::lifted).chain(exported).collect()
    }

    /// Where the stack arguments of the call at `node` start, if that is fixed.
    pub fn first_argument(&self, node: &Node) -> Option<i64> {
        let abi = &self.program.isa.abi;
        node.state
            .height(self.program.isa)
            .map(|height| height.wrapping_add(abi.arguments_offset - abi.return_address_bytes))
    }

    pub fn filled(&self, body: &Body) -> Filled {
        let (isa, blocks) = (self.program.isa, self.copied_blocks(body));
        let fixed = |(start, bytes): (Value, i64)| {
            if let Value::Frame(start) = start { Some(start..start.saturating_add(bytes)) } else { None }
        };
        let stored = body.extent.stored.iter().map(|&offset| (Value::Frame(offset), WIDEST_STORE));
        // An outlined piece may fill them.
        let by_callees = body.nodes.values().filter_map(|node| {
            let bytes = self.bodies[node.call.as_ref()?.lifted()?].extent.highest - isa.abi.arguments_offset;
            Some((Value::Frame(self.first_argument(node)?), bytes)).filter(|_| bytes > 0)
        });
        let runs = merged(stored.chain(by_callees).chain(blocks.iter().copied()).filter_map(fixed));
        let handed_out = if self.passes_large_structs() { body.extent.escaped.clone() } else { BTreeSet::new() };

        let (mut near_top, mut pushed) = (Vec::new(), 0i64);
        let from_top = |expr: &Expr| {
            let distance = displacement(expr).map_or(expr.args.is_empty().then_some(0), |(_, distance)| Some(distance));
            distance.filter(|_| slots_read(expr) == SlotSet::of(isa.abi.stack_pointer))
        };
        for (_, step) in
            self.steps_of(body).filter(|(node, step)| node.state.height(isa).is_none() && step.role != Role::Call)
        {
            near_top.extend(
                step.stores()
                    .filter_map(|(address, _)| from_top(address))
                    .map(|at| at..at.saturating_add(WIDEST_STORE)),
            );
            let growth = step.set_to(isa.abi.stack_pointer).and_then(from_top).map_or(0, i64::saturating_neg);
            pushed = pushed.saturating_add(growth.max(0));
        }
        let copied = blocks.iter().fold(0i64, |sum, &(_, bytes)| sum.saturating_add(bytes));
        let unfixed_bytes = run_from(&merged(near_top.into_iter()), 0).saturating_add(pushed).saturating_add(copied);
        let is_unmeasured = |(&index, node): (&usize, &Node)| {
            self.repeated_copy(index).is_some() && self.copied_block(body, index, node).is_none()
        };
        let unseen_bytes = if body.nodes.iter().any(is_unmeasured) { i64::MAX } else { MOST_UNSEEN_BYTES };
        Filled { runs, handed_out, unseen_bytes, unfixed_bytes: unfixed_bytes.min(i64::from(i32::MAX)) }
    }

    /// An argument is a word at the foot of the frame that the caller fills, and neither reads nor lends.
    fn callees_given_structs<'b>(&self, body: &'b Body) -> Vec<&'b Callee> {
        let isa = self.program.isa;
        let (mut filled, mut read) = (BTreeSet::new(), BTreeSet::new());
        let (mut lent, passed) = (BTreeSet::new(), isa.abi.arguments - SlotSet::from_iter(isa.abi.float_count));
        for (Node { state, call, .. }, step) in self.steps_of(body) {
            // Any other register is pushed to save it, or to align the stack.
            let is_datum = |value: &Expr| match state.value(value) {
                Value::Entry(slot) => passed.contains(slot),
                value => value != Value::ReturnAddress,
            };
            let arguments = isa.abi.integer_arguments.iter().filter(|_| call.is_some());
            lent.extend(arguments.filter_map(|&slot| state.get(slot).offset()));
            filled.extend(
                step.stores().filter(|(_, value)| is_datum(value)).filter_map(|(to, _)| state.value(to).offset()),
            );
            // A pop may serve only to take arguments off again.
            if !step.written().contains(isa.abi.stack_pointer) {
                read.extend(step.loads().iter().filter_map(|load| state.value(&load.args[0]).offset()));
            }
        }
        filled.retain(|offset| !lent.contains(offset));
        filled.extend(self.copied_blocks(body).into_iter().filter_map(|(start, _)| start.offset()));
        let is_argument = |first: i64| filled.contains(&first) && !read.contains(&first);
        let fills_unfixed = body.extent.dynamic && self.filled(body).unfixed_bytes > 0;
        let calls = body.nodes.values().filter(|node| self.first_argument(node).map_or(fills_unfixed, is_argument));
        calls.filter_map(|node| node.call.as_ref()).collect()
    }

    /// Other ABIs pass their addresses.
    fn passes_large_structs(&self) -> bool {
        matches!(self.program.isa.abi.aggregates, AggregateRule::Words | AggregateRule::Image)
    }

    /// Where copies of a constant length go, with that length, if those may be arguments.
    fn copied_blocks(&self, body: &Body) -> Vec<(Value, i64)> {
        let nodes = body.nodes.iter().filter(|_| self.passes_large_structs());
        nodes.filter_map(|(&index, node)| self.copied_block(body, index, node)).collect()
    }

    fn copied_block(&self, body: &Body, index: usize, node: &Node) -> Option<(Value, i64)> {
        let isa = self.program.isa;
        let name = node
            .call
            .as_ref()
            .and_then(|callee| callee.library().or(callee.lifted().map(|own| self.function_name(own))));
        if name == Some("memcpy") {
            let [to, _, bytes, ..] = isa.abi.integer_arguments[..] else { return None };
            return Some((node.state.get(to), node.state.get(bytes).constant()?));
        }
        // Its own state is that of every turn.
        let (step, before) = (self.repeated_copy(index)?, index.checked_sub(1)?);
        repeated_store(
            step,
            &body.nodes.get(&before)?.state.after(isa, self.steps[before].as_ref().ok()?, &mut Extent::default()),
        )
    }

    fn repeated_copy(&self, index: usize) -> Option<&Step> {
        self.steps[index].as_ref().ok().filter(|step| step.may_skip() && !step.loads().is_empty())
    }
}

/// Where a repeated instruction starts to store, and how many bytes.
fn repeated_store(step: &Step, state: &State) -> Option<(Value, i64)> {
    let Statement::Skip(is_done) = step.effect.statements.first()? else { return None };
    let (count, (address, value)) = (state.get(slots_read(is_done).iter().next()?).constant()?, step.store()?);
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
