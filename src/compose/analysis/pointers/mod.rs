//! Follows a pointer through registers, spills and direct calls, to find what the code may do with it.

mod link;
mod sweep;
mod uses;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

pub use uses::Uses;

use super::trace::{Callee, Edge};
use crate::compose::Analysis;
use crate::headers::Type;
use crate::isa::Slot;
use crate::read::{Place, SectionKind};
use link::{Holder, Holders, Link, below_spill, join};
use view::{Found, View};

/// How many calls deep a pointer is followed.
const DEEPEST: usize = 64;
/// After so many visits, a function is given only the pointer itself. The ways to it have no bound.
const MOST_VISITS: usize = 16;

/// Picks the offsets in a frame whose addresses are followed.
type Origin = fn(i64) -> bool;

/// Remembers what each function does with what it is given.
pub struct Follower<'a> {
    analysis: &'a Analysis<'a>,
    known: FxHashMap<(usize, Holders), Uses>,
    /// By function.
    visits: Vec<usize>,
    depth: usize,
}

impl<'a> Follower<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        Follower { analysis, known: FxHashMap::default(), visits: vec![0; analysis.bodies.len()], depth: 0 }
    }

    /// What `function` does with the pointer that it gets in `slot`.
    pub fn argument(&mut self, function: usize, slot: Slot) -> Uses {
        self.given(function, [(Holder::Register(slot), Link::At(0))].into())
    }

    /// The same for a pointer that lies `offset` bytes above the address in `slot`.
    pub fn field(&mut self, function: usize, slot: Slot, offset: i64) -> Uses {
        self.given(function, [(Holder::Register(slot), Link::Below(offset))].into())
    }

    /// What `function` does with those addresses in its frame that `origin` picks.
    pub fn frame(&mut self, function: usize, origin: Origin) -> Uses {
        self.run(function, Holders::new(), Some(origin))
    }

    fn given(&mut self, function: usize, holders: Holders) -> Uses {
        let mut key = (function, holders);
        if self.visits[function] >= MOST_VISITS && !self.known.contains_key(&key) {
            key.1.retain(|_, link| link.direct().is_some());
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

    fn run(&mut self, function: usize, first: Holders, origin: Option<Origin>) -> Uses {
        let (analysis, entry) = (self.analysis, self.analysis.entry_of(function));
        let (mut before, mut pending) = (BTreeMap::from([(entry, first)]), BTreeSet::from([entry]));
        let mut found = Found::default();
        while let Some(index) = pending.pop_first() {
            let (node, mut holders) = (&analysis.bodies[function].nodes[&index], before[&index].clone());
            let Ok(step) = &analysis.steps[index] else { continue };
            if holders.is_empty() && origin.is_none() {
                continue;
            }
            let view = View { analysis, state: &node.state, holders: &before[&index], origin };
            view.apply(step, &mut holders, &mut found);
            if let Some(callee) = &node.call {
                self.call(callee, analysis.first_argument(node), &mut holders, &view, &mut found.uses);
            }
            for edge in node.edges() {
                self.leave(edge, holders.clone(), &view, &mut found.uses);
            }
            for &next in node.edges().flat_map(Edge::targets) {
                let is_new = !before.contains_key(&next);
                if join(before.entry(next).or_default(), &holders) || is_new {
                    pending.insert(next);
                }
            }
        }
        found.uses.is_swept |= found.sweep.is_whole();
        found.uses.is_kept_in_variable |= found.stores_it && has_thread_data(analysis, function);
        found.uses
    }

    fn leave(&mut self, edge: &Edge, mut holders: Holders, view: &View, uses: &mut Uses) {
        let abi = &self.analysis.program.isa.abi;
        match edge {
            Edge::TailCall(callee) => self.call(callee, Some(abi.arguments_offset), &mut holders, view, uses),
            Edge::Return => {}
            _ => return,
        }
        let result = holders.get(&Holder::Register(abi.integer_results[0])).copied();
        uses.returned = uses.returned.into_iter().chain(result).reduce(Link::or);
    }

    /// The callee's stack arguments start at the offset `first`.
    fn call(&mut self, callee: &Callee, first: Option<i64>, holders: &mut Holders, view: &View, uses: &mut Uses) {
        let (analysis, abi) = (self.analysis, &self.analysis.program.isa.abi);
        let in_register = |slot: Slot| {
            let link = holders.get(&Holder::Register(slot)).copied();
            link.or_else(|| below_spill(holders, view.state.get(slot).offset()?))
        };
        // Until signatures are known, any register may be an argument.
        let is_taken =
            |&&slot: &&Slot| analysis.signatures.is_empty() || analysis.signature(callee).inputs.get(slot).is_some();
        let arguments =
            abi.integer_arguments.iter().filter(is_taken).filter_map(|&slot| Some((slot, in_register(slot)?)));
        let returned = match callee {
            Callee::Lifted(function) => {
                let reach = analysis.bodies[*function].extent.highest;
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
            Callee::Formatted(_) => None,
        };
        let modified = analysis.summary(callee).modified;
        holders.retain(|holder, _| !matches!(holder, Holder::Register(slot) if modified.contains(*slot)));
        holders.extend(returned.map(|link| (Holder::Register(abi.integer_results[0]), link)));
    }

    /// Gives the link of the result. Only pointer parameters count, since an optional integer is often a leftover.
    fn lend(&self, name: &str, arguments: BTreeMap<Slot, Link>, uses: &mut Uses) -> Option<Link> {
        let prototype = &self.analysis.externals.function(name).ok()?.prototype;
        let is_pointer = |ty: &Type| matches!(ty, Type::Pointer | Type::Untyped);
        let pointers = prototype.parameters.iter().enumerate().filter(|(_, ty)| is_pointer(ty));
        let link_of = |(index, _)| arguments.get(&self.analysis.register_of(prototype, index)?)?.direct();
        let lent: Vec<Link> = pointers.filter_map(link_of).collect();
        uses.lent.extend(lent.iter().map(|link| link.offset().unwrap_or(0)));
        (prototype.result.as_ref().is_some_and(is_pointer) && !lent.is_empty()).then_some(Link::Moved)
    }

    /// Offsets are taken off on the way in, and added on the way out, so that one visit serves all callers.
    fn enter(&mut self, function: usize, mut given: Holders, uses: &mut Uses) -> Option<Link> {
        let shifts: BTreeSet<i64> = given.values().map(|link| link.offset().unwrap_or(0)).collect();
        given.values_mut().filter(|link| link.offset().is_some()).for_each(|link| *link = Link::At(0));
        let inner = (!given.is_empty()).then(|| self.given(function, given))?;
        shifts.iter().for_each(|&shift| uses.add(&inner, shift));
        shifts.into_iter().filter_map(|shift| Some(inner.returned?.plus(shift))).reduce(Link::or)
    }
}

/// A thread-local address is a sum, which a frame's state does not follow.
fn has_thread_data(analysis: &Analysis, function: usize) -> bool {
    let is_thread_local = |place: Place| analysis.program.sections[place.section].kind == SectionKind::ThreadLocal;
    let addresses = analysis.steps_of(&analysis.bodies[function]).flat_map(|(_, step)| &step.addresses);
    addresses.filter_map(|address| address.referent().place()).any(is_thread_local)
}
