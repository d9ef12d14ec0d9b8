//! Dataset files of the function unit: JSON Lines in zstd, one function on each. They are only ever streamed.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::system;

pub const FORMAT: u32 = 2;
pub const HELD_OUT: &str = "held-out.jsonl.zst";

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Row {
    pub format: u32,
    pub isa: String,
    pub origin: Origin,
    /// Format 1 has only assembly.
    #[serde(default = "Reads::assembly")]
    pub reads: Reads,
    pub n_instructions: usize,
    /// The listing or the draft that the model reads.
    pub source: String,
    /// The spelling that it should write. A held-out function is kept even if it has none.
    pub target: Option<String>,
    /// Only held-out rows have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<Recipe>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, Hash, PartialOrd, Ord, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Generated,
    UnseenTemplate,
    Real,
    Suite,
}

/// What a function model is given.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Reads {
    /// The IR of the instruction unit.
    #[default]
    Drafts,
    /// The instructions themselves, as in the Forklift paper.
    Assembly,
}

impl Reads {
    fn assembly() -> Reads {
        Reads::Assembly
    }
}

/// How to build a function again.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Recipe {
    pub name: String,
    /// Preprocessed, with all that it needs.
    pub c: String,
    pub compiler: String,
    pub level: String,
}

pub fn trained_file(index: usize) -> String {
    format!("train-{index:05}.jsonl.zst")
}

/// In the folder for one ISA, once that is finished.
pub fn held_out_file(folder: &Path) -> Result<PathBuf> {
    ensure!(
        folder.join(HELD_OUT).exists(),
        "{} holds no finished dataset; `forklift dataset --unit function` makes one",
        folder.display()
    );
    Ok(folder.join(HELD_OUT))
}

pub fn trained_files(folder: &Path) -> Result<Vec<PathBuf>> {
    held_out_file(folder)?;
    Ok((0..).map(|index| folder.join(trained_file(index))).take_while(|path| path.exists()).collect())
}

pub fn read(path: &Path) -> Result<impl Iterator<Item = Result<Row>> + use<>> {
    let (name, lines) = (path.display().to_string(), BufReader::new(system::open_decompressed(path)?).lines());
    let parse =
        |line: std::io::Result<String>| system::versioned_json(line.context("it is damaged")?.as_bytes(), FORMAT);
    Ok(lines.zip(1u64..).map(move |(line, number)| parse(line).with_context(|| format!("{name}:{number}"))))
}

/// Its file appears whole, or not at all.
pub struct Writer(BufWriter<zstd::Encoder<'static, NamedTempFile>>);

impl Writer {
    /// For a file that is soon read and removed.
    pub fn quick(folder: &Path) -> Result<Writer> {
        Writer::new(folder, zstd::DEFAULT_COMPRESSION_LEVEL)
    }

    /// Its file is half the size, for a few percent of the time that the rows took to make.
    pub fn compact(folder: &Path) -> Result<Writer> {
        Writer::new(folder, 17)
    }

    fn new(folder: &Path, level: i32) -> Result<Writer> {
        let file =
            system::scratch_file(folder, 0o666).with_context(|| format!("cannot write in {}", folder.display()))?;
        Ok(Writer(BufWriter::new(zstd::Encoder::new(file, level)?)))
    }

    pub fn write(&mut self, row: &Row) -> Result<()> {
        writeln!(self.0, "{}", serde_json::to_string(row)?).context("cannot write the dataset")
    }

    pub fn finish(self, path: &Path) -> Result<()> {
        let finish = || system::persist(self.0.into_inner().map_err(|error| error.into_error())?.finish()?, path);
        finish().with_context(|| format!("cannot write {}", path.display()))
    }
}
