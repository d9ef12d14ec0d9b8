//! Refuses hand-written code that passes values across a tail call in the red zone, which is the bytes just below the
//! stack pointer. Each function of a port has a frame of its own, so they would be lost.

use std::collections::{BTreeMap, BTreeSet};

use crate::effect::Expr;
use crate::ir::{Block, BlockId, Callee, Fault, Function, FunctionId, Module, Operation, Terminator, Value};
use crate::program::Place;

const LOST: &str = "it reads what another function left below the stack pointer before jumping here; \
    make the two one function, by starting this one's label with `.L` and giving it no `.type`";

/// Offsets from the stack pointer on entry, which a tail call does not move.
type Bytes = BTreeSet<i64>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Point {
    Block(FunctionId, BlockId),
    AnyPointedTo,
}

pub fn run(module: &mut Module) {
    for (function, place) in first_reads(module) {
        module.functions[function].faults.push(Fault::new(place, LOST));
    }
}

/// Follows what each function leaves behind, until it is read or written over.
fn first_reads(module: &Module) -> BTreeMap<FunctionId, Place> {
    let (mut pending, mut seen, mut reads) = (Vec::new(), BTreeMap::<Point, Bytes>::new(), BTreeMap::new());
    for function in module.functions.values().filter(|function| !module.is_compiled(function)) {
        let is_object = module.program.section_of(function.entry).lacks_labels;
        let left = |callee: &Callee| left_by(module, function, *callee != Callee::Pointer && !is_object);
        pending.extend(function.tail_callees().filter_map(|callee| Some((start_of(module, callee)?, left(callee)))));
    }
    while let Some((point, mut bytes)) = pending.pop() {
        bytes.retain(|&byte| seen.entry(point).or_default().insert(byte));
        let onward: Vec<Point> = match point {
            _ if bytes.is_empty() => continue,
            Point::AnyPointedTo => module.pointers.targets.iter().filter_map(|to| start_of(module, to)).collect(),
            Point::Block(id, block) => {
                let (function, block) = (&module.functions[id], &module.functions[id].blocks[block]);
                reads.extend(pass_through(module, function, block, &mut bytes).map(|place| (id, place)));
                match &block.terminator {
                    Terminator::TailCall(call) => start_of(module, &call.callee).into_iter().collect(),
                    other => other.successors().map(|next| Point::Block(id, next)).collect(),
                }
            }
        };
        pending.extend(onward.into_iter().map(|next| (next, bytes.clone())));
    }
    reads
}

/// `None` if a compiler wrote `callee`, which then expects nothing below the stack pointer.
fn start_of(module: &Module, callee: &Callee) -> Option<Point> {
    match *callee {
        Callee::Lifted(id) if !module.is_compiled(&module.functions[id]) => Some(Point::Block(id, BlockId::ENTRY)),
        Callee::Pointer => Some(Point::AnyPointedTo),
        _ => None,
    }
}

/// The bytes of the red zone in which `function` stores more than the registers that it must preserve. What was in a frame
/// that it has given up counts only if it `is_suspect`: any function leaves its stack so, and a stripped object may be a compiler's.
fn left_by(module: &Module, function: &Function, is_suspect: bool) -> Bytes {
    let stored = function.operations().flat_map(|operation| {
        let is_save = |value: &Expr| operation.known.value(value).is_worth_saving(module.isa);
        let stores = operation.stores().filter(move |(_, value)| !is_save(value));
        let height = operation.known.after(module.isa, operation).height(module.isa).filter(|_| !is_suspect);
        stores
            .flat_map(|(address, value)| touched(operation, address, value))
            .filter(move |&byte| height.is_none_or(|height| byte < height))
    });
    stored.filter(|byte| (-module.isa.abi.red_zone..0).contains(byte)).collect()
}

/// Takes out of `bytes` those that `block` may write, and says where it first reads one.
fn pass_through(module: &Module, function: &Function, block: &Block, bytes: &mut Bytes) -> Option<Place> {
    for operation in &block.operations {
        // A compiler pops words that it never wrote, and a stripped object does not say whether one made it.
        let own_frame =
            operation.known.height(module.isa).filter(|_| module.program.section_of(function.entry).lacks_labels);
        let (loads, is_left) =
            (operation.loads(), |byte: i64| bytes.contains(&byte) && own_frame.is_none_or(|start| byte < start));
        if loads.iter().flat_map(|load| touched(operation, &load.args[0], load)).any(is_left) {
            return Some(operation.span.start);
        }
        for (address, value) in operation.stores() {
            let (written, is_fixed) = (touched(operation, address, value), operation.known.value(address).offset());
            bytes.retain(|byte| !written.contains(byte) && (is_fixed.is_some() || !function.stack.is_addressed()));
        }
    }
    if let Terminator::Call { .. } = block.terminator {
        let height = block.known.height(module.isa).filter(|_| !function.stack.is_addressed());
        bytes.retain(|&byte| height.is_some_and(|height| byte >= height));
    }
    None
}

/// The bytes that `value` takes at `address`. An array's first element stands for all.
fn touched(operation: &Operation, address: &Expr, value: &Expr) -> std::ops::Range<i64> {
    let (Value::Frame(start) | Value::Indexed(start)) = operation.known.value(address) else { return 0..0 };
    start..start.saturating_add((value.ty.bits() / 8).into())
}
