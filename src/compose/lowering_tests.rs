//! The check trusts the evaluator, and programs run the lowering. Here LLVM shows that they agree.

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::ir::{Builder, Leaves, Operand, llvm, register_type};
use super::parse_and_verify;
use crate::effect::{Expr, Op, Token, Ty, Upper, from_float, low_bits};

/// Hole `n` is the `n`th 16 bytes at `%inputs`.
struct Holes;

impl Leaves for Holes {
    fn leaf(&self, builder: &mut Builder, leaf: &Expr) -> Operand {
        let Op::Hole(index) = leaf.op else { unreachable!() };
        let pointer = builder.assign(format_args!("getelementptr i128, ptr %inputs, i8 {index}"));
        let whole = builder.value(register_type(128), format_args!("load <2 x i64>, ptr {pointer}"));
        builder.low(&whole, leaf.ty)
    }

    fn load(&self, _: &mut Builder, _: Ty, _: &Expr) -> Operand {
        unreachable!()
    }
}

/// Each operation that takes arguments, at a few of the types that it allows.
fn operations(rng: &mut SmallRng) -> Vec<Expr> {
    let mut found = Vec::new();
    for token in Token::all() {
        let Token::Op(op) = *token else { continue };
        let typings = Ty::all().flat_map(|ty| {
            Ty::all().filter(move |&source| op.names_source() || source == ty).map(move |source| (ty, source))
        });
        let typings: Vec<_> =
            typings.filter_map(|(ty, source)| Some((ty, source, op.argument_types(ty, source)?))).collect();
        for (ty, source, types) in
            typings.choose_multiple(rng, 6).filter(|typing| !typing.2.is_empty() && op != Op::Load)
        {
            let op = match op {
                Op::Extract(_) => Op::Extract(rng.random_range(0..source.lanes as u8)),
                Op::Insert(_) => Op::Insert(rng.random_range(0..source.lanes as u8)),
                Op::Shuffle(_) => Op::Shuffle(std::array::from_fn(|_| rng.random_range(0..2 * source.lanes as u8))),
                other => other,
            };
            found.push(Expr::new(
                op,
                *ty,
                types.iter().zip(0..).map(|(&ty, index)| Expr::leaf(Op::Hole(index), ty)).collect(),
            ));
        }
    }
    found
}

fn input(rng: &mut SmallRng, ty: Ty) -> u128 {
    let least = 1 << (ty.lane_bits - 1);
    ty.build(|_| match rng.random_range(0..4) {
        0 => *[0, 1, u128::MAX, least, least - 1].choose(rng).unwrap(),
        1 if ty.float => from_float(f64::from(rng.random_range(-9..9)) / 2.0, ty.lane_bits),
        1 => rng.random_range(0..70),
        _ => rng.random(),
    })
}

#[test]
fn llvm_computes_what_the_evaluator_does() {
    let mut rng = SmallRng::seed_from_u64(3);
    let cases: Vec<(Expr, Upper)> = operations(&mut rng).into_iter().zip(Upper::ALL.iter().copied().cycle()).collect();
    assert!(cases.len() > 400);
    let function = |(number, (expr, upper)): (usize, &(Expr, Upper))| {
        let mut builder = Builder::default();
        let (value, old) =
            (builder.lower(expr, &Holes), builder.value(register_type(128), "load <2 x i64>, ptr %register"));
        let new = builder.widen(&value, *upper, &old);
        builder.line(format_args!("store {} {}, ptr %register\n  ret void", llvm(new.ty), new.name));
        builder.define(&format!("void @case{number}(ptr %inputs, ptr %register)"))
    };
    let context = Context::create();
    crate::read::initialize_llvm();
    let module =
        parse_and_verify(&context, cases.iter().enumerate().map(function).collect::<String>().as_bytes(), "cases")
            .unwrap();
    let engine = module.create_jit_execution_engine(OptimizationLevel::Default).unwrap();

    for (number, (expr, upper)) in cases.iter().enumerate() {
        // SAFETY: the function was written just above with this signature.
        let compiled =
            unsafe { engine.get_function::<unsafe extern "C" fn(*const u128, *mut u128)>(&format!("case{number}")) }
                .unwrap();
        for _ in 0..100 {
            let inputs: Vec<u128> = expr.args.iter().map(|arg| input(&mut rng, arg.ty)).collect();
            let (old, bits) = (rng.random(), expr.ty.bits());
            let mut register = old;
            // SAFETY: it reads one value for each hole, and reads and writes the register.
            unsafe { compiled.call(inputs.as_ptr(), &mut register) };
            let expected = expr.eval(&inputs[..]).unwrap();
            assert!(
                expr.agrees(expected, register & low_bits(bits)),
                "{expr:?} on {inputs:x?}: {register:x}, not {expected:x}"
            );
            assert_eq!(register, upper.write(old, 128, register, bits), "{expr:?}");
        }
    }
}
