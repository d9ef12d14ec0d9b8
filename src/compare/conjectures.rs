//! Guesses what holds at a cut, from the values that trials had there. None of it is believed until it is proved.

use std::collections::BTreeSet;

use super::cuts::Cut;
use super::facts::{Fact, Order, Term, View};
use super::machine::{self, Domain, Words};
use super::pace::Meeting;
use super::trials::{Trial, bytes, constants};
use crate::effect::{self, Binary, Compare, Op, Ty, low_bits, numbered, signed};
use crate::typed::{Kind, Node, Type, TypedFunction, Value};

/// Of each kind, for one term.
const MAX_FACTS: usize = 6;
/// The longest step that a pointer may take for each of a counter's.
const MAX_STRIDE: u128 = 4096;
/// Sums that are further apart than this are so only because of where trials put the globals.
const MAX_DISTANCE: u128 = 1 << 31;
const MAX_KNOWN_LOW_BITS: u32 = 6;
const MAX_FOLDED: usize = 8;
const FOLDS: [Binary; 9] = {
    use Binary::*;
    [Add, Mul, SMin, SMax, UMin, UMax, Xor, And, Or]
};

/// A term, with what it was at each meeting.
struct Column<'f> {
    term: Term,
    ty: Type,
    kind: Option<&'f Kind>,
    samples: Vec<u128>,
}

/// The facts for `cut` that none of the `meetings` there belies. Those that make the best definitions come first.
pub fn guess(functions: [&TypedFunction; 2], cut: Cut, meetings: &[Meeting], trials: &mut [Trial]) -> Vec<Fact> {
    if meetings.is_empty() {
        return Vec::new();
    }
    // The candidate's are first, since the reference is best put in its terms.
    let columns: Vec<Column> =
        [1, 0].into_iter().flat_map(|side| columns(functions[side], side, cut, meetings, trials)).collect();
    let small = constants(&functions).into_iter().chain([1, 2, 4, 8]).filter(|size| (1..=MAX_STRIDE).contains(size));
    let strides = BTreeSet::from_iter(small.flat_map(|size| [size, size.wrapping_neg()]));
    let unknowns = || columns.iter().filter(|column| column.is_free() && column.term.view != View::Signed);

    let tests = columns.iter().filter(|column| column.ty == Type::BOOL && column.kind.is_some() && !column.is_free());
    let mut facts: Vec<Fact> = unknowns().chain(tests).filter_map(|total| sum(total, &[])).collect();
    for total in unknowns().rev() {
        facts.extend(equalities(total, &columns).take(MAX_FACTS));
        if total.is_phi() && total.varies() && total.bits() <= 64 {
            facts.extend(progressions(total, &columns, &strides));
            facts.extend(folds(total, &columns).take(MAX_FACTS));
        }
    }
    for phi in columns.iter().filter(|column| column.is_phi() && column.varies() && column.is_as_signed()) {
        facts.extend(orders(functions, phi, &columns).into_iter().chain(low_bits_of(phi)));
    }
    for value in unknowns().filter(|value| value.term.view == View::Unsigned) {
        facts.extend(loaded(functions, value, &columns, meetings, trials));
    }
    facts
}

impl Column<'_> {
    fn bits(&self) -> u32 {
        self.ty.held().bits()
    }

    fn is_phi(&self) -> bool {
        matches!(self.kind, Some(Kind::Phi(_)))
    }

    /// Whether a proof knows nothing of it but the facts.
    fn is_free(&self) -> bool {
        self.kind.is_some_and(|kind| !kind.is_pure())
    }

    fn is_integer(&self) -> bool {
        !self.ty.held().float && (2..=64).contains(&self.bits())
    }

    fn is_as_signed(&self) -> bool {
        self.is_integer() && self.term.view == View::Signed
    }

    fn varies(&self) -> bool {
        self.samples.iter().any(|sample| *sample != self.samples[0])
    }

    /// Whether it is worth trying in a sum that gives `total`.
    fn suits(&self, total: &Column) -> bool {
        let is_itself = (self.term.side, &self.term.value) == (total.term.side, &total.term.value);
        match (&self.term.value, self.term.view) {
            (Value::Address(..), View::Unsigned) => total.bits() == 64,
            (Value::Node(_) | Value::Parameter(_), View::Unsigned) => !is_itself,
            (Value::Node(_) | Value::Parameter(_), View::Signed) => self.bits() < total.bits(),
            _ => false,
        }
    }
}

/// `total` is another value, or that and a constant.
fn equalities<'c>(total: &'c Column, columns: &'c [Column]) -> impl Iterator<Item = Fact> + 'c {
    let is_across = move |other: &&Column| other.term.side != total.term.side || (other.is_free() && total.is_phi());
    let others = move |is_free| {
        columns.iter().filter(is_across).filter(move |other| other.is_free() == is_free && other.suits(total))
    };
    // What no trial has changed is a constant away from every constant.
    let is_telling = |fact: &Fact| total.varies() || matches!(fact, Fact::Sum(_, 0, _));
    others(true).chain(others(false)).filter_map(|other| sum(total, &[(1, other)])).filter(is_telling)
}

/// `total` moves as a counter does, from a constant or from some value.
fn progressions(total: &Column, columns: &[Column], strides: &BTreeSet<u128>) -> Vec<Fact> {
    let is_useful =
        |column: &&Column| column.is_integer() && column.suits(total) && (column.varies() || column.kind.is_none());
    let (mut facts, bases) = (Vec::new(), Vec::from_iter(columns.iter().filter(is_useful)));
    for &counter in bases.iter().filter(|counter| counter.is_phi()) {
        let alone: Vec<Fact> = strides.iter().filter_map(|&stride| sum(total, &[(stride, counter)])).collect();
        let with = |base| strides.iter().filter_map(move |&stride| sum(total, &[(stride, counter), (1, base)]));
        // A base that moves as the total does would leave the counter nothing to add.
        let steady = bases.iter().copied().filter(|base| alone.is_empty() && base.term.value != counter.term.value);
        facts.extend(steady.flat_map(with).take(MAX_FACTS / 2).collect::<Vec<_>>().into_iter().chain(alone));
    }
    facts
}

fn folds<'c>(total: &'c Column, columns: &'c [Column]) -> impl Iterator<Item = Fact> + 'c {
    let (ty, is_candidates) = (Ty::int(total.bits()), total.term.side == 1 && total.is_integer());
    let is_part = |part: &&Column| {
        (part.term.side, part.term.view) == (0, View::Unsigned)
            && part.is_phi()
            && (part.bits() == ty.bits() || part.bits() == 128)
            && part.samples != total.samples
    };
    let parts: Vec<&Column> = columns.iter().filter(|_| is_candidates).filter(is_part).take(MAX_FOLDED).collect();
    let fold = move |(op, subset): (Binary, usize)| {
        let chosen: Vec<&Column> = (0..parts.len()).filter(|at| subset >> at & 1 == 1).map(|at| parts[at]).collect();
        let holds = |at: usize| {
            let lanes = chosen
                .iter()
                .flat_map(|part| (0..part.bits() / ty.bits()).map(move |lane| ty.get(part.samples[at], lane)));
            lanes.reduce(|a, b| effect::apply(Op::Binary(op), ty, ty, [a, b, 0, 0])) == Some(total.samples[at])
        };
        let has_lanes = subset >> parts.len() == 0 && chosen.iter().map(|part| part.bits()).sum::<u32>() > ty.bits();
        (has_lanes && (0..total.samples.len()).all(holds))
            .then(|| Fact::Fold(total.term.clone(), op, chosen.iter().map(|part| part.term.clone()).collect()))
    };
    let subsets = (1..1 << MAX_FOLDED).filter(move |_| is_candidates);
    subsets.flat_map(|subset| FOLDS.map(|op| (op, subset))).filter_map(fold)
}

/// How `phi` stands to what its function compares with, to what its phis start from, and to its other phis.
fn orders(functions: [&TypedFunction; 2], phi: &Column, columns: &[Column]) -> Vec<Fact> {
    let (function, is_pointer) = (functions[phi.term.side], phi.ty == Type::Pointer);
    let orders_pointers = |node: &Node| {
        matches!(node.kind, Kind::Op(Op::Compare(test)) if test > Compare::Ne)
            && function.type_of(&node.args[0]) == Type::Pointer
    };
    if is_pointer && !function.nodes.iter().any(orders_pointers) {
        return Vec::new();
    }
    let (bounds, is_striding) = (functions.map(bounds), low_bits_of(phi).next().is_some());
    let is_bound = |other: &&Column| {
        let is_named = bounds[other.term.side].contains(&other.term.value);
        // Only a vectorised loop knows its count rounded down, and it may keep a pointer in place of a counter.
        let is_rounded_count = is_striding && is_named && other.kind.is_some_and(Kind::is_pure) && other.varies();
        (if other.term.side == phi.term.side { other.is_phi() || is_named } else { is_rounded_count })
            && other.is_as_signed()
            && (other.ty == Type::Pointer) == is_pointer
            && other.term != phi.term
            && (other.varies() || other.bits() == phi.bits())
    };
    let (mut facts, others) = (Vec::new(), Vec::from_iter(columns.iter().filter(is_bound)));
    for is_signed in [false, true].into_iter().filter(|&is_signed| !(is_signed && is_pointer)) {
        for other in others.iter().filter(|other| sum(phi, &[(1, other)]).is_none()) {
            facts.extend(below(phi, other, is_signed).into_iter().chain(below(other, phi, is_signed)));
        }
    }
    facts
}

fn low_bits_of(phi: &Column) -> impl Iterator<Item = Fact> {
    let differences = phi.samples.iter().fold(0, |all, sample| all | (sample ^ phi.samples[0]));
    let n_known = if phi.ty == Type::Pointer { 0 } else { differences.trailing_zeros().min(MAX_KNOWN_LOW_BITS) };
    (n_known > 0).then(|| Fact::Ends(phi.term.clone(), n_known, phi.samples[0] & low_bits(n_known))).into_iter()
}

/// One side may keep in a register what the other loads again.
fn loaded(
    functions: [&TypedFunction; 2],
    value: &Column,
    columns: &[Column],
    meetings: &[Meeting],
    trials: &mut [Trial],
) -> Vec<Fact> {
    let n_bytes = i64::from(value.bits() / 8);
    let is_loaded_from = |address: &&Column| {
        let loads = |node: &Node| {
            node.kind == Kind::Load
                && node.args[0] == address.term.value
                && node.ty.is_some_and(|ty| ty.held().bits() == value.bits())
        };
        address.term.view == View::Unsigned && functions[address.term.side].nodes.iter().any(loads)
    };
    let mut lies_at = |address: &Column, offset: i64| {
        meetings.iter().enumerate().all(|(at, &Meeting { trial, accesses: [epoch, n_reads, n_writes], .. })| {
            let (Trial { world, expected, .. }, start) =
                (&mut trials[trial], (address.samples[at] as u64).wrapping_add_signed(offset));
            let (reads, writes) =
                (&expected.epochs[epoch].reads[..n_reads], &expected.epochs[epoch].writes[..n_writes]);
            bytes(reads).chain(bytes(writes)).any(|byte| byte == start)
                && world.load(epoch, writes, value.ty, &start.into()) == value.samples[at]
        })
    };
    let places = columns
        .iter()
        .filter(is_loaded_from)
        .flat_map(|address| [0, n_bytes, -n_bytes].map(|offset| (address, offset)));
    let found = places.filter(|&(address, offset)| lies_at(address, offset)).take(2);
    found.map(|(address, offset)| Fact::Loaded(value.term.clone(), address.term.clone(), offset)).collect()
}

/// What a function compares with and starts its phis from, and the ends of the range in which widths make no difference.
fn bounds(function: &TypedFunction) -> Vec<Value> {
    let users = function.nodes.iter().filter(|node| matches!(node.kind, Kind::Op(Op::Compare(_)) | Kind::Phi(_)));
    let zero = |value: &Value| Value::Constant(Type::Number(function.type_of(value).held()), 0);
    let all = users.flat_map(|user| &user.args).flat_map(|value| [value.clone(), zero(value)]);
    all.chain([Value::Constant(Type::I64, 1 << 31)]).collect()
}

fn columns<'f>(
    function: &'f TypedFunction,
    side: usize,
    cut: Cut,
    meetings: &[Meeting],
    trials: &mut [Trial],
) -> Vec<Column<'f>> {
    let (known, mut values) = (cut[side].known(function), Vec::new());
    let parameters = (0..function.prototype.parameters.len()).map(Value::Parameter);
    for value in parameters.chain(function.values().cloned()).chain(bounds(function)) {
        if !matches!(value, Value::Node(node) if !known.contains(&node)) {
            numbered(&mut values, value);
        }
    }
    let row = |meeting: &Meeting| {
        let (world, words) = (&mut trials[meeting.trial].world, &meeting.words[side]);
        let words: Words<u128> = machine::recall(function, world, &known, |node| words[node].unwrap_or_default());
        Vec::from_iter(values.iter().map(|value| machine::word(function, world, &words, value)))
    };
    let (rows, mut columns) = (Vec::from_iter(meetings.iter().map(row)), Vec::new());
    for (at, value) in values.iter().enumerate() {
        let (whole, kind) = (
            function.type_of(value),
            if let Value::Node(node) = *value { Some(&function.nodes[node].kind) } else { None },
        );
        let lanes = [32, 64].into_iter().flat_map(|bits| (0..128 / bits).map(move |lane| View::Lane(bits, lane)));
        let lanes = lanes.filter(|_| whole.held().bits() == 128 && matches!(kind, Some(Kind::Phi(_))));
        let as_signed = (!whole.held().float && (2..=64).contains(&whole.held().bits())).then_some(View::Signed);
        for view in as_signed.into_iter().chain([View::Unsigned]).chain(lanes) {
            let sample = |row: &Vec<u128>| match view {
                View::Unsigned => row[at],
                View::Signed => signed(row[at], whole.held().bits()) as u128,
                View::Lane(bits, lane) => Ty::int(bits).get(row[at], lane),
            };
            let ty = if let View::Lane(bits, _) = view { Type::Number(Ty::int(bits)) } else { whole };
            columns.push(Column {
                term: Term { side, value: value.clone(), view },
                ty,
                kind,
                samples: rows.iter().map(sample).collect(),
            });
        }
    }
    columns
}

fn sum(total: &Column, parts: &[(u128, &Column)]) -> Option<Fact> {
    let rest = |at: usize| {
        let less =
            |rest: u128, (factor, part): &(u128, &Column)| rest.wrapping_sub(factor.wrapping_mul(part.samples[at]));
        parts.iter().fold(total.samples[at], less) & low_bits(total.bits())
    };
    let constant = rest(0);
    let is_near = parts.is_empty() || signed(constant, total.bits()).unsigned_abs() < MAX_DISTANCE;
    (is_near && (1..total.samples.len()).rev().all(|at| rest(at) == constant)).then(|| {
        Fact::Sum(
            total.term.clone(),
            constant,
            parts.iter().map(|(factor, part)| (*factor, part.term.clone())).collect(),
        )
    })
}

/// The strict order is given with the other, which may be all that can be proved.
fn below(low: &Column, high: &Column, is_signed: bool) -> Vec<Fact> {
    let rank = |sample: &u128| sample ^ u128::from(is_signed) << 127;
    let holds = |is_strict: &bool| {
        let mut ranks = low.samples.iter().map(rank).zip(high.samples.iter().map(rank));
        ranks.all(|(low, high)| low < high || (low == high && !is_strict))
    };
    let fact = |is_strict| Fact::Below(Order { low: low.term.clone(), high: high.term.clone(), is_signed, is_strict });
    [false, true].into_iter().filter(holds).map(fact).collect()
}
