//! Takes out the counters that a compiler adds to a loop, where another that steps along can do their work.
//!
//! One may only say when to stop, since counting down sets the flags. Another may be a multiple of the index.

use std::cmp::Reverse;

use crate::llvm::value::Opcode::*;
use crate::llvm::value::Predicate::{LLVMIntEQ, LLVMIntNE};
use crate::llvm::value::{Block, Editor, Value};

/// A phi that starts at `first`, and goes up by `step` each time round.
#[derive(Clone, Copy)]
struct Stepper {
    phi: Value,
    first: Value,
    next: Value,
    step: i64,
    /// Where the loop is entered from.
    from: Block,
}

pub fn run(editor: &Editor, function: Value) {
    let steppers = Vec::from_iter(function.instructions().into_iter().filter_map(|phi| Stepper::of(editor, phi)));
    for in_block in steppers.chunk_by(|a, b| a.phi.block() == b.phi.block() && a.from == b.from) {
        let (counters, mut others): (Vec<Stepper>, Vec<_>) =
            in_block.iter().partition(|found| found.only_test().is_some());
        others.sort_by_key(|other| (other.first.number().is_none(), other.step != 1, Reverse(other.phi.ty().bits())));
        for counter in counters {
            if let Some((test, other)) =
                counter.only_test().zip(others.iter().find(|other| counter.can_yield_to(other)))
            {
                counter.yield_to(editor, other, test);
            }
        }
        if let [index, rest @ ..] = &others[..] {
            rest.iter().for_each(|other| other.derive_from(editor, index));
        }
    }
}

impl Stepper {
    fn of(editor: &Editor, phi: Value) -> Option<Stepper> {
        let [one, other] = Vec::from_iter(phi.is(LLVMPHI).then(|| phi.incoming())?)[..] else { return None };
        [(one, other), (other, one)].into_iter().find_map(|((first, from), (next, _))| {
            let stride = match next.opcode()? {
                LLVMAdd => 1,
                LLVMGetElementPtr if next.operands().count() == 2 => editor.stride(next.element_type()),
                _ => return None,
            };
            let step = next
                .operand(1)
                .number()?
                .checked_mul(stride)
                .filter(|step| (1..1 << 16).contains(&step.unsigned_abs()))?;
            (next.operand(0) == phi && first != next && !from.terminator().is_call()).then_some(Stepper {
                phi,
                first,
                next,
                step,
                from,
            })
        })
    }

    /// If it counts down, and nothing uses it but one test of whether it has come to zero.
    fn only_test(&self) -> Option<Value> {
        let [test] = Vec::from_iter(self.next.users().filter(|&user| user != self.phi))[..] else { return None };
        let is_for_zero = test.is(LLVMICmp)
            && matches!(test.predicate(), LLVMIntEQ | LLVMIntNE)
            && test.operand(1).number() == Some(0);
        (self.step == -1 && is_for_zero && self.phi.users().all(|user| user == self.next)).then_some(test)
    }

    /// `other` must not wrap round to its last value any sooner.
    fn can_yield_to(&self, other: &Stepper) -> bool {
        let is_alike =
            other.phi.ty() == self.phi.ty() || (other.phi.ty().is_pointer() && self.phi.ty().bits() == Some(64));
        let is_small = self.phi.ty().bits() == Some(64)
            && self.first.is(LLVMZExt)
            && self.first.operand(0).ty().bits() <= Some(32);
        is_alike && (other.step == 1 || is_small)
    }

    /// Works it out from `index`, if that takes one instruction.
    fn derive_from(&self, editor: &Editor, index: &Stepper) {
        let (Some(own_first), Some(first)) = (self.first.number(), index.first.number()) else { return };
        let (ty, is_as_wide) = (self.phi.ty(), self.phi.ty() == index.phi.ty());
        editor.after(self.phi);
        let derived = match self.step / index.step {
            _ if self.step % index.step != 0 => return,
            1 if is_as_wide => editor.binary(LLVMAdd, index.phi, ty.constant(own_first.wrapping_sub(first))),
            1 if own_first == first && ty.bits() < index.phi.ty().bits() => editor.cast(LLVMTrunc, index.phi, ty),
            ratio if is_as_wide && own_first == first.wrapping_mul(ratio) => {
                editor.binary(LLVMMul, index.phi, ty.constant(ratio))
            }
            _ => return,
        };
        self.phi.replace_uses(derived);
    }

    fn yield_to(&self, editor: &Editor, other: &Stepper, test: Value) {
        editor.before(self.from.terminator());
        let distance = editor.binary(LLVMMul, self.first, self.first.ty().constant(other.step));
        let last = match other.phi.ty().is_pointer() {
            true => editor.element(editor.integer_type(8), other.first, distance),
            false => editor.binary(LLVMAdd, other.first, distance),
        };
        // The other's own step may come later, and may have been marked as not wrapping.
        editor.before(test);
        let next = match other.phi.ty().is_pointer() {
            true => editor.offset(other.phi, other.step),
            false => editor.binary(LLVMAdd, other.phi, other.next.operand(1)),
        };
        test.replace(editor.compare(test.predicate(), next, last));
    }
}
