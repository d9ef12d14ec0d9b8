//! Finds which argument registers hold anything at each call, and with that what each import takes.
//!
//! A variadic function, or one that is called through a pointer, might read any of them. Taken at its word, that would
//! have every function on the way there take them all.

mod entries;
mod imports;
mod sites;

use std::collections::BTreeMap;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use rayon::prelude::*;

use super::analysis::contents::Content::Meant;
use crate::ir::{Callee, FunctionId, Module};
use crate::isa::{Slot, SlotSet};
use entries::Entries;
use imports::{ImportCall, import};
use sites::Caller;

pub fn run(module: &mut Module) {
    let (by_pointer, ids) = (returned_by_pointers(module), Vec::from_iter(module.functions.keys()));
    let callers: Vec<Caller> = ids.into_par_iter().map(|id| Caller::of(module, id, by_pointer)).collect();
    let callers: PrimaryMap<FunctionId, Caller> = callers.into();
    let entries = &Entries::settle(module, &callers);
    let sites = || {
        callers.iter().flat_map(|(id, caller)| caller.sites.iter().map(move |site| (id, site, site.held(entries[id]))))
    };

    let mut by_import = BTreeMap::<Arc<str>, Vec<ImportCall>>::new();
    for (id, site, held) in sites() {
        if let Callee::Library(name) = &site.callee
            && module.externals.is_unknown(name)
        {
            let (block, parameters) =
                (&module.functions[id].blocks[site.block], callers[id].parameters | entries[id].meant);
            by_import.entry(name.clone()).or_default().push(ImportCall { block, site, held, parameters });
        }
    }
    module.imports = by_import.into_iter().map(|(name, calls)| (name, import(module, &calls))).collect();

    let (listed, common) = (module.isa.abi.listed_arguments(), module.common_arguments());
    let is_linked = module.program.is_linked();
    let is_vector = |&slot: &Slot| module.isa.register(slot).bits > 64;
    let vectors: SlotSet = module.isa.abi.arguments.iter().filter(is_vector).collect();
    for (id, site, held) in sites() {
        let call = module.functions[id].blocks[site.block].terminator.call_mut().expect("a site is a call");
        let is_to_import = call.callee.library().is_some_and(|name| module.imports.contains_key(name));
        if call.callee == Callee::Pointer {
            let uncommon = (module.isa.abi.arguments - common) & site.contents[Meant];
            module.pointers.passes_unusually |=
                call.fills_stack || !(uncommon - SlotSet::from_iter(module.isa.abi.float_count)).is_empty();
            call.unnamed =
                if site.follows_abi && !is_linked { (held.anything - held.seen) & common } else { SlotSet::EMPTY };
        }
        let is_to_other_file = call.callee == Callee::Pointer && module.program.is_open();
        call.whole = if is_to_other_file { held.seen & vectors } else { SlotSet::EMPTY };
        let listed = if is_to_other_file { module.isa.abi.arguments } else { listed };
        call.unset = (listed - if is_to_import { held.seen } else { held.anything }) | call.unnamed;
    }
}

fn returned_by_pointers(module: &Module) -> SlotSet {
    let given = |callee: &Callee| match callee {
        Callee::Lifted(id) => module.functions[*id].results.possible,
        _ => module.signature(callee).outputs.slots(),
    };
    module.pointers.targets.iter().map(given).fold(SlotSet::EMPTY, |a, b| a | b)
}
