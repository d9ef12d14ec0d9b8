//! LLVM's values as one type, for passes that match and rewrite instructions. inkwell has a type for each kind.
//!
//! Every handle comes from a module that outlives it, and is not used once its instruction is erased. That makes each
//! call into LLVM here sound.

mod editor;

use std::fmt;
use std::iter::successors;

use inkwell::llvm_sys::LLVMAtomicOrdering::{self, *};
use inkwell::llvm_sys::LLVMLinkage::{LLVMInternalLinkage, LLVMPrivateLinkage};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMTypeRef, LLVMValueRef};
use inkwell::llvm_sys::{LLVMAttributeFunctionIndex, LLVMCallConv, LLVMTailCallKind, LLVMTypeKind};
pub use inkwell::llvm_sys::{LLVMIntPredicate as Predicate, LLVMOpcode as Opcode};
use inkwell::module::Module;
use inkwell::types::AnyTypeEnum;
use inkwell::values::AsValueRef;

pub use editor::Editor;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(LLVMValueRef);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type(LLVMTypeRef);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(LLVMBasicBlockRef);

fn some(value: LLVMValueRef) -> Option<Value> {
    (!value.is_null()).then_some(Value(value))
}

fn attribute(name: &str) -> u32 {
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

/// Those that have a body.
pub fn functions(module: &Module) -> Vec<Value> {
    module.get_functions().filter(|function| function.count_basic_blocks() > 0).map(Value::of).collect()
}

/// Puts what each alias stands for in its place, where LLVM can see how it is aligned. An exported one is left alone
/// unless it `is_final`, as in an executable.
pub fn resolve_aliases(module: &Module, is_final: bool) {
    let first = some(unsafe { LLVMGetFirstGlobalAlias(module.as_mut_ptr()) });
    for alias in successors(first, |last| some(unsafe { LLVMGetNextGlobalAlias(last.0) })) {
        if is_final || matches!(unsafe { LLVMGetLinkage(alias.0) }, LLVMInternalLinkage | LLVMPrivateLinkage) {
            alias.replace_uses(Value(unsafe { LLVMAliasGetAliasee(alias.0) }));
        }
    }
}

// SAFETY: it is a value's handle.
unsafe impl AsValueRef for Value {
    fn as_value_ref(&self) -> LLVMValueRef {
        self.0
    }
}

impl Value {
    pub fn of(value: impl AsValueRef) -> Value {
        Value(value.as_value_ref())
    }

    pub fn ty(self) -> Type {
        Type(unsafe { LLVMTypeOf(self.0) })
    }

    pub fn name(self) -> Vec<u8> {
        let mut length = 0;
        let start = unsafe { LLVMGetValueName2(self.0, &mut length) };
        if length == 0 { Vec::new() } else { unsafe { std::slice::from_raw_parts(start.cast(), length) }.to_vec() }
    }

    pub fn set_name(self, name: &[u8]) {
        unsafe { LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()) }
    }

    pub fn is_instruction(self) -> bool {
        some(unsafe { LLVMIsAInstruction(self.0) }).is_some()
    }

    pub fn is_constant(self) -> bool {
        unsafe { LLVMIsConstant(self.0) != 0 }
    }

    /// That of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        match some(unsafe { LLVMIsAConstantExpr(self.0) }) {
            Some(_) => Some(unsafe { LLVMGetConstOpcode(self.0) }),
            None => self.is_instruction().then(|| unsafe { LLVMGetInstructionOpcode(self.0) }),
        }
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    /// Sign-extended, if it is an integer constant of up to 64 bits.
    pub fn number(self) -> Option<i64> {
        some(unsafe { LLVMIsAConstantInt(self.0) })
            .filter(|_| self.ty().bits() <= Some(64))
            .map(|_| unsafe { LLVMConstIntGetSExtValue(self.0) })
    }

    pub fn operand(self, index: u32) -> Value {
        Value(unsafe { LLVMGetOperand(self.0, index) })
    }

    pub fn operands(self) -> impl Iterator<Item = Value> {
        let count = if self.opcode().is_some() { unsafe { LLVMGetNumOperands(self.0) } } else { 0 };
        (0..count as u32).map(move |index| self.operand(index))
    }

    pub fn set_operand(self, index: u32, value: Value) {
        unsafe { LLVMSetOperand(self.0, index, value.0) }
    }

    /// A user is listed once for each use.
    pub fn users(self) -> impl Iterator<Item = Value> {
        let first = Some(unsafe { LLVMGetFirstUse(self.0) }).filter(|found| !found.is_null());
        let uses = successors(first, |&last| Some(unsafe { LLVMGetNextUse(last) }).filter(|found| !found.is_null()));
        uses.map(|found| Value(unsafe { LLVMGetUser(found) }))
    }

    pub fn replace_uses(self, with: Value) {
        unsafe { LLVMReplaceAllUsesWith(self.0, with.0) }
    }

    pub fn erase(self) {
        unsafe { LLVMInstructionEraseFromParent(self.0) }
    }

    /// Has `with` take its place, and its name.
    pub fn replace(self, with: Value) {
        self.replace_uses(with);
        let name = self.name();
        self.erase();
        if with.is_instruction() && with.name().is_empty() {
            with.set_name(&name);
        }
    }

    pub fn next(self) -> Option<Value> {
        some(unsafe { LLVMGetNextInstruction(self.0) })
    }

    pub fn previous(self) -> Option<Value> {
        some(unsafe { LLVMGetPreviousInstruction(self.0) })
    }

    pub fn block(self) -> Block {
        Block(unsafe { LLVMGetInstructionParent(self.0) })
    }

    /// 0 if there is no debug information.
    pub fn line(self) -> u32 {
        unsafe { LLVMGetDebugLocLine(self.0) }
    }

    /// Of a function.
    pub fn instructions(self) -> Vec<Value> {
        let inside = |block: Block| successors(some(unsafe { LLVMGetFirstInstruction(block.0) }), |last| last.next());
        self.blocks().into_iter().flat_map(inside).collect()
    }

    fn blocks(self) -> Vec<Block> {
        let present = |block: LLVMBasicBlockRef| (!block.is_null()).then_some(Block(block));
        let next = |last: &Block| present(unsafe { LLVMGetNextBasicBlock(last.0) });
        successors(present(unsafe { LLVMGetFirstBasicBlock(self.0) }), next).collect()
    }

    /// Of a function: drops its own blocks, and takes those of `donor`.
    pub fn take_body(self, donor: Value) {
        let (instructions, blocks) = (self.instructions(), self.blocks());
        instructions.iter().for_each(|found| found.set_name(b""));
        instructions
            .iter()
            .filter(|found| found.users().next().is_some())
            .for_each(|found| found.replace_uses(found.ty().poison()));
        instructions.into_iter().for_each(Value::erase);
        blocks.iter().for_each(|block| block.label().set_name(b""));
        for block in donor.blocks() {
            unsafe { LLVMRemoveBasicBlockFromParent(block.0) };
            unsafe { LLVMAppendExistingBasicBlock(self.0, block.0) };
        }
        blocks.into_iter().for_each(Block::erase);
    }

    /// Of a function that has a body.
    pub fn parameter(self, index: u32) -> Option<Value> {
        let has_it = unsafe { LLVMCountBasicBlocks(self.0) > 0 && index < LLVMCountParams(self.0) };
        has_it.then(|| Value(unsafe { LLVMGetParam(self.0, index) }))
    }

    /// Of a branch, the first.
    pub fn successor(self) -> Block {
        Block(unsafe { LLVMGetSuccessor(self.0, 0) })
    }

    /// Of a phi.
    pub fn incoming(self) -> impl Iterator<Item = (Value, Block)> {
        self.operands()
            .zip(0..)
            .map(move |(value, index)| (value, Block(unsafe { LLVMGetIncomingBlock(self.0, index) })))
    }

    pub fn add_incoming(self, mut value: Value, mut block: Block) {
        unsafe { LLVMAddIncoming(self.0, &mut value.0, &mut block.0, 1) }
    }

    /// With a landing pad or without.
    pub fn is_call(self) -> bool {
        matches!(self.opcode(), Some(Opcode::LLVMCall | Opcode::LLVMInvoke))
    }

    /// Whether it must stay at the start of its block.
    pub fn is_header(self) -> bool {
        matches!(self.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMLandingPad))
    }

    /// Of a call, if it names a function.
    pub fn callee(self) -> Option<Value> {
        self.is_call().then(|| some(unsafe { LLVMIsAFunction(LLVMGetCalledValue(self.0)) })).flatten()
    }

    /// Of a call: whether it is made in C's way, returns at most once, and need not reuse its caller's frame.
    pub fn is_ordinary_call(self) -> bool {
        let returns_twice =
            unsafe { LLVMGetCallSiteEnumAttribute(self.0, LLVMAttributeFunctionIndex, attribute("returns_twice")) };
        returns_twice.is_null()
            && unsafe { LLVMGetInstructionCallConv(self.0) } == LLVMCallConv::LLVMCCallConv as u32
            && unsafe { LLVMGetTailCallKind(self.0) } != LLVMTailCallKind::LLVMTailCallKindMustTail
    }

    /// Of a call: drops what LLVM has found out about its arguments and its result, and keeps how they are passed.
    pub fn forget_findings(self) {
        for position in 0..self.operands().count() as u32 {
            let mut all =
                vec![std::ptr::null_mut(); unsafe { LLVMGetCallSiteAttributeCount(self.0, position) } as usize];
            unsafe { LLVMGetCallSiteAttributes(self.0, position, all.as_mut_ptr()) };
            let kinds = all.into_iter().map(|found| unsafe { LLVMGetEnumAttributeKind(found) });
            for kind in kinds.filter(|kind| !["signext", "zeroext"].map(attribute).contains(kind)) {
                unsafe { LLVMRemoveCallSiteEnumAttribute(self.0, position, kind) };
            }
        }
    }

    /// The global that a constant address lies in, and how far into it. Aliases are seen through.
    pub fn place(self) -> Option<(Value, i64)> {
        match self.opcode() {
            _ if some(unsafe { LLVMIsAGlobalAlias(self.0) }).is_some() => {
                Value(unsafe { LLVMAliasGetAliasee(self.0) }).place()
            }
            None => some(unsafe { LLVMIsAGlobalValue(self.0) }).map(|global| (global, 0)),
            Some(Opcode::LLVMGetElementPtr) if self.is_constant() && self.element_type().bits() == Some(8) => {
                let (global, offset) = self.operand(0).place()?;
                Some((global, offset.wrapping_add(self.operand(1).number()?)))
            }
            Some(_) => None,
        }
    }

    /// Of an `icmp`.
    pub fn predicate(self) -> Predicate {
        unsafe { LLVMGetICmpPredicate(self.0) }
    }

    /// Of a load or a store.
    pub fn is_volatile(self) -> bool {
        unsafe { LLVMGetVolatile(self.0) != 0 }
    }

    pub fn set_volatile(self, is_volatile: bool) {
        unsafe { LLVMSetVolatile(self.0, is_volatile.into()) }
    }

    pub fn is_atomic(self) -> bool {
        unsafe { LLVMGetOrdering(self.0) != LLVMAtomicOrderingNotAtomic }
    }

    /// Whether this is the kind of fence that follows a load, if `access` is one, or else the kind that comes before a store.
    pub fn is_fence_of(self, access: Value) -> bool {
        self.is(Opcode::LLVMFence) && unsafe { LLVMGetOrdering(self.0) } == access.ordering_of_fence()
    }

    /// Of a load or a store: makes it acquire or release by itself.
    pub fn order_like_its_fence(self) {
        unsafe { LLVMSetOrdering(self.0, self.ordering_of_fence()) }
    }

    pub fn is_ordered_like_its_fence(self) -> bool {
        unsafe { LLVMGetOrdering(self.0) == self.ordering_of_fence() }
    }

    fn ordering_of_fence(self) -> LLVMAtomicOrdering {
        if self.is(Opcode::LLVMLoad) { LLVMAtomicOrderingAcquire } else { LLVMAtomicOrderingRelease }
    }

    /// Of a fence.
    pub fn is_for_one_thread(self) -> bool {
        unsafe { LLVMIsAtomicSingleThread(self.0) != 0 }
    }

    pub fn alignment(self) -> u32 {
        unsafe { LLVMGetAlignment(self.0) }
    }

    pub fn set_alignment(self, bytes: u32) {
        unsafe { LLVMSetAlignment(self.0, bytes) }
    }

    /// What a `getelementptr` counts in, or an `alloca` makes room for.
    pub fn element_type(self) -> Type {
        Type(unsafe {
            if self.is(Opcode::LLVMAlloca) { LLVMGetAllocatedType(self.0) } else { LLVMGetGEPSourceElementType(self.0) }
        })
    }

    /// Takes a mark off an instruction, and says whether it was there.
    pub fn take_mark(self, kind: u32) -> bool {
        let is_marked = some(unsafe { LLVMGetMetadata(self.0, kind) }).is_some();
        unsafe { LLVMSetMetadata(self.0, kind, std::ptr::null_mut()) };
        is_marked
    }
}

impl Type {
    /// Of an integer.
    pub fn bits(self) -> Option<u32> {
        (unsafe { LLVMGetTypeKind(self.0) } == LLVMTypeKind::LLVMIntegerTypeKind)
            .then(|| unsafe { LLVMGetIntTypeWidth(self.0) })
    }

    pub fn is_pointer(self) -> bool {
        unsafe { LLVMGetTypeKind(self.0) == LLVMTypeKind::LLVMPointerTypeKind }
    }

    pub fn is_scalar(self) -> bool {
        use LLVMTypeKind::*;
        matches!(
            unsafe { LLVMGetTypeKind(self.0) },
            LLVMIntegerTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind | LLVMPointerTypeKind
        )
    }

    pub fn times(self, count: u64) -> Type {
        Type(unsafe { LLVMArrayType2(self.0, count) })
    }

    /// Of an integer.
    pub fn constant(self, number: i64) -> Value {
        Value(unsafe { LLVMConstInt(self.0, number as u64, 1) })
    }

    pub fn poison(self) -> Value {
        Value(unsafe { LLVMGetPoison(self.0) })
    }

    pub fn zero(self) -> Value {
        Value(unsafe { LLVMConstNull(self.0) })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&unsafe { AnyTypeEnum::new(self.0) }.print_to_string().to_string_lossy())
    }
}

impl Block {
    pub fn label(self) -> Value {
        Value(unsafe { LLVMBasicBlockAsValue(self.0) })
    }

    pub fn erase(self) {
        unsafe { LLVMDeleteBasicBlock(self.0) }
    }

    pub fn first(self) -> Value {
        Value(unsafe { LLVMGetFirstInstruction(self.0) })
    }

    pub fn terminator(self) -> Value {
        Value(unsafe { LLVMGetBasicBlockTerminator(self.0) })
    }
}
