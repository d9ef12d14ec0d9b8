//! Effects that are given beside a description, for the few forms that the search cannot find.
//!
//! They are checked like any other candidate, and only trained on. The search also tries their values on other forms.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::effect::{Effect, Expr};
use crate::isa::Isa;
use crate::system;

const FORMAT: u32 = 1;
/// More would be a table of semantics.
const MOST_HINTS: usize = 40;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hints {
    #[serde(rename = "format")]
    _format: u32,
    /// By form.
    pub effects: BTreeMap<String, Effect>,
}

impl Hints {
    /// Those in `file`, or else those beside the description of `isa`.
    pub fn open(isa: &Isa, file: Option<&Path>) -> Result<Hints> {
        let named = file.map(|path| anyhow::Ok((path.display().to_string(), system::read_text(path)?))).transpose()?;
        let Some((name, text)) = named.or(isa.hints()?) else { return Ok(Hints::default()) };
        let hints: Hints = system::versioned_toml(&text, FORMAT).with_context(|| name.clone())?;
        ensure!(hints.effects.len() <= MOST_HINTS, "{name}: there may be at most {MOST_HINTS} hints");
        Ok(hints)
    }

    pub fn values(&self) -> Vec<Expr> {
        self.effects.values().flat_map(Effect::expressions).cloned().collect()
    }
}
