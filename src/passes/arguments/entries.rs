//! Works out what each function is given, from all the calls to it.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::sites::{Caller, Held, Site};
use crate::ir::{Callee, FunctionId, Module};
use crate::isa::SlotSet;

pub struct Entries<'a> {
    module: &'a Module<'a>,
    callers: &'a PrimaryMap<FunctionId, Caller>,
    sites: BTreeMap<&'a Callee, Vec<(FunctionId, &'a Site)>>,
    given: SecondaryMap<FunctionId, Held>,
}

impl<'a> Entries<'a> {
    pub fn settle(module: &'a Module, callers: &'a PrimaryMap<FunctionId, Caller>) -> SecondaryMap<FunctionId, Held> {
        let mut entries = Entries { module, callers, sites: BTreeMap::new(), given: SecondaryMap::new() };
        for (id, caller) in callers {
            caller.sites.iter().for_each(|site| entries.sites.entry(&site.callee).or_default().push((id, site)));
        }
        entries.gather();
        entries.given
    }

    /// A function may be given whatever any caller may give. Another caller need not set every field of a struct.
    fn gather(&mut self) {
        let (targets, mut last) = (&self.module.pointers.targets, None);
        let mut stale: BTreeSet<FunctionId> = self.callers.keys().collect();
        loop {
            let by_pointer = self.at_sites(Callee::Pointer).fold(SlotSet::EMPTY, |all, held| all | held.anything);
            if last.replace(by_pointer) == Some(by_pointer) {
                return;
            }
            stale.extend(targets.iter().filter_map(Callee::lifted));
            while let Some(id) = stale.pop_first() {
                // Each of those calls is meant for only some of the functions.
                let blindly = match targets.contains(&Callee::Lifted(id)) {
                    // The upper part of a vector waits in the registers' block, and need not be passed on.
                    true if self.module.program.is_open() => {
                        Held { anything: self.module.isa.abi.arguments, ..Held::default() }
                    }
                    true => Held::all(by_pointer),
                    false => Held::default(),
                };
                let new = self.at_sites(Callee::Lifted(id)).fold(self.by_native_code(id).or(blindly), Held::or);
                if std::mem::replace(&mut self.given[id], new) != new {
                    stale.extend(self.callers[id].sites.iter().filter_map(|site| site.callee.lifted()));
                }
            }
        }
    }

    fn at_sites(&self, callee: Callee) -> impl Iterator<Item = Held> {
        self.sites.get(&callee).into_iter().flatten().map(|&(caller, site)| site.held(self.given[caller]))
    }

    fn by_native_code(&self, id: FunctionId) -> Held {
        let (module, abi) = (self.module, &self.module.isa.abi);
        let declared = module.declared_exports(id).map(|(_, prototype)| module.signature_of(prototype).inputs.slots());
        let mut known = declared.fold(SlotSet::EMPTY, |a, b| a | b);
        if module.pointers.targets.contains(&Callee::Lifted(id)) && !module.program.is_open() {
            known |= module.pointers.native_arguments;
        }
        if !module.is_open_to_native_callers(id) {
            return Held::all(known);
        }
        Held { anything: abi.listed_arguments(), ..Held::all(known | self.callers[id].parameters) }
    }
}
