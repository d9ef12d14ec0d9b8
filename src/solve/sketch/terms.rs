//! IR with holes, on known inputs, as Z3 bit vectors. It knows nothing of instructions or runs.
//!
//! Float arithmetic and memory are *opaque*: the solver may suppose any result, and is told the
//! real one each time that it supposes wrongly.

use rustc_hash::FxHashMap;
use z3::Model;
use z3::ast::{BV, Bool};

use super::holes::Holes;
use crate::effect::{Binary, Cast, Compare, Expr, Funnel, Inputs, Op, Overflow, Site, Ty, Unary, low_bits};

pub struct Terms<'a> {
    holes: &'a Holes,
    inputs: &'a dyn Inputs,
    known: FxHashMap<Expr, Vec<BV>>,
    pub opaque: Vec<Opaque<'a>>,
    /// Those of the opaque reads of memory.
    pub addresses: Vec<BV>,
}

/// The real result for some arguments; `None` if they cannot occur.
type Meaning<'a> = Box<dyn Fn(&[u128]) -> Option<u128> + 'a>;

pub struct Opaque<'a> {
    arguments: Vec<BV>,
    result: BV,
    meaning: Meaning<'a>,
}

impl Opaque<'_> {
    /// What the solver must learn, if `model` has the result wrong.
    pub fn correction(&self, model: &Model) -> Option<Bool> {
        let values: Vec<u128> = self.arguments.iter().map(|term| value_in(model, term)).collect::<Option<_>>()?;
        let same = self.arguments.iter().zip(&values).map(|(term, &value)| term.eq(number(value, term.get_size())));
        let same = Bool::and(&same.collect::<Vec<_>>());
        match (self.meaning)(&values) {
            real if real == value_in(model, &self.result) => None,
            Some(real) => Some(same.implies(self.result.eq(number(real, self.result.get_size())))),
            None => Some(same.not()),
        }
    }
}

pub fn is_opaque(op: Op) -> bool {
    let is_integer = |cast| matches!(cast, Cast::ZExt | Cast::SExt | Cast::Trunc | Cast::Bitcast);
    matches!(op, Op::FloatBinary(_) | Op::FloatUnary(_) | Op::Fma | Op::FloatCompare(_))
        || matches!(op, Op::Cast(cast) if !is_integer(cast))
}

impl<'a> Terms<'a> {
    pub fn new(holes: &'a Holes, inputs: &'a dyn Inputs) -> Self {
        Terms { holes, inputs, known: FxHashMap::default(), opaque: Vec::new(), addresses: Vec::new() }
    }

    /// The lanes of `expr`, which stands at `site`. `None` if it has no value however its holes are filled.
    pub fn of(&mut self, expr: &Expr, site: &Site) -> Option<Vec<BV>> {
        if let Some(hole) = self.holes.at(site) {
            return hole.lanes(self.inputs);
        }
        if !self.holes.lie_in(expr) {
            return Some(split(&number(expr.eval(self.inputs)?, expr.ty.bits()), expr.ty));
        }
        if !self.known.contains_key(expr) {
            let argument = |(index, arg)| self.of(arg, &Site::Argument(expr.clone(), index));
            let args: Vec<Vec<BV>> = expr.args.iter().enumerate().map(argument).collect::<Option<_>>()?;
            let lanes = self.operation(expr, &args);
            self.known.insert(expr.clone(), lanes);
        }
        self.known.get(expr).cloned()
    }

    /// The `ty` at `address` in the memory that `read` gives.
    pub fn memory(&mut self, ty: Ty, address: &BV, read: impl Fn(u64, u32) -> Option<u128> + 'a) -> Vec<BV> {
        self.addresses.push(address.clone());
        let meaning = Box::new(move |address: &[u128]| read(address[0] as u64, ty.bits() / 8));
        split(&self.suppose(vec![address.clone()], ty.bits(), meaning), ty)
    }

    fn suppose(&mut self, arguments: Vec<BV>, bits: u32, meaning: Meaning<'a>) -> BV {
        let result = BV::fresh_const("opaque", bits);
        self.opaque.push(Opaque { arguments, result: result.clone(), meaning });
        result
    }

    fn operation(&mut self, expr: &Expr, args: &[Vec<BV>]) -> Vec<BV> {
        let (ty, a, inputs, holes) = (expr.ty, &args[0], self.inputs, self.holes);
        let each = 0..ty.lanes as usize;
        let lane_number = |index: usize| match holes.at(&Site::Lane(expr.clone(), index)) {
            Some(hole) => hole.lanes(inputs).expect("constants have values").remove(0),
            None => number(expr.lanes()[index].into(), 8),
        };
        match expr.op {
            Op::Load => self.memory(ty, &a[0], |address, bytes| inputs.load(address, bytes)),
            Op::Cast(Cast::Bitcast) => split(&join(a), ty),
            Op::Splat => vec![a[0].clone(); each.len()],
            Op::Reduce(op) => vec![a[1..].iter().fold(a[0].clone(), |sum, lane| binary(op, &sum, lane))],
            Op::Extract(_) => vec![pick(a, &lane_number(0))],
            Op::Insert(_) => {
                each.map(|lane| lane_number(0).eq(number(lane as u128, 8)).ite(&args[1][0], &a[lane])).collect()
            }
            Op::Shuffle(_) => each.map(|lane| pick(&args.concat(), &lane_number(lane))).collect(),
            Op::Lookup => args[1].iter().map(|index| pick(a, index)).collect(),
            _ => each.map(|lane| self.lane(expr, args.iter().map(|arg| arg[lane].clone()).collect())).collect(),
        }
    }

    fn lane(&mut self, expr: &Expr, args: Vec<BV>) -> BV {
        let (a, bits, result_bits) = (&args[0], args[0].get_size(), expr.ty.lane_bits);
        match expr.op {
            Op::Binary(op) => binary(op, a, &args[1]),
            Op::Unary(op) => unary(op, a),
            Op::Funnel(direction) => {
                let (both, count) = (a.concat(&args[1]), args[2].bvurem(number(bits.into(), bits)).zero_ext(bits));
                match direction {
                    Funnel::Left => both.bvshl(count).extract(2 * bits - 1, bits),
                    Funnel::Right => both.bvlshr(count).extract(bits - 1, 0),
                }
            }
            Op::Compare(op) => bit(&compare(op, a, &args[1])),
            Op::Overflow(op) => bit(&overflows(op, a, &args[1])),
            Op::Select => is_set(a).ite(&args[1], &args[2]),
            Op::Cast(Cast::ZExt) => a.zero_ext(result_bits - bits),
            Op::Cast(Cast::SExt) => a.sign_ext(result_bits - bits),
            Op::Cast(Cast::Trunc) => a.extract(result_bits - 1, 0),
            op => {
                let holes = expr.args.iter().zip(0..).map(|(arg, index)| Expr::leaf(Op::Hole(index), arg.ty.lane()));
                let scalar = Expr::new(op, expr.ty.lane(), holes.collect());
                self.suppose(args, result_bits, Box::new(move |values| scalar.eval(values)))
            }
        }
    }
}

fn binary(op: Binary, a: &BV, b: &BV) -> BV {
    let bits = a.get_size();
    let (zero, ones) = (number(0, bits), number(u128::MAX, bits));
    let saturated = |op, wrapped: BV| {
        overflows(op, a, b)
            .ite(&a.bvashr(number((bits - 1).into(), bits)).bvxor(ones.bvlshr(number(1, bits))), &wrapped)
    };
    match op {
        Binary::Add => a.bvadd(b),
        Binary::Sub => a.bvsub(b),
        Binary::Mul => a.bvmul(b),
        Binary::UDiv => b.eq(&zero).ite(&zero, &a.bvudiv(b)),
        Binary::SDiv => b.eq(&zero).ite(&zero, &a.bvsdiv(b)),
        Binary::URem => a.bvurem(b),
        Binary::SRem => a.bvsrem(b),
        Binary::Shl => a.bvshl(b),
        Binary::LShr => a.bvlshr(b),
        Binary::AShr => a.bvashr(b),
        Binary::And => a.bvand(b),
        Binary::Or => a.bvor(b),
        Binary::Xor => a.bvxor(b),
        Binary::SMin => a.bvslt(b).ite(a, b),
        Binary::SMax => a.bvslt(b).ite(b, a),
        Binary::UMin => a.bvult(b).ite(a, b),
        Binary::UMax => a.bvult(b).ite(b, a),
        Binary::SAddSat => saturated(Overflow::SAdd, a.bvadd(b)),
        Binary::SSubSat => saturated(Overflow::SSub, a.bvsub(b)),
        Binary::UAddSat => overflows(Overflow::UAdd, a, b).ite(&ones, &a.bvadd(b)),
        Binary::USubSat => a.bvult(b).ite(&zero, &a.bvsub(b)),
    }
}

fn unary(op: Unary, a: &BV) -> BV {
    let bits = a.get_size();
    let pieces = |width: u32| (0..bits / width).map(move |index| a.extract(width * (index + 1) - 1, width * index));
    let reversed = |width| join(&pieces(width).rev().collect::<Vec<_>>());
    match op {
        Unary::Abs => a.bvslt(number(0, bits)).ite(&a.bvneg(), a),
        Unary::CtPop => pieces(1).fold(number(0, bits), |sum, bit| sum.bvadd(bit.zero_ext(bits - 1))),
        Unary::Ctlz => unary(Unary::Cttz, &reversed(1)),
        Unary::Cttz => unary(Unary::CtPop, &a.bvnot().bvand(a.bvsub(number(1, bits)))),
        Unary::BSwap => reversed(8),
        Unary::BitReverse => reversed(1),
    }
}

fn compare(op: Compare, a: &BV, b: &BV) -> Bool {
    match op {
        Compare::Eq => a.eq(b),
        Compare::Ne => a.eq(b).not(),
        Compare::Ult => a.bvult(b),
        Compare::Ule => a.bvule(b),
        Compare::Ugt => a.bvugt(b),
        Compare::Uge => a.bvuge(b),
        Compare::Slt => a.bvslt(b),
        Compare::Sle => a.bvsle(b),
        Compare::Sgt => a.bvsgt(b),
        Compare::Sge => a.bvsge(b),
    }
}

fn overflows(op: Overflow, a: &BV, b: &BV) -> Bool {
    let (operation, extend): (_, fn(&BV, u32) -> BV) = match op {
        Overflow::SAdd => (Binary::Add, BV::sign_ext),
        Overflow::SSub => (Binary::Sub, BV::sign_ext),
        Overflow::SMul => (Binary::Mul, BV::sign_ext),
        Overflow::UAdd => (Binary::Add, BV::zero_ext),
        Overflow::UMul => (Binary::Mul, BV::zero_ext),
    };
    let wide = |value: &BV| extend(value, a.get_size());
    binary(operation, &wide(a), &wide(b)).eq(wide(&binary(operation, a, b))).not()
}

/// 0 if `index` is out of range.
fn pick(lanes: &[BV], index: &BV) -> BV {
    let case = |rest: BV, (lane, at): (&BV, u128)| index.eq(number(at, index.get_size())).ite(lane, &rest);
    lanes.iter().zip(0..).fold(number(0, lanes[0].get_size()), case)
}

fn split(whole: &BV, ty: Ty) -> Vec<BV> {
    (0..ty.lanes).map(|lane| whole.extract((lane + 1) * ty.lane_bits - 1, lane * ty.lane_bits)).collect()
}

fn join(lanes: &[BV]) -> BV {
    lanes[1..].iter().fold(lanes[0].clone(), |below, lane| lane.concat(below))
}

fn bit(condition: &Bool) -> BV {
    condition.ite(&number(1, 1), &number(0, 1))
}

pub fn is_set(bit: &BV) -> Bool {
    bit.eq(number(1, 1))
}

pub fn number(value: u128, bits: u32) -> BV {
    match bits {
        ..=64 => BV::from_u64((value & low_bits(bits)) as u64, bits),
        _ => number(value >> 64, bits - 64).concat(number(value, 64)),
    }
}

pub fn value_in(model: &Model, term: &BV) -> Option<u128> {
    match term.get_size() {
        ..=64 => model.eval(term, true)?.as_u64().map(u128::from),
        bits => Some(value_in(model, &term.extract(bits - 1, 64))? << 64 | value_in(model, &term.extract(63, 0))?),
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};
    use z3::{SatResult, Solver};

    use super::*;
    use crate::effect::{random_lanes, random_operations};

    #[test]
    fn z3_computes_what_the_evaluator_does() {
        let (mut rng, holes, solver) = (SmallRng::seed_from_u64(5), Holes(Vec::new()), Solver::new());
        assert_eq!(solver.check(), SatResult::Sat);
        let (model, no_inputs) = (solver.get_model().unwrap(), NoInputs);
        for expr in random_operations(&mut rng).into_iter().filter(|expr| !is_opaque(expr.op)) {
            for _ in 0..rng.random_range(5..15) {
                let inputs: Vec<u128> = expr.args.iter().map(|arg| random_lanes(&mut rng, arg.ty)).collect();
                let lanes = expr.args.iter().zip(&inputs).map(|(arg, &all)| split(&number(all, arg.ty.bits()), arg.ty));
                let term = join(&Terms::new(&holes, &no_inputs).operation(&expr, &lanes.collect::<Vec<_>>()));
                assert_eq!(value_in(&model, &term), expr.eval(&inputs[..]), "{expr:?} on {inputs:x?}");
            }
        }
    }

    struct NoInputs;

    impl Inputs for NoInputs {
        fn leaf(&self, _: Op) -> Option<u128> {
            None
        }
    }
}
