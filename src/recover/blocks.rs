//! Makes a function of a traced graph: straight runs of instructions become blocks, and edges become terminators.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::graph::{Choice, Edge, Exits, ForkId, Graph, UNKNOWN_ADDRESS, Visit};
use super::outline::Entry;
use super::unwinding::arrival;
use crate::effect::Statement;
use crate::ir::{Block, BlockId, Call, Fault, Function, Operation, Span, Terminator};
use crate::isa::Isa;
use crate::program::{Image, Place, Program, Unwinding};

const NOWHERE: &str = "it jumps through a register, but not to a known label or as a tail call";
const NO_PAD: &str = "an exception came to a call that has no landing pad";

pub fn function(program: &Program, entry: &Entry, graph: &Graph) -> Function {
    let reached = Reached::from(graph, entry.place);
    let (mut blocks, mut at) = (PrimaryMap::new(), BTreeMap::new());
    for &start in reached.leaders.range(entry.place..).chain(reached.leaders.range(..entry.place)) {
        at.insert(start, blocks.push(Block::default()));
    }
    let mut builder = Builder {
        isa: program.isa,
        graph,
        reached: &reached,
        at: &at,
        blocks,
        shared: BTreeMap::new(),
        pads: BTreeMap::new(),
        entry: entry.place,
        stops: Vec::new(),
    };
    at.iter().for_each(|(&start, &id)| builder.blocks[id] = builder.block(start));

    let symbol = program.symbols.at(entry.place).first();
    let unnamed = || match program.image_at(entry.place) {
        Some(image) => format!("function.{:x}", image.address_of(entry.place)),
        None => format!("function.{}", entry.place.offset),
    };
    Function {
        name: symbol.map_or_else(unnamed, |symbol| symbol.name.clone()),
        entry: entry.place,
        blocks: builder.blocks,
        faults: if program.is_linked() { Vec::new() } else { faults(graph, &reached) },
        stops: builder.stops,
        is_global: symbol.is_some_and(|symbol| symbol.is_global),
        odd_link: entry.link.filter(|&link| Some(link) != program.isa.abi.link_register),
        summary: graph.summary,
        checks_return: graph.checks_return,
        ..Function::default()
    }
}

fn faults(graph: &Graph, reached: &Reached) -> Vec<Fault> {
    // Past an instruction with no effect, what is known of the stack is guesswork.
    let is_whole = reached.instructions.keys().all(|place| graph.visits[place].operation.refusal.is_none());
    let fault = |&place: &Place| {
        let exits = &graph.visits[&place].exits;
        let is_lost = exits.taken.as_ref().is_some_and(|edge| *direct(graph, edge) == Edge::Stop(UNKNOWN_ADDRESS));
        let cause = exits.fault.as_deref().or(is_lost.then_some(NOWHERE));
        Some(Fault::new(place, cause.or(exits.imbalance.as_deref().filter(|_| is_whole))?))
    };
    let mut faults: Vec<Fault> = reached.instructions.keys().filter_map(fault).collect();
    faults.sort_by_key(|fault| fault.place);
    faults
}

/// `edge`, or where it leads at once if it is a fork with nothing to choose from.
fn direct<'g>(graph: &'g Graph, edge: &'g Edge) -> &'g Edge {
    match *edge {
        Edge::Fork(fork)
            if matches!(graph.forks[fork].choice, Choice::ByAddress { .. }) && graph.forks[fork].labels.is_empty() =>
        {
            graph.forks[fork].otherwise()
        }
        _ => edge,
    }
}

/// What the final edges lead to. Tracing may have taken others before it knew better.
#[derive(Default)]
struct Reached {
    /// How many edges lead to each.
    instructions: FxHashMap<Place, usize>,
    forks: SecondaryMap<ForkId, usize>,
    /// The instructions that start blocks.
    leaders: BTreeSet<Place>,
    table_readers: BTreeSet<Place>,
}

impl Reached {
    fn from(graph: &Graph, entry: Place) -> Reached {
        let (mut reached, mut pending) = (Reached::default(), vec![(Edge::To(entry), false)]);
        while let Some((edge, is_straight)) = pending.pop() {
            match *direct(graph, &edge) {
                Edge::To(place) => {
                    let (count, visit) = (reached.instructions.entry(place).or_default(), &graph.visits[&place]);
                    *count += 1;
                    reached.leaders.extend((!is_straight || *count > 1).then_some(place));
                    if *count == 1 {
                        pending.extend(visit.exits.edges().map(|edge| (edge.clone(), !ends_block(visit))));
                        let pad = visit.exits.unwinding.and_then(|unwinding| unwinding.pad);
                        pending.extend(pad.map(|pad| (Edge::To(Image::place(pad)), false)));
                        reached.table_readers.extend(visit.exits.table.map(|table| table.reader));
                    }
                }
                Edge::Fork(id) => {
                    reached.forks[id] += 1;
                    if reached.forks[id] == 1 {
                        let edges = graph.forks[id].targets().into_iter().map(Edge::To);
                        pending.extend(edges.chain([graph.forks[id].otherwise().clone()]).map(|edge| (edge, false)));
                    }
                }
                _ => {}
            }
        }
        reached
    }
}

fn ends_block(Visit { operation, exits, .. }: &Visit) -> bool {
    exits.call.is_some() || exits.taken.is_some() || operation.jump().is_some() || operation.may_skip()
}

/// Whether the terminator that `operation` becomes says all that it does.
fn is_only_an_exit(operation: &Operation, exits: &Exits) -> bool {
    let is_branch = exits.taken.is_some() && exits.onward.is_some();
    let only_jumps = operation.effect.statements.iter().all(|statement| matches!(statement, Statement::Jump { .. }));
    let leaves = operation.jump().is_some() || !operation.goes_on();
    leaves && only_jumps && !is_branch && operation.computed_target().is_none()
}

struct Builder<'a> {
    isa: &'static Isa,
    graph: &'a Graph,
    reached: &'a Reached,
    at: &'a BTreeMap<Place, BlockId>,
    blocks: PrimaryMap<BlockId, Block>,
    /// The blocks of the forks that several edges lead to.
    shared: BTreeMap<ForkId, BlockId>,
    pads: BTreeMap<Unwinding, BlockId>,
    entry: Place,
    stops: Vec<Fault>,
}

impl Builder<'_> {
    fn block(&mut self, start: Place) -> Block {
        let (mut operations, mut visit) = (Vec::new(), &self.graph.visits[&start]);
        loop {
            let is_refused = matches!(visit.exits.onward, Some(Edge::Refused(_)));
            if !is_refused && !is_only_an_exit(&visit.operation, &visit.exits) {
                let reads_table = self.reached.table_readers.contains(&visit.operation.span.start);
                operations.push(Operation {
                    table: visit.exits.table,
                    reads_table,
                    ..Operation::clone(&visit.operation)
                });
            }
            match visit.exits.onward {
                Some(Edge::To(next)) if !self.at.contains_key(&next) => visit = &self.graph.visits[&next],
                _ => break,
            }
        }
        let (exit, Exits { call, taken, onward, unwinding, .. }) = (visit.operation.span, &visit.exits);
        let terminator = match (call, taken, onward) {
            (Some(call), _, Some(onward)) => {
                let call = Call { unwind: unwinding.map(|unwinding| self.pad(unwinding, exit)), ..call.clone() };
                Terminator::Call { call, next: self.block_for(onward, exit) }
            }
            (_, Some(taken), Some(onward)) => {
                Terminator::Branch { taken: self.block_for(taken, exit), otherwise: self.block_for(onward, exit) }
            }
            (_, None, Some(onward)) if visit.operation.may_skip() && !matches!(onward, Edge::Refused(_)) => {
                Terminator::Goto(self.block_for(onward, exit))
            }
            (_, Some(only), None) | (_, None, Some(only)) => self.terminator(only, exit),
            (_, None, None) => Terminator::Stop("reached what was refused".into()),
        };
        Block { start, operations, terminator, exit, ..Block::default() }
    }

    /// A block that does what `edge` does, which leaves the instruction at `exit`.
    fn block_for(&mut self, edge: &Edge, exit: Span) -> BlockId {
        match self.terminator(edge, exit) {
            Terminator::Goto(block) => block,
            terminator => self.add(terminator, exit),
        }
    }

    /// The block that all calls with this `unwinding` share.
    fn pad(&mut self, unwinding: Unwinding, exit: Span) -> BlockId {
        *self.pads.entry(unwinding).or_insert_with(|| {
            let operations = Vec::from_iter(unwinding.pad.map(|pad| arrival(self.isa, &unwinding, pad)));
            let (exit, terminator) = match operations.first() {
                Some(Operation { span, .. }) => (*span, Terminator::Goto(self.at[&span.start])),
                None => (Span { length: 0, ..exit }, Terminator::Stop(NO_PAD.into())),
            };
            let unwinding = Some(unwinding);
            self.blocks.push(Block { start: exit.start, unwinding, operations, terminator, exit, ..Block::default() })
        })
    }

    /// The block has no bytes of its own.
    fn add(&mut self, terminator: Terminator, exit: Span) -> BlockId {
        self.blocks.push(Block { start: exit.start, terminator, exit: Span { length: 0, ..exit }, ..Block::default() })
    }

    fn terminator(&mut self, edge: &Edge, exit: Span) -> Terminator {
        match *direct(self.graph, edge) {
            Edge::To(place) => Terminator::Goto(self.at[&place]),
            Edge::Fork(fork) if self.reached.forks[fork] == 1 => self.choice(fork, exit),
            Edge::Fork(fork) => {
                if !self.shared.contains_key(&fork) {
                    let whole = Span { start: self.entry, length: 0 };
                    let terminator = self.choice(fork, whole);
                    let block = self.add(terminator, whole);
                    self.shared.insert(fork, block);
                }
                Terminator::Goto(self.shared[&fork])
            }
            Edge::TailCall(ref callee) => Terminator::TailCall(Call::to(callee.clone())),
            Edge::Return { is_by_jump } => Terminator::Return { is_by_jump },
            Edge::Raise(signal) => Terminator::Raise(signal),
            Edge::Stop(what) => Terminator::Stop(what.into()),
            Edge::Refused(ref cause) => {
                self.stops.push(Fault::new(exit.start, &**cause));
                Terminator::Stop(cause.to_string().into())
            }
        }
    }

    fn choice(&mut self, fork: ForkId, exit: Span) -> Terminator {
        let (fork, at) = (&self.graph.forks[fork], self.at);
        let otherwise = self.block_for(fork.otherwise(), exit);
        match &fork.choice {
            Choice::ByIndex { cases, .. } => {
                let cases = cases.iter().map(|case| case.map_or(otherwise, |place| at[&place])).collect();
                Terminator::Switch { cases, otherwise }
            }
            Choice::ByAddress { .. } => {
                Terminator::Dispatch { labels: fork.labels.iter().map(|label| at[label]).collect(), otherwise }
            }
        }
    }
}
