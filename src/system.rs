//! Files, folders and outside programs.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// Replaces `path` in one step, so that no reader sees half a file.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(path, bytes, 0o666)
}

pub fn write_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || -> std::io::Result<()> {
        // Renaming over a device or a pipe would replace it, not write to it.
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return fs::write(path, bytes);
        }
        let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let mut file = scratch_file(folder_of(path), mode)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow::anyhow!("cannot write {}: its folder does not exist", path.display()),
        _ => anyhow::anyhow!("cannot write {}: {error}", path.display()),
    })
}

/// A file that is deleted unless it is given its name.
pub fn scratch_file(folder: &Path, mode: u32) -> std::io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new().permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder)
}

/// Opens a file, through zstd if its name ends in `.zst`.
pub fn open_decompressed(path: &Path) -> Result<Box<dyn std::io::Read + Send>> {
    let file = fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(if path.extension().is_some_and(|found| found == "zst") {
        Box::new(zstd::Decoder::new(file)?)
    } else {
        Box::new(file)
    })
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text(path: &Path) -> Result<String> {
    String::from_utf8(read(path)?).with_context(|| format!("{} is not UTF-8 text", path.display()))
}

/// The lines that are not blank, each with its number.
pub fn json_lines(bytes: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    text.split(|&byte| byte == b'\n').zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty())
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

/// The processor time that this process has used, in all its threads.
pub fn processor_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// Where trained models and datasets go unless the user names a place.
pub fn data_folder() -> Result<PathBuf> {
    match dirs::data_dir() {
        Some(folder) => Ok(folder.join("forklift")),
        None => bail!("there is no home folder; name an output with -o"),
    }
}

#[cfg(feature = "llvm")]
pub use tools::*;

#[cfg(feature = "llvm")]
mod tools {
    use std::process::{Command, Output, Stdio};

    use sha2::{Digest, Sha256};

    use super::*;

    pub const CLANG: &str = "clang-19";

    pub fn clang(isa: &crate::isa::Isa) -> Command {
        clang_for(&isa.description.triple)
    }

    pub fn clang_for(triple: &str) -> Command {
        let mut command = Command::new(CLANG);
        command.arg(format!("--target={triple}"));
        command
    }

    /// Gives C `source` to a compiler, and returns what it wrote.
    pub fn compile_text(compiler: &mut Command, source: &str) -> Result<String> {
        let file = tempfile::Builder::new().suffix(".c").tempfile()?;
        fs::write(&file, source)?;
        Ok(String::from_utf8_lossy(&run(compiler.arg(file.path()).args(["-o", "-"]))?).into_owned())
    }

    /// A file in the user's cache, named after everything that its content depends on.
    /// `None` if there is no cache to write to, which only costs time.
    pub fn cache_file(stem: &str, inputs: &[&[u8]]) -> Option<PathBuf> {
        let folder = dirs::cache_dir()?.join("forklift");
        fs::create_dir_all(&folder).ok()?;
        let mut hasher = Sha256::new();
        for input in inputs {
            hasher.update(input.len().to_le_bytes());
            hasher.update(input);
        }
        Some(folder.join(format!("{stem}-{}", hex::encode(&hasher.finalize()[..12]))))
    }

    /// Runs a program to its end, whatever its exit status.
    pub fn attempt(command: &mut Command) -> Result<Output> {
        command.stdin(Stdio::null()).env("LC_ALL", "C").output().map_err(|error| cannot_start(command, error))
    }

    /// The complaint of a program that ran, as opposed to one that could not be started.
    #[derive(Debug)]
    pub struct Failure(String);

    impl std::fmt::Display for Failure {
        fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str(&self.0)
        }
    }

    /// Runs a program that must succeed, and returns what it printed.
    pub fn run(command: &mut Command) -> Result<Vec<u8>> {
        let output = attempt(command)?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            bail!(Failure(format!("{} failed:\n{}", command.get_program().display(), complaint.trim_end())));
        }
        Ok(output.stdout)
    }

    /// Fails, naming the package, unless `compiler` finds the C library of `isa`.
    pub fn require_sysroot(isa: &crate::isa::Isa, mut compiler: Command) -> Result<()> {
        let Err(error) = compile_text(compiler.arg("-E"), "#include <stdio.h>") else { return Ok(()) };
        error.downcast::<Failure>()?;
        let package = isa.description.tools.sysroot_package.as_deref().unwrap_or("its libc6-dev package");
        bail!("the C library's headers for {} are not installed; on Debian, install {package}", isa.architecture())
    }

    fn package_of(program: &str) -> String {
        let native = format!("{}-linux-gnu", std::env::consts::ARCH);
        match program.rsplit_once('-') {
            _ if program.starts_with("qemu-") => "qemu-user".into(),
            Some((triple, "as")) => format!("binutils-{}", triple.replace('_', "-")),
            Some((triple, "gcc")) if triple == native => "gcc".into(),
            Some((triple, "gcc")) => format!("gcc-{}", triple.replace('_', "-")),
            _ => program.into(),
        }
    }

    pub fn cannot_start(command: &Command, error: std::io::Error) -> anyhow::Error {
        let program = command.get_program().to_string_lossy();
        match error.kind() {
            ErrorKind::NotFound => {
                anyhow::anyhow!("{program} is not installed; on Debian, install {}", package_of(&program))
            }
            _ => anyhow::anyhow!("cannot run {program}: {error}"),
        }
    }
}
