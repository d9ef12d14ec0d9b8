//! Which lifted functions a typed one could take the place of, and how each is listed for the model.

use crate::headers::{Prototype, Type};
use crate::ir::{Callee, Demand, FunctionId, Module};
use crate::isa::Slot;
use crate::read::{Lister, Listing};

/// How many words of stack arguments a comparison supplies.
pub const STACK_WORDS: usize = 16;

/// The error says why no typed function could take its place.
pub fn listing(module: &Module, lister: &Lister, id: FunctionId) -> Result<Listing, &'static str> {
    let (function, most) = (&module.functions[id], module.isa.abi.arguments_offset + 8 * STACK_WORDS as i64);
    if !function.faults.is_empty() {
        return Err("it was refused");
    }
    if function.callees().any(|callee| *callee == Callee::Pointer) {
        return Err("it calls or jumps through a pointer");
    }
    let callees = module.callees_by_address(id);
    let has_many =
        |callee: &&Callee| prototype_of(module, callee).is_some_and(|found| found.parameters.len() > STACK_WORDS);
    if function.stack.is_open || function.stack.highest > most || callees.values().any(has_many) {
        return Err("it may take any number of arguments on the stack");
    }
    if function.signature.shared {
        return Err("it is in a cycle of tail calls");
    }
    let listing = lister.list(function.entry, |address| prototype_of(module, callees.get(address)?));
    listing.ok_or("it holds an instruction that cannot be read")
}

/// In scalars alone. A lifted function has only what its use of registers shows.
fn prototype_of(module: &Module, callee: &Callee) -> Option<Prototype> {
    let declared = match callee {
        Callee::Library(name) => &module.externals.function(name).ok()?.prototype,
        Callee::Formatted(call) => &call.prototype,
        _ => {
            let (abi, signature) = (&module.isa.abi, module.signature(callee));
            let parameters = [
                scalars(signature.inputs, &abi.integer_arguments, false),
                scalars(signature.inputs, &abi.float_arguments, true),
            ];
            // A second result may be there only because nothing says what the callee returns.
            let is_wanted =
                |slot| matches!(*callee, Callee::Lifted(index) if module.functions[index].wanted.get(slot).is_some());
            let n_integers = 1 + usize::from(abi.integer_results.get(1).copied().is_some_and(is_wanted));
            let result = match &scalars(signature.outputs, &abi.integer_results[..n_integers], false)[..] {
                [] => scalars(signature.outputs, &abi.float_results[..1], true).pop(),
                [first, second] => Some(Type::Pair([first.clone(), second.clone()].into())),
                [only, ..] => Some(only.clone()),
            };
            return Some(Prototype { parameters: parameters.concat(), result });
        }
    };
    let scalar = |ty: &Type| match *ty {
        Type::Callback(_) | Type::Untyped => Some(Type::Pointer),
        Type::Char { signed } => Some(Type::Integer { bits: 8, signed }),
        Type::Integer { .. } | Type::Float { .. } | Type::Pointer | Type::Pair(_) => Some(ty.clone()),
        Type::VaList | Type::Arguments | Type::Aggregate(_) => None,
    };
    let result = declared.result.as_ref().map_or(Some(None), |ty| scalar(ty).map(Some))?;
    Some(Prototype { parameters: declared.parameters.iter().map(scalar).collect::<Option<_>>()?, result })
}

/// A type for each of `slots`, up to the last that is needed.
fn scalars(demand: Demand, slots: &[Slot], are_floats: bool) -> Vec<Type> {
    let count = slots.iter().rposition(|&slot| demand.get(slot).is_some()).map_or(0, |last| last + 1);
    let scalar = |&slot: &Slot| match demand.get(slot).map_or((64, false), |need| (need.bits.min(64), need.is_pointer))
    {
        (bits, _) if are_floats => Type::Float { bits: bits.max(32) },
        (64, true) => Type::Pointer,
        (bits, _) => Type::Integer { bits, signed: true },
    };
    slots[..count].iter().map(scalar).collect()
}
