//! What an import takes, by the calls to it.
//!
//! A register is a firm input, and so a parameter, if a call sets it for nothing else, or if every call has a value
//! there. Any other that may hold an argument is a spare one, and travels unnamed.

use std::collections::BTreeSet;
use std::ffi::CStr;

use super::sites::{Held, Site};
use crate::inferred::Doubt;
use crate::ir::{Block, Demand, Import, Module, Need};
use crate::isa::{Class, Slot, SlotSet, up_to_last};
use crate::passes::analysis::contents::Content::*;
use crate::program::Address;

pub struct ImportCall<'a> {
    pub block: &'a Block,
    pub site: &'a Site,
    pub held: Held,
    /// Those of its caller.
    pub parameters: SlotSet,
}

impl ImportCall<'_> {
    /// The registers that hold one of the caller's own values, whichever way it came.
    fn values(&self) -> SlotSet {
        let contents = &self.site.contents;
        let doubtful = contents[Junk] | contents[Unseen] | (contents[Entry] - self.parameters);
        (contents.filled() | contents[Entry]) - doubtful
    }

    fn narrow(&self) -> SlotSet {
        [Wide, Vector, Open, Entry]
            .into_iter()
            .fold(self.site.contents[Narrow], |rest, other| rest - self.site.contents[other])
    }

    fn passes_format(&self, module: &Module) -> bool {
        let places = module.isa.abi.integer_arguments.iter().filter_map(|&slot| self.block.known.get(slot).place());
        let mut texts = places.filter_map(|place| {
            CStr::from_bytes_until_nul(module.program.constant_bytes(&Address::Defined(place))).ok()
        });
        texts.any(|text| text.to_bytes().contains(&b'%'))
    }
}

pub fn import(module: &Module, calls: &[ImportCall]) -> Import {
    let (abi, mut import) = (&module.isa.abi, Import::default());
    let meant = at_any(calls, |call| call.site.contents[Meant]);
    let is_counted = abi.float_count.is_some_and(|count| meant.contains(count));
    let is_variadic = is_counted || calls.iter().any(|call| call.passes_format(module));

    let shown = meant
        | (at_any(calls, |call| call.held.meant)
            & at_all(calls, |call| call.held.anything)
            & at_any(calls, |call| call.parameters));
    let (values, seen) = (at_all(calls, |call| call.values()), at_any(calls, |call| call.held.seen));
    // A pointer's result, or what a callee leaves, may as well be no float at all.
    let floats = run(&abi.float_arguments, shown, values - at_any(calls, |call| call.site.contents[Open]));
    let named = run(&abi.integer_arguments, shown, values) | floats;
    for slot in named.iter() {
        let is_wide = |call: &ImportCall| call.held.anything.contains(slot) && !call.narrow().contains(slot);
        import
            .signature
            .inputs
            .add(slot, Need::bits(if calls.iter().any(is_wide) || abi.widened_floats { 64 } else { 32 }));
    }
    let most = if is_variadic { module.isa.slots() } else { at_all(calls, |call| call.held.anything) };
    let possible = run(&abi.integer_arguments, named, most) | run(&abi.float_arguments, named, most);
    import.signature.inputs |= Demand::of((possible & seen) - named, Need::SPARE_WORD);
    import.doubts = doubts(module, calls, named, is_counted, is_variadic);
    import
}

/// `is_counted` if its calls say how many floats they pass.
fn doubts(
    module: &Module,
    calls: &[ImportCall],
    named: SlotSet,
    is_counted: bool,
    is_variadic: bool,
) -> BTreeSet<Doubt> {
    let (abi, meant) = (&module.isa.abi, at_any(calls, |call| call.site.contents[Meant]));
    let floats = named & module.isa.slots_of(Class::Float);
    let has_width = at_any(calls, |call| {
        [Narrow, Wide, Open, Entry].into_iter().fold(SlotSet::EMPTY, |all, width| all | call.site.contents[width])
    });
    let may_pass_floats = match abi.float_count {
        Some(count) => is_counted && calls.iter().any(|call| call.block.known.get(count).constant() != Some(0)),
        None if abi.floats_in_integer_registers => is_variadic,
        None => {
            !floats.is_empty()
                || (is_variadic && at_any(calls, |call| call.site.contents[Unseen]).contains(abi.float_results[0]))
        }
    };
    let may_be_negative = |call: &ImportCall| {
        let is_small = |slot: &Slot| call.block.known.get(*slot).constant().is_some_and(|number| number >> 31 == 0);
        ((call.narrow() & named) - floats).iter().any(|slot| !is_small(&slot))
    };
    let fills_stack = |call: &ImportCall| call.block.terminator.call().is_some_and(|call| call.fills_stack);
    let doubts = [
        (Doubt::Argument, !abi.extended_words && calls.iter().any(may_be_negative)),
        (Doubt::Struct, calls.iter().any(fills_stack)),
        (Doubt::Struct, !(at_any(calls, |call| call.site.contents[Vector]) & floats & meant).is_empty()),
        (Doubt::Struct, abi.result_address.is_some_and(|slot| meant.contains(slot))),
        (Doubt::Float, !abi.boxed_floats && !(floats - has_width).is_empty()),
        (Doubt::VariadicFloats, may_pass_floats),
    ];
    doubts.into_iter().filter_map(|(doubt, holds)| holds.then_some(doubt)).collect()
}

fn at_any(calls: &[ImportCall], of: impl Fn(&ImportCall) -> SlotSet) -> SlotSet {
    calls.iter().fold(SlotSet::EMPTY, |all, call| all | of(call))
}

fn at_all(calls: &[ImportCall], of: impl Fn(&ImportCall) -> SlotSet) -> SlotSet {
    calls.iter().map(of).reduce(|a, b| a & b).unwrap_or_default()
}

/// `list` up to the last of `least`, and on for as long as its registers are among `more`.
fn run(list: &[Slot], least: SlotSet, more: SlotSet) -> SlotSet {
    let first = up_to_last(list, least);
    first.iter().chain(list[first.len()..].iter().take_while(|&&slot| more.contains(slot))).copied().collect()
}
