//! One executable or shared library, as far as it can be read by itself.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Object, elf};
use sha2::{Digest, Sha256};

use super::dynamic::{Dynamic, DynamicRelocation};
use super::memory::{Header, Memory};
use crate::isa::{Isa, Linked};
use crate::read::{self, limits};

const TYPE_OFFSET: usize = 16;
const PACKER_MARK: &[u8] = b"UPX!";
const GO_SECTION: &str = ".go.buildinfo";
/// A port that keeps its source's addresses is linked above them, and no target's usual code model reaches further.
const HIGHEST_FIXED_END: u64 = 7 << 28;

pub struct LinkedFile {
    pub path: PathBuf,
    pub isa: &'static Isa,
    pub bytes: Vec<u8>,
    pub digest: [u8; 32],
    pub memory: Memory,
    pub dynamic: Dynamic,
    pub is_executable: bool,
    pub is_fixed: bool,
    /// Whether it runs with no loader. Its `dynamic` is then empty, and it sees to these itself.
    pub is_static: bool,
    pub own_relocations: Vec<DynamicRelocation>,
    pub entry: u64,
    headers: Vec<Header>,
}

/// Whether `path` is an ordinary file that starts as an executable or a shared library does.
pub fn is_linked(path: &Path) -> bool {
    let mut start = [0; TYPE_OFFSET + 2];
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start.starts_with(&elf::ELFMAG)
        && [elf::ET_EXEC, elf::ET_DYN].map(u16::to_le_bytes).iter().any(|kind| start.ends_with(kind))
}

/// What the port's loader knows an original by.
pub fn checksum(bytes: &[u8]) -> u32 {
    crc32fast::hash(bytes)
}

impl LinkedFile {
    pub fn open(path: &Path) -> Result<LinkedFile> {
        LinkedFile::of_bytes(path.into(), limits::read_limited(path)?)
    }

    pub fn of_bytes(path: PathBuf, bytes: Vec<u8>) -> Result<LinkedFile> {
        LinkedFile::parse(path.clone(), bytes).with_context(|| path.display().to_string())
    }

    pub(super) fn parse(path: PathBuf, bytes: Vec<u8>) -> Result<LinkedFile> {
        let header = file_header(&bytes)?;
        let machine = header.e_machine(LE);
        let isa = Isa::known().into_iter().find(|isa| isa.description.elf_machine == Some(machine));
        let isa =
            isa.with_context(|| format!("it is for no known ISA (ELF machine {machine}); see `forklift isa list`"))?;
        let linked = isa.description.linked.as_ref();
        let linked = linked.with_context(|| format!("linked files for {} cannot be read", isa.architecture()))?;
        let headers = header.program_headers(LE, &bytes[..]).ok();
        let headers = headers.context("it is cut short or damaged: its program headers cannot be read")?.to_vec();

        let has = |kind| headers.iter().find(|header| header.p_type(LE) == kind);
        let is_packed = bytes.windows(PACKER_MARK.len()).take(4096).any(|found| found == PACKER_MARK);
        ensure!(!is_packed, "it is packed with UPX; unpack it with `upx -d`");
        let is_go = object::File::parse(&bytes[..]).is_ok_and(|file| file.section_by_name(GO_SECTION).is_some());
        ensure!(!is_go, "it is a Go program, which moves and switches its own stacks; those cannot be ported");
        let memory = Memory::load(&bytes, &headers)?;
        let dynamic =
            has(elf::PT_DYNAMIC).map(|found| Dynamic::read(&memory, found.p_vaddr(LE), found.p_filesz(LE), linked));
        let (is_fixed, has_loader) = (header.e_type(LE) == elf::ET_EXEC, has(elf::PT_INTERP).is_some());
        let dynamic = dynamic.transpose()?;
        let is_static = !has_loader && dynamic.as_ref().is_none_or(|dynamic| is_fixed || dynamic.is_pie);
        let (dynamic, own_relocations) = match is_static {
            true => (Dynamic::default(), dynamic.unwrap_or_default().relocations),
            false => (dynamic.context("it is damaged: it has no dynamic section")?, Vec::new()),
        };
        if let Some(other) = dynamic.needed.iter().find(|name| *name == "libc.so" || name.starts_with("libc.musl")) {
            bail!("it needs {other}, which is not glibc; only a static executable may have another C library");
        }
        let is_low = memory.origin.saturating_add(memory.size as u64) <= HIGHEST_FIXED_END;
        ensure!(!is_fixed || is_low, "it must lie at addresses above {HIGHEST_FIXED_END:#x}, which is not supported");
        let is_executable = is_static || is_fixed || dynamic.is_pie || (has_loader && dynamic.soname.is_none());
        let (entry, digest) = (header.e_entry(LE), Sha256::digest(&bytes).into());
        Ok(LinkedFile {
            path,
            isa,
            bytes,
            digest,
            memory,
            dynamic,
            is_executable,
            is_fixed,
            is_static,
            own_relocations,
            entry,
            headers,
        })
    }

    pub fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().display().to_string()
    }

    /// What other files know it by.
    pub fn name(&self) -> String {
        self.dynamic.soname.clone().unwrap_or_else(|| self.file_name())
    }

    /// A copy with no name of its own inside it is another library.
    pub(super) fn is_same_as(&self, other: &LinkedFile) -> bool {
        let is_one_file = || self.path.canonicalize().ok() == other.path.canonicalize().ok();
        self.digest == other.digest && (self.name() == other.name() || is_one_file())
    }

    pub(super) fn header(&self, kind: u32) -> Option<&Header> {
        self.headers.iter().find(|header| header.p_type(LE) == kind)
    }

    pub(super) fn conventions(&self) -> &'static Linked {
        self.isa.description.linked.as_ref().expect("it has been read")
    }

    pub(super) fn imports(&self, name: &str) -> bool {
        self.dynamic.symbols.iter().any(|symbol| !symbol.is_defined && symbol.name == name)
    }
}

fn file_header(bytes: &[u8]) -> Result<&elf::FileHeader64<LE>> {
    const LIFT: &str = "`forklift lift` takes assembly, objects and archives";
    if let Some(cause) = read::foreign_binary(bytes) {
        bail!(cause);
    }
    ensure!(!bytes.is_empty(), "it is empty");
    ensure!(!bytes.starts_with(b"#!"), "it is a script; port the program that runs it, or that it starts");
    ensure!(bytes.starts_with(&elf::ELFMAG), "it is no executable or shared library; {LIFT}");
    let header =
        elf::FileHeader64::<LE>::parse(bytes).ok().context("it is cut short or damaged: its header cannot be read")?;
    match header.e_type(LE) {
        elf::ET_EXEC | elf::ET_DYN => Ok(header),
        elf::ET_REL => bail!("it is an object file, which is not linked; {LIFT}"),
        other => bail!("it is no executable or shared library (ELF type {other})"),
    }
}
