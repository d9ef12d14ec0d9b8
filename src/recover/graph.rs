//! A function as it is traced: one visit for each instruction, and the edges between them.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use crate::ir::{Call, Callee, Operation, Signal, State, Summary, TableRead};
use crate::program::{Place, Unwinding};

pub const UNKNOWN_ADDRESS: &str = "jumped to an unknown address";

#[derive(Default)]
pub struct Graph {
    pub visits: FxHashMap<Place, Visit>,
    pub forks: PrimaryMap<ForkId, Fork>,
    pub summary: Summary,
    pub checks_return: bool,
    /// Whether it gives up a frame that it has not made, as the middle of a function would.
    pub is_stray: bool,
    /// The labels that were guessed only because no path led to them.
    pub unreached: Vec<Place>,
    /// The start of each table that it reads, and how many of its bytes it has taken for cases.
    pub table_room: Vec<(Place, usize)>,
}

/// An instruction as one function reaches it.
pub struct Visit {
    pub operation: Arc<Operation>,
    pub state: State,
    /// The instruction before it, if there is only one way here.
    pub only_source: Option<Place>,
    pub first_source: Option<Place>,
    pub exits: Exits,
}

/// Where an instruction leads.
#[derive(Default)]
pub struct Exits {
    pub call: Option<Call>,
    /// If its jump is taken, and if not.
    pub taken: Option<Edge>,
    pub onward: Option<Edge>,
    /// If an exception passes its call.
    pub unwinding: Option<Unwinding>,
    pub table: Option<TableRead>,
    pub fault: Option<String>,
    /// What is wrong with the stack as it leaves the function.
    pub imbalance: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edge {
    To(Place),
    Fork(ForkId),
    TailCall(Callee),
    Return {
        is_by_jump: bool,
    },
    Raise(Signal),
    Stop(&'static str),
    /// What cannot be translated, in a linked file.
    Refused(Arc<str>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ForkId(u32);
entity_impl!(ForkId, "fork");

/// Where indirect jumps pick a target. Those that have the same choice share one, so that edges do not multiply.
pub struct Fork {
    pub choice: Choice,
    /// `None` until a jump gets here.
    pub state: Option<State>,
    /// For a choice by address, the labels that it has been found to reach.
    pub labels: Vec<Place>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Choice {
    /// By the index into a table. An entry that leads nowhere in the function is `None`.
    ByIndex { cases: Vec<Option<Place>>, otherwise: Edge },
    ByAddress {
        is_frameless: bool,
        /// In a linked file, the table that it is the last resort of. The cases of others are then none of its labels.
        table: Option<Place>,
        otherwise: Edge,
    },
}

impl Exits {
    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.taken.iter().chain(&self.onward)
    }
}

impl Fork {
    pub fn targets(&self) -> Vec<Place> {
        match &self.choice {
            Choice::ByIndex { cases, .. } => cases.iter().flatten().copied().collect(),
            Choice::ByAddress { .. } => self.labels.clone(),
        }
    }

    pub fn otherwise(&self) -> &Edge {
        let (Choice::ByIndex { otherwise, .. } | Choice::ByAddress { otherwise, .. }) = &self.choice;
        otherwise
    }
}

impl Graph {
    /// But for those of jumps through pointers.
    pub fn callees(&self) -> impl Iterator<Item = &Callee> {
        self.visits.values().flat_map(|Visit { exits, .. }| {
            let tail =
                exits.edges().filter_map(|edge| if let Edge::TailCall(callee) = edge { Some(callee) } else { None });
            exits.call.iter().map(|call| &call.callee).chain(tail)
        })
    }

    pub fn is_whole(&self) -> bool {
        self.visits.values().all(|visit| visit.operation.refusal.is_none())
    }

    /// In order.
    pub fn indirect_jumps(&self) -> Vec<Place> {
        let jumps = self.visits.iter().filter(|(_, visit)| visit.operation.is_indirect_jump());
        let mut jumps: Vec<Place> = jumps.map(|(&place, _)| place).collect();
        jumps.sort_unstable();
        jumps
    }
}
