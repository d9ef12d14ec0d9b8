//! Follows a pointer through registers, spills and direct calls, to find what the code may do with it.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::demand::displacement;
use super::frame::{State, Value};
use super::step::{Step, slot_of, slots_read};
use super::trace::{Callee, Edge};
use crate::compose::Analysis;
use crate::effect::{Binary, Expr, Op, Statement, Ty};
use crate::headers::Type;
use crate::isa::{Slot, SlotSet};
use crate::read::{Place, SectionKind};

/// How many calls deep a pointer is followed.
const DEEPEST: usize = 8;
/// Past this many, the places that are accessed are as good as unknown.
const MOST_ACCESSES: usize = 16;

/// What may become of a pointer. Offsets count from where it pointed at first.
#[derive(Clone, Debug, Default)]
pub struct Uses {
    /// The offset and size of each access at a fixed distance.
    pub accessed: BTreeSet<(i64, i64)>,
    /// Whether there is an access at some other distance.
    pub is_indexed: bool,
    /// The offsets that are handed to native functions.
    pub lent: BTreeSet<i64>,
    /// The registers that hold it, unmoved, at a call through a pointer.
    pub passed_blindly: BTreeSet<Slot>,
    /// Whether it is stored outside a frame, and whether in a static or thread-local variable.
    pub is_kept: bool,
    pub is_kept_in_variable: bool,
    /// Whether it goes deeper than it is followed.
    pub is_lost: bool,
    /// Whether one function loads a run of words through it, and measures it against an unrelated address.
    pub is_swept: bool,
    returned: Option<Link>,
}

/// How a value is tied to the pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Link {
    /// It is the pointer plus this.
    At(i64),
    /// It is the pointer plus what is not known.
    Moved,
    /// Memory holds the pointer this far above it.
    Below(i64),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Holder {
    Register(Slot),
    /// An offset in the frame.
    Spill(i64),
}

type Holders = BTreeMap<Holder, Link>;
/// Picks the offsets in a frame whose addresses are followed.
type Origin = fn(i64) -> bool;

/// Remembers what each function does with what it is given.
pub struct Follower<'a> {
    analysis: &'a Analysis<'a>,
    known: FxHashMap<(usize, Holders), Uses>,
    depth: usize,
}

impl<'a> Follower<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        Follower { analysis, known: FxHashMap::default(), depth: 0 }
    }

    /// What `function` does with the pointer that it gets in `slot`.
    pub fn argument(&mut self, function: usize, slot: Slot) -> Uses {
        self.given(function, [(Holder::Register(slot), Link::At(0))].into())
    }

    /// What `function` does with those addresses in its frame that `origin` picks.
    pub fn frame(&mut self, function: usize, origin: Origin) -> Uses {
        self.run(function, Holders::new(), Some(origin))
    }

    fn given(&mut self, function: usize, holders: Holders) -> Uses {
        let key = (function, holders);
        if !self.known.contains_key(&key) {
            let lost = Uses { is_lost: true, ..Uses::default() };
            if self.depth == DEEPEST {
                return lost;
            }
            // Recursion finds this.
            self.known.insert(key.clone(), lost);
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
        found.uses.is_swept |= !(found.loading_words & found.measured).is_empty();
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
        let arguments = abi.integer_arguments.iter().filter_map(|&slot| Some((slot, in_register(slot)?)));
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
                uses.passed_blindly.extend(arguments.filter(|&(_, link)| link == Link::At(0)).map(|(slot, _)| slot));
                None
            }
            Callee::Library(_) | Callee::Formatted(_) => {
                let taken = analysis.signature(callee).inputs.firm();
                let lent: Vec<Link> =
                    arguments.filter(|&(slot, _)| taken.contains(slot)).filter_map(|(_, link)| link.direct()).collect();
                uses.lent.extend(lent.iter().map(|link| link.offset().unwrap_or(0)));
                let prototype = callee.library().and_then(|name| analysis.externals.function(name).ok());
                let gives_pointer = prototype
                    .is_some_and(|found| matches!(found.prototype.result, Some(Type::Pointer | Type::Untyped)));
                (gives_pointer && !lent.is_empty()).then_some(Link::Moved)
            }
        };
        let modified = analysis.summary(callee).modified;
        holders.retain(|holder, _| !matches!(holder, Holder::Register(slot) if modified.contains(*slot)));
        holders.extend(returned.map(|link| (Holder::Register(abi.integer_results[0]), link)));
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

/// What one function has shown so far.
#[derive(Default)]
struct Found {
    uses: Uses,
    /// The registers through which it loads words, and those that it measures against an unrelated address.
    loading_words: SlotSet,
    measured: SlotSet,
    stores_it: bool,
}

/// What holds just before one instruction.
struct View<'a> {
    analysis: &'a Analysis<'a>,
    state: &'a State,
    holders: &'a Holders,
    origin: Option<Origin>,
}

impl View<'_> {
    fn apply(&self, step: &Step, after: &mut Holders, found: &mut Found) {
        let abi = &self.analysis.program.isa.abi;
        let mut hold = |holder: Holder, link: Option<Link>| match link {
            Some(link) => after.insert(holder, link),
            None => after.remove(&holder),
        };
        for statement in &step.effect.statements {
            statement.expressions().for_each(|expr| expr.visit(&mut |part| self.inspect(part, found)));
            match statement {
                Statement::Set { reg, value, .. } if slot_of(*reg) != abi.stack_pointer => {
                    hold(Holder::Register(slot_of(*reg)), self.link(value));
                }
                Statement::Store { address, value } => {
                    found.uses.access(self.link(address), value.ty);
                    if let Some(offset) = self.state.value(address).offset() {
                        hold(Holder::Spill(offset), self.link(value));
                    } else if self.link(value).and_then(Link::direct).is_some() {
                        (found.stores_it, found.uses.is_kept) = (true, true);
                        found.uses.is_kept_in_variable |= self.state.place(step, address).is_some();
                    }
                }
                _ => {}
            }
        }
    }

    fn inspect(&self, part: &Expr, found: &mut Found) {
        let link = |expr: &Expr| self.link(expr).and_then(Link::direct);
        let is_unrelated = |expr: &Expr| link(expr).is_none() && self.state.value(expr).constant().is_none();
        let is_moved = |expr: &Expr| link(expr) == Some(Link::Moved);
        match (part.op, &part.args[..]) {
            (Op::Load, [address]) => {
                found.uses.access(link(address), part.ty);
                if part.ty == Ty::I64 && is_moved(address) {
                    found.loading_words |= self.bases(address);
                }
            }
            (Op::Compare(_), [a, b]) if is_moved(a) && is_unrelated(b) => found.measured |= self.bases(a),
            (Op::Compare(_), [a, b]) if is_moved(b) && is_unrelated(a) => found.measured |= self.bases(b),
            (Op::Binary(Binary::Sub), [a, b]) if link(b).is_some() && is_unrelated(a) => {
                found.measured |= self.bases(b)
            }
            _ => {}
        }
    }

    /// The registers by which `expr` is tied to the pointer.
    fn bases(&self, expr: &Expr) -> SlotSet {
        slots_read(expr).iter().filter(|&slot| self.holders.contains_key(&Holder::Register(slot))).collect()
    }

    fn link(&self, expr: &Expr) -> Option<Link> {
        if expr.ty.bits() < 64 {
            return None;
        }
        match (self.state.value(expr), self.origin) {
            (Value::Frame(offset), Some(origin)) => return origin(offset).then_some(Link::At(offset)),
            (Value::Indexed(offset), Some(origin)) => return origin(offset).then_some(Link::Moved),
            _ => {}
        }
        match (expr.op, &expr.args[..]) {
            (Op::Read(reg), _) => self.holders.get(&Holder::Register(slot_of(reg))).copied(),
            (Op::Load, [address]) => match self.state.value(address).offset() {
                Some(offset) => self.holders.get(&Holder::Spill(offset)).copied(),
                None => (self.link(address) == Some(Link::Below(0))).then_some(Link::At(0)),
            },
            _ if let Some((base, distance)) = displacement(expr) => Some(self.link(base)?.plus(distance)),
            (Op::Select, [_, a, b]) => [a, b].into_iter().filter_map(|arg| self.link(arg)).reduce(Link::or),
            // A difference is no address.
            (Op::Binary(Binary::Sub), [_, b]) if self.link(b).is_some() => None,
            (_, args) => args.iter().find_map(|arg| self.link(arg)?.direct()).map(|_| Link::Moved),
        }
    }
}

impl Uses {
    fn access(&mut self, address: Option<Link>, ty: Ty) {
        match address {
            Some(Link::At(offset)) => self.access_at(offset, (ty.bits() / 8).into()),
            Some(Link::Moved) => self.is_indexed = true,
            Some(Link::Below(_)) | None => {}
        }
    }

    fn access_at(&mut self, offset: i64, bytes: i64) {
        if self.accessed.len() < MOST_ACCESSES {
            self.accessed.insert((offset, bytes));
        }
        self.is_lost |= !self.accessed.contains(&(offset, bytes));
    }

    /// Adds those of a pointer that lies `shift` bytes further on.
    fn add(&mut self, other: &Uses, shift: i64) {
        other.accessed.iter().for_each(|&(offset, bytes)| self.access_at(offset.wrapping_add(shift), bytes));
        self.lent.extend(other.lent.iter().map(|offset| offset.wrapping_add(shift)));
        self.is_lost |= self.lent.len() > MOST_ACCESSES;
        self.lent = self.lent.iter().copied().take(MOST_ACCESSES).collect();
        self.passed_blindly.extend(other.passed_blindly.iter().filter(|_| shift == 0));
        self.is_indexed |= other.is_indexed;
        self.is_kept |= other.is_kept;
        self.is_kept_in_variable |= other.is_kept_in_variable;
        self.is_lost |= other.is_lost;
        self.is_swept |= other.is_swept;
    }
}

impl Link {
    fn offset(self) -> Option<i64> {
        if let Link::At(offset) = self { Some(offset) } else { None }
    }

    /// `None` if it only leads to the pointer.
    fn direct(self) -> Option<Link> {
        (!matches!(self, Link::Below(_))).then_some(self)
    }

    fn plus(self, distance: i64) -> Link {
        match self {
            Link::At(offset) => Link::At(offset.wrapping_add(distance)),
            Link::Moved => Link::Moved,
            Link::Below(offset) => Link::Below(offset.wrapping_sub(distance)),
        }
    }

    /// For a value that may be either. The pointer itself outweighs a way to it.
    fn or(self, other: Link) -> Link {
        match (self.direct(), other.direct()) {
            (Some(a), Some(b)) if a != b => Link::Moved,
            (a, b) => a.or(b).unwrap_or(self),
        }
    }
}

/// An address in the frame may be that of a struct that holds the pointer.
fn below_spill(holders: &Holders, address: i64) -> Option<Link> {
    holders.range(Holder::Spill(address)..).find_map(|found| match found {
        (Holder::Spill(offset), Link::At(0)) => Some(Link::Below(offset.wrapping_sub(address))),
        _ => None,
    })
}

/// Says whether `mine` changed.
fn join(mine: &mut Holders, theirs: &Holders) -> bool {
    let mut changed = false;
    for (&holder, &link) in theirs {
        let joined = mine.get(&holder).map_or(link, |old| old.or(link));
        changed |= mine.insert(holder, joined) != Some(joined);
    }
    changed
}

/// A thread-local address is a sum, which a frame's state does not follow.
fn has_thread_data(analysis: &Analysis, function: usize) -> bool {
    let is_thread_local = |place: Place| analysis.program.sections[place.section].kind == SectionKind::ThreadLocal;
    let addresses = analysis.steps_of(&analysis.bodies[function]).flat_map(|(_, step)| &step.addresses);
    addresses.filter_map(|address| address.referent().place()).any(is_thread_local)
}
