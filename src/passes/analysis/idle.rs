//! Finds the writes that nothing in a function is seen to use. Nobody writes one for nothing, so it must be meant for a
//! caller or a callee.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use crate::effect::{Statement, Upper};
use crate::ir::{Block, BlockId, Call, Function, Kind, Module, Operation, Terminator, slot_of, slots_read};
use crate::isa::{Class, Isa, SlotSet};

/// What is taken to be used outside the function.
#[derive(Clone, Copy)]
pub struct Outside {
    pub returned: SlotSet,
    /// By a callee that has no prototype.
    pub passed: SlotSet,
}

pub struct Idle {
    /// For each operation, the registers that it writes, if it does nothing else of use.
    pub writes: SecondaryMap<BlockId, Vec<SlotSet>>,
    /// The registers that are used from the start of each block on.
    pub used: SecondaryMap<BlockId, SlotSet>,
}

impl Idle {
    pub fn of(module: &Module, function: &Function, outside: Outside) -> Idle {
        let (mut used, mut writes) = (SecondaryMap::<BlockId, SlotSet>::new(), SecondaryMap::<_, Vec<_>>::new());
        let (predecessors, mut stale) = (function.predecessors(), BTreeSet::from_iter(function.blocks.keys()));
        while let Some(id) = stale.pop_last() {
            let block = &function.blocks[id];
            let mut live = at_exit(module, block, outside, &used);
            writes[id] = block.operations.iter().rev().map(|found| step_back(module.isa, found, &mut live)).collect();
            writes[id].reverse();
            if std::mem::replace(&mut used[id], live) != live {
                stale.extend(&predecessors[id]);
            }
        }
        Idle { writes, used }
    }
}

fn at_exit(module: &Module, block: &Block, outside: Outside, used: &SecondaryMap<BlockId, SlotSet>) -> SlotSet {
    let onward = match block.terminator {
        Terminator::Return { .. } | Terminator::TailCall(_) => outside.returned,
        _ => block.terminator.successors().fold(SlotSet::EMPTY, |all, next| all | used[next]),
    };
    let before = |call: &Call| match module.prototype_of(&call.callee) {
        Some(_) => (onward - module.changed_by(call)) | module.signature(&call.callee).inputs.firm(),
        None => (onward - module.changed_by(call)) | outside.passed,
    };
    block.terminator.call().map_or(onward, before)
}

/// Returns the idle writes of `operation`.
fn step_back(isa: &Isa, operation: &Operation, live: &mut SlotSet) -> SlotSet {
    let after = *live | SlotSet::of(isa.abi.stack_pointer);
    let (mut read, mut replaced, mut is_of_use) = (SlotSet::EMPTY, SlotSet::EMPTY, operation.kind == Kind::SystemCall);
    for statement in &operation.effect.statements {
        let is_partial = matches!(statement, Statement::Set { reg, upper: Upper::Keep, .. }
            if isa.register(slot_of(*reg)).class == Class::Integer);
        let written = statement.written().map(slot_of);
        replaced |= SlotSet::from_iter(written.filter(|_| !is_partial && !operation.may_skip()));
        if written.is_none_or(|slot| after.contains(slot)) {
            statement.expressions().for_each(|expr| read |= slots_read(expr));
            is_of_use |= !matches!(statement, Statement::Trap(_));
        }
    }
    *live = (after - replaced) | read | operation.hidden_reads(isa);
    if is_of_use { SlotSet::EMPTY } else { operation.written() }
}
