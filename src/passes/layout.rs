//! Lays out each function's frame on the real stack. Offsets count from the stack pointer on entry.

use std::collections::{BTreeMap, BTreeSet};

use crate::effect::{Binary, Op};
use crate::headers::Concurrency;
use crate::ir::{
    Arguments, BlockId, Fault, Frame, Function, Kind, MOST_ZEROED_BYTES, Module, Operation, STACK_ALIGNMENT,
    SecondReturn, State, Terminator, Value,
};
use crate::isa::Isa;

const TWO_FRAMES: &str =
    "it works on both its caller's frame and its own, which is not supported; compile with -mno-outline";

pub fn run(module: &mut Module) {
    let (isa, program, alignment) = (module.isa, module.program, largest_alignment(module));
    module.find_and_apply(
        |module, function| lay_out(module, &module.functions[function], alignment),
        |function, frame| {
            // A copy of the frame would not serve such a piece.
            if frame.arguments == Arguments::Copied
                && program.symbols.at(function.entry).iter().any(|found| found.is_outlined)
            {
                function.faults.push(Fault::new(function.entry, TWO_FRAMES));
            }
            function.frame = frame;
            let leaving = on_the_way_out(function);
            for (_, block) in function.blocks.iter_mut().filter(|(id, _)| !leaving.contains(id)) {
                block.operations.iter_mut().for_each(|found| found.resizes_frame = resizes_frame(isa, found));
            }
        },
    );
}

/// `alignment` is the most that its arguments may be aligned to.
fn lay_out(module: &Module, function: &Function, alignment: i64) -> Frame {
    let (abi, stack, idle_saves) = (&module.isa.abi, &function.stack, function.frame.idle_saves.clone());
    let is_compiled = module.is_compiled(function);
    let arguments = match (stack.is_dynamic, stack.is_open) {
        (false, false) => Arguments::Accessed,
        // What it stores must be its caller's own stack pointer.
        (false, true) if function.is_captor => Arguments::Listed,
        (false, true) if has_no_variables(module, function) && !function.reads_linkage => Arguments::Addressed,
        (false, true) if only_lists_arguments(module, function) => Arguments::Listed,
        _ => Arguments::Copied,
    };
    // A call would overwrite the red zone, so compilers use it only where there is none.
    let uses_red_zone = (function.is_leaf() && stack.escapes) || stack.reaches_below;
    // A long jump may push its target before it returns there.
    let is_resumed = function.calls().any(|(_, call)| call.second_return == Some(SecondReturn::Resumed));
    let pushed = if is_resumed { abi.return_address_bytes } else { 0 };
    let (mut low, mut high) =
        (stack.lowest.saturating_sub(if uses_red_zone { abi.red_zone } else { pushed }), abi.arguments_offset);
    if arguments != Arguments::Copied && is_compiled && !function.reads_linkage {
        // The port saves registers in a frame of its own, so room for these would double it.
        while high > low && idle_saves.contains(&(high - 8)) {
            high -= 8;
        }
        while low < high && idle_saves.contains(&low) {
            low += 8;
        }
    }
    low = abi.arguments_offset
        - abi.arguments_offset.abs_diff(low).min(1 << 62).next_multiple_of(STACK_ALIGNMENT as u64) as i64;
    let copies_linkage = function.has_start_stack || function.reads_linkage;
    let is_watched = module.process.scans_stack || module.process.walks_frames || function.has_landing();
    // Where its accesses are volatile, LLVM could make no use of the zeros.
    let is_shared = stack.escapes && module.process.concurrency != Concurrency::None && module.program.is_linked();
    let most_zeroed = if is_shared { 2 * STACK_ALIGNMENT } else { MOST_ZEROED_BYTES };
    let frame = Frame {
        low,
        high,
        arguments,
        copies_linkage,
        holds_return_address: abi.link_register.is_none() && !copies_linkage && !idle_saves.contains(&0),
        is_hidden: stack.is_dynamic || (stack.is_addressed() && high.saturating_sub(low) > most_zeroed),
        is_separable: stack.is_addressed() && arguments == Arguments::Accessed && !is_watched,
        red_zone: if stack.is_dynamic && (function.is_leaf() || !is_compiled) { abi.red_zone } else { pushed },
        idle_saves,
        ..Frame::default()
    };
    if arguments == Arguments::Copied { with_copy(module, function, frame, alignment) } else { frame }
}

fn with_copy(module: &Module, function: &Function, frame: Frame, alignment: i64) -> Frame {
    let takes_stack = function.signature.stack;
    // By the ABI a caller has no more use for its arguments, but the callee of a tail call has.
    let hands_over = function.signature.shared && function.tail_callees().any(|callee| module.signature(callee).stack);
    // The kernel aligns the stack in another way than a caller does.
    let is_skewed = takes_stack && (function.has_start_stack || alignment > STACK_ALIGNMENT);
    Frame {
        least_copy: (function.stack.highest - module.isa.abi.arguments_offset).max(0),
        slack: if is_skewed { alignment - 1 } else { 0 },
        writes_back: takes_stack && !function.has_start_stack && (hands_over || !module.is_compiled(function)),
        ..frame
    }
}

/// The blocks of a function such as `longjmp` that lead to no call or return. The stack that they move to is not its own.
fn on_the_way_out(function: &Function) -> BTreeSet<BlockId> {
    if function.operations().all(|operation| operation.kind != Kind::Resumption) {
        return BTreeSet::new();
    }
    let stays = |end: &Terminator| end.call().is_some() || matches!(end, Terminator::Return { .. });
    let mut pending = Vec::from_iter(function.blocks.keys().filter(|&id| stays(&function.blocks[id].terminator)));
    let (mut leaving, predecessors) = (BTreeSet::from_iter(function.blocks.keys()), function.predecessors());
    while let Some(id) = pending.pop() {
        pending.extend(leaving.remove(&id).then_some(&predecessors[id]).into_iter().flatten());
    }
    leaving
}

fn resizes_frame(isa: &Isa, operation: &Operation) -> bool {
    let known = &operation.known;
    operation
        .set_to(isa.abi.stack_pointer)
        .is_some_and(|new| known.height(isa).and(known.value(new).offset()).is_none())
}

/// The most that any function aligns its stack pointer to, and so may align the arguments that it passes.
fn largest_alignment(module: &Module) -> i64 {
    let mask = |operation: &Operation| {
        let masked =
            operation.set_to(module.isa.abi.stack_pointer).filter(|value| value.op == Op::Binary(Binary::And))?;
        masked.args.iter().find_map(|arg| operation.known.value(arg).constant())
    };
    let dynamic = module.functions.values().filter(|function| function.stack.is_dynamic);
    let masks = dynamic.flat_map(Function::operations).filter_map(mask);
    masks.map(|mask| 1 << mask.trailing_zeros().min(12)).fold(STACK_ALIGNMENT, i64::max)
}

fn has_no_variables(module: &Module, function: &Function) -> bool {
    let is_own = |offset: i64| offset < module.isa.abi.arguments_offset;
    let mut own_stores =
        function.operations().flat_map(Operation::known_stores).filter(|(to, _)| to.offset().is_some_and(is_own));
    // A chain of frame pointers leads to saves.
    !module.process.walks_frames
        && !function.stack.spans_arguments
        && !function.has_start_stack
        && !function.stack.escaped.first().copied().is_some_and(is_own)
        && own_stores.all(|(_, value)| value.is_worth_saving(module.isa))
}

/// Whether `function` is variadic, and uses no address above its frame but to start or step a `va_list`.
/// Any other could be meant for an array in the frame, with part of an index folded in.
fn only_lists_arguments(module: &Module, function: &Function) -> bool {
    let (abi, stack, mut stored) = (&module.isa.abi, &function.stack, BTreeMap::<i64, Vec<Value>>::new());
    for (to, value) in function.operations().flat_map(Operation::known_stores) {
        to.offset().into_iter().for_each(|to| stored.entry(to).or_default().push(value));
    }
    let (start, at) = (abi.arguments_offset, |offset: i64| stored.get(&offset).into_iter().flatten());
    // The list's next field points to either end of the saved argument registers.
    let bounds_saves = |address: i64| {
        let firsts = [address, address.wrapping_sub(8 * abi.integer_arguments.len() as i64)];
        let is_saved = |(&slot, distance): (_, i64)| {
            firsts.iter().any(|first| at(first.wrapping_add(distance)).any(|&value| value == Value::Entry(slot)))
        };
        address < 0 && abi.integer_arguments.iter().zip((0..).step_by(8)).skip(1).any(is_saved)
    };
    let lists =
        stored.keys().filter(|list| at(list.wrapping_add(8)).filter_map(|value| value.offset()).any(bounds_saves));
    let listed: BTreeSet<i64> = lists.flat_map(|&list| at(list)).filter_map(|value| value.offset()).collect();
    let is_padded = stored.range(start - 8..start).next().is_none();
    let has_save_on_top = |state: &State| {
        state.saved().contains_key(&(start - 8)) || (is_padded && state.saved().contains_key(&(start - 16)))
    };
    // With a save on top, nothing of the frame runs on into the arguments. With the list at the first, none is named.
    function.states().any(has_save_on_top)
        && listed.first() == Some(&start)
        && stack.escaped.range(0..).eq(&listed)
        && module.is_compiled(function)
        && !(stack.strays || stack.spans_arguments || function.has_start_stack || module.process.walks_frames)
}
