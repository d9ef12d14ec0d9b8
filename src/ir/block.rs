//! Blocks, and the ways in which they end.

use std::borrow::Cow;

use super::call::Call;
use super::demand::Demand;
use super::ids::BlockId;
use super::known::State;
use super::operation::{Operation, Signal, Span};
use crate::isa::SlotSet;
use crate::program::{Place, Unwinding};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub start: Place,
    pub entrance: Entrance,
    /// If it is where calls unwind to. Nothing else leads to such a block.
    pub unwinding: Option<Unwinding>,
    /// The system call that it ends by testing for, in a static executable.
    pub approaches: Option<Place>,
    /// What the code from its start on needs of the registers.
    pub needs: Demand,
    /// Only the last may jump or skip.
    pub operations: Vec<Operation>,
    pub terminator: Terminator,
    /// The instruction that the terminator comes from.
    pub exit: Span,
    /// What holds just before the terminator.
    pub known: State,
    /// What the terminator hands on, and need not first put in the block of registers.
    pub parked: SlotSet,
}

/// How the edges that lead to a block are written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Entrance {
    #[default]
    Label,
    /// It is a switch that several jumps share. Each tests the index itself, and comes to the label only with one that
    /// has a case. What is shared is then a bare jump, which LLVM copies back to each.
    InRange,
    /// It is written straight after the block before it.
    Straight,
    /// It only leaves or chooses, and is written at its one edge.
    AtEdge,
}

impl Entrance {
    pub fn is_label(self) -> bool {
        matches!(self, Entrance::Label | Entrance::InRange)
    }
}

/// Conditions and computed targets are those of the last operation that jumped, since an instruction works them out
/// before it changes anything. A block with no operations takes them from the one before.
#[derive(Clone, Debug, PartialEq)]
pub enum Terminator {
    Goto(BlockId),
    Branch {
        taken: BlockId,
        otherwise: BlockId,
    },
    /// On the index of the table's entry that the computed target came from.
    Switch {
        cases: Vec<BlockId>,
        otherwise: BlockId,
    },
    /// To the one of `labels` that starts at the computed target.
    Dispatch {
        labels: Vec<BlockId>,
        otherwise: BlockId,
    },
    Call {
        call: Call,
        next: BlockId,
    },
    TailCall(Call),
    Return {
        /// Whether it is a jump to the return address, which has been popped already.
        is_by_jump: bool,
    },
    /// The source faults here.
    Raise(Signal),
    /// The source never gets here, unless it is broken. The text says what happened.
    Stop(Cow<'static, str>),
}

impl Default for Terminator {
    fn default() -> Self {
        Terminator::Return { is_by_jump: false }
    }
}

impl Terminator {
    pub fn successors(&self) -> impl Iterator<Item = BlockId> {
        let some = match self {
            Terminator::Branch { taken, .. } => std::slice::from_ref(taken),
            Terminator::Switch { cases: some, .. } | Terminator::Dispatch { labels: some, .. } => some,
            Terminator::Call { call, .. } => call.unwind.as_slice(),
            _ => &[],
        };
        some.iter().copied().chain(self.onward())
    }

    /// Where it goes if nothing picks another way, and if the last operation is skipped.
    pub fn onward(&self) -> Option<BlockId> {
        match *self {
            Terminator::Goto(next)
            | Terminator::Call { next, .. }
            | Terminator::Branch { otherwise: next, .. }
            | Terminator::Switch { otherwise: next, .. }
            | Terminator::Dispatch { otherwise: next, .. } => Some(next),
            _ => None,
        }
    }

    pub fn renumber(&mut self, new: impl Fn(BlockId) -> BlockId) {
        let (some, last) = match self {
            Terminator::Goto(next) => (&mut [][..], next),
            Terminator::Branch { taken, otherwise } => (std::slice::from_mut(taken), otherwise),
            Terminator::Switch { cases: some, otherwise } | Terminator::Dispatch { labels: some, otherwise } => {
                (&mut some[..], otherwise)
            }
            Terminator::Call { call, next } => (call.unwind.as_mut_slice(), next),
            _ => return,
        };
        some.iter_mut().chain([last]).for_each(|id| *id = new(*id));
    }

    /// Its call, be that a tail call or not.
    pub fn call(&self) -> Option<&Call> {
        if let Terminator::Call { call, .. } | Terminator::TailCall(call) = self { Some(call) } else { None }
    }

    pub fn call_mut(&mut self) -> Option<&mut Call> {
        if let Terminator::Call { call, .. } | Terminator::TailCall(call) = self { Some(call) } else { None }
    }
}
