//! Proves which registers hold a *word*: a 32-bit integer with copies of its sign above it.
//!
//! Where an ABI passes an `int` so, code reads the whole register. One that is a word can be carried in 32 bits.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rayon::prelude::*;

use super::analysis::forward::Forward;
use crate::effect::{Binary, Cast, Compare, Expr, Op, Statement, Ty, Upper};
use crate::headers::{Prototype, Type};
use crate::ir::placement::Placement;
use crate::ir::{Block, BlockId, Call, Callee, FunctionId, Module, Operation, Terminator, slot_of, slots_read};
use crate::isa::{Abi, Class, SlotSet};

pub fn run(module: &mut Module) {
    if !module.isa.abi.extended_words {
        return;
    }
    let words = Words::prove(module);
    let found = |id: FunctionId| {
        (words.at_starts(&module.functions[id], words.on_entry[id]), words.on_entry[id], words.on_return[id])
    };
    let found: Vec<_> = Vec::from_iter(module.functions.keys()).into_par_iter().map(found).collect();
    let (integers, result) = (module.isa.slots_of(Class::Integer), module.isa.abi.integer_results[0]);
    for (function, (at_starts, on_entry, on_return)) in module.functions.values_mut().zip(found) {
        for (id, block) in &mut function.blocks {
            block.needs.mark_words(at_starts[id] & integers);
        }
        if !function.signature.shared {
            function.signature.inputs.mark_words(on_entry & integers);
            function.signature.outputs.mark_words(on_return & integers);
        }
        let returned = function.export.as_mut().and_then(|export| export.prototype.result.as_mut());
        if let Some(ty @ (Type::Integer { bits: 64, .. } | Type::Pointer)) =
            returned.filter(|_| on_return.contains(result))
        {
            *ty = Type::INT;
        }
    }
}

struct Words<'a> {
    module: &'a Module<'a>,
    /// What is a word at every call of each function, and at each of its returns.
    on_entry: SecondaryMap<FunctionId, SlotSet>,
    on_return: SecondaryMap<FunctionId, SlotSet>,
}

impl<'a> Words<'a> {
    /// It starts from all, and takes out what some path contradicts.
    fn prove(module: &'a Module) -> Self {
        let (all, called) = (SecondaryMap::with_default(module.isa.slots()), module.called_functions());
        let mut words = Words { module, on_entry: all.clone(), on_return: all };
        let mut callers = SecondaryMap::<FunctionId, Vec<FunctionId>>::new();
        for (id, function) in &module.functions {
            function.callees().filter_map(Callee::lifted).for_each(|callee| callers[callee].push(id));
            let by_native_code = module.exports_of(id).map(|(_, prototype)| words_among(&module.isa.abi, prototype));
            words.on_entry[id] = match by_native_code.reduce(|a, b| a & b) {
                _ if module.pointers.targets.contains(&Callee::Lifted(id)) => SlotSet::EMPTY,
                Some(given) => given,
                None if called.contains(&id) && module.process.main != Some(id) => module.isa.slots(),
                None => SlotSet::EMPTY,
            };
        }
        let mut stale: BTreeSet<FunctionId> = module.functions.keys().collect();
        while let Some(id) = stale.pop_first() {
            let (function, mut returned) = (&module.functions[id], words.on_return[id]);
            let exits = words.at_exits(function, words.on_entry[id]);
            for (block, end) in function.blocks.iter().map(|(block, found)| (block, &found.terminator)) {
                if let Some(callee) = end.call().and_then(|call| call.callee.lifted()) {
                    let fewer = (words.on_entry[callee] & exits[block])
                        - end.call().and_then(|call| call.link).into_iter().collect();
                    stale.extend((std::mem::replace(&mut words.on_entry[callee], fewer) != fewer).then_some(callee));
                }
                match end {
                    Terminator::Return { .. } => returned = returned & exits[block],
                    Terminator::TailCall(call) => returned = returned & words.call(exits[block], call, None),
                    _ => {}
                }
            }
            if std::mem::replace(&mut words.on_return[id], returned) != returned {
                stale.extend(&callers[id]);
            }
        }
        words
    }
}

/// The registers of the parameters that are words.
fn words_among(abi: &Abi, prototype: &Prototype) -> SlotSet {
    let (placement, positions) = (Placement::of(abi, prototype), prototype.parameters.iter().enumerate());
    positions.filter(|(_, ty)| fills_as_word(abi, ty)).filter_map(|(index, _)| placement.register_of(index)).collect()
}

fn fills_as_word(abi: &Abi, ty: &Type) -> bool {
    match *ty {
        Type::Integer { bits: 32, signed } => signed || !abi.unsigned_words,
        Type::Integer { bits, .. } => bits < 32,
        _ => matches!(ty, Type::Char { .. }),
    }
}

impl Forward for Words<'_> {
    type State = SlotSet;

    fn operation(&self, before: SlotSet, operation: &Operation, _: BlockId, _: usize) -> SlotSet {
        let written = operation.effect.statements.iter().filter_map(|statement| {
            let Statement::Set { reg, upper, value } = statement else { return None };
            let holds = match (upper, value.ty.bits()) {
                (_, 64) => is_word(before, operation, value),
                (Upper::Sign, ..=32) | (Upper::Zero, ..32) => true,
                _ => false,
            };
            holds.then(|| slot_of(*reg))
        });
        (before - operation.written()) | written.collect()
    }

    fn call(&self, before: SlotSet, call: &Call, _: Option<BlockId>) -> SlotSet {
        let (module, abi) = (self.module, &self.module.isa.abi);
        let returned = match call.callee {
            Callee::Lifted(callee) => self.on_return[callee],
            ref other => {
                let result = module.prototype_of(other).and_then(|prototype| prototype.result.as_ref());
                result.filter(|ty| fills_as_word(abi, ty)).map(|_| abi.integer_results[0]).into_iter().collect()
            }
        };
        (before - module.changed_by(call) - call.cleared) | (returned & call.results)
    }

    /// A compiler returns a pointer that it has found to be null for the `int` 0.
    fn edge(&self, words: SlotSet, block: &Block, next: BlockId) -> SlotSet {
        let Terminator::Branch { taken, otherwise } = block.terminator else { return words };
        let Some((last, (test, _))) = block.operations.last().and_then(|last| Some((last, last.jump()?))) else {
            return words;
        };
        let is_equal = test.op == Op::Compare(if next == taken { Compare::Eq } else { Compare::Ne });
        match &test.args[..] {
            [one, zero]
                if is_equal
                    && taken != otherwise
                    && one.ty == Ty::I64
                    && zero.op == Op::Const(0)
                    && matches!(one.op, Op::Read(_))
                    && !last.may_skip() =>
            {
                words | (slots_read(one) - last.written())
            }
            _ => words,
        }
    }

    fn join(a: SlotSet, b: SlotSet) -> SlotSet {
        a & b
    }
}

fn is_word(words: SlotSet, operation: &Operation, value: &Expr) -> bool {
    let are_words = |parts: &[Expr]| parts.iter().all(|part| is_word(words, operation, part));
    let constant = |expr: &Expr| operation.known.value(expr).constant();
    match (value.op, &value.args[..]) {
        _ if value.ty.is_vector() || value.ty.float => false,
        _ if let Some(number) = constant(value) => i32::try_from(number).is_ok(),
        (Op::Read(reg), _) => words.contains(slot_of(reg)),
        (Op::Cast(Cast::SExt), [part]) => part.ty.bits() <= 32,
        (Op::Cast(Cast::ZExt), [part]) => part.ty.bits() < 32,
        (Op::Select, [_, ways @ ..]) => are_words(ways),
        (Op::Binary(Binary::And), parts)
            if parts.iter().filter_map(constant).any(|mask| (0..1 << 31).contains(&mask)) =>
        {
            true
        }
        (Op::Binary(Binary::LShr), [_, count]) => constant(count) > Some(32),
        (Op::Binary(Binary::AShr), [part, count]) => constant(count) >= Some(32) || is_word(words, operation, part),
        (Op::Binary(Binary::And | Binary::Or | Binary::Xor), parts) => are_words(parts),
        (Op::Binary(Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax), parts) => are_words(parts),
        _ => false,
    }
}
