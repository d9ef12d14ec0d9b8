//! Walks each function from its entry: which instructions it reaches, where each leads, and what
//! its callers can count on. No calling convention is assumed between lifted functions, because
//! GCC keeps values in scratch registers across calls that it can see into.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::frame::{Extent, State, Value};
use super::step::Step;
use super::variadic::Formatted;
use crate::compose::Analysis;
use crate::effect::Op;
use crate::isa::{SlotSet, TrapSignal};
use crate::read::{Address, Place, Role, limits};

const CALLED_ABSENT: &str = "called a weak function that is not defined, or that cannot be ported";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Callee {
    Lifted(usize),
    Library(Arc<str>),
    Formatted(Arc<Formatted>),
    /// Whatever the instruction's jump target holds.
    Pointer,
}

impl Callee {
    pub fn lifted(&self) -> Option<usize> {
        if let Callee::Lifted(index) = self { Some(*index) } else { None }
    }

    pub fn library(&self) -> Option<&str> {
        match self {
            Callee::Library(name) => Some(name),
            Callee::Formatted(call) => Some(&call.name),
            Callee::Lifted(_) | Callee::Pointer => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edge {
    To(usize),
    /// A jump through a register: to one of these instructions, or else by the inner edge.
    Among(Vec<usize>, Box<Edge>),
    TailCall(Callee),
    Return,
    /// The instruction faults, with this signal and `si_code`.
    Fault(i32, i32),
    /// The source never gets here, unless it is broken. The text says what happened.
    Abort(&'static str),
}

impl Edge {
    /// The instructions of its own function that it may lead to.
    pub fn targets(&self) -> &[usize] {
        match self {
            Edge::To(next) => std::slice::from_ref(next),
            Edge::Among(labels, _) => labels,
            _ => &[],
        }
    }
}

/// An instruction as one function reaches it.
#[derive(Debug)]
pub struct Node {
    pub state: State,
    pub call: Option<Callee>,
    /// Where it goes if its jump is taken, and if not.
    pub taken: Option<Edge>,
    pub onward: Option<Edge>,
    pub fault: Option<String>,
    /// What is wrong with the stack as it leaves the function.
    pub imbalance: Option<String>,
}

#[derive(Debug, Default)]
pub struct Body {
    /// By instruction.
    pub nodes: BTreeMap<usize, Node>,
    pub extent: Extent,
    pub summary: Summary,
    /// Whether it starts as a variadic function does, by testing how many floats it was passed.
    pub tests_float_count: bool,
    /// Whether its stack is the kernel's, whose words begin where a caller would have left a return address.
    pub has_start_stack: bool,
    /// Whether only a test, as it leaves, can show that it goes back to its caller with the stack as it was.
    pub checks_return: bool,
}

/// What a call does, as far as its caller can tell.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    pub returns: bool,
    pub modified: SlotSet,
    /// Whether it may write where its stack arguments would be.
    pub writes_arguments: bool,
}

impl Body {
    fn too_large(entry: usize, state: State) -> Body {
        let fault = Some(format!("this function is past the limit of {} instructions", limits::FUNCTION_INSTRUCTIONS));
        let summary = Summary { returns: true, ..Summary::default() };
        Body { nodes: [(entry, Node { fault, ..Node::new(state) })].into(), summary, ..Body::default() }
    }

    pub fn is_leaf(&self) -> bool {
        self.nodes.values().all(|node| node.call.is_none())
    }

    pub fn callees(&self) -> impl Iterator<Item = &Callee> {
        self.nodes.values().flat_map(Node::callees)
    }

    pub fn tail_callees(&self) -> impl Iterator<Item = &Callee> {
        self.nodes.values().flat_map(Node::tail_callees)
    }
}

impl Node {
    fn new(state: State) -> Node {
        Node { state, call: None, taken: None, onward: None, fault: None, imbalance: None }
    }

    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        let edges = self.taken.iter().chain(&self.onward);
        edges.flat_map(|edge| if let Edge::Among(_, otherwise) = edge { vec![edge, otherwise] } else { vec![edge] })
    }

    pub fn tail_callees(&self) -> impl Iterator<Item = &Callee> {
        self.edges().filter_map(|edge| if let Edge::TailCall(callee) = edge { Some(callee) } else { None })
    }

    pub fn callees(&self) -> impl Iterator<Item = &Callee> {
        self.call.iter().chain(self.tail_callees())
    }
}

impl Analysis<'_> {
    /// Traces all functions. Summaries start from "does nothing, never returns", and only grow.
    pub fn trace_all(&mut self, given_structs: &BTreeSet<usize>) {
        let n_functions = self.functions.all.len();
        self.bodies = (0..n_functions).map(|_| Body::default()).collect();
        let mut callers = vec![BTreeSet::new(); n_functions];
        let mut stale: BTreeSet<usize> = (0..n_functions).collect();
        let mut next = 0;
        // Going round in turn lets a caller wait for many callees, not start over for each.
        while let Some(&index) = stale.range(next..).next().or(stale.first()) {
            stale.remove(&index);
            next = index + 1;
            let mut body = Tracer {
                analysis: self,
                function: index,
                is_given_struct: given_structs.contains(&index),
                body: Body::default(),
                pending: BTreeSet::new(),
            }
            .run();
            for callee in body.callees().filter_map(Callee::lifted) {
                callers[callee].insert(index);
            }
            let old = self.bodies[index].summary;
            body.summary.returns |= old.returns;
            body.summary.modified |= old.modified;
            body.summary.writes_arguments |= old.writes_arguments;
            if body.summary != old {
                stale.extend(&callers[index]);
            }
            self.bodies[index] = body;
        }
    }

    pub fn summary(&self, callee: &Callee) -> Summary {
        let returns = |name| self.externals.function(name).map_or(true, |function| function.returns);
        let scratch = self.program.isa.scratch();
        match callee {
            Callee::Lifted(index) => self.bodies[*index].summary,
            Callee::Pointer => {
                Summary { returns: true, modified: scratch | self.changed_by_pointers, writes_arguments: false }
            }
            _ => Summary { returns: callee.library().is_some_and(returns), modified: scratch, writes_arguments: false },
        }
    }

    /// What Linux sends for the trap instruction `index`.
    pub fn signal_of(&self, index: usize) -> Option<&'static TrapSignal> {
        let decoded =
            self.program.instructions[index].decoded.as_ref().ok().filter(|found| found.role == Role::Trap)?;
        self.program.isa.description.syntax.signals.iter().find(|signal| signal.pattern.is_match(&decoded.text))
    }
}

struct Tracer<'a> {
    analysis: &'a Analysis<'a>,
    function: usize,
    is_given_struct: bool,
    body: Body,
    pending: BTreeSet<usize>,
}

impl Tracer<'_> {
    fn run(mut self) -> Body {
        let (analysis, isa) = (self.analysis, self.analysis.program.isa);
        let (entry, first) =
            (analysis.entry_of(self.function), State::on_entry(isa, analysis.functions.all[self.function].link));
        if analysis.functions.length(analysis.program, self.function) > limits::FUNCTION_INSTRUCTIONS {
            return Body::too_large(entry, first);
        }
        self.reach(entry, &first);
        // A jump with the frame gone may be a tail call. It waits until the rest has shown which
        // labels need a frame, since it cannot lead to those.
        let mut frameless = BTreeSet::new();
        while let Some(index) = self.pending.pop_first().or_else(|| frameless.pop_first()) {
            if self.body.nodes.len() > limits::FUNCTION_INSTRUCTIONS {
                return Body::too_large(entry, first);
            }
            let is_indirect = self.step(index).is_some_and(Step::is_indirect_jump);
            if is_indirect && self.body.nodes[&index].state.height(isa) == Some(0) && !self.pending.is_empty() {
                frameless.insert(index);
            } else {
                self.visit(index);
            }
        }
        let Body { nodes, extent, summary, .. } = &mut self.body;
        // Offsets that held on only the first path to an instruction must not size the frame.
        (extent.lowest, extent.highest, extent.highest_written) = (0, 0, 0);
        for (&index, node) in nodes.iter() {
            self.analysis.steps[index].iter().for_each(|step| _ = node.state.after(isa, step, extent));
        }
        summary.modified = summary.modified - SlotSet::of(isa.abi.stack_pointer);
        extent.open |= self.is_given_struct && extent.indexes;
        self.body.extent.open |= self.analysis.passes_linkage_on(&self.body);
        self.body.tests_float_count = self.analysis.tests_float_count(&self.body);
        let Extent { open, highest_written, .. } = self.body.extent;
        self.body.summary.writes_arguments |= open || highest_written > isa.abi.arguments_offset;
        if !analysis.is_compiled(self.function) {
            self.distrust_saves();
        }
        self.body
    }

    /// Hand-written code may change what it has pushed, through a pointer or in a callee.
    fn distrust_saves(&mut self) {
        let (analysis, abi) = (self.analysis, &self.analysis.program.isa.abi);
        let mut callees = self.body.nodes.values().flat_map(|node| &node.call);
        let may_change = self.body.extent.escapes || callees.any(|callee| analysis.summary(callee).writes_arguments);
        if may_change && self.body.summary.returns {
            let anchors = self.body.nodes.values().any(|node| node.state.get(abi.frame_pointer).is_in_frame());
            let anchor = SlotSet::from_iter(anchors.then_some(abi.frame_pointer));
            self.body.summary.modified |= (analysis.written_by(&self.body) & abi.preserved) - anchor;
            self.body.checks_return = true;
        }
    }

    fn step(&self, index: usize) -> Option<&Step> {
        self.analysis.steps[index].as_ref().ok()
    }

    fn reach(&mut self, index: usize, state: &State) {
        let (isa, extent) = (self.analysis.program.isa, &mut self.body.extent);
        let join = |node: &mut Node| {
            node.state.note_losses(isa, state, extent);
            node.state.join(state)
        };
        let is_news = self.body.nodes.get_mut(&index).map(join).unwrap_or_else(|| {
            self.body.nodes.insert(index, Node::new(state.clone()));
            true
        });
        if is_news {
            self.pending.insert(index);
        }
    }

    fn visit(&mut self, index: usize) {
        let mut node = Node::new(self.body.nodes[&index].state.clone());
        let mut after = node.state.clone();
        node.fault = self.connect(index, &mut node, &mut after).err();
        let edges: Vec<Edge> = node.edges().cloned().collect();
        self.body.nodes.insert(index, node);
        for edge in edges {
            match edge {
                Edge::To(next) => self.reach(next, &after),
                Edge::Among(labels, _) => labels.into_iter().for_each(|label| self.reach(label, &after)),
                Edge::TailCall(callee) => self.leave(&after, self.analysis.summary(&callee)),
                Edge::Return => self.leave(&after, Summary { returns: true, ..Summary::default() }),
                Edge::Fault(..) | Edge::Abort(_) => {}
            }
        }
    }

    /// Fills in the node's call and edges, and moves `state` past the instruction.
    fn connect(&mut self, index: usize, node: &mut Node, state: &mut State) -> Result<(), String> {
        let analysis = self.analysis;
        let (program, isa, place) =
            (analysis.program, analysis.program.isa, analysis.program.instructions[index].place);
        let step = analysis.steps[index].as_ref().map_err(|cause| {
            // Going on finds the other causes in this function.
            let next = program.instructions.get(index + 1).filter(|next| next.place.section == place.section);
            node.onward = next.filter(|next| analysis.functions.at(next.place).is_none()).map(|_| Edge::To(index + 1));
            cause.clone()
        })?;
        if state.is_overrun_by(isa, step) {
            node.onward = Some(Edge::Abort("overwrote its return address"));
            return Ok(());
        }
        let system_call = matches!(step.role, Role::SystemCall(_)).then(|| analysis.system_call_returns(state));
        let returns_by_jump = step.is_indirect_jump()
            && step.jump().is_some_and(|(_, target)| state.value(target) == Value::ReturnAddress);
        *state = state.after(isa, step, &mut self.body.extent);
        self.body.summary.modified |= step.written() - isa.abi.preserved;
        let next = place.plus(step.length);
        match (step.role, step.jump()) {
            _ if system_call == Some(Ok(false)) => node.onward = Some(Edge::Abort("returned from an exit")),
            (Role::Trap, _) => {
                node.onward = Some(match analysis.signal_of(index) {
                    Some(signal) if signal.resumes => self.edge_to(next, state),
                    Some(signal) => Edge::Fault(signal.number, signal.code),
                    None => Edge::Abort("reached a trap instruction"),
                });
            }
            (Role::Return, _) => node.onward = Some(Edge::Return),
            (Role::Call, _) if self.is_absent(step.destination()) => node.onward = Some(Edge::Abort(CALLED_ABSENT)),
            (Role::Call, _) => {
                let callee = self.callee(step.destination(), state);
                let summary = analysis.summary(callee.as_ref().unwrap_or(&Callee::Pointer));
                self.body.summary.modified |= summary.modified - isa.abi.preserved;
                state.after_call(isa, summary.modified, &mut self.body.extent);
                node.onward = Some(if summary.returns {
                    self.edge_to(next, state)
                } else {
                    Edge::Abort("returned from a call that never returns")
                });
                let callee = node.call.insert(callee?);
                let link = callee.lifted().map_or(isa.abi.link_register, |index| analysis.functions.all[index].link);
                if step.link(isa) != link {
                    return Err("it leaves the return address in another register than its callee expects".into());
                }
            }
            (_, None) => node.onward = Some(self.edge_to(next, state)),
            (_, Some((condition, _))) => {
                node.onward = (condition.op != Op::Const(1) || step.may_skip()).then(|| self.edge_to(next, state));
                let returns = step.role == Role::ConditionalReturn || returns_by_jump;
                node.taken = Some(if returns { Edge::Return } else { self.jump(step.destination(), state)? });
            }
        }
        let leaves = node.edges().any(|edge| matches!(edge, Edge::Return | Edge::TailCall(_)));
        // Such a jump has popped the address already.
        let popped = if returns_by_jump { isa.abi.return_address_bytes } else { 0 };
        let height = state.height(isa).map(|height| height.wrapping_sub(popped));
        let goes_back = returns_by_jump || state.holds_return_address(isa);
        self.body.checks_return |= leaves && !(height == Some(0) && goes_back);
        node.imbalance = height.filter(|_| leaves).and_then(|height| match height {
            0 if self.body.extent.dynamic || goes_back => None,
            0 => Some("it does not return to its caller".into()),
            _ => Some(format!("it leaves the function with the stack pointer {height} bytes from where it began")),
        });
        system_call.transpose().map(drop)
    }

    fn is_absent(&self, destination: Option<&Address>) -> bool {
        matches!(destination, Some(Address::External { name, .. }) if self.analysis.is_absent(name) || self.analysis.is_stubbed(name))
    }

    fn callee(&self, destination: Option<&Address>, state: &State) -> Result<Callee, String> {
        match destination {
            None => Ok(Callee::Pointer),
            Some(Address::External { name, offset: 0 }) => {
                self.analysis.externals.function(name)?;
                Ok(self.analysis.with_format(name, state)?.unwrap_or_else(|| Callee::Library(name.clone())))
            }
            Some(Address::Defined(place)) => self
                .analysis
                .functions
                .at(*place)
                .map(Callee::Lifted)
                .ok_or("it calls something that is not code".into()),
            Some(_) => Err("it calls into the middle of a library function".into()),
        }
    }

    fn jump(&self, destination: Option<&Address>, state: &State) -> Result<Edge, String> {
        let (program, isa) = (self.analysis.program, self.analysis.program.isa);
        match destination {
            Some(Address::Defined(place)) => {
                // Compilers leave a label at the very end for paths that cannot be taken.
                let is_end = place.offset == program.sections[place.section].size as i64;
                let is_code = program.instruction_at(*place).is_some() || is_end;
                // Hand-written code may share another function's body, frame and all.
                if let Some(index) = program.instruction_at(*place)
                    && state.height(isa).is_some_and(|height| height != 0)
                    && !self.analysis.is_compiled(self.function)
                {
                    return Ok(Edge::To(index));
                }
                is_code
                    .then(|| self.edge_to(*place, state))
                    .ok_or("it jumps to something that is not the start of an instruction".into())
            }
            Some(_) if self.is_absent(destination) => Ok(Edge::Abort(CALLED_ABSENT)),
            Some(Address::External { name, .. }) if self.analysis.externals.returns_twice(name) => {
                Err(format!("`{name}` needs a frame to return to, so it cannot be jumped to"))
            }
            Some(_) => self.callee(destination, state).map(Edge::TailCall),
            None => {
                let frameless = state.height(isa) == Some(0);
                let needs_frame = |label: &usize| {
                    self.body
                        .nodes
                        .get(label)
                        .is_some_and(|node| node.state.height(isa).is_some_and(|height| height != 0))
                };
                let function = &self.analysis.functions.all[self.function];
                let is_entry = |&label: &usize| program.instructions[label].place == function.entry;
                let fits = |label: &usize| if frameless { !needs_frame(label) } else { !is_entry(label) };
                let labels: Vec<usize> = function.labels.iter().copied().filter(fits).collect();
                let may_leave = state.height(isa).is_none()
                    || (frameless && (self.body.extent.dynamic || state.holds_return_address(isa)));
                let otherwise = if may_leave {
                    Edge::TailCall(Callee::Pointer)
                } else {
                    Edge::Abort("jumped to an unknown address")
                };
                match labels.is_empty() {
                    true if !may_leave => {
                        Err("it jumps through a register, but not to a known label or as a tail call".into())
                    }
                    true => Ok(otherwise),
                    false => Ok(Edge::Among(labels, Box::new(otherwise))),
                }
            }
        }
    }

    fn edge_to(&self, place: Place, state: &State) -> Edge {
        let (program, isa) = (self.analysis.program, self.analysis.program.isa);
        let can_leave = state.height(isa).is_none_or(|height| height == 0);
        match (program.instruction_at(place), self.analysis.functions.at(place)) {
            (Some(index), None) => Edge::To(index),
            (Some(index), Some(function)) if function == self.function && can_leave => Edge::To(index),
            (_, Some(function)) if can_leave => Edge::TailCall(Callee::Lifted(function)),
            _ => Edge::Abort("ran past the end of a function"),
        }
    }

    /// Accounts for a return, or for a tail call whose callee does `rest`.
    fn leave(&mut self, state: &State, rest: Summary) {
        let preserved = self.analysis.program.isa.abi.preserved;
        if rest.returns {
            self.body.summary.returns = true;
            self.body.summary.writes_arguments |= rest.writes_arguments;
            self.body.summary.modified |=
                rest.modified | preserved.iter().filter(|&slot| state.get(slot) != Value::Entry(slot)).collect();
        }
    }
}
