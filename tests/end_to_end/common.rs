//! Runs the real program, compilers and emulators in a scratch folder.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

pub const ISAS: [&str; 3] = ["x86_64", "aarch64", "riscv64"];

pub fn project_file(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub struct Folder(tempfile::TempDir);

/// What a process did.
#[derive(Debug, PartialEq)]
pub struct Ran {
    pub status: Option<i32>,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            status: output.status.code(),
            signal: output.status.signal(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Ran {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self
    }

    /// For a ported program that is to end with a stop.
    #[track_caller]
    pub fn stopped(self, cause: &str) {
        let is_told = self.stderr.lines().any(|line| line.starts_with("forklift: ") && line.contains(cause));
        assert!(self.signal == Some(libc::SIGABRT) && is_told, "no stop for `{cause}`: {self:?}");
    }

    #[track_caller]
    pub fn refused(self, complaints: &[&str]) -> Ran {
        assert_eq!(self.status, Some(1), "{}", self.stderr);
        for complaint in complaints {
            assert!(self.stderr.contains(complaint), "no `{complaint}` in:\n{}", self.stderr);
        }
        self
    }
}

impl Folder {
    pub fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// `line` is run by the shell, with `forklift` first on its path and the user's own folders out of reach.
    pub fn shell(&self, line: &str) -> Ran {
        let programs = Path::new(env!("CARGO_BIN_EXE_forklift")).parent().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(self.0.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        command
            .env("XDG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"))
            .env("XDG_DATA_HOME", self.path("data"));
        command.env("PROJECT", env!("CARGO_MANIFEST_DIR")).env("OMP_NUM_THREADS", "1");
        command.output().unwrap().into()
    }

    pub fn run_on(&self, isa: &str, program: &str) -> Ran {
        let emulator =
            if isa == std::env::consts::ARCH { String::new() } else { format!("qemu-{isa} -L /usr/{isa}-linux-gnu") };
        self.shell(&format!("exec {emulator} ./{program}"))
    }

    /// Lifts `files`, recompiles them for `target`, and runs the result.
    #[track_caller]
    pub fn port(&self, isa: &str, files: &str, target: &str) -> Ran {
        self.shell(&format!(
            "forklift lift --isa {isa} {files} -o app.ll && forklift recompile app.ll --target {target} -o app"
        ))
        .ok();
        self.run_on(target, "app")
    }
}

pub fn compiler(name: &str, isa: &str) -> String {
    if name == "gcc" { format!("{isa}-linux-gnu-gcc") } else { format!("clang-19 --target={isa}-linux-gnu") }
}
