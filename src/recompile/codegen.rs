//! Generates machine code, for a large module on several cores.

use anyhow::Result;
use inkwell::GlobalVisibility;
use inkwell::context::Context;
use inkwell::llvm_sys::LLVMLinkage;
use inkwell::llvm_sys::core::{
    LLVMAliasGetAliasee, LLVMAliasSetAliasee, LLVMGetFirstGlobalAlias, LLVMGetLinkage, LLVMGetNextGlobalAlias,
    LLVMReplaceAllUsesWith, LLVMSetLinkage,
};
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::module::{Linkage, Module};
use inkwell::targets::FileType;
use inkwell::values::{AsValueRef, FunctionValue, GlobalValue};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::target::Target;
use crate::llvm::parse_and_verify;

/// A part smaller than this is not worth reading the module again for.
const BLOCKS_PER_PART: usize = 2000;
/// Fixed, so that the output does not depend on the machine.
const MOST_PARTS: usize = 4;

/// Puts what each private alias stands for in its place, where LLVM can see how it is aligned.
pub fn resolve_aliases(module: &Module) {
    for alias in aliases(module) {
        // SAFETY: it is an alias of a module that is alive.
        unsafe {
            if matches!(LLVMGetLinkage(alias), LLVMLinkage::LLVMInternalLinkage | LLVMLinkage::LLVMPrivateLinkage) {
                LLVMReplaceAllUsesWith(alias, LLVMAliasGetAliasee(alias));
            }
        }
    }
}

/// inkwell has no type for them.
fn aliases(module: &Module) -> Vec<LLVMValueRef> {
    let present = |alias: LLVMValueRef| (!alias.is_null()).then_some(alias);
    // SAFETY: the module is alive, and nothing is removed from it meanwhile.
    unsafe {
        std::iter::successors(present(LLVMGetFirstGlobalAlias(module.as_mut_ptr())), |&last| {
            present(LLVMGetNextGlobalAlias(last))
        })
        .collect()
    }
}

/// An alias cannot stand for what another part defines, and LLVM has no call that deletes one. So it is made idle.
fn leave_aliases_to_first_part(module: &Module) {
    let nothing = module.get_context().ptr_type(Default::default()).const_null();
    for alias in aliases(module) {
        // SAFETY: as above.
        unsafe {
            LLVMReplaceAllUsesWith(alias, LLVMAliasGetAliasee(alias));
            LLVMAliasSetAliasee(alias, nothing.as_value_ref());
            LLVMSetLinkage(alias, LLVMLinkage::LLVMPrivateLinkage);
        }
    }
}

/// Object files that together make `module`, whose aliases must all be of data.
pub fn objects(module: &Module, target: &Target) -> Result<Vec<Vec<u8>>> {
    let n_blocks: usize = module.get_functions().map(size).sum();
    let n_parts = (n_blocks / BLOCKS_PER_PART).clamp(1, MOST_PARTS);
    if n_parts == 1 {
        return Ok(vec![target.emit(module, FileType::Object)?]);
    }
    let whole = hex::encode(&Sha256::digest(module.write_bitcode_to_memory().as_slice())[..4]);
    let symbols = module.get_functions().map(FunctionValue::as_global_value).chain(module.get_globals());
    symbols.zip(0..).for_each(|(symbol, number)| share(symbol, &format!("{whole}.{number}")));
    let bitcode = module.write_bitcode_to_memory().as_slice().to_vec();
    let part = |part: usize| {
        let context = Context::create();
        let module = parse_and_verify(&context, &bitcode, "the optimised module")?;
        let mut n_before = 0;
        for function in module.get_functions().filter(|&function| size(function) > 0) {
            if n_before * n_parts / n_blocks != part {
                function.set_linkage(Linkage::AvailableExternally);
            }
            n_before += size(function);
        }
        if part > 0 {
            leave_aliases_to_first_part(&module);
            Vec::from_iter(module.get_globals()).into_iter().for_each(leave_to_first_part);
        }
        target.emit(&module, FileType::Object)
    };
    (0..n_parts).into_par_iter().map(part).collect()
}

fn size(function: FunctionValue) -> usize {
    function.count_basic_blocks() as usize
}

/// Lets the other parts link to a private symbol, under a name that no library or other module has.
fn share(symbol: GlobalValue, suffix: &str) {
    if matches!(symbol.get_linkage(), Linkage::Internal | Linkage::Private) {
        let name = symbol.get_name().to_string_lossy().trim_start_matches('.').replace(char::is_control, "");
        symbol.set_name(&format!("{name}.part.{suffix}"));
        symbol.set_linkage(Linkage::External);
        symbol.set_visibility(GlobalVisibility::Hidden);
    }
}

fn leave_to_first_part(variable: GlobalValue) {
    match variable.get_linkage() {
        // SAFETY: these are the lists of constructors and the like, which nothing refers to.
        Linkage::Appending => unsafe { variable.delete() },
        _ if variable.is_declaration() => {}
        _ => variable.set_linkage(Linkage::AvailableExternally),
    }
}
