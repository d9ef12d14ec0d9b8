//! Recognises files that cannot be lifted, by the table in configs/foreign.toml.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::program::Source;
use crate::refusal::Refusal;

#[derive(Deserialize)]
struct Signs {
    binaries: Vec<Sign>,
    texts: Vec<Sign>,
}

#[derive(Deserialize)]
struct Sign {
    pattern: String,
    #[serde(default)]
    assembles: bool,
    cause: String,
}

static TABLE: LazyLock<Signs> =
    LazyLock::new(|| toml::from_str(include_str!("../../configs/foreign.toml")).expect("the table is valid"));

impl Sign {
    fn compiled(&'static self) -> (Regex, &'static str) {
        let pattern = RegexBuilder::new(&self.pattern).unicode(false).dot_matches_new_line(true).build();
        (pattern.expect("the table is valid"), &self.cause)
    }
}

pub fn binary(bytes: &[u8]) -> Option<&'static str> {
    static SIGNS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| TABLE.binaries.iter().map(Sign::compiled).collect());
    SIGNS.iter().find(|(pattern, _)| pattern.is_match(&bytes[..bytes.len().min(64)])).map(|(_, cause)| *cause)
}

/// For a file that no assembler accepts.
pub fn rejected(source: &Source) -> Option<Refusal> {
    TABLE
        .texts
        .iter()
        .map(Sign::compiled)
        .find_map(|(pattern, cause)| Some(source.refusal(source.find(&pattern)?, cause)))
}

pub fn accepted(source: &Source) -> Option<Refusal> {
    static SIGNS: LazyLock<Vec<(Regex, &str)>> =
        LazyLock::new(|| TABLE.texts.iter().filter(|sign| sign.assembles).map(Sign::compiled).collect());
    SIGNS.iter().find_map(|(pattern, cause)| Some(source.refusal(source.find(pattern)?, *cause)))
}
