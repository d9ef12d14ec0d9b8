//! Stops a program that is about to run an instruction which it has changed.
//!
//! A writable section of code may hold variables, so the port's copy of it is writable too. Each instruction that
//! lies there first compares its bytes in that copy with those that were lifted.

use crate::effect::{Compare, Expr, Op, Statement, Ty};
use crate::ir::{Access, Module, Operation, Span, State};
use crate::program::{Address, Program};

const CHANGED: &str = "changed its own code, which is not supported";

pub fn run(module: &mut Module) {
    let program = module.program;
    module.change_each(|function| {
        for block in function.blocks.values_mut().filter(|block| program.is_writable_code(block.start)) {
            let is_exit_apart = block.operations.last().is_none_or(|last| last.span != block.exit);
            let tested = |operation: Operation| [test(program, operation.span, &operation.known), Some(operation)];
            block.operations = std::mem::take(&mut block.operations).into_iter().flat_map(tested).flatten().collect();
            block.operations.extend(test(program, block.exit, &block.known).filter(|_| is_exit_apart));
        }
    });
}

fn test(program: &Program, span: Span, known: &State) -> Option<Operation> {
    let bytes = program.section_of(span.start).bytes.get(span.start.offset as usize..)?.get(..span.length as usize)?;
    let mut test = Operation {
        span,
        known: known.clone(),
        load_access: Access::Volatile,
        stop: Some(CHANGED.into()),
        ..Operation::default()
    };
    for (&byte, offset) in bytes.iter().zip(0..) {
        let address = test.leaf(Address::Label(span.start.plus(offset)), Ty::I64);
        let sides = vec![Expr::new(Op::Load, Ty::int(8), vec![address]), Expr::constant(Ty::int(8), byte.into())];
        test.effect.statements.push(Statement::Trap(Expr::new(Op::Compare(Compare::Ne), Ty::BOOL, sides)));
    }
    (!bytes.is_empty()).then_some(test)
}
