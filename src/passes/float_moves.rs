//! Where registers hold floats as doubles, marks the operations that only move one in or out.
//! Those change no bit of a NaN, where a cast would quieten it.

use crate::effect::{Expr, Op};
use crate::ir::{Module, is_float_resize};

pub fn run(module: &mut Module) {
    if !module.isa.abi.widened_floats {
        return;
    }
    module.change_each(|function| {
        for operation in function.operations_mut() {
            let has = |test: fn(&Expr) -> bool| operation.effect.expressions().any(|expr| expr.any(&test));
            operation.moves_floats = has(is_float_resize) && !has(computes);
        }
    });
}

fn computes(expr: &Expr) -> bool {
    matches!(expr.op, Op::FloatBinary(_) | Op::FloatUnary(_) | Op::Fma)
        || (is_float_resize(expr) && expr.args[0].any(&is_float_resize))
}
