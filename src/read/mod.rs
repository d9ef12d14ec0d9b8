//! Assembly files to a [`Program`], and instructions to forms.
//!
//! A real assembler reads the text. Sections, symbols and relocations come from the object it
//! writes, and instructions from LLVM's disassembler, so no compiler's spelling matters here.

mod assemble;
mod disassemble;
mod form;
mod link;
mod listing;
mod program;
mod relocate;
mod source;
mod source_ir;
mod stand_in;

use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

pub use disassemble::{decode, decode_library, initialize_llvm};
pub use form::{Decoded, Role};
pub use listing::{Lister, Listing};
pub use program::*;
pub use source::Source;
pub use source_ir::SourceIr;

use crate::isa::Isa;
use crate::refusal::Refusals;

/// Reads `files` as the parts of one program.
pub fn read(isa: &'static Isa, files: &[impl AsRef<Path>]) -> Result<Program> {
    read_sources(isa, files.iter().map(|file| Source::open(file.as_ref())).collect::<Result<_>>()?)
}

pub fn read_sources(isa: &'static Isa, sources: Vec<Source>) -> Result<Program> {
    let assembled = sources.par_iter().map(|source| assemble::assemble(isa, source)).collect::<Result<Vec<_>>>()?;
    let (mut objects, mut refusals) = (Vec::new(), Vec::new());
    for result in assembled {
        match result {
            Ok(object) => objects.push(object),
            Err(errors) => refusals.extend(errors),
        }
    }
    Refusals::check(refusals)?;
    let mut program = link::link(isa, sources, &objects)?;
    stand_in::replace_all(&mut program)?;
    Ok(program)
}

/// The ISA whose assembler accepts `file`.
pub fn detect_isa(file: &Path) -> Result<&'static Isa> {
    let source = Source::open(file)?;
    let accepts = |isa: &&Isa| matches!(assemble::assemble(isa, &source), Ok(Ok(_)));
    match Isa::known().into_par_iter().filter(accepts).collect::<Vec<_>>()[..] {
        [isa] => Ok(isa),
        [] => anyhow::bail!("{}: no assembler accepts this file; name its ISA with --isa to see why", file.display()),
        _ => anyhow::bail!("{}: this could be for more than one ISA; name it with --isa", file.display()),
    }
}
