//! Where a command's result goes.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::system::{self, FileId};

/// A file, or standard output for `-`.
pub struct Output {
    path: PathBuf,
    /// The file that is there already.
    existing: Option<FileId>,
}

impl Output {
    /// Fails before any work is done if writing would destroy one of the named `inputs`, or cannot succeed.
    pub fn new(path: PathBuf, inputs: &[PathBuf]) -> Result<Output> {
        inputs.iter().for_each(|input| system::note_input(input));
        ensure!(!path.is_dir(), "{} is a folder; name a file", path.display());
        ensure!(system::folder_of(&path).is_dir(), "cannot write {}: its folder does not exist", path.display());
        let existing = if path == Path::new("-") { FileId::behind(std::io::stdout()) } else { FileId::at(&path) };
        let output = Output { path, existing };
        output.spare_inputs().map(|()| output)
    }

    /// For a name that the user did not give, and that may therefore be the original's.
    #[cfg(feature = "llvm")]
    pub fn by_default(path: PathBuf, inputs: &[PathBuf]) -> Result<Output> {
        let output = Output::new(path, inputs)?;
        ensure!(
            output.path.symlink_metadata().is_err() || super::mark::is_on(&output.path),
            "{} exists, and is not marked as forklift's; name the output with -o",
            output.path.display()
        );
        Ok(output)
    }

    pub fn is_standard_output(&self) -> bool {
        self.path == Path::new("-")
    }

    pub fn exists(&self) -> bool {
        self.existing.is_some()
    }

    pub fn is_same_as(&self, other: &Output) -> bool {
        let place = |path: &Path| system::folder_of(path).canonicalize().ok().zip(path.file_name().map(PathBuf::from));
        (self.exists() && self.existing == other.existing) || place(&self.path) == place(&other.path)
    }

    /// Fails if it has been read so far. Only the work itself finds what the inputs include.
    pub fn spare_inputs(&self) -> Result<()> {
        let name = if self.is_standard_output() { Path::new("standard output") } else { &self.path };
        ensure!(
            !self.existing.is_some_and(FileId::is_input),
            "{} is also an input; name another output",
            name.display()
        );
        Ok(())
    }

    pub fn write(&self, bytes: &[u8], is_executable: bool) -> Result<()> {
        self.spare_inputs()?;
        if self.is_standard_output() {
            return print(bytes);
        }
        system::write_with_mode(&self.path, bytes, if is_executable { 0o777 } else { 0o666 })
    }
}

/// Unlike `print!`, this does not panic at a closed pipe.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()).context("cannot write to standard output")
}

#[cfg(feature = "llvm")]
pub fn print_findings(findings: &[crate::diagnose::Finding]) -> Result<()> {
    findings.iter().try_for_each(|(subject, outcome)| match outcome {
        Ok(()) => print(format!("ok      {subject}\n")),
        Err(fault) => {
            print(format!("FAILED  {subject}\n        {}\n", format!("{fault:#}").replace('\n', "\n        ")))
        }
    })
}
