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
    /// The version of the check that it last went through, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<u32>,
    /// Its first label, if a later check refuted that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refuted: Option<Effect>,
}

impl Pair {
    pub fn read_all(path: &Path) -> Result<Vec<Pair>> {
        Pair::parse_all(&system::read(path)?, &path.display().to_string())
    }

    /// The pairs of the shipped encoder for `isa`.
    pub fn shipped(isa: &str) -> Option<Result<Vec<Pair>>> {
        let bytes = crate::model::shipped_file(&format!("pairs/{isa}.jsonl.zst"))?;
        Some(Pair::parse_all(bytes, "the shipped pairs"))
    }

    /// Those of [`Checkpoint::released`](crate::model::Checkpoint::released).
    pub fn released(isa: &str) -> Option<Result<Vec<Pair>>> {
        let bytes = crate::model::shipped_file(&format!("{}/pairs/{isa}.jsonl.zst", crate::model::RELEASED))?;
        Some(Pair::parse_all(bytes, "the released pairs"))
    }

    /// As they were before a later check. Checkpoints and saved runs from then know their pairs by a digest of these.
    pub fn unmended(pairs: &[Pair]) -> Vec<Pair> {
        let unmend = |pair: Pair| Pair { effect: pair.refuted.or(pair.effect), check: None, refuted: None, ..pair };
        pairs.iter().cloned().map(unmend).collect()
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

#[cfg(all(test, feature = "llvm"))]
mod tests {
    use sha2::{Digest, Sha256};

    use super::*;

    /// Runs that the first release saved know their pairs by these digests.
    #[test]
    fn the_shipped_pairs_are_checked_and_the_released_ones_are_kept() {
        for (isa, released) in [
            ("x86", "e2c74afb50082b13"),
            ("arm", "3637df210b3c7250"),
            ("riscv", "e6aed8c56da57f71"),
            ("ppc64le", "25e5f0f1fc50bc02"),
        ] {
            let pairs = Pair::shipped(isa).unwrap().unwrap();
            assert!(pairs.iter().all(|pair| pair.check == Some(crate::check::VERSION)), "{isa}");
            let digest =
                Sha256::digest(serde_json::to_vec(&Pair::unmended(&Pair::released(isa).unwrap().unwrap())).unwrap());
            assert_eq!(hex::encode(&digest[..8]), released, "{isa}");
        }
    }
}
