//! Bytes to instructions, through LLVM's disassembler.

use std::cell::RefCell;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use anyhow::Result;
use inkwell::llvm_sys::disassembler::{
    LLVMCreateDisasmCPUFeatures, LLVMDisasmContextRef, LLVMDisasmDispose, LLVMDisasmInstruction,
};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, SectionKind};
use rustc_hash::FxHashMap;

use super::form::Decoded;
use crate::isa::Isa;

thread_local! {
    /// LLVM's disassemblers are not thread-safe.
    static DISASSEMBLERS: RefCell<FxHashMap<*const Isa, Disassembler>> = RefCell::default();
}

/// The instruction that `bytes` start with.
pub fn decode(isa: &'static Isa, bytes: &[u8]) -> Option<Decoded> {
    let disassemble = |bytes: &[u8]| {
        let own = |all: &mut FxHashMap<_, Disassembler>| {
            all.entry(std::ptr::from_ref(isa)).or_insert_with(|| Disassembler::new(isa)).disassemble(bytes)
        };
        DISASSEMBLERS.with_borrow_mut(own)
    };
    let (mut text, mut length) = disassemble(bytes)?;
    while isa.description.syntax.prefix.as_ref().is_some_and(|prefix| prefix.is_match(&text)) {
        let (rest, rest_length) = disassemble(&bytes[length..])?;
        (text, length) = (format!("{text} {rest}"), length + rest_length);
    }
    Some(Decoded::new(isa, &bytes[..length], &text, 0))
}

/// Calls `visit` on each instruction of a static library.
pub fn decode_library(isa: &'static Isa, library: &[u8], mut visit: impl FnMut(Decoded)) -> Result<()> {
    for member in ArchiveFile::parse(library)?.members() {
        let file = object::File::parse(member?.data(library)?)?;
        for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
            let mut code = section.data()?;
            // What follows an unknown instruction may be misread, so the section ends there.
            while let Some(decoded) = decode(isa, code) {
                code = &code[decoded.bytes.len()..];
                visit(decoded);
            }
        }
    }
    Ok(())
}

/// Null if LLVM has none for the ISA.
struct Disassembler(LLVMDisasmContextRef);

impl Disassembler {
    fn new(isa: &Isa) -> Self {
        crate::llvm::initialize();
        let description = &isa.description;
        description.llvm.options.iter().for_each(|option| crate::llvm::set_option(option));
        let [triple, features] = [&description.triple, &description.llvm.disassembler_features]
            .map(|text| CString::new(text.as_str()).expect("descriptions hold no NUL"));
        // SAFETY: the strings outlive the call, and no callbacks are given.
        let context = unsafe {
            LLVMCreateDisasmCPUFeatures(triple.as_ptr(), c"".as_ptr(), features.as_ptr(), null_mut(), 0, None, None)
        };
        Disassembler(context)
    }

    fn disassemble(&self, bytes: &[u8]) -> Option<(String, usize)> {
        // LLVM reads the first byte without checking that there is one.
        bytes.first().filter(|_| !self.0.is_null())?;
        let mut text = [0u8; 256];
        // SAFETY: LLVM only reads `bytes`, and writes at most `text.len()` bytes.
        let length = unsafe {
            LLVMDisasmInstruction(
                self.0,
                bytes.as_ptr().cast_mut(),
                bytes.len() as u64,
                0,
                text.as_mut_ptr().cast(),
                text.len(),
            )
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
        (length > 0).then(|| (text.split_whitespace().collect::<Vec<_>>().join(" "), length))
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        // SAFETY: the context is ours, and is not used again.
        unsafe { LLVMDisasmDispose(self.0) }
    }
}
