//! The passes, in the order in which they run. Each is a function in a file of its own, and writes what it finds
//! into the module, where `lift --dump-after` shows it. Each is tested by the files in `tests/passes/NAME`.

mod addresses;
mod analysis;
mod approaches;
mod arguments;
mod atomics;
mod calls;
mod cleared_flags;
mod clobbers;
mod code_addresses;
mod concurrency;
mod contexts;
mod discards;
mod divisions;
mod entrances;
mod environment;
mod exclusives;
mod extended_results;
mod flags;
mod float_counts;
mod float_moves;
mod formats;
mod further_results;
mod inlining;
mod layout;
mod lending;
mod linkage;
mod loose_labels;
mod native;
mod native_pointers;
mod odd_targets;
mod ordering;
mod own_unwinders;
mod parking;
mod prototypes;
mod prune;
mod red_zone;
mod relays;
mod remainders;
mod results;
mod saves;
mod scanning;
mod second_returns;
mod self_modification;
mod signatures;
mod start_stack;
mod stops;
mod struct_arguments;
mod symbols;
mod thread_starts;
mod values;
mod variadics;
mod words;

use crate::ir::Module;

pub struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Module),
}

macro_rules! in_order {
    ($($name:ident,)*) => { &[$(Pass { name: stringify!($name), run: $name::run }),*] };
}

/// A pass may count on all that those before it have found.
pub const PASSES: &[Pass] = in_order![
    // What the registers hold.
    cleared_flags,
    divisions,
    values,
    formats,
    // What a static executable does for itself.
    relays,
    second_returns,
    thread_starts,
    own_unwinders,
    approaches,
    // How each function uses the stack.
    linkage,
    struct_arguments,
    float_counts,
    start_stack,
    lending,
    scanning,
    // What native code asks of the program.
    concurrency,
    further_results,
    native_pointers,
    // What passes between functions.
    extended_results,
    clobbers,
    saves,
    results,
    discards,
    arguments,
    signatures,
    variadics,
    contexts,
    loose_labels,
    // What cannot be ported.
    symbols,
    code_addresses,
    exclusives,
    red_zone,
    // How it is to be written. From `prune` on, operations no longer show all that the source does.
    layout,
    calls,
    inlining,
    float_moves,
    remainders,
    prune,
    flags,
    environment,
    prototypes,
    words,
    native,
    ordering,
    addresses,
    atomics,
    odd_targets,
    self_modification,
    stops,
    parking,
    entrances,
];
