//! IR with holes, on known inputs, as Z3 bit vectors. It knows nothing of instructions or runs.
//!
//! Float arithmetic and memory are *opaque*: the solver may suppose any result, and is told the
//! real one each time that it supposes wrongly.

use rustc_hash::FxHashMap;
use z3::Model;
use z3::ast::{BV, Bool};

use super::holes::Holes;
use crate::effect::bits::{self, number, split, value_in};
use crate::effect::{Expr, Inputs, Op, Site, Ty};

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
        // The solver works lane by lane.
        if matches!(expr.op, Op::Routine(routine) if !routine.is_lanewise()) || expr.op == Op::Gather {
            return None;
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
        let (inputs, holes) = (self.inputs, self.holes);
        if expr.op == Op::Load {
            return self.memory(expr.ty, &args[0][0], |address, bytes| inputs.load(address, bytes));
        }
        let lane_number = |index: usize| match holes.at(&Site::Lane(expr.clone(), index)) {
            Some(hole) => hole.lanes(inputs).expect("constants have values").remove(0),
            None => number(expr.lanes()[index].into(), 8),
        };
        bits::operation(expr.op, expr.ty, args, lane_number, |args| {
            let holes = expr.args.iter().zip(0..).map(|(arg, index)| Expr::leaf(Op::Hole(index), arg.ty.lane()));
            let scalar = Expr::new(expr.op, expr.ty.lane(), holes.collect());
            self.suppose(args, expr.ty.lane_bits, Box::new(move |values| scalar.eval(values)))
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};
    use z3::{SatResult, Solver};

    use super::super::holes::is_opaque;
    use super::*;
    use crate::effect::bits::join;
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
