//! Restates a question about words as one about whole numbers. Z3 then settles sums and orders of addresses and counters
//! at once, where a search through their bits would not end.
//!
//! Sums, slices and joins are restated exactly, wrapping and all. Any other operation gives an unknown number, of which
//! little is said. That allows more cases, never fewer, so where the numbers have no solution the words have none.

use rustc_hash::FxHashMap;
use z3::DeclKind::*;
use z3::ast::{Ast, BV, Bool, Dynamic, Int};
use z3::{FuncDecl, Sort};

#[derive(Default)]
pub struct Integers {
    /// What defines the numbers that have been made.
    pub definitions: Vec<Bool>,
    /// Each unknown word, with its number.
    pub unknowns: Vec<(BV, Int)>,
    truths: FxHashMap<Bool, Bool>,
    values: FxHashMap<BV, Int>,
    residues: FxHashMap<BV, Int>,
    /// A word's bits from some place up.
    tops: FxHashMap<(BV, u32), Int>,
}

fn power(bits: u32) -> Int {
    (0..bits / 32).fold(Int::from_u64(1 << (bits % 32)), |power, _| power * Int::from_u64(1 << 32)).simplify()
}

fn words(term: &impl Ast) -> Vec<BV> {
    term.children().iter().filter_map(Dynamic::as_bv).collect()
}

/// The lowest bit that an `extract` takes.
fn start_of_slice(slice: &BV) -> u32 {
    let whole = &words(slice)[0];
    let is_from = |low: &u32| whole.extract(low + slice.get_size() - 1, *low) == *slice;
    (0..=whole.get_size() - slice.get_size()).find(is_from).expect("it is a slice")
}

/// A constant as the nearest number to zero that it may stand for.
fn small_constant(word: &BV) -> Option<i64> {
    word.as_u64()
        .filter(|_| word.get_size() <= 64)
        .map(|bits| crate::effect::signed(bits.into(), word.get_size()) as i64)
}

impl Integers {
    pub fn truth(&mut self, claim: &Bool) -> Bool {
        if let Some(known) = self.truths.get(claim) {
            return known.clone();
        }
        let parts: Vec<Bool> =
            claim.children().iter().filter_map(Dynamic::as_bool).map(|part| self.truth(&part)).collect();
        let truth = match (claim.decl().kind(), &parts[..], &words(claim)[..]) {
            (TRUE | FALSE, ..) => claim.clone(),
            (AND, ..) => Bool::and(&parts),
            (OR, ..) => Bool::or(&parts),
            (NOT, [part], _) => part.not(),
            (EQ, [a, b], _) => a.eq(b),
            (XOR, [a, b], _) => a.xor(b),
            (ITE, [condition, a, b], _) => condition.ite(a, b),
            (EQ, _, [a, b]) => self.value(a).eq(self.value(b)),
            (ULEQ, _, [a, b]) => self.value(a).le(self.value(b)),
            (SLEQ, _, [a, b]) => self.signed(a).le(self.signed(b)),
            _ => Bool::fresh_const("claim"),
        };
        self.truths.insert(claim.clone(), truth.clone());
        truth
    }

    /// The word as an unsigned number.
    fn value(&mut self, word: &BV) -> Int {
        if let Some(known) = self.values.get(word) {
            return known.clone();
        }
        let (bits, parts) = (word.get_size(), words(word));
        let value = match word.decl().kind() {
            BNUM => word.to_int(false).simplify(),
            BNOT => power(bits) - 1 - self.value(&parts[0]),
            CONCAT => {
                parts.iter().fold(Int::from_i64(0), |high, part| high * power(part.get_size()) + self.value(part))
            }
            ITE => {
                let condition = self.truth(&word.children()[0].as_bool().expect("it is a condition"));
                condition.ite(&self.value(&parts[0]), &self.value(&parts[1]))
            }
            EXTRACT => {
                let low = start_of_slice(word);
                self.top(&parts[0], low) - self.top(&parts[0], low + bits) * power(bits)
            }
            BADD | BMUL if let Some(residue) = self.sum(word) => {
                self.within(residue - Int::fresh_const("wraps") * power(bits), bits)
            }
            kind => self.opaque(word, kind, &parts),
        };
        self.values.insert(word.clone(), value.clone());
        value
    }

    fn signed(&mut self, word: &BV) -> Int {
        match small_constant(word) {
            Some(number) => Int::from_i64(number),
            None => self.value(word) - self.top(word, word.get_size() - 1) * power(word.get_size()),
        }
    }

    /// A number with the word's bits as its low ones.
    fn residue(&mut self, word: &BV) -> Int {
        if !self.residues.contains_key(word) {
            let residue =
                small_constant(word).map(Int::from_i64).or_else(|| self.sum(word)).unwrap_or_else(|| self.value(word));
            self.residues.insert(word.clone(), residue);
        }
        self.residues[word].clone()
    }

    fn sum(&mut self, word: &BV) -> Option<Int> {
        match (word.decl().kind(), &words(word)[..]) {
            (BADD, parts) => Some(Int::add(&Vec::from_iter(parts.iter().map(|part| self.residue(part))))),
            (BMUL, [factor, other]) if factor.decl().kind() == BNUM => Some(self.residue(factor) * self.residue(other)),
            (BNOT, [other]) => Some(-self.residue(other) - 1),
            // An extension by the sign is a negative number, and not one of all ones.
            (CONCAT, parts @ [sign, ..]) if sign.get_size() == 1 && parts[1] == *sign => {
                let rest = parts.iter().skip_while(|part| *part == sign);
                Some(rest.fold(-self.value(sign), |high, part| high * power(part.get_size()) + self.value(part)))
            }
            _ => None,
        }
    }

    /// The word without its `low` bits.
    fn top(&mut self, word: &BV, low: u32) -> Int {
        if low == 0 || low == word.get_size() {
            return if low == 0 { self.value(word) } else { Int::from_i64(0) };
        }
        let key = (word.clone(), low);
        if !self.tops.contains_key(&key) {
            let (top, value) = (self.within(Int::fresh_const("top"), word.get_size() - low), self.value(word));
            self.within(value - &top * power(low), low);
            self.tops.insert(key.clone(), top);
        }
        self.tops[&key].clone()
    }

    fn opaque(&mut self, word: &BV, kind: z3::DeclKind, parts: &[BV]) -> Int {
        let (bits, values) = (word.get_size(), Vec::from_iter(parts.iter().map(|part| self.value(part))));
        let sorts = vec![Sort::int(); values.len()];
        let name = format!("{} {:?} {bits}", word.decl().name(), Vec::from_iter(parts.iter().map(BV::get_size)));
        let function = FuncDecl::new(name, &Vec::from_iter(&sorts), &Sort::int());
        let result = function.apply(&Vec::from_iter(values.iter().map(|value| value as &dyn Ast)));
        let result = self.within(result.as_int().expect("it gives a number"), bits);
        match kind {
            UNINTERPRETED if parts.is_empty() => self.unknowns.push((word.clone(), result.clone())),
            BOR => self
                .definitions
                .extend(values.iter().map(|value| result.ge(value)).chain([result.le(Int::add(&values))])),
            BASHR if let Some(count) = parts[1].as_u64().filter(|&count| count < bits.into()) => {
                let sign = self.top(&parts[0], bits - 1) * (power(bits) - power(bits - count as u32));
                return self.top(&parts[0], count as u32) + sign;
            }
            _ => {}
        }
        result
    }

    fn within(&mut self, number: Int, bits: u32) -> Int {
        self.definitions.push(number.ge(0) & number.lt(power(bits)));
        number
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};
    use z3::{SatResult, Solver};

    use super::*;
    use crate::effect::bits::number;

    /// Of 64 bits. Unless it `is_exact`, it may have operations that are not restated.
    fn random_word(rng: &mut SmallRng, depth: u32, is_exact: bool) -> BV {
        if depth == 0 {
            let constant = *[1, 4, u64::MAX, 1 << 63, 0xffff_fff8].choose(rng).unwrap();
            return [BV::new_const("x", 64), BV::new_const("y", 64), number(constant.into(), 64)]
                .choose(rng)
                .unwrap()
                .clone();
        }
        let (a, b, bits) =
            (random_word(rng, depth - 1, is_exact), random_word(rng, depth - 1, is_exact), rng.random_range(1..64));
        match rng.random_range(0..if is_exact { 10 } else { 14 }) {
            0 => a.bvadd(b),
            1 => a.bvsub(b),
            2 => a.bvmul(number(rng.random::<i8>() as u128, 64)),
            3 => a.extract(bits - 1, 0).sign_ext(64 - bits).bvadd(b),
            4 => a.extract(63, 64 - bits).concat(b.extract(63 - bits, 0)),
            5 => a.bvashr(number(bits.into(), 64)),
            6 => a.bvnot().bvadd(b),
            7 => a.bvslt(&b).ite(&a, &b),
            8 => a.bvult(&b).ite(&b, &a),
            9 => a.bvand(number(0xff0, 64)),
            10 => a.bvor(b),
            11 => a.bvand(b),
            12 => a.bvxor(b),
            _ => a.bvlshr(b),
        }
    }

    #[test]
    fn the_numbers_can_be_what_the_words_are_and_sums_nothing_else() {
        let mut rng = SmallRng::seed_from_u64(0);
        for case in 0..100 {
            let (is_exact, unknowns) = (case % 2 == 0, ["x", "y"].map(|name| BV::new_const(name, 64)));
            let word = random_word(&mut rng, 2, is_exact);
            let given = [(); 2].map(|()| number((rng.random::<i64>() >> rng.random_range(0..64)) as u128, 64));
            let value = word.substitute(&[(&unknowns[0], &given[0]), (&unknowns[1], &given[1])]).simplify();
            let is_possible = |claim: Bool| {
                let (mut integers, solver) = (Integers::default(), Solver::new());
                let claims = [claim, unknowns[0].eq(&given[0]), unknowns[1].eq(&given[1])];
                claims.iter().for_each(|claim| solver.assert(integers.truth(&claim.simplify())));
                integers.definitions.iter().for_each(|definition| solver.assert(definition));
                solver.check() == SatResult::Sat
            };
            assert!(is_possible(word.eq(&value)), "{word} for {given:?}");
            assert!(!is_exact || !is_possible(word.eq(&value).not()), "{word} for {given:?}");
        }
    }
}
