//! Bytes to instructions, through LLVM's disassembler.

use std::cell::RefCell;
use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use inkwell::llvm_sys::disassembler::{
    LLVMCreateDisasmCPUFeatures, LLVMDisasmContextRef, LLVMDisasmDispose, LLVMDisasmInstruction,
};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, SectionKind, archive, elf};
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

/// Calls `visit` on each run of instructions in an ELF file or an archive, with whether that is all of its section.
/// A run ends at bytes that are no instruction.
pub fn decode_runs(isa: &'static Isa, bytes: &[u8], mut visit: impl FnMut(Vec<Decoded>, bool)) -> Result<()> {
    let members = match bytes.starts_with(&archive::MAGIC) {
        true => ArchiveFile::parse(bytes)?.members().map(|member| member?.data(bytes)).collect::<Result<_, _>>()?,
        false => vec![bytes],
    };
    for member in members {
        let machine = super::input::elf_machine(member).filter(|_| member.starts_with(&elf::ELFMAG));
        ensure!(
            machine.is_some() && isa.description.elf_machine.is_none_or(|own| machine == Some(own)),
            "it holds no {} code",
            isa.architecture()
        );
        for section in object::File::parse(member)?.sections().filter(|section| section.kind() == SectionKind::Text) {
            let (mut code, mut is_first) = (section.data()?, true);
            while !code.is_empty() {
                let next = || {
                    decode(isa, code)
                        .or_else(|| Decoded::filler(isa, code))
                        .inspect(|found| code = &code[found.bytes.len()..])
                };
                let run = std::iter::from_fn(next).collect();
                visit(run, std::mem::take(&mut is_first) && code.is_empty());
                code = code.get(isa.description.probe.alignment as usize..).unwrap_or_default();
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
