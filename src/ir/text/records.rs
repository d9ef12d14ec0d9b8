//! The facts that are written by name. A new field of the IR needs only to be listed here.

use anyhow::Result;

use super::names::Names;
use super::syntax::{Cursor, Record, Text, record, unless_default, words};
use crate::effect::Manner;
use crate::headers::{Aggregate, Callbacks, Concurrency, Field, FieldKind, Format};
use crate::inferred::Doubt;
use crate::ir::block::{Block, Entrance};
use crate::ir::call::{Call, SecondReturn, Signature, Summary};
use crate::ir::frame::{Arguments, Frame};
use crate::ir::function::{Fault, Function};
use crate::ir::module::{Pointers, Process, Watch};
use crate::ir::operation::{Access, Kind, Operation, Signal, TableRead, Update};
use crate::ir::prototypes::{Export, Import, Results};
use crate::ir::stack_use::StackUse;
use crate::program::{
    CallSite, ExceptionTable, Extent, Image, Personality, Program, Pushed, Section, SectionKind, Symbol, Unwinding,
};

record!(Process {
    main,
    is_freestanding,
    is_single_threaded,
    concurrency,
    walks_frames,
    scans_stack,
    uses_environment,
    sets_modes,
    has_plain_floats,
    further_results,
    parked,
    shares_words
});
record!(Pointers {
    targets,
    may_change,
    may_be_native,
    may_be_inferred,
    passes_unusually,
    native_arguments,
    native_results,
    watch,
    signature,
    loose_labels,
    guards_handlers
});
words!(Concurrency { None = "none", Signals = "signals", Threads = "threads" });
words!(Watch { AllButTyped = "all_but_typed", VoidPointers = "void_pointers", Words = "words" });

record!(Function {
    is_global, odd_link, summary, checks_return, stack, has_start_stack, is_captor, reads_linkage, passes_linkage_on,
    counts_floats, hands_on_arguments, clobbered, results, returns_extended, signature, wanted, context_spans, export, obstacle, is_native, frame, spills_registers,
    is_never_inlined, keeps_calls, faults, stops,
} but { name, entry, blocks });
record!(Results { likely, leftovers, possible, lost, spoiled, unseen, is_truth, is_vector, may_be_nonvoid });
record!(Export { prototype, guesses });
record!(Import { signature, prototype, doubts });
words!(Doubt { Struct = "struct", VariadicFloats = "variadic_floats", Argument = "argument", Float = "float", Result = "result" });
record!(Fault { place, cause });
record!(Summary { returns, modified, writes_arguments });
record!(Signature { inputs, outputs, stack, shared, parked_inputs, parked_outputs });
record!(StackUse {
    lowest,
    highest,
    highest_written,
    loaded,
    stored,
    escaped,
    escapes,
    indexes,
    reaches_below,
    is_open,
    strays,
    is_dynamic,
    spans_arguments,
    walks_frames,
});
record!(Frame {
    low,
    high,
    idle_saves,
    arguments,
    least_copy,
    slack,
    writes_back,
    copies_linkage,
    holds_return_address,
    is_hidden,
    is_separable,
    red_zone,
});
words!(Arguments { Accessed = "accessed", Addressed = "addressed", Listed = "listed", Copied = "copied" });

record!(Block { entrance, unwinding, approaches, needs, parked } but { start, operations, terminator, exit, known });
words!(Entrance { Label = "label", InRange = "in_range", Straight = "straight", AtEdge = "at_edge" });
record!(Call {
    unwind, link, spared, discarded, gives_return_address, unset, unnamed, whole, fills_stack, passed, lent, results, cleared, parked, is_final, returns_twice, fills_buffer, second_return, loose_labels,
} but { callee });
words!(SecondReturn { Resumed = "resumed", Forked = "forked" });
record!(Operation {
    kind, refusal, carries, link, signal, ignored_bits, table, reads_table, is_prefetch, pointers, load_access, store_access,
    tests_alignment, update, resizes_frame, moves_floats, stop, manner,
} but { span, effect, addresses, known });
record!(Manner {
    is_extended,
    tiny_before_rounding,
    follows_mode,
    flushes_choices,
    integral_is_inexact,
    compares_quietly,
    compares_loudly,
    notes_denormals,
    needs_usual_modes,
    loses_flags,
    may_saturate
});
record!(TableRead { start, entry_bytes, reader });
words!(Update { Exchange = "exchange", Add = "add", Subtract = "subtract", And = "and", Or = "or", Xor = "xor" });
record!(Signal { number, code, resumes });
words!(Access { Plain = "plain", MayFault = "may_fault", Volatile = "volatile", Ordered = "ordered" });
words!(Kind {
    Plain = "plain", Call = "call", Return = "return", Trap = "trap", Fence = "fence", LightFence = "light_fence", Atomic = "atomic",
    LoadLinked = "load_linked", StoreConditional = "store_conditional", Masked = "masked",
    SystemCall = "system_call", Resumption = "resumption", Arrival = "arrival", Unreadable = "unreadable",
});

// What only reading, decoding and messages use is left out.
record!(Program {
    main, start, named_in_data, named_in_code, left_out, weak_references, absent, needs_low_addresses, image,
} but { isa, sources, sections, symbols, refusals });
record!(Image { origin, is_fixed, is_static, is_open, code, constant, extents, exception_tables, entries } but { slots, final_slots, global_pointer, thread_pointer, loading });
record!(Extent { offsets, is_part });
record!(ExceptionTable { code, personality, start, call_sites, pushed });
record!(Personality { offset, is_indirect });
record!(CallSite { code, pad, first_alike });
record!(Pushed { from, bytes });
record!(Unwinding { personality, table, code, site, pad, popped_bytes });
record!(Section {
    alignment, is_writable_code, holds_strings, is_by_hand, lacks_labels, inline, directives, data,
} but { name, source, kind, size, padded, bytes, pointers, relocations, lines });
record!(Symbol { size, is_function, is_variable, is_global, is_temporary, is_outlined, part_of } but { name, place });
words!(SectionKind {
    Code = "code", ReadOnly = "read_only", Writable = "writable", ThreadLocal = "thread_local",
    Constructors = "constructors", Destructors = "destructors",
});

record!(Format { parameter, scans, is_wide });
record!(Aggregate { bytes, alignment, fields, has_union, c_type });
record!(Field { offset, bytes, kind });
words!(FieldKind { Integer = "integer", Pointer = "pointer", Float = "float", Extended = "extended" });
words!(Callbacks { None = "none", Plain = "plain", WithWords = "with_words" });
