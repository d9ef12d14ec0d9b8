//! Finds which argument registers hold anything at each call, and with that what each import takes.
//!
//! A variadic function, or one that is called through a pointer, might read any of them. Taken at its word, that would
//! have every function on the way there take them all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rayon::prelude::*;

use super::analysis::contents::Content::*;
use super::analysis::contents::{Contents, Follow};
use super::analysis::forward::Forward;
use super::analysis::idle::{Idle, Outside};
use crate::inferred::Doubt;
use crate::ir::{Block, BlockId, Callee, FunctionId, Import, Module, Need};
use crate::isa::{Abi, Slot, SlotSet, up_to_last};
use crate::program::Address;

pub fn run(module: &mut Module) {
    let by_pointer = returned_by_pointers(module);
    let ids = Vec::from_iter(module.functions.keys());
    let callers: Vec<Caller> = ids.into_par_iter().map(|id| Caller::of(module, id, by_pointer)).collect();
    let callers: PrimaryMap<FunctionId, Caller> = callers.into();
    let entries = Entries::settle(module, &callers);

    let mut by_import = BTreeMap::<Arc<str>, Vec<(FunctionId, &Site, Held)>>::new();
    for (id, caller) in &callers {
        for site in &caller.sites {
            let held = site.held(entries[id]);
            if let Callee::Library(name) = &site.callee
                && module.externals.is_unknown(name)
            {
                by_import.entry(name.clone()).or_default().push((id, site, held));
            }
            let unset = module.isa.abi.listed_arguments() - held.anything;
            module.functions[id].blocks[site.block].terminator.call_mut().expect("a site is a call").unset = unset;
        }
    }
    let uncommon = module.isa.abi.arguments - module.common_arguments();
    let sites = callers.iter().flat_map(|(id, caller)| caller.sites.iter().map(move |site| (id, site)));
    module.pointers.passes_unusually = sites.filter(|(_, site)| site.callee == Callee::Pointer).any(|(id, site)| {
        !(site.contents[Meant] & uncommon).is_empty() || fills_stack(&module.functions[id].blocks[site.block])
    });
    module.imports = by_import.into_iter().map(|(name, sites)| (name, import(module, &sites))).collect();
}

fn returned_by_pointers(module: &Module) -> SlotSet {
    let given = |callee: &Callee| match callee {
        Callee::Lifted(id) => module.functions[*id].results.possible,
        _ => module.signature(callee).outputs.slots(),
    };
    module.pointers.targets.iter().map(given).fold(module.pointers.native_results.slots(), |a, b| a | b)
}

/// The argument registers that hold something.
#[derive(Clone, Copy, Default, PartialEq)]
struct Held {
    anything: SlotSet,
    /// What lifted code has a hand in, as opposed to what passes untouched from one native function to another.
    seen: SlotSet,
    /// What was put there for nothing but to be passed.
    meant: SlotSet,
}

impl Held {
    fn all(slots: SlotSet) -> Held {
        Held { anything: slots, seen: slots, meant: SlotSet::EMPTY }
    }

    fn or(self, other: Held) -> Held {
        Held { anything: self.anything | other.anything, seen: self.seen | other.seen, meant: self.meant | other.meant }
    }
}

struct Caller {
    sites: Vec<Site>,
    used_on_entry: SlotSet,
}

struct Site {
    block: BlockId,
    callee: Callee,
    contents: Contents,
    /// Whether a compiler wrote it, so that the contents are all that the callee can count on.
    follows_abi: bool,
}

impl Caller {
    fn of(module: &Module, id: FunctionId, by_pointer: SlotSet) -> Caller {
        let (function, program) = (&module.functions[id], module.program);
        let idle = &Idle::of(module, function, Outside { returned: module.isa.abi.results, passed: SlotSet::EMPTY });
        let exits = Follow { module, idle, by_pointer }.at_exits(function, Contents::on_entry(module));
        let site = |(id, block): (BlockId, &Block)| {
            let follows_abi = module.is_compiled(function) && program.is_compiled_at(block.exit.start);
            let callee = block.terminator.call()?.callee.clone();
            Some(Site { block: id, callee, contents: exits[id], follows_abi: follows_abi && function.is_whole() })
        };
        Caller { sites: function.blocks.iter().filter_map(site).collect(), used_on_entry: idle.used_on_entry }
    }
}

impl Site {
    fn held(&self, on_entry: Held) -> Held {
        let (contents, untouched) = (&self.contents, self.contents[Entry]);
        let seen = contents.filled() | (untouched & on_entry.seen);
        let doubtful = if self.follows_abi { untouched & on_entry.anything } else { untouched | contents[Junk] };
        Held {
            anything: seen | contents[Unseen] | doubtful,
            seen,
            meant: contents[Meant] | (untouched & on_entry.meant),
        }
    }
}

/// Works out what each function is given.
struct Entries<'a> {
    module: &'a Module<'a>,
    callers: &'a PrimaryMap<FunctionId, Caller>,
    sites: BTreeMap<&'a Callee, Vec<(FunctionId, &'a Site)>>,
    given: SecondaryMap<FunctionId, Held>,
}

impl<'a> Entries<'a> {
    fn settle(module: &'a Module, callers: &'a PrimaryMap<FunctionId, Caller>) -> SecondaryMap<FunctionId, Held> {
        let mut entries = Entries { module, callers, sites: BTreeMap::new(), given: SecondaryMap::new() };
        for (id, caller) in callers {
            caller.sites.iter().for_each(|site| entries.sites.entry(&site.callee).or_default().push((id, site)));
        }
        // The first round gathers all that any caller may give. The second takes out what some caller does not.
        entries.repeat(|entries, id, by_pointer| {
            let by_name = entries.at_sites(Callee::Lifted(id)).map(|(_, held)| held);
            by_name.fold(entries.by_native_code(id).or(by_pointer), Held::or)
        });
        entries.repeat(|entries, id, by_pointer| {
            let (given, stack) = (entries.given[id], &module.functions[id].stack);
            let bounds = entries.at_sites(Callee::Lifted(id)).filter(|(site, _)| site.follows_abi && !stack.is_open);
            let is_named = entries.sites.contains_key(&Callee::Lifted(id));
            let most = if is_named { given.anything } else { entries.by_native_code(id).or(by_pointer).anything };
            let everywhere = bounds.fold(most, |all, (_, held)| all & held.anything);
            let anything = given.anything & with_unset_fields(&module.isa.abi, given.meant | everywhere);
            Held { anything, seen: given.seen & anything, meant: given.meant }
        });
        entries.given
    }

    /// `step` is also told what calls through pointers give the function.
    fn repeat(&mut self, step: impl Fn(&Self, FunctionId, Held) -> Held) {
        let (targets, mut last) = (&self.module.pointers.targets, None);
        let mut stale: BTreeSet<FunctionId> = self.callers.keys().collect();
        loop {
            let by_pointer = self.at_sites(Callee::Pointer).fold(Held::default(), |all, (_, held)| all.or(held));
            if last.replace(by_pointer) == Some(by_pointer) {
                return;
            }
            stale.extend(targets.iter().filter_map(Callee::lifted));
            while let Some(id) = stale.pop_first() {
                // Each of those calls is meant for only some of the functions.
                let is_target = targets.contains(&Callee::Lifted(id));
                let new = step(self, id, Held::all(if is_target { by_pointer.anything } else { SlotSet::EMPTY }));
                if std::mem::replace(&mut self.given[id], new) != new {
                    stale.extend(self.callers[id].sites.iter().filter_map(|site| site.callee.lifted()));
                }
            }
        }
    }

    fn at_sites(&self, callee: Callee) -> impl Iterator<Item = (&Site, Held)> {
        self.sites.get(&callee).into_iter().flatten().map(|&(caller, site)| (site, site.held(self.given[caller])))
    }

    fn by_native_code(&self, id: FunctionId) -> Held {
        let (module, abi) = (self.module, &self.module.isa.abi);
        let declared = module.declared_exports(id).map(|(_, prototype)| module.signature_of(prototype).inputs.slots());
        let mut known = declared.fold(SlotSet::EMPTY, |a, b| a | b);
        if module.pointers.targets.contains(&Callee::Lifted(id)) {
            known |= module.pointers.native_arguments;
        }
        if !module.is_open_to_native_callers(id) {
            return Held::all(known);
        }
        let lists = [&abi.integer_arguments, &abi.float_arguments];
        let parameters = lists.into_iter().flat_map(|list| up_to_last(list, self.callers[id].used_on_entry));
        Held { anything: abi.listed_arguments(), ..Held::all(known | parameters.copied().collect()) }
    }
}

/// A caller need not set every field of a struct. So all before the last of `slots` may be parameters, and so may the next.
fn with_unset_fields(abi: &Abi, slots: SlotSet) -> SlotSet {
    let lists = [&abi.integer_arguments, &abi.float_arguments];
    lists.into_iter().flat_map(|list| list.iter().take(up_to_last(list, slots).len() + 1)).copied().collect()
}

/// `sites` are all the calls to it.
fn import(module: &Module, sites: &[(FunctionId, &Site, Held)]) -> Import {
    let abi = &module.isa.abi;
    let block = |&(caller, site, _): &(FunctionId, &Site, Held)| &module.functions[caller].blocks[site.block];
    let meant = sites.iter().fold(SlotSet::EMPTY, |all, (_, site, held)| all | held.meant | site.contents[Meant]);
    let at_all = sites.iter().fold(module.isa.slots(), |all, (.., held)| all & held.anything);
    let is_counted = abi.float_count.is_some_and(|count| meant.contains(count));
    let is_variadic = is_counted
        || !((meant & abi.listed_arguments()) - at_all).is_empty()
        || sites.iter().map(block).any(|block| passes_format(module, block));

    let shown = |list: &[Slot], held: &Held| {
        let may_be_passed = if is_variadic { held.seen } else { held.seen & at_all };
        let n_meant = up_to_last(list, meant & if is_variadic { held.meant } else { meant }).len();
        let n_more = list[n_meant..].iter().take_while(|&&slot| may_be_passed.contains(slot)).count();
        SlotSet::from_iter(list[..n_meant + n_more].iter().copied())
    };
    let mut import = Import::default();
    for found @ (_, site, held) in sites {
        let counted = abi.float_count.filter(|_| is_counted).and_then(|count| block(found).known.get(count).constant());
        let floats = match counted {
            Some(count) => abi.float_arguments.iter().take(usize::from(count as u8)).copied().collect(),
            None => shown(&abi.float_arguments, held),
        };
        for slot in (shown(&abi.integer_arguments, held) | floats).iter() {
            let is_narrow = (site.contents[Narrow]
                - site.contents[Wide]
                - site.contents[Vector]
                - site.contents[Open]
                - site.contents[Entry])
                .contains(slot)
                && !abi.widened_floats;
            let is_junk = !held.anything.contains(slot);
            import.signature.inputs.add(slot, Need::bits(if is_narrow || is_junk { 32 } else { 64 }));
            let may_be_negative = block(found).known.get(slot).constant().is_none_or(|number| number >> 31 != 0);
            if is_narrow && may_be_negative && !floats.contains(slot) && !abi.extended_words {
                import.doubts.insert(Doubt::Argument);
            }
        }
        if !(floats & meant).is_empty() && (is_counted || abi.float_count.is_none()) && !abi.floats_in_integer_registers
        {
            import.doubts.insert(Doubt::VariadicFloats);
        }
        let has_vector = !(site.contents[Vector] & floats & meant).is_empty();
        if fills_stack(block(found)) || has_vector || abi.result_address.is_some_and(|slot| meant.contains(slot)) {
            import.doubts.insert(Doubt::Struct);
        }
    }
    if is_variadic && abi.floats_in_integer_registers {
        import.doubts.insert(Doubt::VariadicFloats);
    }
    import
}

fn fills_stack(block: &Block) -> bool {
    block.terminator.call().is_some_and(|call| call.fills_stack)
}

fn passes_format(module: &Module, block: &Block) -> bool {
    let places = module.isa.abi.integer_arguments.iter().filter_map(|&slot| block.known.get(slot).place());
    places
        .map(|place| module.program.constant_bytes(&Address::Defined(place)))
        .any(|bytes| std::ffi::CStr::from_bytes_until_nul(bytes).is_ok_and(|text| text.to_bytes().contains(&b'%')))
}
