//! Z3's terms as the values of a run, which follows one path.
//!
//! Float arithmetic is left uninterpreted, so two functions are proved alike only where they do the same of it.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use z3::ast::{Ast, BV, Bool};
use z3::{FuncDecl, Solver, Sort};

use super::machine::{Access, Domain};
use super::solver;
use crate::effect::bits::{self, bit, join, number, split};
use crate::effect::{Cast, FloatBinary, FloatUnary, Op, Ty, low_bits};
use crate::typed::Type;

/// Where a global or a local starts, which may be anywhere.
pub fn start_of(name: &str) -> BV {
    BV::new_const(format!("address {name}"), 64)
}

pub fn beyond(start: &BV, offset: u32) -> BV {
    start.bvadd(number(offset.into(), 64))
}

/// Memory as `writes` leave it.
pub fn contents(epoch: usize, writes: &[Access<BV>], address: &BV, bytes: u32) -> BV {
    let byte = |offset: u32| {
        let address = beyond(address, offset);
        let written = writes.iter().flat_map(|write| (0..write.bytes).map(move |index| (write, index)));
        written.fold(
            uninterpreted(&format!("memory {epoch}"), std::slice::from_ref(&address), 8),
            |older, (write, index)| {
                let distance = address.bvsub(beyond(&write.address, index)).simplify();
                match distance.as_u64() {
                    Some(1..) => older,
                    _ => distance.eq(number(0, 64)).ite(&write.value.extract(8 * index + 7, 8 * index), &older),
                }
            },
        )
    };
    join(&(0..bytes).map(byte).collect::<Vec<_>>()).simplify()
}

fn uninterpreted(name: &str, args: &[BV], bits: u32) -> BV {
    let sorts: Vec<Sort> = args.iter().map(|arg| Sort::bitvector(arg.get_size())).collect();
    let function = FuncDecl::new(name, &sorts.iter().collect::<Vec<_>>(), &Sort::bitvector(bits));
    function.apply(&args.iter().map(|arg| arg as &dyn Ast).collect::<Vec<_>>()).as_bv().expect("it gives a bit vector")
}

/// One way through the branches, whose conditions are asserted as they are met.
pub struct Path<'a> {
    solver: &'a Solver,
    /// The way to go at each branch, as far as it is known.
    script: Vec<bool>,
    n_decided: usize,
    /// The beginnings of the paths that part from it.
    pub others: Vec<Vec<bool>>,
}

impl<'a> Path<'a> {
    pub fn new(solver: &'a Solver, script: Vec<bool>) -> Self {
        Path { solver, script, n_decided: 0, others: Vec::new() }
    }
}

impl Domain for Path<'_> {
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

    fn apply(&self, op: Op, ty: Ty, source: Ty, args: &[BV]) -> BV {
        let type_of = |index: usize| match op {
            Op::Select if index > 0 => ty,
            Op::Insert(_) if index > 0 => ty.lane(),
            _ => source,
        };
        let args: Vec<Vec<BV>> = args.iter().enumerate().map(|(index, arg)| split(arg, type_of(index))).collect();
        let picks = |index: usize| match op {
            Op::Shuffle(picks) => number(picks[index].into(), 8),
            Op::Extract(lane) | Op::Insert(lane) => number(lane.into(), 8),
            _ => unreachable!("{op:?} names no lanes"),
        };
        join(&bits::operation(op, ty, &args, picks, |args| float(op, ty.lane_bits, args))).simplify()
    }

    fn load(&mut self, epoch: usize, writes: &[Access<BV>], ty: Type, address: &BV) -> BV {
        contents(epoch, writes, address, ty.held().bits() / 8)
    }

    fn result(&mut self, epoch: usize, field: usize, ty: Type) -> BV {
        BV::new_const(format!("result {epoch} {field}"), ty.held().bits())
    }

    fn equals(&mut self, word: &BV, ty: Ty, case: u128) -> bool {
        let holds = word.eq(number(case, ty.bits())).simplify();
        if let Some(known) = holds.as_bool() {
            return known;
        }
        if self.n_decided == self.script.len() {
            // A way that Z3 cannot rule out is followed, which is safe.
            let is_open = |condition: Bool| !matches!(solver::example(self.solver, condition), Some(None));
            let can_hold = is_open(holds.clone());
            if can_hold && is_open(holds.not()) {
                self.others.push([&self.script[..], &[false]].concat());
            }
            self.script.push(can_hold);
        }
        let decision = self.script[self.n_decided];
        self.n_decided += 1;
        self.solver.assert(if decision { holds } else { holds.not() });
        decision
    }
}

/// One lane of an operation on floats. Signs and comparisons are exact, since compilers turn those round freely.
fn float(op: Op, result_bits: u32, mut args: Vec<BV>) -> BV {
    let bits = args[0].get_size();
    let (sign, rest) = (number(1 << (bits - 1), bits), number(low_bits(bits - 1), bits));
    match op {
        Op::FloatUnary(FloatUnary::Neg) => return args[0].bvxor(sign),
        Op::FloatUnary(FloatUnary::Abs) => return args[0].bvand(rest),
        Op::FloatBinary(FloatBinary::CopySign) => return args[0].bvand(rest).bvor(args[1].bvand(sign)),
        Op::FloatCompare(test) => {
            let nan = Ty::float(bits).nan();
            let is_nan = |value: &BV| value.bvand(&rest).bvugt(number(nan & (nan - 1), bits));
            let rank = |value: &BV| value.bvslt(number(0, bits)).ite(&value.bvand(&rest).bvneg(), value);
            let (a, b, unordered) = (rank(&args[0]), rank(&args[1]), is_nan(&args[0]) | is_nan(&args[1]));
            let relations = [a.eq(&b), a.bvsgt(&b), a.bvslt(&b)].map(|relation| relation & unordered.not());
            let wanted =
                relations.into_iter().chain([unordered]).zip(0..).filter(|(_, at)| (test as u8 + 1) >> at & 1 == 1);
            return bit(&Bool::or(&wanted.map(|(relation, _)| relation).collect::<Vec<_>>()));
        }
        Op::FloatBinary(FloatBinary::Add | FloatBinary::Mul) | Op::Fma => {
            // Equal terms in either order then give one term, which spares the solver a proof about the sorting.
            args[..2].iter_mut().for_each(|arg| *arg = arg.simplify());
            args[..2].sort_by_key(|arg| FxBuildHasher.hash_one(arg));
            let is_sorted = args[0].bvule(&args[1]);
            (args[0], args[1]) = (is_sorted.ite(&args[0], &args[1]), is_sorted.ite(&args[1], &args[0]));
        }
        // An integer's value is all that counts, not its width.
        Op::Cast(Cast::SiToFp) => return uninterpreted("to float", &[args[0].sign_ext(129 - bits)], result_bits),
        Op::Cast(Cast::UiToFp) => return uninterpreted("to float", &[args[0].zero_ext(129 - bits)], result_bits),
        _ => {}
    }
    uninterpreted(&format!("{op:?}"), &args, result_bits)
}
