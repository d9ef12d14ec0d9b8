//! Gives a volatile access the type of its value. LLVM does that only for the others.

use crate::llvm::value::Opcode::*;
use crate::llvm::value::{Editor, Value};

pub fn run(editor: &Editor, function: Value) {
    for access in function
        .instructions()
        .into_iter()
        .filter(|found| matches!(found.opcode(), Some(LLVMLoad | LLVMStore)))
        .collect::<Vec<_>>()
    {
        match Vec::from_iter(access.users())[..] {
            _ if access.is_atomic() => {}
            [] if access.is(LLVMStore) && is_retyping(access.operand(0)) => {
                access.set_operand(0, access.operand(0).operand(0))
            }
            [cast] if is_retyping(cast) => {
                cast.replace(editor.before(access).load_like(access, cast.ty()));
                access.erase();
            }
            _ => {}
        }
    }
}

/// A vector of bits has no layout that every target agrees on.
fn is_retyping(value: Value) -> bool {
    value.is(LLVMBitCast) && value.ty().is_scalar() && value.operand(0).ty().is_scalar()
}
