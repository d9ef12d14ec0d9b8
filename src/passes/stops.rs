//! In a linked file, makes each fault that a pass has found a stop, just before the instruction that it is at.

use crate::effect::{Effect, Expr, Statement, Ty};
use crate::ir::{Block, Fault, Module, Operation, Span};

pub fn run(module: &mut Module) {
    if module.program.is_linked() {
        module.change_each(|function| {
            for fault in std::mem::take(&mut function.faults) {
                function.blocks.values_mut().for_each(|block| stop_in(block, &fault));
                function.stops.push(fault);
            }
        });
    }
}

fn stop_in(block: &mut Block, fault: &Fault) {
    if !(block.start..block.exit.end()).contains(&fault.place) {
        return;
    }
    let position = block.operations.partition_point(|operation| operation.span.start < fault.place);
    let stop = Operation {
        span: Span { start: fault.place, length: 0 },
        effect: Effect { statements: vec![Statement::Trap(Expr::constant(Ty::BOOL, 1))] },
        known: block.operations.get(position).map_or(&block.known, |next| &next.known).clone(),
        stop: Some(fault.cause.clone()),
        ..Operation::default()
    };
    block.operations.insert(position, stop);
}
