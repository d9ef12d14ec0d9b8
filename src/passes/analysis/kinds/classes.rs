//! Classes of values, and what follows for one class from the signs of another.

use std::sync::Arc;

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use crate::ir::{BlockId, FunctionId};
use crate::isa::Slot;

/// How often all sums are gone through. Each round carries a sign along any run of them in order.
const MOST_ROUNDS: usize = 6;

#[derive(Clone, Copy)]
pub enum Sign {
    Pointer,
    Integer,
    Called,
    /// It comes from somewhere, and does not only count from a constant.
    Given,
    /// Something is added to it, or it is compared.
    Reckoned,
    /// It goes up or down by one, as a pointer does only if something is read through it.
    Counted,
    /// More than 32 bits of it are read.
    Whole,
    /// It is used as an `int` would be, or as only a `long` would.
    Int,
    Long,
    Single,
    Double,
    Vector,
}

#[derive(Clone, Copy, Default)]
pub struct Signs(u16);

/// Where a value waits for another block or function.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Holder {
    Start(FunctionId, BlockId, Slot),
    Result(FunctionId, Slot),
    Stack(FunctionId, i64),
    ImportArgument(Arc<str>, Slot),
    ImportResult(Arc<str>, Slot),
}

pub type Class = usize;

#[derive(Default)]
pub struct Kinds {
    classes: UnionFind<Class>,
    signs: Vec<Signs>,
    holders: FxHashMap<Holder, Class>,
    /// Each is a sum and its two terms.
    pub(super) sums: Vec<[Class; 3]>,
    pub(super) compared: Vec<[Class; 2]>,
}

impl Signs {
    pub fn has(self, sign: Sign) -> bool {
        self.0 >> sign as u16 & 1 == 1
    }

    fn is_integer(self) -> bool {
        !self.has(Sign::Pointer) && (self.has(Sign::Integer) || !self.has(Sign::Given))
    }

    fn is_open(self) -> bool {
        !self.has(Sign::Pointer) && !self.is_integer()
    }
}

impl Kinds {
    pub fn signs(&self, holder: &Holder) -> Signs {
        self.holders.get(holder).map_or(Signs::default(), |&class| self.of(class))
    }

    pub(super) fn fresh(&mut self, signs: &[Sign]) -> Class {
        self.signs.push(Signs::default());
        let class = self.classes.new_set();
        signs.iter().for_each(|&sign| self.note(class, sign));
        class
    }

    pub(super) fn held_by(&mut self, holder: Holder) -> Class {
        self.holders.get(&holder).copied().unwrap_or_else(|| {
            let class = self.fresh(&[]);
            self.holders.insert(holder, class);
            class
        })
    }

    pub(super) fn note(&mut self, class: Class, sign: Sign) {
        self.signs[self.classes.find_mut(class)].0 |= 1 << sign as u16;
    }

    pub(super) fn unite(&mut self, a: Class, b: Class) {
        let both = Signs(self.of(a).0 | self.of(b).0);
        self.classes.union(a, b);
        self.signs[self.classes.find_mut(a)] = both;
    }

    fn of(&self, class: Class) -> Signs {
        self.signs[self.classes.find(class)]
    }

    /// Of a sum that is a pointer, just one term is.
    pub(super) fn conclude(&mut self) {
        let (mut sums, compared) = (std::mem::take(&mut self.sums), std::mem::take(&mut self.compared));
        let both_ways = || compared.iter().flat_map(|&[a, b]| [(a, b), (b, a)]);
        let longs: Vec<Class> = both_ways().filter(|&(a, _)| self.of(a).has(Sign::Long)).map(|(_, b)| b).collect();
        longs.into_iter().for_each(|class| self.note(class, Sign::Long));
        for _ in 0..MOST_ROUNDS {
            for &[sum, a, b] in &sums {
                if !(self.of(a).is_integer() && self.of(b).is_integer()) {
                    self.note(sum, Sign::Given);
                }
            }
        }
        for round in 0..MOST_ROUNDS {
            sums.iter().for_each(|&sum| self.follow(sum, round >= MOST_ROUNDS / 2));
            sums.reverse();
            for (known, other) in both_ways() {
                match self.of(known) {
                    signs if signs.has(Sign::Pointer) => self.settle(other, Sign::Pointer),
                    signs if signs.is_integer() => self.settle(other, Sign::Integer),
                    _ => {}
                }
            }
        }
    }

    /// Where nothing tells the terms apart, the first is taken for the pointer if this `guesses`.
    fn follow(&mut self, [sum, a, b]: [Class; 3], guesses: bool) {
        let (of_sum, of_a, of_b) = (self.of(sum), self.of(a), self.of(b));
        let is_address = of_sum.has(Sign::Pointer);
        let [of_sum, of_a, of_b] = match () {
            () if of_a.has(Sign::Pointer) || (is_address && of_b.is_integer()) => {
                [Sign::Pointer, Sign::Pointer, Sign::Integer]
            }
            () if of_b.has(Sign::Pointer) || (is_address && of_a.is_integer()) => {
                [Sign::Pointer, Sign::Integer, Sign::Pointer]
            }
            () if is_address && guesses => [Sign::Pointer, Sign::Pointer, Sign::Integer],
            () if of_sum.is_integer() || (of_a.is_integer() && of_b.is_integer()) => [Sign::Integer; 3],
            () => return,
        };
        [(sum, of_sum), (a, of_a), (b, of_b)].into_iter().for_each(|(class, sign)| self.settle(class, sign));
    }

    fn settle(&mut self, class: Class, sign: Sign) {
        if self.of(class).is_open() {
            self.note(class, sign);
        }
    }
}
