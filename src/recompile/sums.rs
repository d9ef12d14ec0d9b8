//! Makes each address with an index a sum of integers again.
//!
//! LLVM takes a `getelementptr` to stay within the object that its base points to. Machine code makes no such promise.

use inkwell::module::Module;

use crate::llvm::value::Opcode::*;
use crate::llvm::value::{Editor, Value, functions};

pub fn forget_objects(module: &Module) {
    let editor = Editor::new(module);
    let is_indexed = |found: &Value| {
        found.is(LLVMGetElementPtr)
            && found.operands().count() == 2
            && found.operand(1).ty().bits() == Some(64)
            && found.operand(1).number().is_none()
            && found.ty().is_pointer()
    };
    for element in functions(module).into_iter().flat_map(Value::instructions).filter(is_indexed).collect::<Vec<_>>() {
        let (index, stride) = (element.operand(1), editor.word(editor.stride(element.element_type())));
        let base = editor.before(element).cast(LLVMPtrToInt, element.operand(0), index.ty());
        let sum = editor.binary(LLVMAdd, editor.binary(LLVMMul, index, stride), base);
        element.replace(editor.cast(LLVMIntToPtr, sum, element.ty()));
    }
}
