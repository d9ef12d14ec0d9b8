//! Checks that a module is well formed, which every pass must leave it.
//!
//! It checks that ids, registers and addresses exist, that each block is reached, that each terminator has the
//! operation it needs, and that atomic and masked operations have their shapes. It does not check that what a
//! pass has found is true.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use cranelift_entity::EntitySet;

use super::block::{Block, Entrance, Terminator};
use super::call::Callee;
use super::expressions::{ARGUMENTS, EXCEPTION, FRAME, SELECTOR, STATUS};
use super::function::Function;
use super::ids::BlockId;
use super::module::Module;
use super::operation::{Kind, Operation, TableRead};
use crate::effect::{Op, Reg, Statement};
use crate::program::Place;

pub fn verify(module: &Module) -> Result<()> {
    let entries = module.functions.values().map(|function| function.entry);
    ensure!(entries.is_sorted_by(|a, b| a < b), "the functions are not in order of entry");
    module.pointers.targets.iter().try_for_each(|target| verify_callee(module, target))?;
    for function in module.functions.values() {
        verify_function(module, function).with_context(|| format!("in `{}`", function.name))?;
    }
    Ok(())
}

fn verify_function(module: &Module, function: &Function) -> Result<()> {
    let entry = function.blocks.get(BlockId::ENTRY).context("it has no blocks")?;
    ensure!(entry.start == function.entry, "its first block does not start at its entry");
    ensure!(function.frame.low <= function.frame.high, "its frame ends below its start");
    let (mut reached, mut pending) = (EntitySet::new(), vec![BlockId::ENTRY]);
    while let Some(id) = pending.pop() {
        let block = function.blocks.get(id).with_context(|| format!("there is no {id}"))?;
        if reached.insert(id) {
            pending.extend(block.terminator.successors());
        }
    }
    let readers: BTreeSet<Place> =
        function.operations().filter(|found| found.reads_table).map(|found| found.span.start).collect();
    let used: BTreeSet<Place> = function.operations().filter_map(|operation| Some(operation.table?.reader)).collect();
    ensure!(used.is_subset(&readers), "a jump takes its index from an operation that reads no table");
    for (id, block) in &function.blocks {
        ensure!(reached.contains(id), "nothing leads to {id}");
        let pads = block.terminator.successors().filter(|&next| function.blocks[next].unwinding.is_some());
        let unwind = block.terminator.call().and_then(|call| call.unwind);
        ensure!(pads.eq(unwind), "in {id}: a call must unwind to a pad, and nothing else may lead to one");
        verify_block(module, block, id == BlockId::ENTRY, !used.is_empty()).with_context(|| format!("in {id}"))?;
    }
    Ok(())
}

fn verify_block(module: &Module, block: &Block, is_entry: bool, has_index: bool) -> Result<()> {
    block.operations.iter().try_for_each(|operation| verify_operation(module, operation))?;
    let (last, mut earlier) = (block.operations.last(), block.operations.iter().rev().skip(1));
    ensure!(
        !earlier.any(|early| early.jump().is_some() || early.may_skip()),
        "only the last operation may jump or skip"
    );
    let mut arrivals = block.operations.iter().map(|operation| operation.kind == Kind::Arrival);
    ensure!(block.unwinding.is_some() || !arrivals.any(|arrives| arrives), "only a pad can be arrived at");
    let may_skip = last.is_some_and(Operation::may_skip);
    ensure!(!may_skip || block.terminator.onward().is_some(), "what is skipped has nowhere to go");
    let is_bare_switch = last.is_none() && matches!(block.terminator, Terminator::Switch { .. });
    ensure!(
        block.entrance != Entrance::InRange || is_bare_switch,
        "only a bare switch can have its index tested first"
    );
    let has_target = last.map_or(!is_entry, |last| last.computed_target().is_some());
    match &block.terminator {
        Terminator::Branch { .. } => {
            ensure!(last.is_some_and(|last| last.jump().is_some()), "a branch needs an operation that jumps");
        }
        Terminator::Switch { .. } => {
            ensure!(last.map_or(has_index, |last| last.table.is_some()), "a switch needs a jump that has an index");
        }
        Terminator::Dispatch { .. } => ensure!(has_target, "a dispatch needs a computed target"),
        Terminator::Call { call, .. } | Terminator::TailCall(call) => {
            verify_callee(module, &call.callee)?;
            ensure!(call.callee != Callee::Pointer || has_target, "a call through a pointer needs a computed target");
            let is_tail = matches!(block.terminator, Terminator::TailCall(_));
            ensure!(is_tail || !call.is_final, "only a tail call can give up its frame");
            ensure!(!is_tail || !call.returns_twice, "a tail call cannot return twice");
        }
        Terminator::Goto(_) | Terminator::Return { .. } | Terminator::Raise(_) | Terminator::Stop(_) => {}
    }
    Ok(())
}

fn verify_callee(module: &Module, callee: &Callee) -> Result<()> {
    ensure!(callee.lifted().is_none_or(|id| module.functions.is_valid(id)), "a callee is no function of the module");
    callee
        .library()
        .filter(|name| !module.externals.is_unknown(name))
        .map_or(Ok(()), |name| module.externals.function(name).map(drop).map_err(anyhow::Error::msg))
}

fn verify_operation(module: &Module, operation: &Operation) -> Result<()> {
    let is_register = |reg: Reg| matches!(reg, Reg::Slot(slot) if usize::from(slot) < module.isa.registers.len());
    let has_status = matches!(operation.kind, Kind::SystemCall | Kind::StoreConditional);
    let is_unbound = |op: Op| match op {
        Op::Read(reg) => !is_register(reg),
        Op::Immediate(index) => usize::from(index) >= operation.addresses.len(),
        STATUS => !has_status,
        EXCEPTION | SELECTOR => operation.kind != Kind::Arrival,
        FRAME | ARGUMENTS => false,
        _ => matches!(op, Op::Pc | Op::Next | Op::Hole(_)),
    };
    let (effect, loads) = (&operation.effect, || operation.loads());
    ensure!(!effect.expressions().any(|expr| expr.any(&|part| is_unbound(part.op))), "an operand is not bound");
    ensure!(effect.statements.iter().filter_map(Statement::written).all(is_register), "a destination is not bound");
    ensure!(!operation.is_atomic() || operation.has_one_access(), "an atomic must be on one integer in memory");
    ensure!(
        operation.kind != Kind::Masked || operation.masked_lanes().is_some(),
        "a masked access must show its lanes"
    );
    ensure!(!operation.reads_table || !loads().is_empty(), "an operation that reads a table must load");
    let is_sized = |table: TableRead| table.entry_bytes.is_power_of_two();
    ensure!(operation.table.is_none_or(is_sized), "the size of a table's entries must be a power of two");
    Ok(())
}
