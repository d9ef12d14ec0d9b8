//! Refuses code that takes a function for a label: it reads or writes near a function's address, or measures from it.
//! A port moves each function away from the bytes around it, unless it is of a linked file.

use crate::effect::{Binary, Expr, Op};
use crate::ir::{Fault, Function, Module, Operation, Terminator};

const NO_LAYOUT: &str = "it reads or measures code from a function's address, which the port moves; \
    start from a label that is no function's";
const NO_PATCHING: &str = "it writes to code through a function's address, which is not supported";

pub fn run(module: &mut Module) {
    if module.program.is_linked() {
        return;
    }
    module.refuse(|module, function| {
        let is_choice = |end: &Terminator| matches!(end, Terminator::Switch { .. } | Terminator::Dispatch { .. });
        // An object does not say whether it meant a label at the function's start, to reach a case of its own jump.
        let may_mean_label = module.program.section_of(function.entry).lacks_labels
            && function.blocks.values().any(|block| is_choice(&block.terminator));
        let fault =
            |found: &Operation| Some(Fault::new(found.span.start, misuse(module, function, found, may_mean_label)?));
        function.operations().filter_map(fault).collect()
    });
}

fn misuse(module: &Module, function: &Function, operation: &Operation, may_mean_label: bool) -> Option<&'static str> {
    let program = module.program;
    let in_code = |expr: &Expr| operation.place(expr).filter(|&place| program.is_code(place));
    let entry = |expr: &Expr| in_code(expr).filter(|&place| module.function_at(place).is_some());
    let is_near_entry = |address: &Expr| {
        entry(address).is_some() || address.any(&|term| matches!(term.op, Op::Read(_)) && entry(term).is_some())
    };
    // A compiler may only be hashing a pointer.
    let is_measured = |expr: &Expr| {
        entry(expr).is_some_and(|entry| {
            !program.is_compiled_at(operation.span.start) || (entry == function.entry && may_mean_label)
        })
    };
    let reads_or_measures = |part: &Expr| match (part.op, &part.args[..]) {
        (Op::Load, [address]) => is_near_entry(address),
        (Op::Binary(Binary::Add), terms) => {
            terms.iter().any(|term| matches!(term.op, Op::Read(_)) && is_measured(term))
        }
        (Op::Binary(Binary::Sub), [a, b]) => {
            in_code(a).zip(in_code(b)).is_some_and(|(one, other)| one != other) && (is_measured(a) || is_measured(b))
        }
        _ => false,
    };
    // Anywhere else such a store faults, as it does in the port.
    let is_patch = |address: &Expr| {
        let is_writable = |part: &Expr| in_code(part).is_some_and(|place| program.is_writable_code(place));
        is_near_entry(address) && address.any(&is_writable)
    };
    if operation.stores().any(|(address, _)| is_patch(address)) {
        return Some(NO_PATCHING);
    }
    operation.effect.expressions().any(|expr| expr.any(&reads_or_measures)).then_some(NO_LAYOUT)
}
