//! Guesses what holds at a cut, from the values that trials had there. None of it is believed until it is proved.

use std::collections::BTreeSet;

use z3::ast::{Ast, BV, Bool};

use super::cuts::{self, Cut, N_EARLY_VISITS};
use super::machine::{self, Words};
use super::path::Path;
use super::trials::{Trial, constants};
use crate::effect::bits::number;
use crate::effect::{Op, low_bits, numbered, signed};
use crate::typed::{Kind, Type, TypedFunction, Value};

const MAX_FACTS: usize = 300;
/// The longest step that a pointer may take for each of a counter's.
const MAX_STRIDE: u128 = 4096;
/// Sums that are further apart than this are so only because of where trials put the globals.
const MAX_DISTANCE: u128 = 1 << 31;

/// A value of one side, and how it is extended if a wider one is wanted.
#[derive(Clone)]
pub struct Term {
    side: usize,
    value: Value,
    is_signed: bool,
}

pub enum Fact {
    /// A term is a constant plus multiples of others, at its own width.
    Sum(Term, u128, Vec<(u128, Term)>),
    Below {
        low: Term,
        high: Term,
        is_signed: bool,
        is_strict: bool,
    },
}

/// A term, with what it was at each visit.
struct Column<'f> {
    term: Term,
    bits: u32,
    kind: Option<&'f Kind>,
    samples: Vec<u128>,
}

impl Fact {
    pub fn holds(&self, functions: [&TypedFunction; 2], terms: &Path, words: [&Words<BV>; 2]) -> Bool {
        let word = |term: &Term| machine::word(functions[term.side], terms, words[term.side], &term.value);
        match self {
            Fact::Sum(total, constant, parts) => {
                let bits = word(total).get_size();
                let fitted = |term: &Term| match bits.saturating_sub(word(term).get_size()) {
                    0 => word(term).extract(bits - 1, 0),
                    more if term.is_signed => word(term).sign_ext(more),
                    more => word(term).zero_ext(more),
                };
                let add = |sum: BV, (factor, term): &(u128, Term)| sum.bvadd(fitted(term).bvmul(number(*factor, bits)));
                word(total).eq(parts.iter().fold(number(*constant, bits), add).simplify())
            }
            Fact::Below { low, high, is_signed, is_strict } => match (is_signed, is_strict) {
                (true, true) => word(low).bvslt(word(high)),
                (true, false) => word(low).bvsle(word(high)),
                (false, true) => word(low).bvult(word(high)),
                (false, false) => word(low).bvule(word(high)),
            },
        }
    }
}

impl Column<'_> {
    fn is_phi(&self) -> bool {
        matches!(self.kind, Some(Kind::Phi(_)))
    }

    /// Whether a proof knows nothing of it but the facts.
    fn is_free(&self) -> bool {
        self.kind.is_some_and(|kind| !kind.is_pure())
    }

    fn varies(&self) -> bool {
        self.samples.iter().any(|sample| *sample != self.samples[0])
    }

    /// Whether it is worth trying in a sum that gives `total`.
    fn suits(&self, total: &Column) -> bool {
        let is_itself = (self.term.side, &self.term.value) == (total.term.side, &total.term.value);
        match self.term.value {
            Value::Address(..) => total.bits == 64 && !self.term.is_signed,
            Value::Node(_) | Value::Parameter(_) => !is_itself && (!self.term.is_signed || self.bits < total.bits),
            _ => false,
        }
    }
}

/// The facts for the cut `index` that no trial belies.
pub fn guess(functions: [&TypedFunction; 2], cuts: &[Cut], index: usize, trials: &mut [Trial]) -> Vec<Fact> {
    let columns: Vec<Column> = (0..2).flat_map(|side| columns(functions[side], side, cuts, index, trials)).collect();
    if columns.iter().any(|column| column.samples.is_empty() || column.samples.len() != columns[0].samples.len()) {
        return Vec::new();
    }
    let plain = || columns.iter().filter(|column| !column.term.is_signed);
    let mut facts = Vec::new();
    for total in plain().filter(|total| total.is_free() || (total.kind.is_some() && total.bits == 1)) {
        facts.extend(sum(total, &[]));
        for other in columns.iter().filter(|other| total.is_free() && other.suits(total)) {
            let is_wanted = |fact: &Fact| {
                total.is_phi() || (other.term.side != total.term.side && matches!(fact, Fact::Sum(_, 0, _)))
            };
            facts.extend(sum(total, &[(1, other)]).filter(is_wanted));
        }
    }
    let bounds: Vec<&Column> =
        plain().filter(|column| bounds(functions[column.term.side]).contains(&column.term.value)).collect();
    for phi in plain().filter(|column| column.is_phi()) {
        for bound in bounds.iter().filter(|bound| bound.bits == phi.bits && !std::ptr::eq(**bound, phi)) {
            facts.extend([false, true].into_iter().flat_map(|is_signed| below(phi, bound, is_signed)));
            facts.extend([false, true].into_iter().flat_map(|is_signed| below(bound, phi, is_signed)));
        }
    }
    let small = constants(&functions).into_iter().chain([1, 2, 4, 8]).filter(|size| (1..=MAX_STRIDE).contains(size));
    let strides = BTreeSet::from_iter(small.flat_map(|size| [size, size.wrapping_neg()]));
    let counters = || columns.iter().filter(|column| column.is_phi() && column.varies() && column.bits > 1);
    for total in counters().filter(|total| !total.term.is_signed) {
        for counter in counters().filter(|counter| counter.suits(total)) {
            for &stride in &strides {
                facts.extend(sum(total, &[(stride, counter)]).filter(|_| stride != 1));
                let bases = columns.iter().filter(|base| base.suits(total) && base.bits > 1);
                let bases = bases.filter(|base| base.varies() || base.kind.is_none());
                facts.extend(bases.filter_map(|base| sum(total, &[(stride, counter), (1, base)])));
            }
        }
    }
    facts.truncate(MAX_FACTS);
    facts
}

/// What a function compares with, and zero.
fn bounds(function: &TypedFunction) -> Vec<Value> {
    let tests = function.nodes.iter().filter(|node| matches!(node.kind, Kind::Op(Op::Compare(_))));
    let zero = |value: &Value| Value::Constant(Type::Number(function.type_of(value).held()), 0);
    tests.flat_map(|test| &test.args).flat_map(|value| [value.clone(), zero(value)]).collect()
}

fn columns<'f>(
    function: &'f TypedFunction,
    side: usize,
    cuts: &[Cut],
    index: usize,
    trials: &mut [Trial],
) -> Vec<Column<'f>> {
    let (held, mut values) = (cuts[index][side].held(function), Vec::new());
    for value in function.values().cloned().chain(bounds(function)) {
        match value {
            Value::Node(node) if !held.contains(&node) => {}
            Value::Address(name, _) => _ = numbered(&mut values, Value::Address(name, 0)),
            _ => _ = numbered(&mut values, value),
        }
    }
    let mut rows: Vec<Vec<u128>> = Vec::new();
    for trial in trials {
        let mut visits: Vec<Words<u128>> = Vec::new();
        trial.replay(function, |step| {
            if cuts::at(cuts, side, step) == Some(index) {
                // The last visit, which shows the bounds, is kept too.
                visits.truncate(N_EARLY_VISITS);
                visits.push(step.words.clone());
            }
        });
        let row = |words| values.iter().map(|value| machine::word(function, &trial.world, words, value)).collect();
        rows.extend(visits.iter().map(row));
    }
    let column = |at: usize, is_signed: bool| {
        let (value, bits) = (values[at].clone(), function.type_of(&values[at]).held().bits());
        let kind = if let Value::Node(node) = value { Some(&function.nodes[node].kind) } else { None };
        let samples = rows.iter().map(|row| if is_signed { signed(row[at], bits) as u128 } else { row[at] }).collect();
        Column { term: Term { side, value, is_signed }, bits, kind, samples }
    };
    (0..values.len()).flat_map(|at| [column(at, false), column(at, true)]).collect()
}

fn sum(total: &Column, parts: &[(u128, &Column)]) -> Option<Fact> {
    let rest = |visit: usize| {
        let less =
            |rest: u128, (factor, part): &(u128, &Column)| rest.wrapping_sub(factor.wrapping_mul(part.samples[visit]));
        parts.iter().fold(total.samples[visit], less) & low_bits(total.bits)
    };
    let constant = rest(0);
    let is_near = parts.is_empty() || signed(constant, total.bits).unsigned_abs() < MAX_DISTANCE;
    (is_near && (1..total.samples.len()).all(|visit| rest(visit) == constant)).then(|| {
        Fact::Sum(
            total.term.clone(),
            constant,
            parts.iter().map(|(factor, part)| (*factor, part.term.clone())).collect(),
        )
    })
}

/// The strict order is given with the other, which may be all that can be proved.
fn below(low: &Column, high: &Column, is_signed: bool) -> Vec<Fact> {
    let rank = |sample: &u128| sample ^ u128::from(is_signed) << (low.bits - 1);
    let holds = |is_strict: &bool| {
        let mut ranks = low.samples.iter().map(rank).zip(high.samples.iter().map(rank));
        ranks.all(|(low, high)| low < high || (low == high && !is_strict))
    };
    let fact = |is_strict| Fact::Below { low: low.term.clone(), high: high.term.clone(), is_signed, is_strict };
    [false, true].into_iter().filter(holds).map(fact).collect()
}
