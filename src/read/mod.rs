//! Assembly and object files to a [`Program`], and its bytes to instructions and their forms.
//!
//! A real assembler reads the text. Sections, symbols and relocations come from the object it
//! writes, and instructions from LLVM's disassembler, so no compiler's spelling matters here.

mod assemble;
mod confined;
mod decoder;
mod detect;
mod disassemble;
mod executable;
mod facts;
mod foreign;
mod form;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod helpers;
mod includes;
mod input;
mod instruction;
mod labels;
pub mod limits;
mod lines;
mod link;
mod listing;
mod members;
mod pointer_registers;
mod preprocess;
mod relocate;
mod stand_in;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;

pub use decoder::Decoder;
pub use disassemble::{decode, decode_runs};
pub use facts::of_names as name_places;
pub use foreign::binary as foreign_binary;
pub use form::{Decoded, Role};
pub use input::{Settings, elf_machine};
pub use instruction::{AddressOperand, Instruction};
pub use listing::{Lister, Listing};
pub use pointer_registers::names_pointer_register;

use crate::isa::Isa;
use crate::program::{Program, Source};
use crate::refusal::{Refusal, Refusals};
use assemble::{Assembled, Until, assemble};
use input::{Assembly, Input, NOTHING};

/// The parts of one program, as the user has them.
pub struct Files<'a> {
    inputs: Vec<Input>,
    settings: Settings<'a>,
}

impl<'a> Files<'a> {
    pub fn open(paths: &[impl AsRef<Path>], settings: Settings<'a>) -> Result<Self> {
        ensure!(!paths.is_empty(), "there is no file to lift");
        let opened = paths.iter().map(|path| Input::open(path.as_ref())).collect::<Result<Vec<_>>>()?;
        let inputs: Vec<Input> = opened.into_iter().flatten().collect();
        ensure!(!inputs.is_empty(), Refusals::from(Refusal::of_file(paths[0].as_ref(), NOTHING)));
        Ok(Files { inputs, settings })
    }

    pub fn detect_isa(&self) -> Result<&'static Isa> {
        detect::isa_of(&self.inputs, self.settings)
    }

    pub fn read(&self, isa: &'static Isa) -> Result<Program> {
        self.assemble(isa)?.into_program()
    }

    pub fn assemble(&self, isa: &'static Isa) -> Result<Objects> {
        let unit = |input: &Input| {
            let mut unit = input.assemble(isa, self.settings, Until::End)?;
            let better = match &unit.assembled {
                Assembled::Invalid(complaints) => detect::explain(isa, input, &unit, complaints, self.settings),
                _ => foreign::accepted(&unit.source),
            };
            better.into_iter().for_each(|refusal| unit.assembled = Assembled::Invalid(vec![refusal]));
            Ok(unit)
        };
        let all = objects(self.inputs.par_iter().map(unit).collect::<Result<_>>()?)?;
        let kinds: Vec<_> =
            all.iter().zip(&self.inputs).map(|((_, object), input)| (&object[..], input.is_member)).collect();
        let is_linked = members::needed(&kinds);
        let all = all.into_iter().zip(is_linked).filter_map(|(found, is_linked)| is_linked.then_some(found)).collect();
        Ok(Objects { isa, all, first_path: self.inputs[0].path.clone() })
    }
}

/// Those that a linker would take.
pub struct Objects {
    isa: &'static Isa,
    all: Vec<(Source, Vec<u8>)>,
    pub first_path: PathBuf,
}

impl Objects {
    /// The names that they use and do not define.
    pub fn imports(&self) -> impl Iterator<Item = String> {
        members::undefined(self.all.iter().map(|(_, bytes)| &bytes[..])).into_iter()
    }

    pub fn are_all_compiled(&self) -> bool {
        let is_compiled = |(source, bytes): &(Source, Vec<u8>)| {
            object::File::parse(&bytes[..]).is_ok_and(|file| !link::is_by_hand(source, &file))
        };
        self.all.iter().all(is_compiled)
    }

    /// The file that the source's own linker makes of them.
    pub fn linked(&self) -> Result<Vec<u8>> {
        executable::link(self.isa, &self.all)
    }

    pub fn into_program(mut self) -> Result<Program> {
        helpers::add(self.isa, &mut self.all)?;
        let program = join(self.isa, self.all.into_iter())?;
        let is_empty = program.sections.values().all(|section| section.size == 0);
        ensure!(!is_empty, Refusals::from(Refusal::of_file(&self.first_path, NOTHING)));
        Ok(program)
    }
}

/// For text that includes nothing.
pub fn assembly(isa: &'static Isa, name: impl Into<PathBuf>, text: impl AsRef<[u8]>) -> Result<Program> {
    let source = Source::new(name.into(), text.as_ref())?;
    join(isa, objects(vec![Assembly { assembled: assemble(isa, &source)?, source }])?.into_iter())
}

fn objects(units: Vec<Assembly>) -> Result<Vec<(Source, Vec<u8>)>, Refusals> {
    let (mut objects, mut refusals) = (Vec::new(), Vec::new());
    for Assembly { source, assembled } in units {
        match assembled {
            Assembled::Object(object) => objects.push((source, object)),
            Assembled::Invalid(complaints) => refusals.extend(complaints),
            Assembled::TooLarge(refusal) => refusals.push(refusal),
        }
    }
    Refusals::check(refusals).map(|()| objects)
}

fn join(isa: &'static Isa, all: impl Iterator<Item = (Source, Vec<u8>)>) -> Result<Program> {
    let (sources, objects): (Vec<Source>, Vec<Vec<u8>>) = all.unzip();
    link::link(isa, sources, &objects)
}
