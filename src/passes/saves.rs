//! Finds the slots in which each function saves registers and its return address. All start as idle, and
//! `signatures` takes back those whose restore something needs.

use std::collections::BTreeSet;

use crate::effect::Op;
use crate::ir::{Function, Module, Operation, Value};

pub fn run(module: &mut Module) {
    module.find_and_apply(
        |module, function| saves(module, &module.functions[function]),
        |function, saves| function.frame.idle_saves = saves,
    );
}

fn saves(module: &Module, function: &Function) -> BTreeSet<i64> {
    let (abi, stack, walks_frames) = (&module.isa.abi, &function.stack, module.process.walks_frames);
    let restored = (abi.preserved & function.written()) - function.summary.modified;
    let (mut saves, mut others) = (BTreeSet::new(), Vec::new());
    let is_pushed = abi.link_register.is_none();
    if is_pushed && !walks_frames && !function.checks_return && !stack.escaped.contains(&0) {
        saves.insert(0);
    }
    let link_saves = link_saves(module, function);
    for operation in function.operations() {
        for (address, value) in operation.stores() {
            let Value::Frame(offset) = operation.known.value(address) else { continue };
            let is_save = match operation.known.value(value) {
                Value::ReturnAddress => {
                    let is_reloaded = !is_pushed && !stack.escapes && stack.loaded.contains(&offset);
                    !walks_frames && (is_reloaded || link_saves.contains(&offset))
                }
                Value::Entry(slot) if slot == abi.frame_pointer && walks_frames => false,
                Value::Entry(slot) => {
                    restored.contains(slot)
                        && (stack.loaded.contains(&offset) || !function.summary.returns)
                        && (slot == abi.frame_pointer || !stack.escaped.contains(&offset))
                }
                _ => false,
            };
            if is_save && value.ty.bits() == 64 && !operation.is_atomic() {
                saves.insert(offset);
            } else {
                others.push(offset..offset.saturating_add(i64::from(value.ty.bits() / 8)));
            }
        }
    }
    // Code that a function jumps to may use the slot again, once it has been popped.
    saves.retain(|&save| !others.iter().any(|other| other.start < save.saturating_add(8) && save < other.end));
    saves
}

/// Where the link register is saved, as opposed to copied into a variable that a pointer may reach.
fn link_saves(module: &Module, function: &Function) -> BTreeSet<i64> {
    let Some(link) = module.isa.abi.link_register else { return BTreeSet::new() };
    if !function.summary.returns {
        let first =
            function.operations().flat_map(Operation::known_stores).find(|(_, value)| *value == Value::ReturnAddress);
        return first.and_then(|(address, _)| address.offset()).into_iter().collect();
    }
    let restore = |operation: &Operation| {
        let load = operation.set_to(link).filter(|value| value.op == Op::Load)?;
        operation.known.value(&load.args[0]).offset()
    };
    function.operations().filter_map(restore).collect()
}
