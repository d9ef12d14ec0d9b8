//! Finds C in the places that users have it, and preprocesses it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::isa::Isa;
use crate::system;
use crate::tools;

/// Packages have least code of their own for this ISA, so they take their portable paths.
const PORTABLE_ISA: &str = "riscv";
const PREPROCESSOR_FLAGS: [&str; 5] = ["-I", "-D", "-U", "-isystem", "-include"];

pub enum Input {
    File { path: PathBuf, folder: PathBuf, flags: Arc<Vec<String>> },
    Text(String),
}

pub type Inputs = Box<dyn Iterator<Item = Result<Input>> + Send>;

/// `path` is a C file, a folder of them, a compile_commands.json, or JSON Lines.
pub fn inputs(path: &Path) -> Result<Inputs> {
    let whole = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
    match path.extension().and_then(|extension| extension.to_str()) {
        _ if path.is_dir() => in_folder(&whole),
        Some("c") => {
            let file = Input::File { folder: system::folder_of(&whole).into(), path: whole, flags: Arc::default() };
            Ok(Box::new(std::iter::once(Ok(file))))
        }
        Some("json") => in_commands(path),
        Some("jsonl" | "zst") => in_lines(path),
        _ => bail!("{}:1: this is not a C file, a folder, a compile_commands.json or JSON Lines", path.display()),
    }
}

fn in_folder(root: &Path) -> Result<Inputs> {
    let walk = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
    let paths = walk.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
    let with =
        |wanted: &'static str| paths.iter().filter(move |path| path.extension().is_some_and(|found| found == wanted));
    // A header may be named with its folder. These come last, lest one hide the system's header of the same name.
    let folders =
        with("h").flat_map(|header| header.ancestors().skip(1).take(2)).filter(|folder| folder.starts_with(root));
    let folders = std::collections::BTreeSet::from_iter(folders);
    let flags = Arc::new(folders.iter().map(|folder| format!("-idirafter{}", folder.display())).collect::<Vec<_>>());
    let file = |path: &PathBuf| Ok(Input::File { path: path.clone(), folder: root.into(), flags: flags.clone() });
    Ok(Box::new(with("c").map(file).collect::<Vec<_>>().into_iter()))
}

fn in_commands(path: &Path) -> Result<Inputs> {
    #[derive(Deserialize)]
    struct Command {
        directory: PathBuf,
        file: PathBuf,
        #[serde(default)]
        arguments: Vec<String>,
        command: Option<String>,
    }
    let commands: Vec<Command> = serde_json::from_slice(&system::read(path)?).map_err(|error| {
        anyhow::anyhow!("{}:{}: this is not a list of compile commands: {error}", path.display(), error.line())
    })?;
    let base = system::folder_of(path).to_owned();
    let file = move |Command { directory, file, arguments, command }| {
        let (words, mut flags) = (command.and_then(|line| shlex::split(&line)).unwrap_or(arguments), Vec::new());
        for (at, word) in
            words.iter().enumerate().filter(|(_, word)| PREPROCESSOR_FLAGS.iter().any(|flag| word.starts_with(flag)))
        {
            flags.extend(words[at..].iter().take(1 + usize::from(PREPROCESSOR_FLAGS.contains(&&**word))).cloned());
        }
        Ok(Input::File { path: file, folder: base.join(directory), flags: Arc::new(flags) })
    };
    Ok(Box::new(
        commands.into_iter().filter(|command| command.file.extension().is_some_and(|found| found == "c")).map(file),
    ))
}

/// ExeBench has `func_def` and what that depends on, perhaps inside `text`. HumanEval in C has `c_func`.
fn in_lines(path: &Path) -> Result<Inputs> {
    let (name, reader) = (path.display().to_string(), BufReader::new(system::open_decompressed(path)?));
    let text = |line: std::io::Result<String>| {
        let record: serde_json::Value = serde_json::from_str(line?.trim_start_matches('\u{feff}'))?;
        let record = record.get("text").unwrap_or(&record);
        let field =
            |names: [&str; 2]| names.iter().filter_map(|name| record[name].as_str()).find(|text| !text.is_empty());
        let function = field(["func_def", "c_func"]).context("it has neither `func_def` nor `c_func`")?;
        anyhow::Ok(Input::Text(format!("{}\n{function}\n", field(["real_deps", "synth_deps"]).unwrap_or_default())))
    };
    let lines = reader.lines().zip(1..).filter(|(line, _)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    Ok(Box::new(lines.map(move |(line, number): (_, u64)| text(line).with_context(|| format!("{name}:{number}")))))
}

impl Input {
    /// What the preprocessor made of it, even if it missed a header: many functions will not need that one.
    pub fn preprocess(&self) -> Result<String> {
        let (mut clang, scratch) =
            (tools::clang(Isa::named(PORTABLE_ISA)?), tempfile::Builder::new().suffix(".c").tempfile()?);
        match self {
            Input::File { path, folder, flags } => {
                anyhow::ensure!(
                    folder.is_dir() && folder.join(path).is_file(),
                    "there is no file {}",
                    folder.join(path).display()
                );
                clang.current_dir(folder).args(flags.iter()).arg(path)
            }
            Input::Text(text) => std::fs::write(&scratch, text).map(|()| clang.arg(scratch.path()))?,
        };
        let output = tools::attempt(clang.args(["-E", "-w", "-fsigned-char"]))?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
