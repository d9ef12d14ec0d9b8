//! Puts 0 for the flags that the ABI has clear at every call and return, in the functions that never set them.
//! The others must clear them again before they call or leave.

use super::analysis::forward::Forward;
use crate::effect::{Expr, Op};
use crate::ir::{BlockId, Call, Fault, Function, Module, Operation, Terminator, replace, slot_of, slots_read};
use crate::isa::SlotSet;

pub fn run(module: &mut Module) {
    let (isa, flags) = (module.isa, MayBeSet(module.isa.abi.cleared));
    module.change_each(|function| {
        if function.operations().all(|operation| flags.set_by(operation).is_empty()) {
            return flags.assume_clear(function);
        }
        let exits = flags.at_exits(function, SlotSet::EMPTY);
        for (id, block) in &function.blocks {
            let leaves = block.terminator.call().is_some() || matches!(block.terminator, Terminator::Return { .. });
            if let Some(flag) = exits[id].iter().next().filter(|_| leaves) {
                let cause = format!("{} may be set here, and the ABI has it clear", isa.register(flag).name);
                function.faults.push(Fault::new(block.exit.start, cause));
            }
        }
    });
}

struct MayBeSet(SlotSet);

impl MayBeSet {
    fn set_by(&self, operation: &Operation) -> SlotSet {
        let is_cleared = |slot| operation.set_to(slot).is_some_and(|value| value.op == Op::Const(0));
        (operation.written() & self.0).iter().filter(|&slot| !is_cleared(slot)).collect()
    }

    fn assume_clear(&self, function: &mut Function) {
        let is_flag = |expr: &Expr| matches!(expr.op, Op::Read(reg) if self.0.contains(slot_of(reg)));
        let mut cleared = |part: &Expr| match part.op {
            Op::Select if is_flag(&part.args[0]) => Some(part.args[2].clone()),
            _ => is_flag(part).then(|| Expr::constant(part.ty, 0)),
        };
        for operation in function.operations_mut() {
            if operation.effect.expressions().any(|expr| !(slots_read(expr) & self.0).is_empty()) {
                operation.effect = operation.effect.map(|reg| reg, |expr| replace(expr, &mut cleared));
            }
        }
    }
}

impl Forward for MayBeSet {
    type State = SlotSet;

    fn operation(&self, state: SlotSet, operation: &Operation, _: BlockId, _: usize) -> SlotSet {
        (state - operation.written()) | self.set_by(operation)
    }

    fn call(&self, _: SlotSet, _: &Call, _: Option<BlockId>) -> SlotSet {
        SlotSet::EMPTY
    }

    fn join(a: SlotSet, b: SlotSet) -> SlotSet {
        a | b
    }
}
