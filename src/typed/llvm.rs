//! A safe view of LLVM's values, in which instructions and constant expressions look alike. inkwell has none.
//!
//! SAFETY, for the whole file: an `Item` is a value of a module that outlives it, and each method asks what kind
//! of value it has before it calls anything that needs that kind.

use std::marker::PhantomData;

pub use inkwell::llvm_sys::LLVMOpcode as Opcode;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMTypeRef, LLVMValueRef};
use inkwell::llvm_sys::target::{
    LLVMABISizeOfType, LLVMGetModuleDataLayout, LLVMOffsetOfElement, LLVMStoreSizeOfType, LLVMTargetDataRef,
};
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMAttributeFunctionIndex, LLVMTypeKind};
use inkwell::module::Module;
use inkwell::values::AsValueRef;

use super::{Type, words};
use crate::effect::{Ty, low_bits};
use crate::headers::Prototype;

/// A value or a basic block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Item<'m> {
    value: LLVMValueRef,
    layout: LLVMTargetDataRef,
    module: PhantomData<&'m ()>,
}

type KindTest = unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef;

impl<'m> Item<'m> {
    pub fn of(module: &'m Module, value: &impl AsValueRef) -> Self {
        Item {
            value: value.as_value_ref(),
            layout: unsafe { LLVMGetModuleDataLayout(module.as_mut_ptr()) },
            module: PhantomData,
        }
    }

    fn other(self, value: LLVMValueRef) -> Option<Self> {
        (!value.is_null()).then_some(Item { value, ..self })
    }

    fn is(self, test: KindTest) -> bool {
        !unsafe { test(self.value) }.is_null()
    }

    fn has_opcode(self, wanted: Opcode) -> Option<()> {
        (self.opcode() == Some(wanted)).then_some(())
    }

    pub fn name(self) -> String {
        let mut length = 0;
        let start = unsafe { LLVMGetValueName2(self.value, &mut length) };
        String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) }).into_owned()
    }

    pub fn ty(self) -> Option<Type> {
        simple_type(unsafe { LLVMTypeOf(self.value) })
    }

    pub fn is_struct(self) -> bool {
        unsafe { LLVMGetTypeKind(LLVMTypeOf(self.value)) == LLVMTypeKind::LLVMStructTypeKind }
    }

    /// Empty unless it is a struct. `None` if it is of no type that is read.
    pub fn field_types(self) -> Option<Vec<Type>> {
        field_types(unsafe { LLVMTypeOf(self.value) })
    }

    pub fn opcode(self) -> Option<Opcode> {
        match self.is(LLVMIsAInstruction) {
            true => Some(unsafe { LLVMGetInstructionOpcode(self.value) }),
            false => self.is(LLVMIsAConstantExpr).then(|| unsafe { LLVMGetConstOpcode(self.value) }),
        }
    }

    /// As effects name it.
    pub fn operation_name(self) -> Option<String> {
        let (name, prefix, replacement) = match self.opcode()? {
            Opcode::LLVMICmp => (format!("{:?}", unsafe { LLVMGetICmpPredicate(self.value) }), "LLVMInt", ""),
            Opcode::LLVMFCmp => (format!("{:?}", unsafe { LLVMGetFCmpPredicate(self.value) }), "LLVMReal", "f"),
            other => (format!("{other:?}"), "LLVM", ""),
        };
        Some(name.replace(prefix, replacement).to_lowercase())
    }

    pub fn operands(self) -> impl Iterator<Item = Self> {
        let count = if self.opcode().is_some() { unsafe { LLVMGetNumOperands(self.value) } } else { 0 };
        (0..count as u32).filter_map(move |index| self.other(unsafe { LLVMGetOperand(self.value, index) }))
    }

    pub fn operand(self, index: usize) -> Self {
        self.operands().nth(index).expect("LLVM has verified the module")
    }

    pub fn is_global(self) -> bool {
        self.is(LLVMIsAGlobalValue)
    }

    pub fn aliasee(self) -> Option<Self> {
        self.is(LLVMIsAGlobalAlias).then(|| self.other(unsafe { LLVMAliasGetAliasee(self.value) }))?
    }

    /// The bytes of a global that is a constant string.
    pub fn string(self) -> Option<Vec<u8>> {
        let is_constant = self.is(LLVMIsAGlobalVariable) && unsafe { LLVMIsGlobalConstant(self.value) } != 0;
        let (content, mut length) = (is_constant.then(|| self.other(unsafe { LLVMGetInitializer(self.value) }))??, 0);
        (content.is(LLVMIsAConstantDataArray) && unsafe { LLVMIsConstantString(content.value) } != 0).then(|| unsafe {
            let start = LLVMGetAsString(content.value, &mut length);
            std::slice::from_raw_parts(start.cast(), length).to_vec()
        })
    }

    /// The bits of a plain constant. What is undefined is 0.
    pub fn bits(self) -> Option<u128> {
        let ty = self.ty()?.held();
        if !self.is(LLVMIsAConstant) || self.is_global() || self.opcode().is_some() {
            None
        } else if self.is(LLVMIsAUndefValue) || unsafe { LLVMIsNull(self.value) } != 0 {
            Some(0)
        } else if ty.is_vector() {
            let lane = |index| self.other(unsafe { LLVMGetAggregateElement(self.value, index) })?.bits();
            let lanes: Vec<u128> = (0..ty.lanes).map(lane).collect::<Option<_>>()?;
            Some(ty.build(|index| lanes[index as usize]))
        } else if self.is(LLVMIsAConstantFP) {
            // Only LLVM's own cast keeps the payload of a NaN.
            let context = unsafe { LLVMGetTypeContext(LLVMTypeOf(self.value)) };
            self.other(unsafe { LLVMConstBitCast(self.value, LLVMIntTypeInContext(context, ty.bits())) })?.bits()
        } else if self.is(LLVMIsAConstantInt) && ty.bits() <= 64 {
            Some(unsafe { LLVMConstIntGetZExtValue(self.value) }.into())
        } else {
            let text = unsafe { inkwell::values::AnyValueEnum::new(self.value) }.to_string();
            Some(text.trim_matches('"').rsplit(' ').next()?.parse::<i128>().ok()? as u128 & low_bits(ty.bits()))
        }
    }

    /// Whether a load or store is volatile or atomic.
    pub fn is_ordered(self) -> bool {
        (self.is(LLVMIsALoadInst) || self.is(LLVMIsAStoreInst))
            && unsafe {
                LLVMGetVolatile(self.value) != 0
                    || LLVMGetOrdering(self.value) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
            }
    }

    /// The field that an `extractvalue` takes, or an `insertvalue` sets.
    pub fn field(self) -> usize {
        let names_one = self.is(LLVMIsAExtractValueInst) || self.is(LLVMIsAInsertValueInst);
        if names_one { unsafe { *LLVMGetIndices(self.value) as usize } } else { 0 }
    }

    /// Of a constant struct.
    pub fn fields(self) -> Option<Vec<Self>> {
        let count = self.field_types().filter(|_| self.is(LLVMIsAConstant))?.len() as u32;
        (0..count).map(|index| self.other(unsafe { LLVMGetAggregateElement(self.value, index) })).collect()
    }

    /// The size of an `alloca`, if that is fixed.
    pub fn allocated_bytes(self) -> Option<u64> {
        self.has_opcode(Opcode::LLVMAlloca)?;
        let each = unsafe { LLVMABISizeOfType(self.layout, LLVMGetAllocatedType(self.value)) };
        each.checked_mul(self.operand(0).bits()?.try_into().ok()?)
    }

    /// Of an `alloca`.
    pub fn alignment(self) -> Option<u32> {
        self.has_opcode(Opcode::LLVMAlloca).map(|()| unsafe { LLVMGetAlignment(self.value) })
    }

    /// The size of a global variable that the module defines.
    pub fn defined_bytes(self) -> Option<u64> {
        let is_defined = self.is(LLVMIsAGlobalVariable) && unsafe { LLVMIsDeclaration(self.value) } == 0;
        is_defined.then(|| unsafe { LLVMStoreSizeOfType(self.layout, LLVMGlobalGetValueType(self.value)) })
    }

    /// The size of a value of any type that is zero or undefined, frozen or not.
    pub fn blank_bytes(self) -> Option<u64> {
        if self.has_opcode(Opcode::LLVMFreeze).is_some() {
            return self.operand(0).blank_bytes();
        }
        let is_blank = self.is(LLVMIsAUndefValue) || unsafe { LLVMIsNull(self.value) } != 0;
        is_blank.then(|| unsafe { LLVMStoreSizeOfType(self.layout, LLVMTypeOf(self.value)) })
    }

    /// The lanes that a `shufflevector` takes.
    pub fn picks(self) -> Option<[u8; 16]> {
        let (lanes, mut picks) = (self.has_opcode(Opcode::LLVMShuffleVector).and(self.ty())?.held().lanes, [0; 16]);
        for lane in 0..lanes {
            *picks.get_mut(lane as usize)? = unsafe { LLVMGetMaskValue(self.value, lane) }.max(0) as u8;
        }
        Some(picks)
    }

    /// What a `getelementptr` adds to its pointer: indices with their sizes, and the offsets of fields alone.
    pub fn steps(self) -> Option<Vec<(Option<Self>, u64)>> {
        self.has_opcode(Opcode::LLVMGetElementPtr)?;
        let (mut ty, mut steps) = (unsafe { LLVMGetGEPSourceElementType(self.value) }, Vec::new());
        for index in self.operands().skip(1) {
            unsafe {
                if !steps.is_empty() && LLVMGetTypeKind(ty) == LLVMTypeKind::LLVMStructTypeKind {
                    let field = index.bits()? as u32;
                    steps.push((None, LLVMOffsetOfElement(self.layout, ty, field)));
                    ty = LLVMStructGetTypeAtIndex(ty, field);
                } else {
                    ty = if steps.is_empty() { ty } else { LLVMGetElementType(ty) };
                    steps.push((Some(index), LLVMABISizeOfType(self.layout, ty)));
                }
            }
        }
        Some(steps)
    }

    /// The values of a phi, each with its block.
    pub fn incoming(self) -> Vec<(Self, Self)> {
        let block = |index| self.other(unsafe { LLVMBasicBlockAsValue(LLVMGetIncomingBlock(self.value, index)) });
        let values = self.has_opcode(Opcode::LLVMPHI).into_iter().flat_map(|()| self.operands());
        values.zip(0..).filter_map(|(value, index)| Some((value, block(index)?))).collect()
    }

    /// Of a block, or of the instruction that ends one.
    pub fn successors(self) -> Vec<Self> {
        let last = self.instructions().last().unwrap_or(self);
        let count = if last.is(LLVMIsATerminatorInst) { unsafe { LLVMGetNumSuccessors(last.value) } } else { 0 };
        (0..count)
            .filter_map(|index| self.other(unsafe { LLVMBasicBlockAsValue(LLVMGetSuccessor(last.value, index)) }))
            .collect()
    }

    pub fn instructions(self) -> impl Iterator<Item = Self> {
        let first =
            self.is(LLVMIsABasicBlock).then(|| unsafe { LLVMGetFirstInstruction(LLVMValueAsBasicBlock(self.value)) });
        let next = |item: &Self| item.other(unsafe { LLVMGetNextInstruction(item.value) });
        std::iter::successors(first.and_then(|first| self.other(first)), next)
    }

    /// The first block of a function that is defined.
    pub fn entry(self) -> Option<Self> {
        let is_defined = self.is(LLVMIsAFunction) && unsafe { LLVMCountBasicBlocks(self.value) } > 0;
        is_defined.then(|| self.other(unsafe { LLVMBasicBlockAsValue(LLVMGetEntryBasicBlock(self.value)) }))?
    }

    pub fn parameters(self) -> impl Iterator<Item = Self> {
        let count = if self.is(LLVMIsAFunction) { unsafe { LLVMCountParams(self.value) } } else { 0 };
        (0..count).filter_map(move |index| self.other(unsafe { LLVMGetParam(self.value, index) }))
    }

    /// `position` is 0 for a function's result, counts its parameters from 1, and is `None` for the function itself.
    pub fn has_attribute(self, position: Option<u32>, name: &str) -> bool {
        self.is(LLVMIsAFunction)
            && unsafe {
                let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
                !LLVMGetEnumAttributeAtIndex(self.value, position.unwrap_or(LLVMAttributeFunctionIndex), kind).is_null()
            }
    }

    /// `None` unless it is a function of a fixed number of scalars, which returns at most two.
    pub fn prototype(self) -> Option<Prototype> {
        let ty = self.is(LLVMIsAFunction).then(|| unsafe { LLVMGlobalGetValueType(self.value) })?;
        let scalar =
            |ty: Option<Type>, position: u32| words::scalar(ty?, self.has_attribute(Some(position), "zeroext"));
        let parameters =
            self.parameters().zip(1..).map(|(item, position)| scalar(item.ty(), position)).collect::<Option<_>>()?;
        let result = unsafe { LLVMGetReturnType(ty) };
        let result = match field_types(result)?[..] {
            [] if unsafe { LLVMGetTypeKind(result) } == LLVMTypeKind::LLVMVoidTypeKind => None,
            [first, second] => Some(words::pair([first, second])?),
            _ => Some(scalar(simple_type(result), 0)?),
        };
        (unsafe { LLVMIsFunctionVarArg(ty) } == 0).then_some(Prototype { parameters, result })
    }
}

fn field_types(ty: LLVMTypeRef) -> Option<Vec<Type>> {
    match unsafe { LLVMGetTypeKind(ty) } {
        LLVMTypeKind::LLVMStructTypeKind => (0..unsafe { LLVMCountStructElementTypes(ty) })
            .map(|index| simple_type(unsafe { LLVMStructGetTypeAtIndex(ty, index) }))
            .collect(),
        LLVMTypeKind::LLVMVoidTypeKind => Some(Vec::new()),
        _ => simple_type(ty).map(|_| Vec::new()),
    }
}

fn simple_type(ty: LLVMTypeRef) -> Option<Type> {
    let number = match unsafe { LLVMGetTypeKind(ty) } {
        LLVMTypeKind::LLVMPointerTypeKind => return Some(Type::Pointer),
        LLVMTypeKind::LLVMIntegerTypeKind => Ty::int(unsafe { LLVMGetIntTypeWidth(ty) }),
        LLVMTypeKind::LLVMFloatTypeKind => Ty::float(32),
        LLVMTypeKind::LLVMDoubleTypeKind => Ty::float(64),
        LLVMTypeKind::LLVMVectorTypeKind => match simple_type(unsafe { LLVMGetElementType(ty) })? {
            Type::Number(lane) => lane.times(Some(unsafe { LLVMGetVectorSize(ty) }).filter(|&lanes| lanes > 1)?),
            Type::Pointer => return None,
        },
        _ => return None,
    };
    (number.bits() <= 128).then_some(Type::Number(number))
}
