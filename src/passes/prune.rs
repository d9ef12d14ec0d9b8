//! Takes out what nothing needs: writes to registers that are not read, and idle saves. Notes which writes are of
//! addresses, so that they can be typed so.

use std::collections::BTreeSet;

use super::analysis::liveness;
use crate::effect::{Cast, Expr, Statement, Ty};
use crate::ir::{Demand, Kind, Module, Operation};
use crate::isa::Isa;

pub fn run(module: &mut Module) {
    let (isa, program) = (module.isa, module.program);
    module.find_and_apply(
        |module, function| {
            let exits = liveness::settled(module, &module.functions[function]);
            exits.function.blocks.values().map(|block| exits.before(block)).collect::<Vec<Demand>>()
        },
        |function, at_ends| {
            for (block, mut after) in function.blocks.values_mut().zip(at_ends) {
                for operation in block.operations.iter_mut().rev() {
                    let before = liveness::before(isa, &function.stack, operation, after, &function.frame.idle_saves);
                    prune(isa, operation, std::mem::replace(&mut after, before), &function.frame.idle_saves);
                }
                // An idle instruction that the program can change may not stay so.
                if !program.is_writable_code(block.start) {
                    block.operations.retain(|operation| !is_idle(operation));
                }
            }
        },
    );
}

fn prune(isa: &Isa, operation: &mut Operation, after: Demand, idle_saves: &BTreeSet<i64>) {
    let needed_loads: Vec<Expr> = operation.needed_loads(isa).filter(|_| operation.kind != Kind::Masked).collect();
    let matters = |statement: &&Statement| liveness::matters(operation, statement, after.slots(), idle_saves);
    operation.effect.statements = operation.effect.statements.iter().filter(matters).cloned().collect();
    for load in needed_loads {
        let whole = load.cast(Cast::Bitcast, Ty::int(load.ty.bits()));
        if !operation.effect.expressions().any(|expr| expr.any(&|part| *part == load || *part == whole)) {
            let statements = &mut operation.effect.statements;
            let n_guards = statements.partition_point(|found| matches!(found, Statement::Skip(_) | Statement::Trap(_)));
            statements.insert(n_guards, Statement::only_loading(&whole));
        }
    }
    operation.pointers =
        operation.written().iter().filter(|&slot| after.get(slot).is_some_and(|need| need.is_pointer)).collect();
}

fn is_idle(operation: &Operation) -> bool {
    operation.kind == Kind::Plain && operation.effect.statements.is_empty() && operation.refusal.is_none()
}
