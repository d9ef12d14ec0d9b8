//! One output to explain: a type, and its value in each run.

use std::cell::Cell;

use super::idioms::{Idiom, Table};
use super::pools::Pools;
use crate::check::Run;
use crate::effect::{Expr, Inputs, Op, Ty};

/// Candidates are sifted on this many runs before they are built and tried on all.
const N_LEADING: usize = 12;
/// Ends a hopeless search after some seconds. It is a count, so that results do not depend on the machine.
const MOST_CANDIDATES: u64 = 150_000_000;
const MAX_HOLES: usize = 6;

#[derive(Clone)]
pub struct Goal<'a> {
    pub ty: Ty,
    pub samples: Vec<(&'a Run, u128)>,
    /// The bits that count.
    pub care: u128,
    /// The sample that refuted the last candidate is likely to refute the next.
    refuter: Cell<usize>,
}

struct Term {
    expr: Expr,
    leading: [u128; N_LEADING],
}

struct Filled<'a> {
    run: &'a Run,
    holes: [u128; MAX_HOLES],
}

impl Inputs for Filled<'_> {
    #[inline]
    fn leaf(&self, leaf: Op) -> Option<u128> {
        match leaf {
            Op::Hole(index) => Some(self.holes[usize::from(index)]),
            _ => self.run.leaf(leaf),
        }
    }

    fn load(&self, address: u64, bytes: u32) -> Option<u128> {
        self.run.load(address, bytes)
    }
}

impl<'a> Goal<'a> {
    pub fn new(ty: Ty, samples: impl IntoIterator<Item = (&'a Run, u128)>) -> Self {
        let mut samples: Vec<_> = samples.into_iter().map(|(run, value)| (run, value & ty.mask())).collect();
        // Neighbours that differ make the leading runs tell the most.
        for position in 1..N_LEADING.min(samples.len()) {
            let previous = samples[position - 1].1;
            let differs = samples[position..].iter().position(|sample| sample.1 != previous);
            samples.swap(position, position + differs.unwrap_or(0));
        }
        Goal { ty, samples, care: u128::MAX, refuter: Cell::new(0) }
    }

    pub fn with_type(&self, ty: Ty) -> Self {
        Goal { ty, ..self.clone() }
    }

    /// The goal for some of this one's bits, counted from `lowest`.
    pub fn part(&self, ty: Ty, lowest: u32) -> Self {
        Goal::new(ty, self.samples.iter().map(|&(run, value)| (run, value >> lowest)))
    }

    pub fn agrees(&self, expr: &Expr, (run, wanted): (&Run, u128)) -> bool {
        expr.eval(run).is_some_and(|value| run.accepts(expr, value & self.care, wanted & self.care))
    }

    pub fn is_met_by(&self, expr: &Expr) -> bool {
        if self.samples.get(self.refuter.get()).is_some_and(|&sample| !self.agrees(expr, sample)) {
            return false;
        }
        self.samples
            .iter()
            .position(|&sample| !self.agrees(expr, sample))
            .map(|index| self.refuter.set(index))
            .is_none()
    }

    /// The first idiom of `table` that meets the goal, with holes of type `operand`.
    pub fn search(&self, table: Table, operand: Ty, pools: &Pools) -> Option<Expr> {
        let mut terms: Vec<((char, Ty), Vec<Term>)> = Vec::new();
        for idiom in table.idioms(self.ty, operand).iter().take_while(|_| pools.n_tried.get() < MOST_CANDIDATES) {
            for &pool in &idiom.holes {
                if terms.iter().all(|(known, _)| *known != pool) {
                    terms.push((
                        pool,
                        pools.get(pool.0, pool.1).into_iter().filter_map(|expr| self.term(expr)).collect(),
                    ));
                }
            }
            let of = |pool| terms.iter().find(|(known, _)| *known == pool).map(|(_, terms)| terms.as_slice());
            let choices: Vec<&[Term]> = idiom.holes.iter().copied().filter_map(of).collect();
            if let Some(found) = self.fill(idiom, &choices, &mut Vec::new()) {
                return Some(found);
            }
            pools.n_tried.update(|n_tried| n_tried + choices.iter().map(|pool| pool.len() as u64).product::<u64>());
        }
        None
    }

    fn term(&self, expr: Expr) -> Option<Term> {
        let mut leading = [0; N_LEADING];
        for (value, (run, _)) in leading.iter_mut().zip(&self.samples) {
            *value = expr.eval(*run)?;
        }
        Some(Term { expr, leading })
    }

    fn fill<'t>(&self, idiom: &Idiom, choices: &[&'t [Term]], chosen: &mut Vec<&'t Term>) -> Option<Expr> {
        let Some(pool) = choices.get(chosen.len()) else { return self.try_filling(idiom, chosen) };
        pool.iter().find_map(|term| {
            chosen.push(term);
            let found = self.fill(idiom, choices, chosen);
            chosen.pop();
            found
        })
    }

    fn try_filling(&self, idiom: &Idiom, chosen: &[&Term]) -> Option<Expr> {
        for (index, &(run, wanted)) in self.samples.iter().take(N_LEADING).enumerate() {
            let mut filled = Filled { run, holes: [0; MAX_HOLES] };
            filled.holes.iter_mut().zip(chosen).for_each(|(hole, term)| *hole = term.leading[index]);
            if !run.accepts(&idiom.body, idiom.body.eval(&filled)? & self.care, wanted & self.care) {
                return None;
            }
        }
        let holes: Vec<&Expr> = chosen.iter().map(|term| &term.expr).collect();
        Some(idiom.body.fill(&holes)).filter(|expr| self.is_met_by(expr))
    }
}
