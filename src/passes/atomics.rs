//! Settles how each atomic is made: whether its address is tested first, and whether its update needs a loop.

use crate::effect::{Binary, Expr, Op};
use crate::ir::{Module, Operation, Update};

pub fn run(module: &mut Module) {
    let may_be_misaligned = module.isa.abi.misaligned_atomics;
    module.change_each(|function| {
        for operation in function.operations_mut().filter(|operation| operation.is_atomic()) {
            operation.tests_alignment = may_be_misaligned;
            operation.update = direct_update(operation);
        }
    });
}

fn direct_update(operation: &Operation) -> Option<Update> {
    let (load, (_, value)) = (operation.loads().into_iter().next()?, operation.store()?);
    let is_independent = |expr: &Expr| !expr.any(&|part| *part == load);
    let combines = |old: &Expr, operand: &Expr| *old == load && is_independent(operand);
    match (value.op, &value.args[..]) {
        _ if value.ty.bits() > 64 => None,
        _ if is_independent(value) => Some(Update::Exchange),
        (Op::Binary(Binary::Sub), [a, b]) if combines(a, b) => Some(Update::Subtract),
        (Op::Binary(op), [a, b]) if combines(a, b) || combines(b, a) => match op {
            Binary::Add => Some(Update::Add),
            Binary::And => Some(Update::And),
            Binary::Or => Some(Update::Or),
            Binary::Xor => Some(Update::Xor),
            _ => None,
        },
        _ => None,
    }
}
