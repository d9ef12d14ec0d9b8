//! Finds the variadic functions that are told how many float registers they are passed. Such a function starts by
//! testing that count.

use crate::effect::{Op, Reg, Ty};
use crate::ir::{Module, Operation, Value};
use crate::isa::{Class, Isa, Slot};

pub fn run(module: &mut Module) {
    let isa = module.isa;
    let Some(count) = isa.abi.float_count else { return };
    module.change_each(|function| {
        function.counts_floats =
            function.stack.is_open && function.operations().any(|found| is_test(isa, found, count));
    });
}

fn is_test(isa: &Isa, operation: &Operation, count: Slot) -> bool {
    let mut expressions = operation.effect.expressions();
    operation.known.get(count) == Value::Entry(count)
        && expressions.any(|expr| expr.any(&|part| part.op == Op::Read(Reg::Slot(count)) && part.ty == Ty::int(8)))
        && operation.written().iter().all(|slot| isa.register(slot).class == Class::Flag)
        && operation.store().is_none()
}
