//! Follows every path through both functions with Z3, and asks at the end of each whether the traces can differ.
//!
//! Float arithmetic is left uninterpreted, so two functions are proved alike only where they do the same of it.

use z3::ast::{Ast, BV, Bool};
use z3::{FuncDecl, Params, SatResult, Solver, Sort, Tactic};

use super::Verdict;
use super::machine::{self, Access, Domain, Epoch, FRAME, FRAME_UNKNOWN, REGION_BIT, Trace};
use crate::effect::bits::{self, bit, join, number, split};
use crate::effect::{Cast, FloatBinary, FloatUnary, Op, Ty, low_bits};
use crate::typed::{Function, Type};

const MAX_PATHS: usize = 400;
const MAX_PATHS_WITH_LOOPS: usize = 24;
/// With loops, how many blocks a path may run for each that the function has.
const TURNS: usize = 2;
/// Z3's own count of its work for one question, which unlike time is the same on every run.
const EFFORT: u32 = 3_000_000;
/// The one that the call for the inputs begins.
const FIRST_EPOCH: usize = 1;

/// With loops, only short paths are followed, and so nothing is ever `Proved`.
pub fn explore(reference: &Function, candidate: &Function, has_loop: bool) -> Verdict {
    let solver = limited(Solver::new(), if has_loop { EFFORT / 10 } else { EFFORT });
    let (has_locals, known) = (reference.locals().next().is_some(), machine::loaded_globals(reference));
    let mut path = Path { solver: &solver, has_locals, script: Vec::new(), n_decided: 0, others: vec![Vec::new()] };
    if has_locals {
        solver.assert(path.frame().bvand(number(FRAME_UNKNOWN, 64).bvnot()).eq(number(FRAME, 64)));
    }
    for _ in 0..if has_loop { MAX_PATHS_WITH_LOOPS } else { MAX_PATHS } {
        if path.others.is_empty() {
            return if has_loop { Verdict::Undecided } else { Verdict::Proved };
        }
        (path.script, path.n_decided) = (path.others.remove(0), 0);
        solver.push();
        let expected = machine::run(reference, &mut path, &[], TURNS * reference.blocks.len());
        let traces = expected.and_then(|expected| {
            Some((expected, machine::run(candidate, &mut path, &known, 2 * TURNS * candidate.blocks.len())?))
        });
        let ask = |question: Bool| match solver.check_assumptions(std::slice::from_ref(&question)) {
            SatResult::Unknown if !has_loop => ask_afresh(&solver, question),
            answer => answer,
        };
        match traces.map(|(expected, found)| ask(can_differ(&expected, &found))) {
            Some(SatResult::Unsat) => {}
            Some(SatResult::Sat) => return Verdict::Differs,
            None if has_loop => {}
            Some(SatResult::Unknown) | None => break,
        }
        solver.pop(1);
    }
    Verdict::Undecided
}

fn limited(solver: Solver, effort: u32) -> Solver {
    let mut parameters = Params::new();
    parameters.set_u32("rlimit", effort);
    solver.set_params(&parameters);
    solver
}

/// A solver for a single question may rewrite it as a whole, and is far better at arithmetic.
fn ask_afresh(path: &Solver, question: Bool) -> SatResult {
    let steps = ["simplify", "propagate-values", "solve-eqs", "ackermannize_bv", "qfbv"].map(Tactic::new);
    let solver =
        limited(steps.into_iter().reduce(|all, next| all.and_then(&next)).expect("there are some").solver(), EFFORT);
    path.get_assertions().into_iter().chain([question]).for_each(|fact| solver.assert(fact));
    solver.check()
}

fn can_differ(expected: &Trace<BV>, found: &Trace<BV>) -> Bool {
    let mut ways = vec![Bool::from_bool(!found.has_outline_of(expected))];
    for (epoch, (expected, found)) in expected.epochs.iter().zip(&found.epochs).enumerate() {
        let arguments = |epoch: &'_ Epoch<BV>| epoch.call.iter().flat_map(|call| call.1.clone()).collect::<Vec<_>>();
        let differs =
            |(a, b): (BV, BV)| if a.get_size() == b.get_size() { a.eq(b).not() } else { Bool::from_bool(true) };
        ways.extend(arguments(expected).into_iter().zip(arguments(found)).map(differs));
        for write in expected.writes.iter().chain(&found.writes) {
            let [a, b] = [expected, found].map(|side| contents(epoch, &side.writes, &write.address, write.bytes));
            ways.push(a.eq(b).not());
        }
        let strays = |access: &Access<BV>, others: &[&[Access<BV>]]| {
            Bool::or(&others.iter().copied().flatten().map(|other| overlap(access, other)).collect::<Vec<_>>()).not()
        };
        ways.extend(found.writes.iter().map(|write| strays(write, &[&expected.writes])));
        ways.extend(found.reads.iter().map(|read| strays(read, &[&expected.reads, &expected.writes])));
    }
    Bool::or(&ways).simplify()
}

fn overlap(a: &Access<BV>, b: &Access<BV>) -> Bool {
    let starts_in = |a: &Access<BV>, b: &Access<BV>| a.address.bvsub(&b.address).bvult(number(b.bytes.into(), 64));
    starts_in(a, b) | starts_in(b, a)
}

/// Memory as `writes` leave it.
fn contents(epoch: usize, writes: &[Access<BV>], address: &BV, bytes: u32) -> BV {
    let beyond = |start: &BV, offset: u32| start.bvadd(number(offset.into(), 64));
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
struct Path<'a> {
    solver: &'a Solver,
    has_locals: bool,
    /// The way to go at each branch, as far as it is known.
    script: Vec<bool>,
    n_decided: usize,
    /// The beginnings of the paths that are yet to be followed.
    others: Vec<Vec<bool>>,
}

impl Path<'_> {
    /// Nothing that a function is given can point to its frame, which was not there yet.
    fn keep_from_frame(&self, epoch: usize, word: &BV) {
        if self.has_locals && epoch == FIRST_EPOCH && word.get_size() == 64 {
            self.solver.assert(word.extract(63, REGION_BIT).eq(self.frame().extract(63, REGION_BIT)).not());
        }
    }
}

impl Domain for Path<'_> {
    type Word = BV;

    fn constant(&self, ty: Ty, bits: u128) -> BV {
        number(bits, ty.bits())
    }

    fn hole(&self, index: usize) -> BV {
        BV::new_const(format!("hole {index}"), 64)
    }

    fn frame(&self) -> BV {
        BV::new_const("frame", 64)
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
        let bytes = ty.held().bits() / 8;
        self.keep_from_frame(epoch, &contents(epoch, &[], address, bytes));
        contents(epoch, writes, address, bytes)
    }

    fn result(&mut self, epoch: usize, field: usize, ty: Type) -> BV {
        let result = BV::new_const(format!("result {epoch} {field}"), ty.held().bits());
        self.keep_from_frame(epoch, &result);
        result
    }

    fn equals(&mut self, word: &BV, ty: Ty, case: u128) -> Option<bool> {
        let holds = word.eq(number(case, ty.bits())).simplify();
        if let Some(known) = holds.as_bool() {
            return Some(known);
        }
        if self.n_decided == self.script.len() {
            // A way that Z3 cannot rule out is followed, which is safe.
            let is_open = |condition: Bool| self.solver.check_assumptions(&[condition]) != SatResult::Unsat;
            let can_hold = is_open(holds.clone());
            if can_hold && is_open(holds.not()) {
                self.others.push([&self.script[..], &[false]].concat());
            }
            self.script.push(can_hold);
        }
        let decision = self.script[self.n_decided];
        self.n_decided += 1;
        self.solver.assert(if decision { holds } else { holds.not() });
        Some(decision)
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
