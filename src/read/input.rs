//! The files that the user names: assembly in any dress, objects and archives.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, archive, elf};
use regex::bytes::Regex;

use super::assemble::{Assembled, Until, assemble_until};
use super::foreign;
use super::includes::{self, Reach, Tally};
use super::limits::{read_limited, take_limited};
use super::preprocess::preprocess;
use crate::isa::Isa;
use crate::program::{Line, Source};
use crate::refusal::{Refusal, Refusals};
use crate::system;

pub const NOTHING: &str = "there is no code or data to lift; if a compiler wrote this file, see whether it failed";
const LINKED: &str = "this is a linked executable or shared library; lift it by itself, and by the name of its file";
const STANDARD_INPUT: &str = "standard input";
const MACHINE_OFFSET: usize = 18;

/// As a C compiler's `-I` and `-D`.
#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    pub include_folders: &'a [PathBuf],
    pub definitions: &'a [String],
}

pub struct Input {
    pub path: PathBuf,
    bytes: Vec<u8>,
    /// An archive's member is linked only if something needs it.
    pub is_member: bool,
}

/// An input as one ISA's assembler left it.
pub struct Assembly {
    pub source: Source,
    pub assembled: Assembled,
}

impl Input {
    /// `-` is standard input. An archive gives its members.
    pub fn open(path: &Path) -> Result<Vec<Input>> {
        let (path, bytes) = match path == Path::new("-") {
            true => {
                system::note_standard_input();
                (Path::new(STANDARD_INPUT), take_limited(std::io::stdin(), STANDARD_INPUT.as_ref())?)
            }
            false => (path, read_limited(path)?),
        };
        if !bytes.starts_with(&archive::MAGIC) {
            return Ok(vec![Input::new(path.into(), bytes, false)?]);
        }
        let damaged = |error| Refusals::from(Refusal::of_file(path, format!("this archive is damaged: {error}")));
        let member = |member: object::Result<object::read::archive::ArchiveMember>| {
            let (name, content) =
                member.and_then(|member| Ok((member.name(), member.data(&bytes[..])?))).map_err(damaged)?;
            Input::new(format!("{}({})", path.display(), String::from_utf8_lossy(name)).into(), content.into(), true)
        };
        let mut members =
            ArchiveFile::parse(&bytes[..]).map_err(damaged)?.members().map(member).collect::<Result<Vec<_>, _>>()?;
        members.retain(Input::is_object);
        Ok(members)
    }

    fn new(path: PathBuf, bytes: Vec<u8>, is_member: bool) -> Result<Input, Refusals> {
        let is_linked = object::File::parse(&bytes[..]).is_ok_and(|file| file.kind() != ObjectKind::Relocatable);
        match foreign::binary(&bytes).or(is_linked.then_some(LINKED)) {
            Some(cause) => Err(Refusal::of_file(&path, cause).into()),
            None => Ok(Input { path, bytes, is_member }),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_object(&self) -> bool {
        self.bytes.starts_with(&elf::ELFMAG)
    }

    pub fn is_blank(&self) -> bool {
        Line::all(&self.path, &self.bytes[..self.bytes.len().min(4096)])
            .is_ok_and(|lines| lines.iter().all(|line| line.text.trim_ascii().is_empty()))
            && self.bytes.len() <= 4096
    }

    pub fn assemble(&self, isa: &Isa, settings: Settings, until: Until) -> Result<Assembly> {
        if self.is_object() {
            let source = Source::of_object(self.path.clone());
            let assembled = match elf_machine(&self.bytes) {
                Some(machine) if Some(machine) == isa.description.elf_machine => Assembled::Object(self.bytes.clone()),
                Some(_) => Assembled::Invalid(vec![
                    source.refusal(1, format!("this object is not for {}", isa.architecture())),
                ]),
                None => Assembled::Invalid(vec![source.refusal(1, "this is not assembly text, nor a whole object")]),
            };
            return Ok(Assembly { source, assembled });
        }
        let (mut lines, reach) = (
            Line::all(&self.path, &self.bytes).map_err(Refusals::from)?,
            Reach::new(&self.path, settings.include_folders),
        );
        let mut tally = Tally::default();
        if self.is_for_preprocessor(&lines, settings) {
            lines = preprocess(isa, &self.path, &lines, &reach, settings.definitions, &mut tally)?;
        }
        let source =
            Source::of_lines(includes::expand(lines, &reach, tally).map_err(Refusals::from)?, self.path.clone());
        Ok(Assembly { assembled: assemble_until(until, isa, &source)?, source })
    }

    /// Standard input has no name to tell by.
    fn is_for_preprocessor(&self, lines: &[Line], settings: Settings) -> bool {
        // With a space before its word, a line may be a comment.
        static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^\s*#(\s*include\s*["<]|\s*ifn?def\s+\w+\s*$|\s*define\s+[A-Z_]{2}|define\s|if\s)"#)
                .expect("valid")
        });
        match self.path == Path::new(STANDARD_INPUT) {
            true => !settings.definitions.is_empty() || lines.iter().any(|line| DIRECTIVE.is_match(&line.text)),
            false => self.path.extension().is_some_and(|found| found == "S" || found == "sx"),
        }
    }
}

pub fn elf_machine(object: &[u8]) -> Option<u16> {
    object.get(MACHINE_OFFSET..)?.first_chunk().map(|&bytes| u16::from_le_bytes(bytes))
}
