//! What the C library offers lifted code, read from its real headers.
//!
//! The headers are compiled for every ISA. A function or variable may cross only if its types are
//! laid out alike on all of them, since lifted memory keeps the source's layout.

mod debug_info;
mod scan;

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::isa::{Isa, Pattern, Refused};
use crate::system;

const CONFIG: &str = include_str!("../../configs/libc.toml");
/// Raise this when [`Entity`] or its reading changes, so that cached tables are dropped.
const VERSION: u8 = 1;

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scalar {
    Integer { bits: u32, signed: bool },
    Float { bits: u32 },
    Pointer,
    Callback(Box<Prototype>),
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Prototype {
    pub parameters: Vec<Scalar>,
    pub result: Option<Scalar>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Function {
    pub prototype: Prototype,
    pub returns: bool,
    pub format: Option<Format>,
}

/// How a function of the printf or scanf family finds its further arguments.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Format {
    pub parameter: usize,
    pub scans: bool,
    /// The sibling that takes them as a `va_list`.
    pub with_list: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Entity {
    Function(Function),
    Variable,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(rename = "format")]
    _format: u32,
    headers: Vec<String>,
    declarations: String,
    interposed: Pattern,
    refused: Vec<Refused>,
}

pub struct Libc {
    config: Config,
    /// By symbol: what it is, or why it cannot cross.
    entities: BTreeMap<String, Result<Entity, String>>,
}

impl Libc {
    pub fn load() -> Result<Libc> {
        let config: Config = toml::from_str(CONFIG)?;
        let cache = system::cache_file("libc", &[CONFIG.as_bytes(), &[VERSION]]);
        let cached = cache.as_ref().and_then(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok());
        if let Some(entities) = cached {
            return Ok(Libc { config, entities });
        }
        let includes: String = config.headers.iter().map(|header| format!("#include <{header}>\n")).collect();
        let source = includes + &config.declarations;
        let tables = Isa::all().par_iter().map(|isa| scan::scan(isa, &source)).collect::<Result<Vec<_>>>()?;
        let portable = |(symbol, found): (&String, &scan::Found)| {
            let differs = tables.iter().any(|table| table.get(symbol).is_none_or(|other| other.layout != found.layout));
            let entity = found
                .entity
                .clone()
                .and_then(|entity| if differs { Err("its types differ between ISAs".into()) } else { Ok(entity) });
            (symbol.clone(), entity)
        };
        let entities = tables.iter().flatten().map(portable).collect();
        if let Some(path) = cache {
            let _ = system::write_atomically(&path, &serde_json::to_vec(&entities)?);
        }
        Ok(Libc { config, entities })
    }

    /// The error is a whole cause, fit for a refusal.
    pub fn find(&self, symbol: &str) -> Result<&Entity, String> {
        let refused = self.config.refused.iter().find(|refused| refused.pattern.is_match(symbol));
        match (refused, self.entities.get(symbol)) {
            (Some(Refused { reason, .. }), _) | (None, Some(Err(reason))) => {
                Err(format!("`{symbol}` cannot be used: {reason}"))
            }
            (None, Some(Ok(entity))) => Ok(entity),
            (None, None) => {
                Err(format!("`{symbol}` is neither defined in these files nor a known part of the C library"))
            }
        }
    }

    pub fn function(&self, symbol: &str) -> Result<&Function, String> {
        match self.find(symbol)? {
            Entity::Function(function) => Ok(function),
            Entity::Variable => Err(format!("`{symbol}` is a variable, not a function")),
        }
    }

    pub fn declares(&self, symbol: &str) -> bool {
        self.entities.contains_key(symbol)
    }

    pub fn is_interposed(&self, symbol: &str) -> bool {
        self.config.interposed.is_match(symbol)
    }
}
