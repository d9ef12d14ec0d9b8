//! Where a command's result goes.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::system;

/// A file, or standard output for `-`.
pub struct Output(PathBuf);

impl Output {
    /// Fails before any work is done if writing would destroy an input, or cannot succeed.
    pub fn new(path: PathBuf, inputs: &[PathBuf]) -> Result<Output> {
        let identity =
            |path: &Path| path.metadata().ok().filter(|found| found.is_file()).map(|found| (found.dev(), found.ino()));
        let is_input = identity(&path).is_some_and(|output| inputs.iter().any(|input| identity(input) == Some(output)));
        ensure!(!is_input, "{} is also an input; name another output", path.display());
        ensure!(!path.is_dir(), "{} is a folder; name a file", path.display());
        ensure!(system::folder_of(&path).is_dir(), "cannot write {}: its folder does not exist", path.display());
        Ok(Output(path))
    }

    pub fn is_standard_output(&self) -> bool {
        self.0 == Path::new("-")
    }

    pub fn write(&self, bytes: &[u8], is_executable: bool) -> Result<()> {
        if self.is_standard_output() {
            return print(bytes);
        }
        system::write_with_mode(&self.0, bytes, if is_executable { 0o777 } else { 0o666 })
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
