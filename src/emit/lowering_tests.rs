//! The check trusts the evaluator, and programs run the lowering. Here LLVM shows that they agree.

use std::cell::RefCell;
use std::collections::BTreeMap;

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::builder::{Builder, Leaves, Operand, llvm, register_type};
use super::routines::{Helpers, Routed};
use crate::effect::{Expr, Op, Ty, Upper, low_bits, random_lanes, random_operations};
use crate::headers::boundary;
use crate::llvm::{parse_and_verify, quoted};
use crate::tools;

/// Hole `n` is the `n`th 16 bytes at `%inputs`.
#[derive(Default)]
struct Holes {
    helpers: RefCell<BTreeMap<String, String>>,
}

impl Helpers for Holes {
    fn require(&self, name: &str, define: &dyn Fn(&str) -> String) -> String {
        let global = format!("@{}", quoted(name));
        let definition = define(&global);
        self.helpers.borrow_mut().insert(name.to_owned(), definition);
        global
    }
}

impl Leaves for Holes {
    fn routed(&self, builder: &mut Builder, expr: &Expr) -> Option<Operand> {
        Routed::lower(builder, expr, None, self, self)
    }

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

#[test]
fn llvm_computes_what_the_evaluator_does() {
    let mut rng = SmallRng::seed_from_u64(3);
    let cases: Vec<(Expr, Upper)> =
        random_operations(&mut rng).into_iter().zip(Upper::ALL.iter().copied().cycle()).collect();
    assert!(cases.len() > 400);
    let holes = Holes::default();
    let function = |(number, (expr, upper)): (usize, &(Expr, Upper))| {
        let mut builder = Builder::default();
        let (value, old) =
            (builder.lower(expr, &holes), builder.value(register_type(128), "load <2 x i64>, ptr %register"));
        let new = builder.widen(&value, *upper, &old);
        builder.line(format_args!("store {} {}, ptr %register\n  ret void", llvm(new.ty), new.name));
        builder.define(&format!("void @case{number}(ptr %inputs, ptr %register)"))
    };
    let context = Context::create();
    crate::llvm::initialize();
    let mut text: String = cases.iter().enumerate().map(function).collect();
    text += &Vec::from_iter(holes.helpers.take().into_values()).join("\n");
    let module = parse_and_verify(&context, text.as_bytes(), "cases").unwrap();
    let mut clang = std::process::Command::new(tools::CLANG);
    let routines = tools::compile_text(clang.args(["-w", "-O1", "-S", "-emit-llvm"]), &boundary::routines()).unwrap();
    module.link_in_module(parse_and_verify(&context, routines.as_bytes(), "routines").unwrap()).unwrap();
    let engine = module.create_jit_execution_engine(OptimizationLevel::Default).unwrap();

    for (number, (expr, upper)) in cases.iter().enumerate() {
        // SAFETY: the function was written just above with this signature.
        let compiled =
            unsafe { engine.get_function::<unsafe extern "C" fn(*const u128, *mut u128)>(&format!("case{number}")) }
                .unwrap();
        for _ in 0..100 {
            let inputs: Vec<u128> = expr.args.iter().map(|arg| random_lanes(&mut rng, arg.ty)).collect();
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
