//! One function: its blocks, and what the passes have found out about it.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::block::{Block, Terminator};
use super::call::{Call, Callee, Signature, Summary};
use super::demand::Demand;
use super::frame::Frame;
use super::ids::BlockId;
use super::known::{State, Value};
use super::operation::Operation;
use super::prototypes::{Export, Results};
use super::stack_use::StackUse;
use crate::isa::{Abi, Slot, SlotSet};
use crate::program::Place;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub name: String,
    pub entry: Place,
    /// The entry's comes first. The others follow in the order of the source.
    pub blocks: PrimaryMap<BlockId, Block>,
    /// Why it cannot be ported.
    pub faults: Vec<Fault>,
    /// What would be a fault, were it not in a linked file. The port stops if it gets there.
    pub stops: Vec<Fault>,

    pub is_global: bool,
    /// The register that its callers leave the return address in, if that is not the ABI's.
    pub odd_link: Option<Slot>,
    pub summary: Summary,
    /// Whether only a test, as it leaves, can show that it goes back to its caller with the stack as it was.
    pub checks_return: bool,

    pub stack: StackUse,
    /// Whether its stack is the kernel's, whose words begin where a caller would have left a return address.
    pub has_start_stack: bool,
    /// Whether it stores its caller's stack pointer and its return address, as `setjmp` does.
    pub is_captor: bool,
    /// Whether it takes arguments in the foot of its caller's frame, and whether it leaves some there for a tail call.
    pub reads_linkage: bool,
    pub passes_linkage_on: bool,
    /// Whether it starts as a variadic function does, by testing how many floats it was passed.
    pub counts_floats: bool,
    /// Whether it is exported as variadic, and leaves those arguments to the functions that it calls.
    pub hands_on_arguments: bool,

    /// The scratch registers that a call to it leaves holding nothing of use.
    pub clobbered: SlotSet,
    pub results: Results,
    /// In a library, whether it returns an extended float.
    pub returns_extended: bool,
    pub signature: Signature,
    /// What lifted code uses of its results.
    pub wanted: Demand,
    /// The bytes that it would touch of a signal's context.
    pub context_spans: Vec<Range<i64>>,
    /// If it is global and no header declares it: its prototype, or else why it has none.
    pub export: Option<Export>,
    pub obstacle: Option<String>,
    /// Whether it is written as the C function that it is exported as.
    pub is_native: bool,

    pub frame: Frame,
    /// Whether it must put its callers' registers where a scan of the stack can find them.
    pub spills_registers: bool,
    pub is_never_inlined: bool,
    /// Whether none of its calls may become a tail call.
    pub keeps_calls: bool,
}

/// A reason to refuse.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fault {
    pub place: Place,
    pub cause: String,
}

impl Fault {
    pub fn new(place: Place, cause: impl Into<String>) -> Fault {
        Fault { place, cause: cause.into() }
    }
}

impl Function {
    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.blocks.values().flat_map(|block| &block.operations)
    }

    pub fn operations_mut(&mut self) -> impl Iterator<Item = &mut Operation> {
        self.blocks.values_mut().flat_map(|block| &mut block.operations)
    }

    /// What is known before each operation and terminator.
    pub fn states(&self) -> impl Iterator<Item = &State> {
        self.operations().map(|operation| &operation.known).chain(self.blocks.values().map(|block| &block.known))
    }

    /// The calls that come back to it, each with the block that it ends.
    pub fn calls(&self) -> impl Iterator<Item = (&Block, &Call)> {
        self.calls_and_tail_calls().filter(|(block, _)| matches!(block.terminator, Terminator::Call { .. }))
    }

    pub fn calls_and_tail_calls(&self) -> impl Iterator<Item = (&Block, &Call)> {
        self.blocks.values().filter_map(|block| Some((block, block.terminator.call()?)))
    }

    pub fn callees(&self) -> impl Iterator<Item = &Callee> {
        self.calls_and_tail_calls().map(|(_, call)| &call.callee)
    }

    pub fn tail_callees(&self) -> impl Iterator<Item = &Callee> {
        let ends = self.blocks.values().map(|block| &block.terminator);
        ends.filter_map(|end| if let Terminator::TailCall(call) = end { Some(&call.callee) } else { None })
    }

    /// Where its computed jumps go if they have no case for their target.
    pub fn last_resorts(&self) -> impl Iterator<Item = BlockId> {
        let ends = self.blocks.values().map(|block| &block.terminator);
        ends.filter(|end| matches!(end, Terminator::Switch { .. } | Terminator::Dispatch { .. }))
            .filter_map(Terminator::onward)
    }

    pub fn is_leaf(&self) -> bool {
        self.calls().next().is_none()
    }

    pub fn has_branch(&self) -> bool {
        self.blocks.values().any(|block| block.terminator.successors().count() > 1)
    }

    /// Whether it stores the last argument register and may read any number on the stack, as a variadic function does.
    pub fn saves_all_arguments(&self, abi: &Abi) -> bool {
        let last = abi.integer_arguments.last().copied().map(Value::Entry);
        let mut stores = self.operations().flat_map(Operation::known_stores);
        self.stack.is_open && stores.any(|(to, value)| to.is_in_frame() && Some(value) == last)
    }

    /// Whether it calls `setjmp` or `vfork`.
    pub fn has_landing(&self) -> bool {
        self.calls().any(|(_, call)| call.returns_twice || call.second_return.is_some())
    }

    pub fn has_pads(&self) -> bool {
        self.blocks.values().any(|block| block.unwinding.is_some())
    }

    /// Past an instruction with no effect, what is known of a function is guesswork.
    pub fn is_whole(&self) -> bool {
        self.operations().all(|operation| operation.refusal.is_none())
    }

    /// A block is listed once for each edge.
    pub fn predecessors(&self) -> SecondaryMap<BlockId, Vec<BlockId>> {
        let mut predecessors = SecondaryMap::<BlockId, Vec<BlockId>>::new();
        for (id, block) in &self.blocks {
            block.terminator.successors().for_each(|next| predecessors[next].push(id));
        }
        predecessors
    }

    /// The registers that it writes itself.
    pub fn written(&self) -> SlotSet {
        let links = self.calls().filter_map(|(_, call)| call.link).collect();
        self.operations().fold(links, |all, operation| all | operation.written())
    }

    /// The registers that it saves, and may restore. Conventions such as `preserve_most` include scratch ones.
    pub fn saved(&self) -> SlotSet {
        let saved = self.operations().flat_map(Operation::known_stores).filter_map(|store| match store {
            (Value::Frame(offset), Value::Entry(slot)) => self.stack.loaded.contains(&offset).then_some(slot),
            (_, Value::Entry(slot)) => self.stack.is_dynamic.then_some(slot),
            _ => None,
        });
        saved.collect()
    }
}
