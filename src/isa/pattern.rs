//! The two kinds of value that all parts of a description use.

use regex::Regex;
use serde::{Deserialize, Deserializer};

/// A regular expression, compiled as it is read.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Regex::new(&text).map(Self).map_err(serde::de::Error::custom)
    }
}

impl std::ops::Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}

impl Pattern {
    /// `template` with the groups of this pattern's match in `text` put in.
    pub fn expand(&self, text: &str, template: &str) -> Option<String> {
        let mut expanded = String::new();
        self.captures(text)?.expand(template, &mut expanded);
        Some(expanded)
    }
}

/// A place in the probe's image of the signal context.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Location {
    pub area: usize,
    pub offset: usize,
}
