//! The parameters of a global function.

use super::scalars::{ORDER, Obstacle, STRUCT, VARIADIC, VECTORS, float, integer, is_width_open};
use crate::headers::Type;
use crate::inferred::Guess;
use crate::ir::{BlockId, Export, Function, FunctionId, Module, Need, Value};
use crate::isa::{Slot, SlotSet, up_to_last};
use crate::passes::analysis::kinds::Sign::*;
use crate::passes::analysis::kinds::{Holder, Kinds, Signs};

/// More than this many words on the stack are a struct.
const MOST_STACK_WORDS: i64 = 32;

/// With no result yet.
pub fn infer(module: &Module, kinds: &Kinds, id: FunctionId) -> Result<Export, Obstacle> {
    let (abi, function, mut export) = (&module.isa.abi, &module.functions[id], Export::default());
    check_convention(module, function)?;
    let inputs = function.signature.inputs.only(function.signature.inputs.firm());
    let (words, floats) = (stack_words(module, function)?, up_to_last(&abi.float_arguments, inputs.slots()));
    let integers =
        if words.is_empty() { up_to_last(&abi.integer_arguments, inputs.slots()) } else { &abi.integer_arguments };
    let signs = |slot: Slot| kinds.signs(&Holder::Start(id, BlockId::ENTRY, slot));
    let in_registers = integers.iter().map(|&slot| (inputs.get(slot).map(|need| need.bits), signs(slot)));
    let on_stack = words.into_iter().map(|(offset, bits)| (bits, kinds.signs(&Holder::Stack(id, offset))));
    for (index, (bits, signs)) in in_registers.chain(on_stack).enumerate() {
        let (ty, guess) = bits.map_or((Type::Pointer, None), |bits| integer_parameter(module, index, bits, signs));
        export.prototype.parameters.push(ty);
        export.guesses.extend(guess);
    }
    for &slot in floats {
        let need = inputs.get(slot).unwrap_or(Need::bits(64));
        export.prototype.parameters.push(float(abi, need, signs(slot)).ok_or(VECTORS)?);
        export.guesses.extend(
            (inputs.get(slot).is_some() && is_width_open(abi, need.bits, signs(slot))).then_some(Guess::Double),
        );
    }
    // One float more would be in an integer register.
    let may_spill_over =
        abi.floats_in_integer_registers && floats.len() == abi.float_arguments.len() && !integers.is_empty();
    if may_spill_over || (abi.floats_skip_integer_registers && !floats.is_empty()) { Err(ORDER) } else { Ok(export) }
}

fn check_convention(module: &Module, function: &Function) -> Result<(), Obstacle> {
    let abi = &module.isa.abi;
    let (firm, usual) =
        (function.signature.inputs.firm(), abi.listed_arguments() | SlotSet::of(abi.return_address_slot()));
    let result_address = abi.result_address.and_then(|slot| function.signature.inputs.get(slot));
    // A compiler reads other registers only for bits that make no difference.
    let is_unusual = !module.is_compiled(function) && !(firm - usual - abi.preserved).is_empty();
    match () {
        () if !function.faults.is_empty() => Err("it was refused"),
        () if !module.externals.may_define(&function.name) => Err("a port cannot define that name"),
        () if result_address.is_some_and(|need| need.is_firm && need.bits == 64) => Err(STRUCT),
        () if is_unusual || function.odd_link.is_some() => Err("it reads a register that C does not pass"),
        () if function.counts_floats || addresses_arguments(module, function) => Err(VARIADIC),
        () => Ok(()),
    }
}

/// The end of an array may lie where the arguments start, unless the return address is in the way.
fn addresses_arguments(module: &Module, function: &Function) -> bool {
    let (abi, stack) = (&module.isa.abi, &function.stack);
    let starts_list = |(to, value): (Value, Value)| to.is_in_frame() && value.offset() >= Some(abi.arguments_offset);
    let is_indexed = abi.return_address_bytes > 0 && stack.escaped.range(abi.arguments_offset..).next().is_some();
    let mut stores = function.operations().flat_map(|operation| operation.known_stores());
    stack.is_open && (is_indexed || stores.any(starts_list) || function.saves_all_arguments(abi))
}

/// The offset of each, and how many bits of it are read.
fn stack_words(module: &Module, function: &Function) -> Result<Vec<(i64, Option<u32>)>, Obstacle> {
    let (abi, start) = (&module.isa.abi, module.isa.abi.arguments_offset);
    let n_words = (function.stack.highest.max(start) - start + 7) / 8;
    if n_words == 0 {
        return Ok(Vec::new());
    }
    let inputs = function.signature.inputs;
    let takes_last = |list: &[Slot]| list.iter().rev().take(2).any(|&slot| inputs.get(slot).is_some());
    if n_words > MOST_STACK_WORDS || !takes_last(&abi.integer_arguments) {
        return Err(VARIADIC);
    }
    if abi.float_arguments.last().is_some_and(|&slot| inputs.firm().contains(slot)) {
        return Err(ORDER);
    }
    let mut words: Vec<(i64, Option<u32>)> = (0..n_words).map(|index| (start + 8 * index, None)).collect();
    for operation in function.operations() {
        for load in operation.loads() {
            let Some(offset) = operation.known.value(&load.args[0]).offset().filter(|&found| found >= start) else {
                continue;
            };
            if load.ty.float || offset % 8 != 0 {
                return Err(VARIADIC);
            }
            let read = words.iter_mut().skip((offset - start) as usize / 8).take(load.ty.bits().div_ceil(64) as usize);
            read.for_each(|(_, bits)| *bits = (*bits).max(Some(load.ty.bits().min(64))));
        }
    }
    Ok(words)
}

fn integer_parameter(module: &Module, index: usize, bits: u32, signs: Signs) -> (Type, Option<Guess>) {
    let abi = &module.isa.abi;
    match integer(bits, signs) {
        Type::Pointer if signs.has(Called) && module.pointers.may_be_inferred && !module.pointers.passes_unusually => {
            (Type::Callback(Box::default()), Some(Guess::Callback(index)))
        }
        ty if bits <= 32 || signs.has(Pointer) || !abi.extended_words || signs.has(Long) => (ty, None),
        _ if signs.has(Int) && !abi.unsigned_words => (Type::INT, Some(Guess::Int(index))),
        // What is only handed on is right for a caller of either kind.
        ty => (ty, (signs.has(Reckoned) || signs.has(Integer)).then_some(Guess::Long(index))),
    }
}
