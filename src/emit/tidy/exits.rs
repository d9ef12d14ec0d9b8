//! Has a function return where its source does, rather than go to one block that returns for all, and has its ways
//! of faulting share a block.

use rustc_hash::FxHashMap;

use crate::llvm::value::Opcode::*;
use crate::llvm::value::{Editor, Value};

pub fn run(editor: &Editor, function: Value) {
    let (instructions, mut faults) = (function.instructions(), FxHashMap::default());
    let ends = Vec::from_iter(
        instructions.into_iter().filter(|found| matches!(found.opcode(), Some(LLVMRet | LLVMUnreachable))),
    );
    for end in ends {
        let only = end.previous().filter(|before| before.previous().is_none());
        match only {
            Some(phi) if phi.is(LLVMPHI) && end.operands().eq([phi]) => return_early(editor, phi, end),
            Some(call) if end.is(LLVMUnreachable) && call.is(LLVMCall) && call.operands().all(Value::is_constant) => {
                let first = *faults.entry((Vec::from_iter(call.operands()), call.line())).or_insert(call.block());
                if first != call.block() && call.block().label().users().next().is_some() {
                    call.block().label().replace_uses(first.label());
                    call.block().erase();
                }
            }
            _ => {}
        }
    }
}

/// The block of `end` does nothing but return `phi`.
fn return_early(editor: &Editor, phi: Value, end: Value) {
    let only_jumps = |jump: Value| jump.is(LLVMBr) && jump.operands().count() == 1;
    let (plain, others): (Vec<_>, Vec<_>) = phi.incoming().partition(|(_, block)| only_jumps(block.terminator()));
    for (value, block) in plain {
        let jump = block.terminator();
        editor.before(jump).copy_of(end).set_operand(0, value);
        jump.erase();
    }
    match others[..] {
        [] => end.block().erase(),
        [(first, _), ..] if others.iter().all(|&(value, _)| value == first) => phi.replace(first),
        _ => {
            let fewer = editor.before(phi).phi(phi.ty());
            others.into_iter().for_each(|(value, block)| fewer.add_incoming(value, block));
            phi.replace(fewer);
        }
    }
}
