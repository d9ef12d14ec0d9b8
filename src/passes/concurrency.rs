//! Finds what else may change memory while the program runs: nothing, a signal handler, or another thread or process.

use crate::headers::Concurrency;
use crate::ir::{Block, Callee, Function, Module};

/// Which argument of `mmap` says whether the mapping is shared.
const MAPPING_FLAGS: usize = 3;

pub fn run(module: &mut Module) {
    let started = module.crossing_symbols().into_iter().map(|symbol| module.externals.concurrency(symbol)).max();
    module.process.concurrency = match started {
        _ if module.process.is_single_threaded => Concurrency::None,
        _ if module.process.main.is_none()
            || module.program.is_open()
            || module.program.is_static()
            || module.unknown_symbols().next().is_some()
            || may_share_mappings(module) =>
        {
            Concurrency::Threads
        }
        _ => started.unwrap_or_default(),
    };
}

/// Whether a mapping may be one that another process, or another mapping, writes to.
fn may_share_mappings(module: &Module) -> bool {
    let maps = |callee: &Callee| callee.library().is_some_and(|name| module.externals.maps_memory(name));
    let is_private = |block: &Block| {
        let flags =
            module.isa.abi.integer_arguments.get(MAPPING_FLAGS).and_then(|&slot| block.known.get(slot).constant());
        flags.is_some_and(|flags| flags & i64::from(libc::MAP_SHARED) == 0)
    };
    let mut calls = module.functions.values().flat_map(Function::calls_and_tail_calls);
    module.pointers.targets.iter().any(maps) || calls.any(|(block, call)| maps(&call.callee) && !is_private(block))
}
