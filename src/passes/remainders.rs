//! Makes a remainder of `a - a / b * b`, where the quotient has no other use. Some ISAs have no other way to get one.

use super::analysis::liveness;
use crate::effect::{Binary, Expr, Op, Reg, Statement};
use crate::ir::{Block, Demand, Function, Module, Operation, slot_of, slots_read};
use crate::isa::{Isa, Slot, SlotSet};

pub fn run(module: &mut Module) {
    let isa = module.isa;
    module.find_and_apply(
        |module, id| {
            let (function, exits) = (&module.functions[id], liveness::settled(module, &module.functions[id]));
            let divides = |block: &Block| block.operations.iter().any(|operation| quotient(operation).is_some());
            let some = function.blocks.iter().filter(|(_, block)| divides(block));
            Vec::from_iter(some.map(|(id, block)| (id, remainders(isa, function, block, exits.before(block)))))
        },
        |function, found| {
            for (id, (index, remainder)) in
                found.into_iter().flat_map(|(id, all)| all.into_iter().map(move |one| (id, one)))
            {
                if let [Statement::Set { value, .. }] = &mut function.blocks[id].operations[index].effect.statements[..]
                {
                    *value = remainder;
                }
            }
        },
    );
}

/// Each with the index of the operation that is to give it. `needs` are those at the end of `block`.
fn remainders(isa: &Isa, function: &Function, block: &Block, mut needs: Demand) -> Vec<(usize, Expr)> {
    /// How far back a quotient is looked for.
    const FARTHEST: usize = 16;
    let mut found = Vec::new();
    for (index, operation) in block.operations.iter().enumerate().rev() {
        let outliving = needs.slots() - operation.written();
        found.extend(
            remainder(operation, &block.operations[index.saturating_sub(FARTHEST)..index], outliving)
                .map(|one| (index, one)),
        );
        needs = liveness::before(isa, &function.stack, operation, needs, &function.frame.idle_saves);
    }
    found
}

fn remainder(operation: &Operation, earlier: &[Operation], outliving: SlotSet) -> Option<Expr> {
    let [Statement::Set { value, .. }] = &operation.effect.statements[..] else { return None };
    let (Op::Binary(Binary::Sub), [dividend, product]) = (value.op, &value.args[..]) else { return None };
    let mut changed = SlotSet::EMPTY;
    for before in earlier.iter().rev().filter(|_| product.op == Op::Binary(Binary::Mul)) {
        if let Some((slot, op, [a, b])) = quotient(before).filter(|(slot, ..)| !(changed | outliving).contains(*slot)) {
            let quotient = Expr::read(Reg::Slot(slot), a.ty);
            let is_intact = ((changed | SlotSet::of(slot)) & (slots_read(a) | slots_read(b))).is_empty();
            if is_intact
                && dividend == a
                && [[&quotient, b], [b, &quotient]].into_iter().any(|factors| product.args.iter().eq(factors))
            {
                return Some(a.binary(op, b));
            }
        }
        changed |= before.written();
    }
    None
}

/// If all that `operation` does is to divide two registers: where it puts that, and the kind of remainder that is left.
fn quotient(operation: &Operation) -> Option<(Slot, Binary, [&Expr; 2])> {
    let [Statement::Set { reg, value, .. }] = &operation.effect.statements[..] else { return None };
    let [a, b] = &value.args[..] else { return None };
    let op = match value.op {
        Op::Binary(Binary::SDiv) => Binary::SRem,
        Op::Binary(Binary::UDiv) => Binary::URem,
        _ => return None,
    };
    [a, b].iter().all(|side| matches!(side.op, Op::Read(_))).then_some((slot_of(*reg), op, [a, b]))
}
