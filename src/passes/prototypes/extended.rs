//! Whether a function may return an extended float. Those lie on a stack of registers, which is otherwise empty at a return.

use crate::effect::{Op, Statement};
use crate::headers::Type;
use crate::ir::{BlockId, Call, Callee, FunctionId, Module, Operation, Terminator, slot_of};
use crate::passes::analysis::forward::Forward;

/// Callees that lie deeper are taken to return none.
const DEEPEST_CALL: usize = 2;
const DEEPEST_STACK: i32 = 8;

pub fn returns_extended(module: &Module, id: FunctionId) -> bool {
    !module.isa.abi.extended_results.is_empty() && Depth { module, n_calls: 0 }.is_left_by(id)
}

/// How many values the stack holds, at most.
#[derive(Clone, Copy)]
struct Depth<'a> {
    module: &'a Module<'a>,
    n_calls: usize,
}

impl Depth<'_> {
    fn is_left_by(self, id: FunctionId) -> bool {
        let function = &self.module.functions[id];
        if !function.leaves_extended_unknown() {
            return false;
        }
        let exits = self.at_exits(function, 0);
        function.blocks.iter().any(|(block, found)| match &found.terminator {
            Terminator::Return { .. } => exits[block] > 0,
            Terminator::TailCall(call) => self.call(0, call, None) > 0,
            _ => false,
        })
    }
}

impl Forward for Depth<'_> {
    type State = i32;

    /// A push or a pop moves all the registers by as many places.
    fn operation(&self, depth: i32, operation: &Operation, _: BlockId, _: usize) -> i32 {
        let isa = self.module.isa;
        let bits = isa.register(isa.abi.extended_results[0]).bits;
        let distance = |statement: &Statement| match statement {
            Statement::Set { reg, value, .. } if let Op::Read(from) = value.op && value.ty.bits() == bits => {
                Some(i32::from(slot_of(*reg)) - i32::from(slot_of(from)))
            }
            _ => None,
        };
        let mut distances = Vec::from_iter(operation.effect.statements.iter().filter_map(distance));
        distances.sort_unstable();
        let moved = if distances.len() > 2 { distances[distances.len() / 2] } else { 0 };
        (depth + moved).clamp(0, DEEPEST_STACK)
    }

    fn call(&self, _: i32, call: &Call, _: Option<BlockId>) -> i32 {
        let is_extended = |ty: &Type| matches!(ty, Type::Aggregate(aggregate) if aggregate.is_extended());
        i32::from(match call.callee {
            Callee::Lifted(id) => self.n_calls < DEEPEST_CALL && Depth { n_calls: self.n_calls + 1, ..*self }.is_left_by(id),
            ref other => self.module.prototype_of(other).is_some_and(|found| found.result.iter().any(is_extended)),
        })
    }

    fn join(a: i32, b: i32) -> i32 {
        a.max(b)
    }
}
