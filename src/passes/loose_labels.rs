//! Finds the sections of code that a function pointer may lead into by mistake. A label's address lies in a copy of
//! its section, which cannot be run, so calls through pointers must test for one. A linked file looks up every pointer.

use std::collections::BTreeSet;

use crate::headers::Concurrency;
use crate::ir::{Callee, Function, Module, Terminator};
use crate::program::{Address, Place, SectionId};

pub fn run(module: &mut Module) {
    if module.program.is_linked() {
        return;
    }
    let sections: BTreeSet<SectionId> = with_labels(module).chain(returned_to_by_hand(module)).collect();
    let installs_handlers = |symbol: &str| module.externals.concurrency(symbol) == Concurrency::Signals;
    module.pointers.guards_handlers =
        !sections.is_empty() && module.crossing_symbols().into_iter().any(installs_handlers);
    module.change_each(|function| guard_calls(function, &sections));
    module.pointers.loose_labels = sections;
}

/// A jump that has matched none of its function's labels may be meant for one that nothing shows.
fn guard_calls(function: &mut Function, sections: &BTreeSet<SectionId>) {
    let labels = function.blocks.values().flat_map(|block| match &block.terminator {
        Terminator::Dispatch { labels, .. } => &labels[..],
        _ => &[],
    });
    let own: BTreeSet<SectionId> = labels.map(|&label| function.blocks[label].start.section).collect();
    for block in function.blocks.values_mut() {
        match &mut block.terminator {
            Terminator::Call { call, .. } if call.callee == Callee::Pointer => call.loose_labels = sections.clone(),
            Terminator::TailCall(call) if call.callee == Callee::Pointer => call.loose_labels = sections | &own,
            _ => {}
        }
    }
}

/// Those in which the program has the address of a label that might have been meant for a function.
fn with_labels(module: &Module) -> impl Iterator<Item = SectionId> {
    let (program, is_untyped) = (module.program, module.program.untyped_test());
    let differences =
        program.pointers().filter(|(_, pointer)| pointer.minus.is_some()).map(|(_, pointer)| &pointer.plus);
    let labels = module.named_addresses().map(Address::referent).filter(|found| module.callee_at(found).is_none());
    let places = labels.chain(differences).filter_map(Address::place);
    let may_be_function = move |place: Place| is_untyped(place) || !program.is_compiled_at(place);
    places.filter(move |&place| program.is_code(place) && may_be_function(place)).map(|place| place.section)
}

/// Hand-written code that keeps its return address may jump there later, as if to a label.
fn returned_to_by_hand(module: &Module) -> impl Iterator<Item = SectionId> {
    let slot = module.isa.abi.return_address_slot();
    let keeps = |function: &Function| !module.is_compiled(function) && function.signature.inputs.get(slot).is_some();
    let is_kept = module.functions.values().any(keeps);
    module.functions.values().filter(move |_| is_kept).map(|function| function.entry.section)
}
