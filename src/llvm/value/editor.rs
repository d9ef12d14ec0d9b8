//! Makes new values. Its calls into LLVM are sound for the reason that those of [`Value`] are.

use std::ffi::{CStr, CString};
use std::iter::successors;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo;
use inkwell::llvm_sys::prelude::{LLVMBuilderRef, LLVMContextRef};
use inkwell::llvm_sys::target::{
    LLVMABISizeOfType, LLVMGetModuleDataLayout, LLVMSizeOfTypeInBits, LLVMStoreSizeOfType, LLVMTargetDataRef,
};
use inkwell::module::Module;

use super::{Opcode, Predicate, Type, Value, some};

const UNNAMED: &CStr = c"";

/// Makes types, constants and instructions for one module.
pub struct Editor {
    context: LLVMContextRef,
    layout: LLVMTargetDataRef,
    builder: LLVMBuilderRef,
}

impl Editor {
    pub fn new(module: &Module) -> Editor {
        let context = module.get_context().raw();
        let (layout, builder) =
            unsafe { (LLVMGetModuleDataLayout(module.as_mut_ptr()), LLVMCreateBuilderInContext(context)) };
        Editor { context, layout, builder }
    }

    pub fn integer_type(&self, bits: u32) -> Type {
        Type(unsafe { LLVMIntTypeInContext(self.context, bits) })
    }

    pub fn pointer_type(&self) -> Type {
        Type(unsafe { LLVMPointerTypeInContext(self.context, 0) })
    }

    pub fn word(&self, number: i64) -> Value {
        self.integer_type(64).constant(number)
    }

    /// How many bytes an access of type `ty` touches.
    pub fn bytes(&self, ty: Type) -> i64 {
        unsafe { LLVMStoreSizeOfType(self.layout, ty.0) as i64 }
    }

    pub fn bits(&self, ty: Type) -> i64 {
        unsafe { LLVMSizeOfTypeInBits(self.layout, ty.0) as i64 }
    }

    /// How far apart the elements of an array of `ty` lie.
    pub fn stride(&self, ty: Type) -> i64 {
        unsafe { LLVMABISizeOfType(self.layout, ty.0) as i64 }
    }

    /// What is made next goes before `instruction`, and has its line.
    pub fn before(&self, instruction: Value) -> &Editor {
        unsafe {
            LLVMPositionBuilderBefore(self.builder, instruction.0);
            LLVMSetCurrentDebugLocation2(self.builder, debuginfo::LLVMInstructionGetDebugLoc(instruction.0));
        }
        self
    }

    /// The same for the first place at which the value of `instruction` can be used.
    pub fn after(&self, instruction: Value) -> &Editor {
        let mut rest = successors(instruction.next(), |last| last.next());
        self.before(rest.find(|found| !found.is_header()).expect("a block has a terminator"))
    }

    pub fn cast(&self, opcode: Opcode, value: Value, ty: Type) -> Value {
        Value(unsafe { LLVMBuildCast(self.builder, opcode, value.0, ty.0, UNNAMED.as_ptr()) })
    }

    pub fn binary(&self, opcode: Opcode, a: Value, b: Value) -> Value {
        Value(unsafe { LLVMBuildBinOp(self.builder, opcode, a.0, b.0, UNNAMED.as_ptr()) })
    }

    pub fn compare(&self, predicate: Predicate, a: Value, b: Value) -> Value {
        Value(unsafe { LLVMBuildICmp(self.builder, predicate, a.0, b.0, UNNAMED.as_ptr()) })
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(unsafe { LLVMBuildSelect(self.builder, condition.0, then.0, otherwise.0, UNNAMED.as_ptr()) })
    }

    pub fn phi(&self, ty: Type) -> Value {
        Value(unsafe { LLVMBuildPhi(self.builder, ty.0, UNNAMED.as_ptr()) })
    }

    pub fn element(&self, ty: Type, base: Value, mut index: Value) -> Value {
        Value(unsafe { LLVMBuildGEP2(self.builder, ty.0, base.0, &mut index.0, 1, UNNAMED.as_ptr()) })
    }

    pub fn offset(&self, base: Value, bytes: i64) -> Value {
        if bytes == 0 { base } else { self.element(self.integer_type(8), base, self.word(bytes)) }
    }

    /// `module` gets a declaration of the function `name`, if it has none.
    pub fn call(&self, module: &Module, name: &str, result: Type, arguments: Vec<Value>) -> Value {
        let (mut types, mut values): (Vec<_>, Vec<_>) = arguments.iter().map(|value| (value.ty().0, value.0)).unzip();
        let (count, name) = (values.len() as u32, CString::new(name).expect("it holds no NUL"));
        unsafe {
            let ty = LLVMFunctionType(result.0, types.as_mut_ptr(), count, 0);
            let known = some(LLVMGetNamedFunction(module.as_mut_ptr(), name.as_ptr()));
            let function =
                known.map_or_else(|| LLVMAddFunction(module.as_mut_ptr(), name.as_ptr(), ty), |found| found.0);
            Value(LLVMBuildCall2(self.builder, ty, function, values.as_mut_ptr(), count, UNNAMED.as_ptr()))
        }
    }

    pub fn load(&self, ty: Type, address: Value) -> Value {
        Value(unsafe { LLVMBuildLoad2(self.builder, ty.0, address.0, UNNAMED.as_ptr()) })
    }

    /// The same load as `like`, of another type.
    pub fn load_like(&self, like: Value, ty: Type) -> Value {
        let load = self.load(ty, like.operand(0));
        load.set_alignment(like.alignment());
        load.set_volatile(like.is_volatile());
        load
    }

    pub fn alloca(&self, ty: Type, alignment: u32) -> Value {
        let room = Value(unsafe { LLVMBuildAlloca(self.builder, ty.0, UNNAMED.as_ptr()) });
        room.set_alignment(alignment);
        room
    }

    pub fn copy_of(&self, instruction: Value) -> Value {
        let copy = unsafe { LLVMInstructionClone(instruction.0) };
        unsafe { LLVMInsertIntoBuilder(self.builder, copy) };
        Value(copy)
    }

    /// Moves `instruction` here.
    pub fn take(&self, instruction: Value) {
        let name = instruction.name();
        unsafe {
            LLVMInstructionRemoveFromParent(instruction.0);
            LLVMInsertIntoBuilder(self.builder, instruction.0);
        }
        instruction.set_name(&name);
    }

    pub fn clear(&self, start: Value, bytes: i64) {
        unsafe { LLVMBuildMemSet(self.builder, start.0, self.integer_type(8).zero().0, self.word(bytes).0, 1) };
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        unsafe { LLVMDisposeBuilder(self.builder) }
    }
}
