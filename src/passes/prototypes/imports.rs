//! The prototype of an import, from the registers that its calls pass and take back.

use std::sync::Arc;

use super::scalars::{float, integer};
use crate::inferred::Doubt;
use crate::ir::{Import, Module, Need};
use crate::isa::{Slot, SlotSet};
use crate::passes::analysis::kinds::Sign::*;
use crate::passes::analysis::kinds::{Holder, Kinds};

pub fn settle(module: &Module, kinds: &Kinds, name: &Arc<str>, import: &Import) -> Import {
    let (abi, mut import) = (&module.isa.abi, import.clone());
    let (inputs, outputs) = (import.signature.inputs.only(import.signature.inputs.firm()), import.signature.outputs);
    let taken = |list: &[Slot]| Vec::from_iter(list.iter().filter_map(|&slot| Some((slot, inputs.get(slot)?))));
    let signs = |slot: Slot| kinds.signs(&Holder::ImportArgument(name.clone(), slot));
    let scalar =
        |need: Need, signs| float(abi, Need { bits: need.bits.min(64), ..need }, signs).expect("it is no vector");
    let integers = taken(&abi.integer_arguments).into_iter().map(|(slot, need)| integer(need.bits, signs(slot)));
    let floats = taken(&abi.float_arguments).into_iter().map(|(slot, need)| scalar(need, signs(slot)));
    import.prototype.parameters = integers.chain(floats).collect();

    let (first_integer, first_float) = (abi.integer_results[0], abi.float_results[0]);
    let signs = |slot: Slot| kinds.signs(&Holder::ImportResult(name.clone(), slot));
    import.prototype.result = match (outputs.get(first_integer), outputs.get(first_float)) {
        (_, Some(need)) if need.is_firm => Some(scalar(need, signs(first_float))),
        (need, _) => need.map(|need| integer(need.bits.max(32), signs(first_integer))),
    };
    if outputs.firm().len() > 1
        || !(outputs.firm() - abi.first_results()).is_empty()
        || abi.widened_floats
            && !((inputs.slots() | outputs.firm()) & SlotSet::from_iter(abi.float_arguments.iter().copied())).is_empty()
    {
        import.doubts.insert(Doubt::Struct);
    }
    let is_extended = outputs.get(first_integer).is_some_and(|need| need.is_firm && need.bits > 8);
    if abi.extended_words && is_extended && !signs(first_integer).has(Pointer) {
        import.doubts.insert(Doubt::Result);
    }
    import
}
