//! Z3's terms as the values of a run, which follows one path.
//!
//! The reference runs first, and *leads*: its branches make the path. The candidate then goes the way that it would in
//! one case of that path, and it is left to prove that it would in all.

use std::rc::Rc;

use z3::Model;
use z3::ast::{Ast, BV, Bool};

use super::machine::{Access, Domain, Epoch};
use super::memory::{Memory, Place, span};
use super::solver::{Answer, Solver};
use super::terms::Terms;
use crate::effect::bits::number;
use crate::effect::{Op, Ty};
use crate::typed::Type;

/// A candidate that has touched this many places which the reference has not is given up.
const MAX_STRAYS: usize = 4;
const MAX_CORRECTIONS: usize = 2;

/// Where a global or a local starts, which may be anywhere.
pub fn start_of(name: &str) -> BV {
    BV::new_const(format!("address {name}"), 64)
}

/// The way to go at each of the reference's first branches, and a case that goes so.
pub type Fork = (Vec<bool>, Option<Rc<Model>>);

#[derive(Clone)]
pub struct Path {
    solver: Solver,
    terms: Terms,
    pub memory: Memory,
    /// A case of all that is assumed, once one has been found.
    case: Option<Rc<Model>>,
    script: Vec<bool>,
    n_decided: usize,
    /// The paths that part from this one.
    pub forks: Vec<Fork>,
    is_leading: bool,
    /// The reference's accesses, each with its epoch and its length.
    accesses: Vec<(usize, Place, u32)>,
    /// The bytes that both sides had touched, since their last call, before the path began.
    pub touched: Vec<Place>,
    /// What must hold for the candidate to go the way that it went.
    pub obligations: Vec<Bool>,
    n_strays: usize,
}

impl Path {
    pub fn new() -> Path {
        Path {
            solver: Solver::default(),
            terms: Terms::default(),
            memory: Memory::default(),
            case: None,
            script: Vec::new(),
            n_decided: 0,
            forks: Vec::new(),
            is_leading: true,
            accesses: Vec::new(),
            touched: Vec::new(),
            obligations: Vec::new(),
            n_strays: 0,
        }
    }

    /// A path that begins as this one has, and goes on by `fork`.
    pub fn by(&self, (script, case): Fork) -> Path {
        Path { script, case, ..self.clone() }
    }

    /// The candidate's turn.
    pub fn follow(&mut self) {
        self.is_leading = false;
    }

    pub fn assume(&mut self, fact: &Bool) {
        self.solver.assume(fact);
        self.case.take_if(|case| case.eval(fact, true).and_then(|truth| truth.as_bool()) != Some(true));
    }

    pub fn example(&self, question: &Bool) -> Answer<Rc<Model>> {
        self.solver.example(question).map(|found| found.map(Rc::new))
    }

    /// As [`Path::example`], for what is hoped to have none. A case may rest on a wrong product, and is then tried again.
    pub fn counterexample(&mut self, question: &Bool) -> Answer<Rc<Model>> {
        for _ in 0..MAX_CORRECTIONS {
            let Some(case) = self.example(question)? else { return Some(None) };
            self.terms.correct(&case);
            if !self.take_lemmas() {
                return Some(Some(case));
            }
        }
        self.example(question)
    }

    /// Returns whether there were any.
    fn take_lemmas(&mut self) -> bool {
        let lemmas = std::mem::take(&mut self.terms.lemmas);
        lemmas.iter().for_each(|lemma| self.assume(lemma));
        !lemmas.is_empty()
    }

    pub fn depends_on(&self, term: &BV, unknown: &BV) -> bool {
        self.terms.depends_on(term, unknown)
    }

    /// Takes it that both sides have touched `address`, and returns that `value` lies there.
    pub fn take_as_loaded(&mut self, address: BV, value: BV) -> Bool {
        let (place, bytes) = (self.memory.place(&address), value.get_size() / 8);
        self.accesses.push((0, place, bytes));
        self.touched.extend(span(place, bytes));
        self.memory.contents(0, &[], place, bytes).eq(value)
    }

    /// Whether the reference, after `epochs`, has touched `address` since its last call and has `value` there.
    pub fn has_loaded(&mut self, epochs: &[Epoch<BV>], address: BV, value: BV) -> Bool {
        let (epoch, bytes) = (epochs.len() - 1, value.get_size() / 8);
        self.match_up(epoch, &address, bytes)
            .filter(|&place| span(place, bytes).all(|byte| self.is_touched(epoch, byte)))
            .map_or(Bool::from_bool(false), |place| {
                self.memory.contents(epoch, &epochs[epoch].writes, place, bytes).eq(value)
            })
    }

    fn is_touched(&self, epoch: usize, byte: Place) -> bool {
        self.accesses.iter().any(|&(at, start, bytes)| at == epoch && span(start, bytes).any(|other| other == byte))
    }

    fn value_in_case<T: Ast>(&mut self, term: &T) -> Option<T> {
        if self.case.is_none() {
            self.case = self.example(&Bool::from_bool(true))?;
        }
        self.case.as_ref()?.eval(term, true)
    }

    /// `address` as a place in one of the reference's accesses, if Z3 shows it to be that in every case. What it shows
    /// is assumed from then on, so that it is not asked again.
    fn match_up(&mut self, epoch: usize, address: &BV, bytes: u32) -> Option<Place> {
        let own = self.memory.place(address);
        let is_matched = |place: &Place| span(*place, bytes).any(|byte| self.is_touched(epoch, byte));
        if let Some(place) = [own].into_iter().chain(self.memory.identified(own)).find(is_matched) {
            return Some(place);
        }
        for (_, start, length) in
            self.accesses.clone().into_iter().filter(|access| access.0 == epoch && access.1.0 != own.0)
        {
            let distance = address.bvsub(self.memory.address(start)).simplify();
            let Some(offset) = self
                .value_in_case(&distance)?
                .as_u64()
                .filter(|&offset| offset < length.into() || offset.wrapping_neg() < bytes.into())
            else {
                continue;
            };
            let is_fixed = distance.eq(number(offset.into(), 64));
            match self.example(&is_fixed.not())? {
                Some(other) => self.case = Some(other),
                None => {
                    self.assume(&is_fixed);
                    let place = (start.0, start.1.wrapping_add(offset));
                    self.memory.identify(own, place);
                    return Some(place);
                }
            }
        }
        None
    }

    /// Even a branch that is plainly decided takes a place in the script, so that no replay can fall out of step.
    fn lead(&mut self, holds: &Bool) -> bool {
        if self.n_decided == self.script.len() {
            let way = holds.as_bool().unwrap_or_else(|| self.fork(holds));
            self.script.push(way);
        }
        self.n_decided += 1;
        let way = self.script[self.n_decided - 1];
        self.assume(&if way { holds.clone() } else { holds.not() });
        way
    }

    /// Picks a way. The other is left for later unless Z3 rules it out.
    fn fork(&mut self, holds: &Bool) -> bool {
        let way = self.way_in_case(holds);
        let other = self.example(&if way { holds.not() } else { holds.clone() });
        if !matches!(other, Some(None)) {
            self.forks.push(([&self.script[..], &[!way]].concat(), other.flatten()));
        }
        way
    }

    fn way_in_case(&mut self, holds: &Bool) -> bool {
        self.value_in_case(holds).and_then(|truth| truth.as_bool()).unwrap_or(true)
    }
}

impl Domain for Path {
    type Word = BV;

    fn constant(&self, ty: Ty, bits: u128) -> BV {
        number(bits, ty.bits())
    }

    fn parameter(&self, index: usize, ty: Ty) -> BV {
        BV::new_const(format!("parameter {index}"), ty.bits())
    }

    fn hole(&self, index: usize, ty: Ty) -> BV {
        BV::new_const(format!("hole {index}"), ty.bits())
    }

    fn locate(&self, name: &str, offset: i64) -> BV {
        start_of(name).bvadd(number((offset as u64).into(), 64)).simplify()
    }

    fn apply(&mut self, op: Op, ty: Ty, source: Ty, args: &[BV]) -> BV {
        let result = self.terms.apply(op, ty, source, args);
        self.take_lemmas();
        result
    }

    /// The candidate's addresses are put in the reference's terms, so that both load the same unknowns.
    fn access(&mut self, epoch: usize, address: BV, bytes: u32) -> BV {
        if self.is_leading {
            let place = self.memory.place(&address);
            self.accesses.push((epoch, place, bytes));
            return address;
        }
        let place = (self.n_strays < MAX_STRAYS).then(|| self.match_up(epoch, &address, bytes)).flatten();
        self.n_strays += usize::from(place.is_none());
        place.map_or(address, |place| self.memory.address(place))
    }

    fn is_lost(&self) -> bool {
        self.n_strays >= MAX_STRAYS
    }

    fn load(&mut self, epoch: usize, writes: &[Access<BV>], ty: Type, address: &BV) -> BV {
        let place = self.memory.place(address);
        self.memory.contents(epoch, writes, place, ty.held().bits() / 8)
    }

    fn result(&mut self, epoch: usize, field: usize, ty: Type) -> BV {
        BV::new_const(format!("result {epoch} {field}"), ty.held().bits())
    }

    fn equals(&mut self, word: &BV, ty: Ty, case: u128) -> bool {
        let holds = word.eq(number(case, ty.bits())).simplify();
        match holds.as_bool() {
            _ if self.is_leading => self.lead(&holds),
            Some(known) => known,
            None => {
                let way = self.way_in_case(&holds);
                self.obligations.push(if way { holds } else { holds.not() });
                way
            }
        }
    }
}
