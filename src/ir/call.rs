//! Calls: what they call, what they pass, and what a caller can count on.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::demand::Demand;
use super::ids::{BlockId, FunctionId};
use crate::headers::{Externals, Prototype};
use crate::isa::{Isa, Slot, SlotSet};
use crate::program::SectionId;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Callee {
    Lifted(FunctionId),
    Library(Arc<str>),
    Formatted(Arc<Formatted>),
    /// Whatever the last jump's target holds.
    #[default]
    Pointer,
}

/// A call to the printf or scanf families, with the prototype that its constant format gives it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Formatted {
    pub name: Arc<str>,
    pub prototype: Prototype,
    /// How many of the parameters come before the `...`.
    pub n_named: usize,
}

/// A call pushes and pops its own return address, so no operation does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    pub callee: Callee,
    /// Where it goes if an exception passes, unless that is straight on to its caller.
    pub unwind: Option<BlockId>,
    /// The register that gets the return address, unless that is pushed.
    pub link: Option<Slot>,
    /// Whether anything has a use for that address.
    pub gives_return_address: bool,
    /// The scratch registers that its caller knows the callee to leave alone.
    pub spared: SlotSet,
    /// Those in which it returns nothing, whatever another function may seem to want of them.
    pub discarded: SlotSet,
    /// The argument registers that hold nothing of lifted code's.
    pub unset: SlotSet,
    /// Those of them that hold what native code left there, for `recompile` to pass on.
    pub unnamed: SlotSet,
    /// The vector registers that it has filled, if it may go to another file, which could read them whole.
    pub whole: SlotSet,
    /// Whether its caller seems to have put arguments on the stack.
    pub fills_stack: bool,
    pub passed: SlotSet,
    pub lent: Lent,
    /// The registers that take the callee's results.
    pub results: SlotSet,
    /// Those that may be read later, and that the call leaves holding nothing of use.
    pub cleared: SlotSet,
    /// Those that need not be put in the block of registers once it has returned.
    pub parked: SlotSet,
    /// Whether it is a tail call that must give up its frame.
    pub is_final: bool,
    /// Whether it is `setjmp` or `vfork`.
    pub returns_twice: bool,
    /// Whether it is the first of those, whose caller gives it a buffer.
    pub fills_buffer: bool,
    /// If it goes to a static executable's own such function.
    pub second_return: Option<SecondReturn>,
    /// The sections of code that its pointer may lead into by mistake, and must be tested for.
    pub loose_labels: BTreeSet<SectionId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SecondReturn {
    /// By a jump to the return address, which the callee has stored.
    Resumed,
    /// In the parent, once a child has run on the same stack.
    Forked,
}

/// The part of the stack in which a callee may find arguments.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Lent {
    #[default]
    Nothing,
    /// The caller's own arguments.
    Own,
    /// The caller's copy of them.
    Copy,
    /// These offsets in the caller's frame.
    Fixed(Range<i64>),
    /// At most so many bytes from the stack pointer up, in the caller's frame.
    Top(i64),
    /// The same, and on into the caller's own arguments.
    TopAndOwn(i64),
}

/// What a lifted function takes and returns in registers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Signature {
    pub inputs: Demand,
    pub outputs: Demand,
    /// Whether it also takes a pointer to its stack arguments, and how many bytes they can span.
    pub stack: bool,
    /// Whether it has the LLVM type that calls through pointers share.
    pub shared: bool,
    /// Those of its inputs and outputs that it leaves in the thread's block of registers.
    pub parked_inputs: SlotSet,
    pub parked_outputs: SlotSet,
}

/// What a call does, as far as its caller can tell. No calling convention is assumed between lifted functions,
/// because GCC keeps values in scratch registers across calls that it can see into.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    pub returns: bool,
    pub modified: SlotSet,
    /// Whether it may write where its stack arguments would be.
    pub writes_arguments: bool,
}

impl Callee {
    pub fn lifted(&self) -> Option<FunctionId> {
        if let Callee::Lifted(function) = self { Some(*function) } else { None }
    }

    pub fn library(&self) -> Option<&str> {
        match self {
            Callee::Library(name) => Some(name),
            Callee::Formatted(call) => Some(&call.name),
            Callee::Lifted(_) | Callee::Pointer => None,
        }
    }
}

impl Call {
    pub fn to(callee: Callee) -> Call {
        Call { callee, ..Call::default() }
    }
}

impl Signature {
    /// What it takes as LLVM's values, unless it is shared.
    pub fn carried_inputs(self) -> Demand {
        self.inputs.without(self.parked_inputs)
    }

    pub fn carried_outputs(self) -> Demand {
        self.outputs.without(self.parked_outputs)
    }
}

impl Summary {
    /// For a library function or a pointer, which may change the preserved registers `by_pointers` too.
    pub fn by_convention(isa: &Isa, externals: &Externals, callee: &Callee, by_pointers: SlotSet) -> Summary {
        let (returns, modified) = match callee.library() {
            Some(name) => (externals.function(name).map_or(true, |function| function.returns), isa.scratch()),
            None => (true, isa.scratch() | by_pointers),
        };
        Summary { returns, modified, writes_arguments: false }
    }
}
