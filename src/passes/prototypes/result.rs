//! The result of a global function.

use super::scalars::{EXTENDED, ORDER, Obstacle, STRUCT, VECTORS, integer, is_width_open};
use crate::headers::{Aggregate, Prototype, Type};
use crate::inferred::Guess;
use crate::ir::{Demand, Export, Function, FunctionId, Module, Need, Terminator, Value};
use crate::isa::{Class, Slot, SlotSet};
use crate::passes::analysis::kinds::Sign::*;
use crate::passes::analysis::kinds::{Holder, Kinds};

pub fn add(module: &Module, kinds: &Kinds, id: FunctionId, mut export: Export) -> Result<Export, Obstacle> {
    let (abi, function) = (&module.isa.abi, &module.functions[id]);
    if function.returns_extended {
        return Err(EXTENDED);
    }
    let results = result_registers(module, function);
    let scalar = |(slot, need): (Slot, Need)| {
        let signs = kinds.signs(&Holder::Result(id, slot));
        match module.isa.register(slot).class {
            Class::Float if abi.widened_floats => Err(ORDER),
            Class::Float => {
                let is_boxed_single = abi.boxed_floats && signs.has(Single) && !signs.has(Double);
                let is_single = is_boxed_single || function.results.likely.get(slot).unwrap_or(need).bits <= 32;
                (!function.results.is_vector)
                    .then_some(Type::Float { bits: if is_single { 32 } else { 64 } })
                    .ok_or(VECTORS)
            }
            _ if need.bits == 8 => Ok(Type::Integer { bits: 8, signed: !function.results.is_truth }),
            _ => Ok(integer(need.bits.max(32), signs)),
        }
    };
    let in_order =
        abi.integer_results.iter().chain(&abi.float_results).filter_map(|&slot| Some((slot, results.get(slot)?)));
    let mut scalars = in_order.map(scalar).collect::<Result<Vec<Type>, Obstacle>>()?;
    let guess = match &scalars[..] {
        [] => function.results.may_be_nonvoid.then_some(Guess::Void),
        [Type::Integer { bits: 8, signed: true }] => Some(Guess::Char),
        [Type::Pointer] => echoes(module, function).then_some(Guess::Echo),
        [Type::Float { bits }] => {
            is_width_open(abi, *bits, kinds.signs(&Holder::Result(id, abi.float_results[0]))).then_some(Guess::Double)
        }
        [_] => None,
        _ => Some(Guess::Struct),
    };
    export.guesses.extend(guess);
    export.guesses.dedup();
    export.prototype.result =
        if scalars.len() > 1 { Some(Type::Aggregate(Aggregate::of(&scalars))) } else { scalars.pop() };
    let placed = module.signature_of(&Prototype { parameters: Vec::new(), result: export.prototype.result.clone() });
    if placed.outputs.slots() == results.slots() { Ok(export) } else { Err(STRUCT) }
}

/// What its own code shows, and what its callers use. A spare register counts only if there is nothing else.
fn result_registers(module: &Module, function: &Function) -> Demand {
    let (abi, outputs) = (&module.isa.abi, function.signature.outputs);
    let likely = function.results.likely.only(outputs.slots());
    let used =
        function.wanted.only(function.wanted.firm() & abi.results & (function.results.possible | likely.slots()));
    let spare = function.wanted.only(function.results.possible & SlotSet::of(abi.integer_results[0]));
    if (likely | used).slots().is_empty() { spare } else { likely | used }
}

/// Whether it hands back its first argument, on an ABI that does so for a struct that is returned through it.
fn echoes(module: &Module, function: &Function) -> bool {
    let abi = &module.isa.abi;
    let (argument, result) = (abi.integer_arguments[0], abi.integer_results[0]);
    let mut returns =
        function.blocks.values().filter(|block| matches!(block.terminator, Terminator::Return { .. })).peekable();
    argument != result
        && returns.peek().is_some()
        && returns.all(|block| block.known.get(result) == Value::Entry(argument))
}
