//! Finds the functions that can be the C function that they are exported as, with no wrapper around them.
//!
//! Lifted callers then go through the prototype too, so it must carry every bit that they give or take back.

use crate::headers::{Prototype, Type};
use crate::ir::{Callee, Demand, Function, FunctionId, Module};
use crate::isa::{Class, SlotSet};

pub fn run(module: &mut Module) {
    let called = module.called_functions();
    module.find_and_apply(
        |module, id| can_be_native(module, id, called.contains(&id)),
        |function, is_native| function.is_native = is_native,
    );
}

fn can_be_native(module: &Module, id: FunctionId, is_called: bool) -> bool {
    let (function, exports) = (&module.functions[id], Vec::from_iter(module.exports_of(id)));
    let Some(&(name, prototype)) = exports.first() else { return false };
    let is_scalar = |ty: &Type| matches!(ty, Type::Integer { .. } | Type::Float { .. }) || ty.is_data_pointer();
    let needs_no_glue =
        |ty: &Type| is_scalar(ty) || matches!(ty, Type::Callback(inner) if inner.is_plain(&module.isa.abi));
    if name != function.name
        || function.signature.shared
        || !function.faults.is_empty()
        || !prototype.types().all(needs_no_glue)
    {
        return false;
    }
    let is_target = module.pointers.targets.contains(&Callee::Lifted(id));
    let wanted =
        if is_target || exports.len() > 1 { function.signature.outputs.slots() } else { function.wanted.slots() };
    // The boundary takes note of each function that crosses it, and of each pointer that may lead to one.
    let is_unwatched = |ty: &Type| {
        is_scalar(ty) && (!matches!(ty, Type::Untyped | Type::Sharing(_)) || module.pointers.watch.is_none())
    };
    (!is_called && exports.len() == 1)
        || (prototype.types().all(is_unwatched) && carries_all(module, function, prototype, wanted))
}

fn carries_all(module: &Module, function: &Function, prototype: &Prototype, wanted: SlotSet) -> bool {
    let (abi, own, signature) = (&module.isa.abi, module.signature_of(prototype), function.signature);
    let is_compiled = module.is_compiled(function);
    let is_unsigned = |ty: &Type| matches!(ty, Type::Integer { bits: 32, signed: false });
    let keeps_words = !abi.unsigned_words || !prototype.types().any(is_unsigned);
    let carries = |given: Demand, needed: Demand| {
        needed.iter().all(|(slot, need)| {
            let register = module.isa.register(slot);
            // A compiler reads the rest of a boxed `float` only to keep the box.
            let is_boxed = register.class == Class::Float && abi.boxed_floats && is_compiled;
            let fits_half = (need.is_word && keeps_words) || is_boxed;
            given
                .get(slot)
                .is_some_and(|given| given.bits >= need.bits.min(register.bits) || (given.bits == 32 && fits_half))
        })
    };
    // A compiler pushes these only to align the stack, or to pop them again.
    let is_private =
        is_compiled && !module.process.scans_stack && !module.process.walks_frames && !function.has_landing();
    let others = abi.preserved | SlotSet::from_iter(abi.float_count);
    let pushed = if is_private { others - signature.inputs.firm() - signature.outputs.slots() } else { SlotSet::EMPTY };
    !signature.stack
        && carries(own.inputs, signature.inputs.without(pushed))
        && carries(own.outputs, signature.outputs.only(wanted))
}
