//! What the argument registers hold at each call of one function, given what they held as it began.

use crate::ir::{Block, BlockId, Callee, FunctionId, Module};
use crate::isa::{SlotSet, up_to_last};
use crate::passes::analysis::contents::Content::*;
use crate::passes::analysis::contents::{Contents, Follow};
use crate::passes::analysis::forward::Forward;
use crate::passes::analysis::idle::{Idle, Outside};

/// The argument registers that hold something.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Held {
    pub anything: SlotSet,
    /// What lifted code has a hand in, as opposed to what passes untouched from one native function to another.
    pub seen: SlotSet,
    /// What was put there for nothing but to be passed.
    pub meant: SlotSet,
}

impl Held {
    pub fn all(slots: SlotSet) -> Held {
        Held { anything: slots, seen: slots, meant: SlotSet::EMPTY }
    }

    pub fn or(self, other: Held) -> Held {
        Held { anything: self.anything | other.anything, seen: self.seen | other.seen, meant: self.meant | other.meant }
    }
}

pub struct Caller {
    pub sites: Vec<Site>,
    /// The argument registers up to the last that it reads itself.
    pub parameters: SlotSet,
}

pub struct Site {
    pub block: BlockId,
    pub callee: Callee,
    pub contents: Contents,
    /// Whether a compiler wrote it, so that the contents are all that the callee can count on.
    pub follows_abi: bool,
}

impl Caller {
    pub fn of(module: &Module, id: FunctionId, by_pointer: SlotSet) -> Caller {
        let (function, program) = (&module.functions[id], module.program);
        let idle = &Idle::of(module, function, Outside { returned: module.result_registers(), passed: SlotSet::EMPTY });
        let exits = Follow { module, idle, by_pointer }.at_exits(function, Contents::on_entry(module));
        let site = |(id, block): (BlockId, &Block)| {
            let follows_abi = module.is_compiled(function) && program.is_compiled_at(block.exit.start);
            let callee = block.terminator.call()?.callee.clone();
            Some(Site { block: id, callee, contents: exits[id], follows_abi: follows_abi && function.is_whole() })
        };
        let read = exits.values().fold(SlotSet::EMPTY, |all, exit| all | exit[FoundNarrow] | exit[FoundWide]);
        let lists = [&module.isa.abi.integer_arguments, &module.isa.abi.float_arguments];
        let parameters = lists.into_iter().flat_map(|list| up_to_last(list, read)).copied().collect();
        Caller { sites: function.blocks.iter().filter_map(site).collect(), parameters }
    }
}

impl Site {
    pub fn held(&self, on_entry: Held) -> Held {
        let (contents, untouched) = (&self.contents, self.contents[Entry]);
        let seen = contents.filled() | (untouched & on_entry.seen);
        let doubtful = if self.follows_abi { untouched & on_entry.anything } else { untouched | contents[Junk] };
        Held {
            anything: seen | contents[Unseen] | doubtful,
            seen,
            meant: contents[Meant] | (untouched & on_entry.meant),
        }
    }
}
