//! Follows a pointer round a function's blocks, and into its callees.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::link::{Holder, Holders, Link, below_spill, join};
use super::uses::Uses;
use super::view::{Found, Origin, View};
use crate::headers::{DeclaredFunction, Type};
use crate::ir::placement::Placement;
use crate::ir::{Block, BlockId, Call, Callee, Function, FunctionId, Module, State, Terminator};
use crate::isa::Slot;
use crate::program::SectionKind;

/// How many calls deep a pointer is followed.
const DEEPEST: usize = 64;
/// After so many visits, a function is given only the pointer itself, in one place at a time. The ways to it have no
/// bound, and the sets of places nearly none.
const MOST_VISITS: usize = 16;
/// Nor is it then followed into stack arguments past this offset.
const FURTHEST_ARGUMENT: i64 = 256;

/// Remembers what each function does with what it is given.
pub struct Follower<'a> {
    module: &'a Module<'a>,
    /// If not, any register may be an argument.
    has_signatures: bool,
    known: FxHashMap<(FunctionId, Holders), Uses>,
    visits: SecondaryMap<FunctionId, usize>,
    depth: usize,
}

impl<'a> Follower<'a> {
    pub fn new(module: &'a Module<'a>) -> Self {
        Follower { module, has_signatures: true, known: FxHashMap::default(), visits: SecondaryMap::new(), depth: 0 }
    }

    pub fn before_signatures(module: &'a Module<'a>) -> Self {
        Follower { has_signatures: false, ..Follower::new(module) }
    }

    /// What `function` does with the pointer that it gets in `slot`.
    pub fn argument(&mut self, function: FunctionId, slot: Slot) -> Uses {
        self.given(function, [(Holder::Register(slot), Link::At(0))].into())
    }

    /// The same for a pointer that lies `offset` bytes above the address in `slot`.
    pub fn field(&mut self, function: FunctionId, slot: Slot, offset: i64) -> Uses {
        self.given(function, [(Holder::Register(slot), Link::Below(offset))].into())
    }

    /// What `function` does with those addresses in its frame that `origin` picks.
    pub fn frame(&mut self, function: FunctionId, origin: Origin) -> Uses {
        self.run(function, Holders::new(), Some(origin))
    }

    fn given(&mut self, function: FunctionId, holders: Holders) -> Uses {
        let mut key = (function, holders);
        if self.visits[function] >= MOST_VISITS && !self.known.contains_key(&key) {
            key.1.retain(|_, link| link.direct().is_some());
            if key.1.keys().any(|&holder| holder > Holder::Spill(FURTHEST_ARGUMENT)) {
                return Uses { is_lost: true, ..Uses::default() };
            }
            if key.1.len() > 1 {
                return self.given_singly(function, key.1);
            }
        }
        if !self.known.contains_key(&key) {
            let lost = Uses { is_lost: key.1.values().any(|link| link.direct().is_some()), ..Uses::default() };
            if self.depth == DEEPEST {
                return lost;
            }
            // This is the answer that a recursive call gets.
            self.known.insert(key.clone(), lost);
            self.visits[function] += 1;
            self.depth += 1;
            let uses = self.run(function, key.1.clone(), None);
            self.depth -= 1;
            self.known.insert(key.clone(), uses);
        }
        self.known[&key].clone()
    }

    fn given_singly(&mut self, function: FunctionId, holders: Holders) -> Uses {
        let mut uses = Uses::default();
        for holder in holders {
            let some = self.given(function, [holder].into());
            uses.add(&some, 0);
            uses.returned = uses.returned.into_iter().chain(some.returned).reduce(Link::or);
        }
        uses
    }

    fn run(&mut self, function: FunctionId, first: Holders, origin: Option<Origin>) -> Uses {
        let (module, function) = (self.module, &self.module.functions[function]);
        let (mut before, mut pending) = (BTreeMap::from([(BlockId::ENTRY, first)]), BTreeSet::from([BlockId::ENTRY]));
        let mut found = Found::default();
        while let Some(id) = pending.pop_first() {
            let (block, mut holders) = (&function.blocks[id], before[&id].clone());
            if holders.is_empty() && origin.is_none() {
                continue;
            }
            for operation in &block.operations {
                holders = View { isa: module.isa, operation, holders: &holders, origin }.apply(&mut found);
            }
            self.leave(block, &mut holders, &mut found.uses);
            for next in block.terminator.successors() {
                let is_new = !before.contains_key(&next);
                if join(before.entry(next).or_default(), &holders) || is_new {
                    pending.insert(next);
                }
            }
        }
        found.uses.is_swept |= found.sweep.is_whole();
        found.uses.is_kept_in_variable |= found.stores_it && has_thread_data(module, function);
        found.uses
    }

    fn leave(&mut self, block: &Block, holders: &mut Holders, uses: &mut Uses) {
        let (isa, state) = (self.module.isa, &block.known);
        match &block.terminator {
            Terminator::Call { call, .. } => return self.call(call, state.first_argument(isa), holders, state, uses),
            Terminator::TailCall(call) => self.call(call, Some(isa.abi.arguments_offset), holders, state, uses),
            Terminator::Return { .. } => {}
            _ => return,
        }
        let result = holders.get(&Holder::Register(isa.abi.integer_results[0])).copied();
        uses.returned = uses.returned.into_iter().chain(result).reduce(Link::or);
    }

    /// The callee's stack arguments start at the offset `first`.
    fn call(&mut self, call: &Call, first: Option<i64>, holders: &mut Holders, state: &State, uses: &mut Uses) {
        let (module, abi, callee, has_signatures) =
            (self.module, &self.module.isa.abi, &call.callee, self.has_signatures);
        let in_register = |slot: Slot| {
            let link = holders.get(&Holder::Register(slot)).copied();
            link.or_else(|| below_spill(holders, state.get(slot).offset()?))
        };
        let is_taken = |&&slot: &&Slot| !has_signatures || module.signature(callee).inputs.get(slot).is_some();
        let arguments =
            abi.integer_arguments.iter().filter(is_taken).filter_map(|&slot| Some((slot, in_register(slot)?)));
        let returned = match callee {
            Callee::Lifted(function) => {
                let reach = module.functions[*function].stack.highest;
                let on_stack = holders.iter().filter_map(|(holder, &link)| {
                    let Holder::Spill(offset) = holder else { return None };
                    let seen = offset.wrapping_sub(first?).wrapping_add(abi.arguments_offset);
                    (abi.arguments_offset..reach).contains(&seen).then_some((Holder::Spill(seen), link))
                });
                let given = arguments.map(|(slot, link)| (Holder::Register(slot), link)).chain(on_stack).collect();
                self.enter(*function, given, uses)
            }
            Callee::Pointer => {
                arguments.for_each(|(slot, link)| uses.pass_blindly(slot, link));
                None
            }
            Callee::Library(name) => self.lend(name, arguments.collect(), uses),
            Callee::Formatted(call) => self.lend(&call.name, arguments.collect(), uses),
        };
        let modified = module.changed_by(call);
        holders.retain(|holder, _| !matches!(holder, Holder::Register(slot) if modified.contains(*slot)));
        holders.extend(returned.map(|link| (Holder::Register(abi.integer_results[0]), link)));
    }

    /// Gives the link of the result. Only pointer parameters count, since an optional integer is often a leftover.
    fn lend(&self, name: &str, arguments: BTreeMap<Slot, Link>, uses: &mut Uses) -> Option<Link> {
        let Some(DeclaredFunction { prototype, .. }) = self.module.externals.declared(name) else {
            uses.lent.extend(arguments.values().filter_map(|link| Some(link.direct()?.offset().unwrap_or(0))));
            return arguments.values().find_map(|link| link.direct()).map(|_| Link::Moved);
        };
        let pointers = prototype.parameters.iter().enumerate().filter(|(_, ty)| ty.is_data_pointer());
        let link_of =
            |(index, _)| arguments.get(&Placement::of(&self.module.isa.abi, prototype).register_of(index)?)?.direct();
        let lent: Vec<Link> = pointers.filter_map(link_of).collect();
        uses.lent.extend(lent.iter().map(|link| link.offset().unwrap_or(0)));
        (prototype.result.as_ref().is_some_and(Type::is_data_pointer) && !lent.is_empty()).then_some(Link::Moved)
    }

    /// Offsets are taken off on the way in, and added on the way out, so that one visit serves all callers.
    fn enter(&mut self, function: FunctionId, mut given: Holders, uses: &mut Uses) -> Option<Link> {
        let shifts: BTreeSet<i64> = given.values().map(|link| link.offset().unwrap_or(0)).collect();
        given.values_mut().filter(|link| link.offset().is_some()).for_each(|link| *link = Link::At(0));
        let inner = (!given.is_empty()).then(|| self.given(function, given))?;
        shifts.iter().for_each(|&shift| uses.add(&inner, shift));
        shifts.into_iter().filter_map(|shift| Some(inner.returned?.plus(shift))).reduce(Link::or)
    }
}

/// A thread-local address is a sum, which a frame's state does not follow.
fn has_thread_data(module: &Module, function: &Function) -> bool {
    let addresses = function.operations().flat_map(|operation| &operation.addresses);
    let mut places = addresses.filter_map(|address| address.referent().place());
    places.any(|place| module.program.section_of(place).kind == SectionKind::ThreadLocal)
}
