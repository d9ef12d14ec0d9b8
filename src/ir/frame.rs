//! How a function's frame is laid out on the real stack. Offsets count from the stack pointer on entry.

use std::collections::BTreeSet;

use crate::isa::Abi;

/// What every ABI aligns its stack to.
pub const STACK_ALIGNMENT: i64 = 16;
/// Zeroing more would cost more than hiding it from the optimiser.
pub const MOST_ZEROED_BYTES: i64 = 256;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// The offsets of the fixed part. `low` is aligned.
    pub low: i64,
    pub high: i64,
    /// The slots in which registers and the return address are saved, only for a restore that nothing needs.
    pub idle_saves: BTreeSet<i64>,
    pub arguments: Arguments,
    /// For a copy of the arguments: the least room that it takes, and how far it may move to be aligned as they are.
    pub least_copy: i64,
    pub slack: i64,
    /// Whether what changes in that copy must be written back.
    pub writes_back: bool,
    /// Whether it needs a copy of what its caller left below the arguments, too.
    pub copies_linkage: bool,
    /// Whether it must hold the return address, where a call would have pushed that.
    pub holds_return_address: bool,
    /// Whether its bytes are hidden from LLVM, rather than zeroed. Either keeps them from being `undef`.
    pub is_hidden: bool,
    /// Whether nothing reaches it but through the addresses that the function takes, so that it may be split up.
    pub is_separable: bool,
    /// For a frame of no fixed size: how far it reaches below the stack pointer.
    pub red_zone: i64,
}

/// Where a function finds its stack arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Arguments {
    /// In its caller's frame. It only loads and stores them, at fixed offsets.
    #[default]
    Accessed,
    /// The same, and it takes their addresses too, having no variables that one could be meant for.
    Addressed,
    /// The same, and it keeps their addresses only in a `va_list`, apart from that of its saved argument registers.
    /// Or it is a captor.
    Listed,
    /// In a copy just above its own frame, since an address may run from the one into the other.
    Copied,
}

impl Arguments {
    /// Whether the address of `offset`, as the program sees it, is one in the caller's frame.
    pub fn is_addressed_in_caller(self, abi: &Abi, offset: i64) -> bool {
        match self {
            Arguments::Addressed => true,
            Arguments::Listed => offset >= abi.arguments_offset,
            Arguments::Accessed | Arguments::Copied => false,
        }
    }
}
