//! What may hold of both functions' values at a cut.

use z3::ast::{Ast, BV, Bool};

use super::machine::{self, Words};
use super::path::Path;
use crate::effect::bits::{self, number};
use crate::effect::{Binary, Ty, signed};
use crate::typed::{TypedFunction, Value};

/// A value of one side.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub side: usize,
    pub value: Value,
    pub view: View,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    /// How it is extended, if a wider one is wanted.
    Unsigned,
    Signed,
    /// One lane of a vector, by its width and its number.
    Lane(u32, u32),
}

#[derive(Debug)]
pub enum Fact {
    /// A term is a constant plus multiples of others, at its own width.
    Sum(Term, u128, Vec<(u128, Term)>),
    /// A term is what the operation makes of all the lanes of others, as where a vectorised loop has partial sums.
    Fold(Term, Binary, Vec<Term>),
    Below(Order),
    /// So many low bits of a term are these.
    Ends(Term, u32, u128),
    /// A term is in memory, so far from an address, and those bytes have been touched since the last call.
    Loaded(Term, Term, i64),
}

#[derive(Debug)]
pub struct Order {
    pub low: Term,
    pub high: Term,
    pub is_signed: bool,
    pub is_strict: bool,
}

/// Both functions' values at one moment.
#[derive(Clone, Copy)]
pub struct State<'a> {
    pub functions: [&'a TypedFunction; 2],
    pub words: [&'a Words<BV>; 2],
}

impl State<'_> {
    pub fn word(&self, path: &Path, term: &Term) -> BV {
        let whole = machine::word(self.functions[term.side], path, self.words[term.side], &term.value);
        if let View::Lane(bits, lane) = term.view { whole.extract(bits * (lane + 1) - 1, bits * lane) } else { whole }
    }

    fn fitted(&self, path: &Path, term: &Term, bits: u32) -> BV {
        let word = self.word(path, term);
        match bits.saturating_sub(word.get_size()) {
            0 => word.extract(bits - 1, 0),
            more if term.view == View::Signed => word.sign_ext(more),
            more => word.zero_ext(more),
        }
    }
}

impl Term {
    fn number(&self) -> Option<i128> {
        if let Value::Constant(ty, bits) = self.value { Some(signed(bits, ty.held().bits())) } else { None }
    }

    /// How much greater it is than `other`, where that shows. Negative constants are left out, as unsigned ones are great.
    fn lead_over(&self, other: &Term) -> Option<i128> {
        let size = |term: &Term| term.number().filter(|number| *number >= 0);
        if self == other { Some(0) } else { Some(size(self)? - size(other)?) }
    }
}

/// The positions of those that do not follow from others. The rest need be neither assumed nor proved.
pub fn essential(facts: &[Fact]) -> Vec<usize> {
    let follows = |fact: &Fact| facts.iter().any(|other| implies(other, fact, facts) == Some(true));
    (0..facts.len()).filter(|&at| !follows(&facts[at])).collect()
}

/// An order implies one with ends further out. A signed order of terms that are not negative implies the unsigned one.
///
/// A proof rests on this, since a fact that follows from another is not proved again when that one is dropped.
fn implies(strong: &Fact, weak: &Fact, facts: &[Fact]) -> Option<bool> {
    let (Fact::Below(strong), Fact::Below(weak)) = (strong, weak) else { return None };
    let room = [strong.low.lead_over(&weak.low)?, weak.high.lead_over(&strong.high)?];
    let slack = room[0] + room[1] + i128::from(strong.is_strict) - i128::from(weak.is_strict);
    let is_weaker = match strong.is_signed == weak.is_signed {
        true => slack > 0,
        false => strong.is_signed && slack >= 0 && is_natural(&strong.low, facts),
    };
    // Only extension by the sign keeps both kinds of order.
    let is_sign_extended = [strong, weak].iter().all(|order| [order.low.view, order.high.view] == [View::Signed; 2]);
    Some(is_weaker && is_sign_extended && room.iter().all(|room| *room >= 0))
}

fn is_natural(term: &Term, facts: &[Fact]) -> bool {
    let plainly = |term: &Term| term.number().is_some_and(|number| number >= 0);
    let shows_it = |fact: &Fact| matches!(fact, Fact::Below(order) if order.is_signed && order.high == *term && plainly(&order.low));
    plainly(term) || facts.iter().any(shows_it)
}

impl Fact {
    /// The term whose value it gives, if any.
    pub fn subject(&self) -> Option<&Term> {
        if let Fact::Sum(term, ..) | Fact::Fold(term, ..) = self { Some(term) } else { None }
    }

    /// The two sides, if it says what a term is.
    pub fn equation(&self, state: State, path: &Path) -> Option<[BV; 2]> {
        let total = state.word(path, self.subject()?);
        let bits = total.get_size();
        let value = match self {
            Fact::Sum(_, constant, parts) => {
                let add = |sum: BV, (factor, term): &(u128, Term)| {
                    sum.bvadd(state.fitted(path, term, bits).bvmul(number(*factor, bits)))
                };
                parts.iter().fold(number(*constant, bits), add)
            }
            Fact::Fold(_, op, parts) => {
                let lanes = |word: BV| bits::split(&word, Ty::int(bits).times(word.get_size() / bits));
                parts.iter().flat_map(|part| lanes(state.word(path, part))).reduce(|a, b| bits::binary(*op, &a, &b))?
            }
            _ => return None,
        };
        Some([total, value.simplify()])
    }

    /// For [`Fact::Loaded`], `in_memory` is asked whether a value lies at an address.
    pub fn holds(&self, state: State, path: &mut Path, in_memory: impl FnOnce(&mut Path, BV, BV) -> Bool) -> Bool {
        match self {
            Fact::Sum(..) | Fact::Fold(..) => {
                self.equation(state, path).map_or(Bool::from_bool(false), |[total, value]| total.eq(value))
            }
            Fact::Below(Order { low, high, is_signed, is_strict }) => {
                let bits = state.word(path, low).get_size().max(state.word(path, high).get_size());
                let (low, high) = (state.fitted(path, low, bits), state.fitted(path, high, bits));
                match (is_signed, is_strict) {
                    (true, true) => low.bvslt(high),
                    (true, false) => low.bvsle(high),
                    (false, true) => low.bvult(high),
                    (false, false) => low.bvule(high),
                }
            }
            Fact::Ends(term, n_bits, bits) => state.word(path, term).extract(n_bits - 1, 0).eq(number(*bits, *n_bits)),
            Fact::Loaded(value, address, offset) => {
                let address = state.word(path, address).bvadd(number((*offset as u64).into(), 64)).simplify();
                in_memory(path, address, state.word(path, value))
            }
        }
        .simplify()
    }
}
