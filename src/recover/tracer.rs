//! Walks one function from its entry: which instructions it reaches, where each leads, and what its callers can
//! count on.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::explorer::Explorer;
use super::graph::{Choice, Edge, Exits, ForkId, Graph, Visit};
use super::outline::Outline;
use super::resolve::leaves_for_good;
use super::tables::{JumpTable, Tables};
use super::{system_calls, unwinding};
use crate::effect::Expr;
use crate::ir::{Call, Callee, FunctionId, Kind, Module, Operation, StackUse, State, Summary, Value, slots_read};
use crate::isa::{Isa, SlotSet};
use crate::program::{Address, Image, Place, Program, Unwinding};

const MOST_INSTRUCTIONS: usize = 250_000;
const MOST_ARGUMENT_BYTES: i64 = 1 << 24;
const UNKNOWN_STACK: &str = "went to another stack, but not back to a `setjmp`, which is not supported";
const CALLED_ABSENT: &str = "called a weak function that is not defined, or that cannot be ported";

/// What is known of all else.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// It has no functions yet.
    pub module: &'a Module<'a>,
    pub outline: &'a Outline,
    pub summaries: &'a SecondaryMap<FunctionId, Summary>,
}

pub fn trace(
    around: Surroundings,
    function: FunctionId,
    tables: &mut Tables,
    explorer: &mut Explorer,
) -> Result<Graph> {
    let mut dead_ends = BTreeSet::new();
    loop {
        let n_dead_ends = dead_ends.len();
        let (graph, stack, pending, forks, forks_by_address, stale_forks, tables_read, cases_read, guessed) =
            Default::default();
        let (isa, program, labels) =
            (around.module.isa, around.module.program, around.outline[function].labels.iter().copied().collect());
        let tracer = Tracer {
            around,
            isa,
            program,
            function,
            tables,
            explorer,
            graph,
            stack,
            labels,
            pads: BTreeSet::new(),
            pending,
            forks,
            forks_by_address,
            stale_forks,
            tables_read,
            cases_read,
            guessed,
            dead_ends: &mut dead_ends,
        };
        let graph = tracer.run()?;
        // A label may have been followed before it was seen to be a table.
        let ran_into_table =
            graph.forks.values().flat_map(|fork| &fork.labels).any(|label| tables.starts.contains(label));
        if !ran_into_table && dead_ends.len() == n_dead_ends && !tables.has_overread(&graph, &explorer.taken) {
            return Ok(graph);
        }
    }
}

pub(super) struct Tracer<'a, 't, 'e> {
    pub around: Surroundings<'a>,
    pub isa: &'static Isa,
    pub program: &'a Program,
    pub function: FunctionId,
    pub tables: &'a mut Tables<'t>,
    pub explorer: &'a mut Explorer<'e>,
    pub graph: Graph,
    pub stack: StackUse,
    /// The outline's, and the cases of the tables that have been read.
    pub labels: BTreeSet<Place>,
    /// Those cases, by table, and the labels of a linked file that no table is known to hold.
    pub cases_read: BTreeMap<Place, BTreeSet<Place>>,
    pub guessed: BTreeSet<Place>,
    /// The landing pads that its calls have been seen to have.
    pads: BTreeSet<Place>,
    pending: BTreeSet<Place>,
    pub forks: BTreeMap<Choice, ForkId>,
    /// The way through each table, by the choice by address that would take its place, and whether the height is unknown.
    pub tables_read: FxHashMap<(JumpTable, ForkId, bool), Edge>,
    /// The choices by address that a jump has reached, each after whether its jumps have given up the frame.
    pub forks_by_address: BTreeSet<(bool, ForkId)>,
    /// Those of them that must be made again. The ones with no frame wait until the rest has shown which labels need
    /// one, since they cannot lead to such a label.
    pub stale_forks: BTreeSet<(bool, ForkId)>,
    /// The calls that cannot return, since other paths reach the code after them with another frame.
    dead_ends: &'a mut BTreeSet<Place>,
}

impl Tracer<'_, '_, '_> {
    fn run(mut self) -> Result<Graph> {
        let entry = &self.around.outline[self.function];
        self.reach(entry.place, None, &State::on_entry(self.isa, entry.link))?;
        while !(self.pending.is_empty() && self.stale_forks.is_empty()) {
            self.drain()?;
            if self.graph.visits.len() > MOST_INSTRUCTIONS {
                return Ok(self.too_large());
            }
            if self.graph.is_stray {
                return Ok(self.graph);
            }
            // What led to a table may no longer be the only way there, or hold what it did.
            for jump in self.graph.indirect_jumps() {
                self.visit(jump)?;
            }
            match self.pending.is_empty() && self.stale_forks.is_empty() {
                true if self.program.is_linked() => self.guess_labels()?,
                true => self.guess_tables(),
                false => {}
            }
        }
        let (abi, stack, summary) = (&self.isa.abi, &self.stack, &mut self.graph.summary);
        summary.modified = summary.modified - SlotSet::of(abi.stack_pointer);
        summary.writes_arguments |= stack.is_open
            || stack.indexes
            || stack.highest_written > abi.arguments_offset
            || stack.stored.range(abi.argument_homes()).next().is_some();
        if !self.is_compiled() {
            self.distrust_saves();
        }
        Ok(self.graph)
    }

    fn drain(&mut self) -> Result<()> {
        while self.graph.visits.len() <= MOST_INSTRUCTIONS && !self.graph.is_stray {
            match self.pending.pop_first() {
                Some(place) => self.visit(place)?,
                None if self.stale_forks.is_empty() => break,
                None => self.choose_labels()?,
            }
        }
        Ok(())
    }

    fn too_large(mut self) -> Graph {
        let entry = self.around.outline[self.function].place;
        let exits = self
            .refused(Exits::default(), format!("this function is past the limit of {MOST_INSTRUCTIONS} instructions"));
        let visit = self.graph.visits.remove(&entry).map(|visit| {
            let operation = Operation { span: visit.operation.span, ..Operation::default() }.into();
            (entry, Visit { operation, exits, ..visit })
        });
        let summary = Summary { returns: true, ..Summary::default() };
        Graph { visits: visit.into_iter().collect(), summary, ..Graph::default() }
    }

    /// Hand-written code may change what it has pushed, through a pointer or in a callee.
    fn distrust_saves(&mut self) {
        let (abi, visits) = (&self.isa.abi, || self.graph.visits.values());
        let mut calls = visits().flat_map(|visit| &visit.exits.call);
        let may_change = self.stack.escapes || calls.any(|call| self.summary(&call.callee).writes_arguments);
        if may_change && self.graph.summary.returns {
            let anchors = visits().any(|visit| visit.state.get(abi.frame_pointer).is_in_frame());
            let written = visits().fold(SlotSet::EMPTY, |all, visit| all | visit.operation.written());
            self.graph.summary.modified |=
                (written & abi.preserved) - SlotSet::from_iter(anchors.then_some(abi.frame_pointer));
            self.graph.checks_return = true;
        }
    }

    pub(super) fn is_compiled(&self) -> bool {
        self.program.is_compiled_at(self.around.outline[self.function].place)
    }

    fn summary(&self, callee: &Callee) -> Summary {
        callee.lifted().map_or_else(|| self.around.module.summary(callee), |function| self.around.summaries[function])
    }

    fn reach(&mut self, place: Place, source: Option<Place>, state: &State) -> Result<()> {
        if let Some(call) = self.dead_end_before(place, source, state) {
            self.dead_ends.insert(call);
            return Ok(());
        }
        let is_news = match self.graph.visits.get_mut(&place) {
            Some(visit) => {
                visit.only_source.take_if(|known| Some(*known) != source);
                self.stack.join(self.isa, &mut visit.state, state)
            }
            None => {
                let (operation, state) = (self.explorer.reach(place)?, state.clone());
                self.graph.visits.insert(
                    place,
                    Visit { operation, state, only_source: source, first_source: source, exits: Exits::default() },
                );
                true
            }
        };
        self.pending.extend(is_news.then_some(place));
        Ok(())
    }

    /// The call that runs on into `place`, if a jump gets there with another height. A linked file does not say which
    /// functions of other files never return. Only a frame pointer would let the two paths go on as one.
    fn dead_end_before(&self, place: Place, source: Option<Place>, state: &State) -> Option<Place> {
        let visit = self.graph.visits.get(&place).filter(|_| self.program.is_linked())?;
        let is_anchored = [state, &visit.state].iter().all(|side| side.get(self.isa.abi.frame_pointer).is_in_frame());
        if state.height(self.isa)? == visit.state.height(self.isa)? || is_anchored {
            return None;
        }
        let call_before = |last: Place| {
            let chain = std::iter::successors(Some(&self.graph.visits[&last]), |visit| {
                self.graph.visits.get(&visit.first_source?)
            });
            let mut operations = chain.map(|visit| &visit.operation).skip_while(|operation| operation.is_padding());
            operations.next().filter(|operation| operation.kind == Kind::Call).map(|call| call.span.start)
        };
        let sources = [source, visit.first_source];
        let are_known = self.pads.contains(&place) || sources.iter().all(Option::is_some);
        sources.into_iter().flatten().find_map(call_before).filter(|_| are_known && sources[0] != sources[1])
    }

    fn visit(&mut self, place: Place) -> Result<()> {
        if self.program.is_linked() {
            self.resolve(place)?;
            self.survey_for(place)?;
        }
        if self.program.is_static() {
            self.note_change_of_stack(place);
        }
        let Visit { operation, state, .. } = &self.graph.visits[&place];
        let (operation, mut state, mut exits) = (operation.clone(), state.clone(), Exits::default());
        if let Err(cause) = self.connect(&operation, &mut state, &mut exits) {
            exits = self.refused(exits, cause);
        }
        let (edges, unwinding) = (Vec::from_iter(exits.edges().cloned()), exits.unwinding);
        self.graph.visits.entry(place).and_modify(|visit| visit.exits = exits);
        edges.iter().try_for_each(|edge| self.follow(edge, Some(place), &state))?;
        unwinding.map_or(Ok(()), |unwinding| self.unwind(&unwinding, &state))
    }

    /// `state` is what holds after the call.
    fn unwind(&mut self, unwinding: &Unwinding, state: &State) -> Result<()> {
        let Some(pad) = unwinding.pad else { return Ok(()) };
        let arrival = unwinding::arrival(self.isa, unwinding, pad);
        self.graph.summary.modified |= arrival.written();
        let state = self.stack.follow(self.isa, state, &arrival);
        self.pads.insert(arrival.span.start);
        self.reach(arrival.span.start, None, &state)
    }

    /// What is known before an instruction only shrinks, so its last visit leaves it with what always holds.
    fn resolve(&mut self, place: Place) -> Result<()> {
        let (entry, original) = (&self.around.outline[self.function], self.explorer.peek(place)?);
        let visit = self.graph.visits.get_mut(&place).expect("it has been reached");
        visit.operation = match (place == entry.place).then(|| self.explorer.stub_at(place)).flatten() {
            Some(stub) => stub.operation(self.program).into(),
            None => self.explorer.resolve(original, &visit.state)?,
        };
        self.graph.is_stray |= entry.is_tentative
            && !self.explorer.called.contains_key(&entry.place)
            && !self.explorer.thread_starts.contains(&entry.place)
            && gives_up_others_frame(self.isa, visit);
        let destination = self.explorer.note_names(&visit.operation, &visit.state);
        self.explorer.explore(destination.filter(|&place| !self.explorer.has_explored(place)).into_iter().collect())
    }

    /// In a linked file, a fault ends only the path that it lies on.
    fn refused(&self, exits: Exits, cause: String) -> Exits {
        match self.program.is_linked() {
            true => Exits { onward: Some(Edge::Refused(cause.into())), ..Exits::default() },
            false => Exits { fault: Some(cause), ..exits },
        }
    }

    pub(super) fn follow(&mut self, edge: &Edge, source: Option<Place>, state: &State) -> Result<()> {
        match *edge {
            Edge::To(next) => return self.reach(next, source, state),
            Edge::Fork(fork) => return self.enter_fork(fork, state),
            Edge::TailCall(ref callee) => self.leave(state, self.summary(callee)),
            Edge::Return { .. } => self.leave(state, Summary { returns: true, ..Summary::default() }),
            Edge::Raise(_) | Edge::Stop(_) | Edge::Refused(_) => {}
        }
        Ok(())
    }

    /// Accounts for a return, or for a tail call whose callee does `rest`.
    fn leave(&mut self, state: &State, rest: Summary) {
        let (preserved, summary) = (self.isa.abi.preserved, &mut self.graph.summary);
        if rest.returns {
            summary.returns = true;
            summary.writes_arguments |= rest.writes_arguments;
            summary.modified |=
                rest.modified | preserved.iter().filter(|&slot| state.get(slot) != Value::Entry(slot)).collect();
        }
    }

    /// Fills in where `operation` leads, and moves `state` past it. The error is why it is refused.
    fn connect(&mut self, operation: &Operation, state: &mut State, exits: &mut Exits) -> Result<(), String> {
        let (isa, next) = (self.isa, operation.span.end());
        if let Some(cause) = &operation.refusal {
            // A port denies having such an extension, so a program that asks should never get here.
            if self.explorer.asks_processor && isa.lacks_extension(cause) {
                exits.onward = Some(Edge::Refused(cause.as_str().into()));
                return Ok(());
            }
            // Going on finds the other causes in this function.
            let is_own = self.program.may_run(next) && self.around.outline.owner_of(next) == Some(self.function);
            exits.onward =
                (is_own && !self.program.section_of(next).data.contains(next.offset)).then_some(Edge::To(next));
            return Err(cause.clone());
        }
        if self.program.is_linked() && reaches_past_stack(state, operation) {
            exits.onward = Some(Edge::Stop("reached far above its frame"));
            return Ok(());
        }
        if overruns_return_address(isa, state, operation) {
            exits.onward = Some(Edge::Stop("overwrote its return address"));
            return Ok(());
        }
        let system_call =
            (operation.kind == Kind::SystemCall).then(|| system_calls::returns(self.around.module, state));
        let is_by_jump = operation.is_indirect_jump()
            && operation.computed_target().is_some_and(|target| state.value(target) == Value::ReturnAddress);
        *state = self.stack.follow(isa, state, operation);
        self.graph.summary.modified |= operation.written() - isa.abi.preserved;
        exits.onward = operation.goes_on().then(|| self.edge_to(next, state));
        match operation.kind {
            _ if system_call == Some(Ok(false)) => exits.onward = Some(Edge::Stop("returned from an exit")),
            Kind::Trap if exits.onward.is_none() => {
                exits.onward = Some(operation.signal.map_or(Edge::Stop("reached a trap instruction"), Edge::Raise));
            }
            Kind::Resumption => exits.onward = Some(Edge::Stop(UNKNOWN_STACK)),
            Kind::Call => self.call(operation, state, exits)?,
            Kind::Return => exits.taken = Some(Edge::Return { is_by_jump: false }),
            _ if is_by_jump => exits.taken = Some(Edge::Return { is_by_jump }),
            _ if let Some(destination) = operation.destination() => {
                exits.taken = Some(match self.jump(destination, state) {
                    Err(cause) if self.program.is_linked() => Edge::Refused(cause.into()),
                    edge => edge?,
                });
            }
            _ if operation.jump().is_some() => self.jump_indirectly(operation.span.start, state, exits),
            _ => {}
        }
        if exits.edges().any(|edge| self.may_leave_by(edge)) {
            exits.imbalance = self.imbalance(state, is_by_jump);
        }
        // Where the height is right, a test as it leaves tells the rest.
        let is_unbalanced = self.program.is_linked() && state.height(isa) != Some(0);
        if let Some(cause) = exits.imbalance.as_deref().filter(|_| is_unbalanced) {
            let leaves = if exits.taken.is_some() { &mut exits.taken } else { &mut exits.onward };
            *leaves = Some(Edge::Refused(cause.into()));
        }
        system_call.transpose().map(drop)
    }

    fn may_leave_by(&self, edge: &Edge) -> bool {
        match *edge {
            Edge::Fork(fork) => self.may_leave_by(self.graph.forks[fork].otherwise()),
            _ => matches!(edge, Edge::Return { .. } | Edge::TailCall(_)),
        }
    }

    /// What is wrong with leaving the function in `state`. What cannot be told is left to a test.
    fn imbalance(&mut self, state: &State, is_by_jump: bool) -> Option<String> {
        // Such a jump has popped the address already.
        let popped = if is_by_jump { self.isa.abi.return_address_bytes } else { 0 };
        let height = state.height(self.isa).map(|height| height.wrapping_sub(popped));
        let goes_back = is_by_jump || state.holds_return_address(self.isa);
        self.graph.checks_return |= !(height == Some(0) && goes_back);
        match height? {
            0 if self.stack.is_dynamic || goes_back => None,
            0 => Some("it does not return to its caller".into()),
            height => Some(format!("it leaves the function with the stack pointer {height} bytes from where it began")),
        }
    }

    fn call(&mut self, operation: &Operation, state: &mut State, exits: &mut Exits) -> Result<(), String> {
        let (Surroundings { module, outline, .. }, site) = (self.around, operation.span.start);
        if operation.destination().is_some_and(|destination| self.is_absent(destination)) {
            exits.onward = Some(Edge::Stop(CALLED_ABSENT));
            return Ok(());
        }
        let callee = operation.destination().map_or(Ok(Callee::Pointer), |destination| self.callee(destination));
        let summary = self.summary(callee.as_ref().unwrap_or(&Callee::Pointer));
        let (changed, spared) = (summary.modified | SlotSet::from_iter(operation.link), self.spared(operation, state));
        self.graph.summary.modified |= changed - self.isa.abi.preserved;
        *state = self.stack.follow_call(self.isa, state, changed - spared);
        let ends_extent = self.program.image_at(site).is_some_and(|image| image.ends_extent(operation.span.end()));
        if !summary.returns || ends_extent || leaves_for_good(self.program, operation) || self.dead_ends.contains(&site)
        {
            exits.onward = Some(Edge::Stop("returned from a call that never returns"));
        }
        let callee = callee?;
        let expected = callee.lifted().map_or(self.isa.abi.link_register, |function| outline[function].link);
        let returns_twice = callee.library().is_some_and(|name| module.externals.returns_twice(name));
        exits.call = Some(Call { link: operation.link, spared, returns_twice, ..Call::to(callee) });
        let image = self.program.image_at(site).filter(|_| !returns_twice);
        exits.unwinding = image.and_then(|image| image.unwinding_before(operation.span.end()));
        if exits.unwinding.and_then(|found| found.pad).is_some_and(|pad| !self.program.may_run(Image::place(pad))) {
            return Err("its landing pad is not code".into());
        }
        match operation.link == expected {
            true => Ok(()),
            false => Err("it leaves the return address in another register than its callee expects".into()),
        }
    }

    fn is_absent(&self, destination: &Address) -> bool {
        let module = self.around.module;
        matches!(destination, Address::External { name, .. } if module.is_absent(name) || (module.is_stubbed(name) && !self.program.is_linked()))
    }

    fn callee(&self, destination: &Address) -> Result<Callee, String> {
        match destination {
            Address::External { name, offset: 0 } if self.around.module.externals.is_unknown(name) => {
                Ok(Callee::Library(name.clone()))
            }
            Address::External { name, offset: 0 } => {
                self.around.module.externals.function(name).map(|_| Callee::Library(name.clone()))
            }
            Address::Defined(place) => {
                let function = self.around.outline.function_at(*place);
                function.map(Callee::Lifted).ok_or("it calls something that is not code".into())
            }
            _ => Err("it calls into the middle of a library function".into()),
        }
    }

    fn jump(&self, destination: &Address, state: &State) -> Result<Edge, String> {
        let (program, has_frame) = (self.program, state.height(self.isa).is_some_and(|height| height != 0));
        match *destination {
            // Hand-written code may share another function's body, frame and all. So may a cold part that has no name.
            Address::Defined(place)
                if program.may_run(place) && has_frame && (!self.is_compiled() || program.is_linked()) =>
            {
                Ok(Edge::To(place))
            }
            // Compilers leave a label at the very end for paths that cannot be taken.
            Address::Defined(place)
                if program.may_run(place) || place.offset == program.section_of(place).size as i64 =>
            {
                Ok(self.edge_to(place, state))
            }
            Address::Defined(_) => Err("it jumps to something that is not the start of an instruction".into()),
            _ if self.is_absent(destination) => Ok(Edge::Stop(CALLED_ABSENT)),
            Address::External { ref name, .. } if self.around.module.externals.returns_twice(name) => {
                Err(format!("`{name}` needs a frame to return to, so it cannot be jumped to"))
            }
            _ => self.callee(destination).map(Edge::TailCall),
        }
    }

    pub(super) fn edge_to(&self, place: Place, state: &State) -> Edge {
        let can_leave = state.height(self.isa).is_none_or(|height| height == 0);
        match self.around.outline.function_at(place).filter(|&function| !self.around.outline[function].is_tentative) {
            None if self.program.may_run(place) && !self.program.left_out.contains(&place) => Edge::To(place),
            Some(function) if can_leave && function == self.function => Edge::To(place),
            Some(function) if can_leave => Edge::TailCall(Callee::Lifted(function)),
            _ => Edge::Stop("ran past the end of a function"),
        }
    }
}

/// As the end of a function does, whose start was not run.
fn gives_up_others_frame(isa: &Isa, Visit { operation, state, .. }: &Visit) -> bool {
    let (anchor, new) = (isa.abi.frame_pointer, operation.set_to(isa.abi.stack_pointer));
    let is_from_anchor = new.is_some_and(|new| slots_read(new).contains(anchor));
    state.height(isa) > Some(0) || (is_from_anchor && state.get(anchor) == Value::Entry(anchor))
}

/// Only bytes that were taken for code by mistake do. Each caller would have to lend its callee that much stack.
fn reaches_past_stack(state: &State, operation: &Operation) -> bool {
    let is_far = |address: &Expr| state.value(address).offset() > Some(MOST_ARGUMENT_BYTES);
    operation.loads().iter().any(|load| is_far(&load.args[0])) || operation.stores().any(|(address, _)| is_far(address))
}

/// Whether `operation` runs over the only copy of the return address, as opposed to replacing it on purpose.
/// Compilers unroll loops past the end of an array, on paths that the program never takes.
fn overruns_return_address(isa: &Isa, state: &State, operation: &Operation) -> bool {
    let is_live = |offset: i64| state.height(isa).is_some_and(|height| offset >= height);
    let mut slots = state.saved().iter().filter(|&(&offset, &value)| value == Value::ReturnAddress && is_live(offset));
    let slot = match isa.abi.link_register {
        _ if operation.store().is_none() => None,
        Some(link) => slots.next().filter(|_| slots.next().is_none() && state.get(link) != Value::ReturnAddress),
        None => slots.next_back(),
    };
    let Some((&slot, _)) = slot else { return false };
    operation.stores().any(|(address, value)| {
        let (Value::Frame(offset), bytes) = (state.value(address), i64::from(value.ty.bits() / 8)) else {
            return false;
        };
        let overlaps = offset < slot + 8 && slot < offset.saturating_add(bytes);
        overlaps && (offset, bytes) != (slot, 8) && slots_read(address).len() == 1 && !operation.is_atomic()
    })
}
