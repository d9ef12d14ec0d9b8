//! Copies each *relay* into its callers. musl's `sigsetjmp` is one: it has no frame, calls `setjmp`, and goes on from
//! there at each long jump. In a port it has a frame, which would be gone by then.

use super::analysis::captors::{self, captors};
use super::values;
use crate::effect::{Binary, Effect, Expr, Reg, Statement, Ty, Upper};
use crate::ir::{Block, BlockId, Call, Function, Module, Operation, Span, Terminator};
use crate::isa::Isa;
use crate::program::Address;

pub fn run(module: &mut Module) {
    let (isa, captors) = (module.isa, captors(module));
    let relays = captors.iter().filter(|&&id| captors::is_relay(isa, &module.functions[id], &captors));
    let relays = Vec::from_iter(relays.map(|&id| (id, module.functions[id].clone())));
    for (id, relay) in &relays {
        module.change_each(|caller| {
            for site in caller.blocks.keys() {
                if captors::called_by(&caller.blocks[site], &captors) == Some(*id) {
                    copy_in(isa, caller, site, relay);
                }
            }
        });
    }
    if !relays.is_empty() {
        values::run(module);
    }
}

fn copy_in(isa: &Isa, caller: &mut Function, site: BlockId, relay: &Function) {
    let Block { terminator: Terminator::Call { next, .. }, exit, .. } = caller.blocks[site] else { return };
    let (first, exit) = (caller.blocks.next_key(), Span { length: 0, start: exit.end() });
    let moved = |id: BlockId| BlockId::from_u32(first.as_u32() + id.as_u32());
    relay.blocks.values().for_each(|block| _ = caller.blocks.push(block.clone()));
    let mut add = |from: BlockId, operation: Operation, terminator: Terminator| {
        let block = Block { start: exit.start, operations: vec![operation], terminator, exit, ..Block::default() };
        caller.blocks[from].terminator = Terminator::Goto(caller.blocks.push(block));
    };
    add(site, entering(isa, exit), Terminator::Goto(first));
    let mut inner = Vec::new();
    for (id, block) in &relay.blocks {
        let leaving = Operation { span: exit, effect: moving_stack(isa, 1), ..Operation::default() };
        match block.terminator.clone() {
            Terminator::Return { .. } => add(moved(id), leaving, Terminator::Goto(next)),
            Terminator::TailCall(call) => {
                add(moved(id), leaving, Terminator::Call { call: Call { link: isa.abi.link_register, ..call }, next })
            }
            _ => inner.push(moved(id)),
        }
    }
    inner.into_iter().for_each(|id| caller.blocks[id].terminator.renumber(moved));
    caller.stops.extend(relay.stops.iter().cloned());
}

/// What a call does but jump.
fn entering(isa: &Isa, span: Span) -> Operation {
    let mut operation = Operation { span, effect: moving_stack(isa, -1), ..Operation::default() };
    let value = operation.leaf(Address::Defined(span.start), Ty::I64);
    operation.effect.statements.push(match isa.abi.link_register {
        Some(link) => Statement::Set { reg: Reg::Slot(link), upper: Upper::Zero, value },
        None => Statement::Store { address: moved_stack(isa, -1), value },
    });
    operation
}

fn moving_stack(isa: &Isa, n_addresses: i64) -> Effect {
    let (reg, value) = (Reg::Slot(isa.abi.stack_pointer), moved_stack(isa, n_addresses));
    Effect { statements: vec![Statement::Set { reg, upper: Upper::Zero, value }] }
}

fn moved_stack(isa: &Isa, n_addresses: i64) -> Expr {
    let distance = Expr::constant(Ty::I64, (n_addresses * isa.abi.return_address_bytes) as u128);
    Expr::read(Reg::Slot(isa.abi.stack_pointer), Ty::I64).binary(Binary::Add, &distance)
}
