//! Generates machine code, for a large module on several cores.

use anyhow::Result;
use inkwell::GlobalVisibility;
use inkwell::context::Context;
use inkwell::llvm_sys::LLVMLinkage;
use inkwell::llvm_sys::core::{
    LLVMAliasGetAliasee, LLVMGetFirstGlobalAlias, LLVMGetLinkage, LLVMGetNextGlobalAlias, LLVMReplaceAllUsesWith,
};
use inkwell::module::{Linkage, Module};
use inkwell::targets::FileType;
use inkwell::values::{FunctionValue, GlobalValue};
use rayon::prelude::*;

use super::target::Target;
use crate::llvm::parse_and_verify;

/// A part smaller than this is not worth reading the module again for.
const BLOCKS_PER_PART: usize = 2000;
/// Fixed, so that the output does not depend on the machine.
const MOST_PARTS: usize = 4;

/// Puts what each private alias stands for in its place, where LLVM can see how it is aligned.
/// Says whether the module has aliases that others link to.
pub fn resolve_aliases(module: &Module) -> bool {
    let mut has_public = false;
    // SAFETY: inkwell has no type for aliases. The module outlives the loop, which removes nothing from it.
    unsafe {
        let mut alias = LLVMGetFirstGlobalAlias(module.as_mut_ptr());
        while !alias.is_null() {
            match LLVMGetLinkage(alias) {
                LLVMLinkage::LLVMInternalLinkage | LLVMLinkage::LLVMPrivateLinkage => {
                    LLVMReplaceAllUsesWith(alias, LLVMAliasGetAliasee(alias))
                }
                _ => has_public = true,
            }
            alias = LLVMGetNextGlobalAlias(alias);
        }
    }
    has_public
}

/// Object files that together make `module`, which must have no aliases.
pub fn objects(module: &Module, target: &Target) -> Result<Vec<Vec<u8>>> {
    let n_blocks: usize = module.get_functions().map(size).sum();
    let n_parts = (n_blocks / BLOCKS_PER_PART).clamp(1, MOST_PARTS);
    if n_parts == 1 {
        return Ok(vec![target.emit(module, FileType::Object)?]);
    }
    module.get_functions().map(FunctionValue::as_global_value).chain(module.get_globals()).zip(0..).for_each(share);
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
        module.get_globals().filter(|_| part > 0).collect::<Vec<_>>().into_iter().for_each(leave_to_first_part);
        target.emit(&module, FileType::Object)
    };
    (0..n_parts).into_par_iter().map(part).collect()
}

fn size(function: FunctionValue) -> usize {
    function.count_basic_blocks() as usize
}

/// Lets the other parts link to a private symbol, under a name that no library has.
fn share((symbol, number): (GlobalValue, u32)) {
    if matches!(symbol.get_linkage(), Linkage::Internal | Linkage::Private) {
        let name = symbol.get_name().to_string_lossy().trim_start_matches('.').replace(char::is_control, "");
        symbol.set_name(&format!("{name}.part.{number}"));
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
