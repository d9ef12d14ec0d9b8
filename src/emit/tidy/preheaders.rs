//! Moves the few sums that set up a loop to before the test that guards it, so that they need no block of their own.

use std::iter::successors;

use crate::llvm::value::Opcode::*;
use crate::llvm::value::{Editor, Value};

const MOST_MOVED: usize = 6;

pub fn run(editor: &Editor, function: Value) {
    for jump in function.instructions().into_iter().filter(|found| found.is(LLVMBr) && found.operands().count() == 1) {
        let [guard] = Vec::from_iter(jump.block().label().users())[..] else { continue };
        let sums = Vec::from_iter(successors(jump.previous(), |last| last.previous()).take(MOST_MOVED + 1));
        let is_guard = guard.is(LLVMBr) && guard.block() != jump.block();
        if is_guard
            && sums.len() <= MOST_MOVED
            && sums.iter().copied().all(is_harmless)
            && starts_loop(jump.successor().first())
        {
            sums.into_iter().rev().for_each(|sum| sum.replace(editor.before(guard).copy_of(sum)));
        }
    }
}

fn is_harmless(instruction: Value) -> bool {
    let is_sum = matches!(
        instruction.opcode(),
        Some(LLVMAdd | LLVMSub | LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr | LLVMGetElementPtr)
    );
    is_sum || matches!(instruction.opcode(), Some(LLVMZExt | LLVMSExt | LLVMTrunc | LLVMPtrToInt | LLVMIntToPtr))
}

/// Whether one of the phis from `first` on is worked out from itself.
fn starts_loop(first: Value) -> bool {
    let mut phis = successors(Some(first), |last| last.next()).take_while(|found| found.is(LLVMPHI));
    phis.any(|phi| phi.operands().any(|next| !next.is(LLVMPHI) && next.operands().any(|used| used == phi)))
}
