//! Finds the functions that return an extended float, which no inferred prototype could say. Such floats lie on a stack of
//! registers, which is otherwise empty at a return.

use super::analysis::forward::Forward;
use crate::effect::{Op, Statement};
use crate::headers::Type;
use crate::ir::{BlockId, Call, Callee, Function, Module, Operation, Terminator, slot_of};

const DEEPEST: i32 = 8;

pub fn run(module: &mut Module) {
    let Some(&top) = module.isa.abi.extended_results.first() else { return };
    if module.program.is_linked() || module.process.main.is_some() {
        return;
    }
    let count = |module: &Module| module.functions.values().filter(|function| function.returns_extended).count();
    loop {
        let before = count(module);
        module.find_and_apply(
            |module, id| Depth { module, bits: module.isa.register(top).bits }.is_left_by(&module.functions[id]),
            |function, is_left| function.returns_extended |= is_left,
        );
        if count(module) == before {
            return;
        }
    }
}

/// How many values that stack holds, at most.
struct Depth<'a> {
    module: &'a Module<'a>,
    bits: u32,
}

impl Depth<'_> {
    fn is_left_by(&self, function: &Function) -> bool {
        let exits = self.at_exits(function, 0);
        function.blocks.iter().any(|(id, block)| match &block.terminator {
            Terminator::Return { .. } => exits[id] > 0,
            Terminator::TailCall(call) => self.call(0, call, None) > 0,
            _ => false,
        })
    }
}

impl Forward for Depth<'_> {
    type State = i32;

    /// A push or a pop moves nearly all the registers by as many places.
    fn operation(&self, depth: i32, operation: &Operation, _: BlockId, _: usize) -> i32 {
        let distance = |statement: &Statement| match statement {
            Statement::Set { reg, value, .. }
                if let Op::Read(from) = value.op
                    && value.ty.bits() == self.bits =>
            {
                Some(i32::from(slot_of(*reg)) - i32::from(slot_of(from)))
            }
            _ => None,
        };
        let mut distances = Vec::from_iter(operation.effect.statements.iter().filter_map(distance));
        distances.sort_unstable();
        let moved = if distances.len() > 2 { distances[distances.len() / 2] } else { 0 };
        (depth + moved).clamp(0, DEEPEST)
    }

    fn call(&self, _: i32, call: &Call, _: Option<BlockId>) -> i32 {
        let is_extended = |ty: &Type| matches!(ty, Type::Aggregate(aggregate) if aggregate.is_extended());
        i32::from(match &call.callee {
            Callee::Lifted(id) => self.module.functions[*id].returns_extended,
            other => self.module.prototype_of(other).is_some_and(|found| found.result.iter().any(is_extended)),
        })
    }

    fn join(a: i32, b: i32) -> i32 {
        a.max(b)
    }
}
