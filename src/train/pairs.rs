//! Dataset files: JSON Lines, plain or compressed with zstd, one form and its effect on each.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::effect::Effect;
use crate::system;

pub const FORMAT: u32 = 1;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Pair {
    pub format: u32,
    pub isa: String,
    pub form: String,
    /// An instruction of the form.
    pub example: String,
    /// Some instructions of the form, as bytes in hexadecimal, so that it can be run again.
    #[serde(default)]
    pub encodings: Vec<String>,
    /// How often compiled code held the form; 0 if it came from mutating an encoding.
    pub count: u64,
    /// `None` records that the form was tried and no effect passed.
    pub effect: Option<Effect>,
}

impl Pair {
    pub fn read_all(path: &Path) -> Result<Vec<Pair>> {
        Pair::parse_all(&system::read(path)?, &path.display().to_string())
    }

    /// The pairs that the shipped encoder for `isa` was trained on.
    pub fn shipped(isa: &str) -> Option<Result<Vec<Pair>>> {
        let bytes = crate::model::shipped_file(&format!("pairs/{isa}.jsonl.zst"))?;
        Some(Pair::parse_all(bytes, "the shipped pairs"))
    }

    /// As a dataset file holds them.
    pub fn lines(pairs: &[Pair]) -> Result<String> {
        pairs.iter().map(|pair| Ok(serde_json::to_string(pair)? + "\n")).collect()
    }

    pub fn parse_all(bytes: &[u8], name: &str) -> Result<Vec<Pair>> {
        if bytes.starts_with(&ZSTD_MAGIC) {
            return Pair::parse_all(&zstd::decode_all(bytes).with_context(|| format!("{name} is damaged"))?, name);
        }
        system::json_lines(bytes)
            .map(|(line, number)| system::versioned_json(line, FORMAT).with_context(|| format!("{name}:{number}")))
            .collect()
    }
}

/// A form's mnemonic with its dotted suffixes, and its operands with their literals erased.
/// Forms with the same outline are a *family*.
pub fn outline(form: &str) -> (String, String) {
    let words: Vec<&str> = form.split(' ').map(|word| if word.starts_with('#') { "#" } else { word }).collect();
    let (mnemonic, operands) = words.split_at(1 + words[1..].iter().take_while(|word| word.starts_with('.')).count());
    (mnemonic.concat(), operands.join(" "))
}
