//! `forklift recompile`

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::output::Output;
use super::report::UNCHECKED;
use crate::isa::Isa;
use crate::metadata::UNCHECKED_HEADING;
use crate::recompile::reject_other_kinds;
use crate::{Emit, Level, RecompileOptions, Sanitizer, recompile, system, tools};

const EXAMPLES: &str = "\
Examples:
  forklift recompile app.ll --target riscv64 -o app
  forklift recompile app.ll --target x86_64 --cpu x86-64-v3 -- -static -lz
  forklift recompile parts.ll --target aarch64 --emit obj
  forklift recompile app.ll --target x86_64 --sanitize address";

/// Compiles a lifted module for a target.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The module, or - for standard input [default: a pipe if there is one, else the only .ll file here]
    #[arg(value_name = "FILE.ll")]
    file: Option<PathBuf>,
    /// x86_64, aarch64 or riscv64, or a triple such as aarch64-linux-gnu
    #[arg(long, value_parser = super::values::parse_target)]
    target: &'static Isa,
    /// Where to write, or - for standard output [default: named after the module]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    emit: Emit,
    /// Have the port check its accesses to memory as it runs
    #[arg(long, value_enum, value_name = "CHECKS")]
    sanitize: Option<Sanitizer>,
    #[command(flatten)]
    generating: Generating,
}

/// How code is made, in every command that makes it.
#[derive(clap::Args)]
pub struct Generating {
    /// How hard to optimise
    #[arg(short = 'O', value_enum, default_value_t)]
    level: Level,
    /// The CPU to make code for, such as x86-64-v3 or neoverse-n1, or `native` for this one [default: the target's baseline]
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,
    /// Passed to the target's C compiler when it links
    #[arg(last = true, value_name = "LINKER ARGS")]
    linker_arguments: Vec<String>,
}

impl Generating {
    pub fn options(self) -> RecompileOptions {
        let Generating { level, cpu, linker_arguments } = self;
        RecompileOptions { level, cpu, linker_arguments, ..RecompileOptions::default() }
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { file, target, output, emit, sanitize, generating } = arguments;
    let RecompileOptions { level, cpu, linker_arguments, .. } = generating.options();
    let (file, ir) = input(file)?;
    let name = file.as_ref().map_or("standard input".into(), |file| file.display().to_string());
    // Otherwise the complaint would be of the default output, which such a file is likely to be in the way of.
    reject_other_kinds(&ir, &name)?;
    let stem = file.as_deref().and_then(Path::file_stem).unwrap_or("app".as_ref()).display();
    if ir.starts_with(UNCHECKED_HEADING.as_bytes()) {
        warning!("{name} is unchecked: {UNCHECKED}");
    }
    // With the target in the name, the source's own app.s and app.ll are safe.
    let default = match emit {
        Emit::Exe => format!("{stem}"),
        Emit::Obj => format!("{stem}.o"),
        Emit::Asm => format!("{stem}.{}.s", target.architecture()),
        Emit::Llvm => format!("{stem}.{}.ll", target.architecture()),
    };
    let output = output.map_or_else(|| Output::by_default(default.into(), &[]), |named| Output::new(named, &[]))?;
    let build = |linker_arguments| {
        recompile(&ir, &name, target, &RecompileOptions { emit, level, cpu, sanitize, linker_arguments })
    };
    let bytes = match output.exists() && !linker_arguments.is_empty() {
        true => tools::noting_link_inputs(target, linker_arguments, build)?,
        false => build(linker_arguments)?,
    };
    output.write(&bytes, emit == Emit::Exe)
}

/// The file, unless it is standard input, and its bytes.
fn input(file: Option<PathBuf>) -> Result<(Option<PathBuf>, Vec<u8>)> {
    let is_dash = file.as_deref() == Some(Path::new("-"));
    if is_dash || (file.is_none() && !std::io::stdin().is_terminal()) {
        let mut ir = Vec::new();
        system::note_standard_input();
        std::io::stdin().read_to_end(&mut ir).context("cannot read standard input")?;
        // An empty pipe means that the lift before it failed; an old .ll must not stand in for it.
        let is_pipe = std::fs::metadata("/dev/stdin")
            .is_ok_and(|found| std::os::unix::fs::FileTypeExt::is_fifo(&found.file_type()));
        ensure!(!ir.is_empty() || !(is_dash || is_pipe), "standard input is empty");
        if !ir.is_empty() {
            return Ok((None, ir));
        }
    }
    let file = file.map_or_else(only_module, Ok)?;
    system::read(&file).map(|ir| (Some(file), ir))
}

fn only_module() -> Result<PathBuf> {
    let names = std::fs::read_dir(".")?.flatten().map(|entry| PathBuf::from(entry.file_name()));
    let mut modules: Vec<PathBuf> =
        names.filter(|name| name.extension().is_some_and(|extension| extension == "ll")).collect();
    modules.sort();
    match &modules[..] {
        [only] => Ok(only.clone()),
        [] => bail!("there is no .ll file here; name one, or pipe `forklift lift` in"),
        [first, second, ..] => {
            bail!("there is more than one .ll file here ({}, {}); name one", first.display(), second.display())
        }
    }
}
