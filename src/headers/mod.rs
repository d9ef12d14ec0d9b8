//! What lies outside the program: the C library, and whatever the user's headers declare.
//!
//! Headers are compiled for every ISA. A function or variable may cross only if its types are laid
//! out alike on all of them, since lifted memory keeps the source's layout, or if the boundary's
//! source converts them.

pub mod boundary;
mod constants;
mod debug_info;
mod entity;
mod scan;
#[cfg(test)]
mod tests;
mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::Deserialize;

pub use constants::unaccounted_constants;
pub use entity::{Callbacks, DeclaredFunction, Entity, Format};
pub use types::{Aggregate, CallbackPath, Field, FieldKind, Prototype, Type};

use crate::isa::{Isa, Pattern, Refused};
use crate::tools;

const CONFIG: &str = include_str!("../../configs/libc.toml");
/// Raise this when [`Entity`] or its reading changes, so that cached tables are dropped.
const VERSION: u8 = 6;

/// What else may change memory while lifted code runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concurrency {
    #[default]
    None,
    Signals,
    Threads,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(rename = "format")]
    _format: u32,
    headers: Vec<String>,
    declarations: String,
    opaque: Vec<String>,
    interposed: Pattern,
    returns_twice: Pattern,
    saves_context: Pattern,
    asks_processor: Pattern,
    companions: BTreeMap<String, Pattern>,
    threads: Pattern,
    mappings: Pattern,
    stack_bounds: Pattern,
    environment: Pattern,
    forgets_modes: Pattern,
    signals: Pattern,
    need_caller: Pattern,
    need_loader: Pattern,
    never_return: Pattern,
    set_early: Pattern,
    old_versions: Pattern,
    differing_constants: Pattern,
    borrowers: Vec<Borrower>,
    refused: Vec<Refused>,
}

/// Functions that keep no pointer that they are given, and touch nothing below one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Borrower {
    pattern: Pattern,
    /// The one parameter that this holds of, if not all.
    only: Option<usize>,
    #[serde(default)]
    reach: Reach,
}

/// How much a function may touch through a pointer.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    #[default]
    Upwards,
    Bytes(i64),
    /// As many bytes as this parameter says.
    Parameter(usize),
}

/// By symbol: what it is, or why it cannot cross.
type Entities = BTreeMap<String, Result<Entity, String>>;

#[derive(Clone)]
pub struct Externals {
    config: Arc<Config>,
    entities: Entities,
    /// The symbols that only the user's headers declare.
    own: BTreeSet<String>,
    /// The conversions that only linked files use. Once `is_linked`, they are among the entities.
    linked: Entities,
    is_linked: bool,
}

impl Externals {
    /// As code for `isa` sees them.
    pub fn load(isa: &'static Isa, headers: &[PathBuf]) -> Result<Externals> {
        let config: Config = toml::from_str(CONFIG)?;
        let mut entities = config.library(isa)?;
        let linked = entities.extract_if(.., |symbol, _| symbol.starts_with(boundary::LINKED_CONVERSION));
        let linked =
            linked.map(|(symbol, entity)| (symbol[boundary::LINKED_CONVERSION.len()..].into(), entity)).collect();
        let mut own = BTreeSet::new();
        if !headers.is_empty() {
            let absolute =
                |header: &PathBuf| header.canonicalize().with_context(|| format!("cannot read {}", header.display()));
            let headers: Vec<PathBuf> = headers.iter().map(absolute).collect::<Result<_>>()?;
            let mut tables = config.tables(isa, "", &headers.iter().map(PathBuf::as_path).collect::<Vec<_>>())?;
            let mut declared = tables.remove(isa.name()).unwrap_or_default();
            declared.retain(|symbol, _| !entities.contains_key(symbol));
            own.extend(declared.keys().cloned());
            entities.extend(declared);
        }
        Ok(Externals { config: config.into(), entities, own, linked, is_linked: false })
    }

    /// With the facts of the C library's configuration, and nothing declared.
    pub fn empty() -> Externals {
        static SHARED: LazyLock<Arc<Config>> = LazyLock::new(|| Arc::new(toml::from_str(CONFIG).expect("it is valid")));
        Externals {
            config: SHARED.clone(),
            entities: Entities::new(),
            own: BTreeSet::new(),
            linked: Entities::new(),
            is_linked: false,
        }
    }

    /// As linked files see them. Their function pointers are addresses in an image, which native code cannot call.
    pub fn for_linked_files(mut self) -> Externals {
        for (_, entity) in self.entities.iter_mut().filter(|(symbol, _)| self.own.contains(*symbol)) {
            if entity.as_ref().is_ok_and(|entity| entity.callbacks_in_memory != Callbacks::None) {
                *entity = Err("it shares function pointers through memory, which a linked file cannot".into());
            }
        }
        self.entities.extend(self.linked.clone());
        Externals { is_linked: true, ..self }
    }

    pub fn declare(&mut self, symbol: &str, entity: Entity, is_users: bool) {
        self.own.extend(is_users.then(|| symbol.to_owned()));
        self.entities.insert(symbol.to_owned(), Ok(entity));
    }

    /// With `declared` as if a header of the user's had them. Only `defined` takes the place of the library's own.
    pub fn with_own(&self, declared: impl Iterator<Item = Entity>, is_defined: impl Fn(&str) -> bool) -> Externals {
        let mut all = self.clone();
        for entity in
            declared.filter(|entity| is_defined(&entity.symbol) || !self.entities.contains_key(&entity.symbol))
        {
            all.own.insert(entity.symbol.clone());
            all.entities.insert(entity.symbol.clone(), Ok(entity));
        }
        all
    }

    /// The error is a whole cause, fit for a refusal.
    pub fn find(&self, symbol: &str) -> Result<&Entity, String> {
        let entity = self.definition(symbol)?;
        let lacks_format =
            entity.function.as_ref().is_some_and(|found| found.prototype.has_list() && found.format.is_none());
        if lacks_format && self.is_users(symbol) {
            Err(format!("`{symbol}` cannot be used: {}", scan::NO_FORMAT))
        } else {
            Ok(entity)
        }
    }

    /// The same for what the program defines, which needs no format to take variadic arguments.
    pub fn definition(&self, symbol: &str) -> Result<&Entity, String> {
        match (self.refusal(symbol), self.entities.get(symbol)) {
            (Some(reason), _) | (None, Some(Err(reason))) => Err(format!("`{symbol}` cannot be used: {reason}")),
            (None, Some(Ok(entity))) => Ok(entity),
            (None, None) if self.config.old_versions.is_match(symbol) => {
                Err(format!("`{symbol}` cannot be used: this old version differs from today's"))
            }
            (None, None) if self.is_linked => {
                Err(format!("`{symbol}` cannot be used: no ported file defines it, and no header declares it"))
            }
            (None, None) => {
                Err(format!("`{symbol}` is not defined in these files, and a port cannot import that name"))
            }
        }
    }

    pub fn function(&self, symbol: &str) -> Result<&DeclaredFunction, String> {
        self.find(symbol)?.function.as_ref().ok_or_else(|| format!("`{symbol}` is a variable, not a function"))
    }

    pub fn declared(&self, symbol: &str) -> Option<&DeclaredFunction> {
        self.entities.get(symbol)?.as_ref().ok()?.function.as_ref().filter(|_| self.refusal(symbol).is_none())
    }

    /// Whether only its uses can say what `symbol` is.
    pub fn is_unknown(&self, symbol: &str) -> bool {
        !self.is_linked && !self.declares(symbol) && self.may_define(symbol)
    }

    /// Whether generated code or the boundary may mean something else by `symbol`.
    pub fn is_reserved(&self, symbol: &str) -> bool {
        symbol == "main"
            || ["__", "llvm.", boundary::PREFIX].iter().any(|prefix| symbol.starts_with(prefix))
            || self.declares(symbol)
    }

    /// Whether C can name `symbol`, and a port can do without the library's own. A stop calls `write` and `abort`.
    pub fn may_define(&self, symbol: &str) -> bool {
        let is_identifier = symbol.starts_with(|first: char| !first.is_ascii_digit())
            && symbol.chars().all(|found| found.is_ascii_alphanumeric() || found == '_');
        is_identifier && !symbol.starts_with(boundary::PREFIX) && !["write", "abort", "main"].contains(&symbol)
    }

    pub fn declares(&self, symbol: &str) -> bool {
        self.entities.contains_key(symbol) || self.refusal(symbol).is_some()
    }

    /// Whether the C library defines `symbol`.
    pub fn is_systems(&self, symbol: &str) -> bool {
        self.entities.contains_key(symbol) && !self.own.contains(symbol)
    }

    /// Whether an old version of a function, spelled as `NAME_GLIBC_2_2_5`, differs from today's.
    pub fn declares_version(&self, symbol: &str) -> bool {
        self.entities.contains_key(symbol) || self.config.old_versions.is_match(symbol)
    }

    pub fn is_set_early(&self, symbol: &str) -> bool {
        self.config.set_early.is_match(symbol)
    }

    /// Whether the conversion of `symbol` must be told which file calls it.
    pub fn needs_caller(&self, symbol: &str) -> bool {
        self.is_linked && self.config.need_caller.is_match(symbol)
    }

    /// Whether code that imports `symbol` can be ported only as a linked file.
    pub fn needs_loader(&self, symbol: &str) -> bool {
        self.config.need_loader.is_match(symbol)
    }

    /// Of a function that another ported file defines.
    pub fn never_returns(&self, symbol: &str) -> bool {
        self.config.never_return.is_match(symbol)
    }

    /// All that the user's headers declare, as text.
    pub fn users_entities(&self) -> String {
        self.own.iter().map(|symbol| format!("{symbol} {:?}\n", self.entities[symbol])).collect()
    }

    pub fn has_own_headers(&self) -> bool {
        !self.own.is_empty()
    }

    pub fn is_users(&self, symbol: &str) -> bool {
        self.own.contains(symbol)
    }

    /// Whether native code may use the program's definition of `symbol`.
    pub fn is_exported(&self, symbol: &str, is_code: bool) -> bool {
        // The library knows nothing of a conversion.
        let is_variable = || matches!(self.entities.get(symbol), Some(Ok(Entity { function: None, symbol: own, .. })) if own == symbol || !self.is_linked);
        self.own.contains(symbol) || if is_code { self.config.interposed.is_match(symbol) } else { is_variable() }
    }

    pub fn returns_twice(&self, symbol: &str) -> bool {
        self.config.returns_twice.is_match(symbol)
    }

    pub fn asks_processor(&self, symbol: &str) -> bool {
        self.config.asks_processor.is_match(symbol)
    }

    pub fn saves_context(&self, symbol: &str) -> bool {
        self.config.saves_context.is_match(symbol)
    }

    /// The library that comes with the target's compiler and defines `symbol`, if the C library does not.
    pub fn companion(&self, symbol: &str) -> Option<&str> {
        self.config.companions.iter().find(|(_, pattern)| pattern.is_match(symbol)).map(|(library, _)| &**library)
    }

    pub fn maps_memory(&self, symbol: &str) -> bool {
        self.config.mappings.is_match(symbol)
    }

    /// `None` if `symbol` may do anything with that parameter.
    pub fn reach(&self, symbol: &str, parameter: usize) -> Option<Reach> {
        let holds =
            |found: &&Borrower| found.only.is_none_or(|only| only == parameter) && found.pattern.is_match(symbol);
        self.config.borrowers.iter().find(holds).map(|found| found.reach).filter(|_| !self.is_unknown(symbol))
    }

    /// Whether it sets the floating-point modes, or reads the flags.
    pub fn uses_environment(&self, symbol: &str) -> bool {
        self.config.environment.is_match(symbol)
    }

    pub fn forgets_modes(&self, symbol: &str) -> bool {
        self.config.forgets_modes.is_match(symbol)
    }

    pub fn bounds_stack(&self, symbol: &str) -> bool {
        self.config.stack_bounds.is_match(symbol)
    }

    /// What using `symbol` may set going. Nothing is known of the user's own libraries.
    pub fn concurrency(&self, symbol: &str) -> Concurrency {
        match symbol {
            _ if self.own.contains(symbol) || self.config.threads.is_match(symbol) => Concurrency::Threads,
            _ if self.config.signals.is_match(symbol) => Concurrency::Signals,
            _ => Concurrency::None,
        }
    }

    pub fn refusal(&self, symbol: &str) -> Option<&String> {
        let refused = self.config.refused.iter().find(|refused| refused.pattern.is_match(symbol));
        refused.filter(|_| !(self.is_linked && self.linked.contains_key(symbol))).map(|refused| &refused.reason)
    }
}

impl Config {
    fn source(&self) -> String {
        let includes: String = self.headers.iter().map(|header| format!("#include <{header}>\n")).collect();
        includes + &self.declarations
    }

    fn library(&self, isa: &'static Isa) -> Result<Entities> {
        let source = format!("{}\n{}", boundary::current(), self.source());
        let own = if isa.is_target() { "" } else { &isa.source };
        let inputs = [CONFIG.as_bytes(), source.as_bytes(), own.as_bytes(), &[VERSION]];
        let cache = |name| tools::HeaderCache::new(&format!("libc-{name}"), &inputs);
        if let Some(table) = cache(isa.name()).read().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return Ok(table);
        }
        let mut tables = self.tables(isa, &source, &[])?;
        for (name, table) in &mut tables {
            let conversions = table.iter().filter_map(|(symbol, entity)| {
                let name = boundary::CONVERSIONS.iter().find_map(|prefix| symbol.strip_prefix(prefix))?;
                Some((name.to_owned(), entity.clone()))
            });
            table.extend(conversions.collect::<Vec<_>>());
            table.retain(|symbol, _| {
                !symbol.starts_with(boundary::PREFIX) || symbol.starts_with(boundary::LINKED_CONVERSION)
            });
            for functions in isa.description.libc.differences.iter().flat_map(|found| &found.functions) {
                let affected = table.iter_mut().filter(|(symbol, _)| functions.is_match(symbol));
                affected.for_each(|(_, entity)| *entity = Err("it takes constants that differ between ISAs".into()));
            }
            cache(name).write(&serde_json::to_vec(table)?);
        }
        Ok(tables.remove(isa.name()).unwrap_or_default())
    }

    /// By ISA. One target's table is no more work than all of theirs.
    fn tables(&self, isa: &'static Isa, source: &str, headers: &[&Path]) -> Result<BTreeMap<&'static str, Entities>> {
        let isas: Vec<&Isa> = Isa::targets().iter().chain((!isa.is_target()).then_some(isa)).collect();
        let scan = |isa: &&Isa| scan::scan(isa, source, headers, &self.opaque);
        let scans = isas.par_iter().map(scan).collect::<Result<Vec<_>>>()?;
        let portable = |(symbol, found): (&String, &scan::Found)| {
            let differs = scans.iter().any(|scan| scan.get(symbol).is_none_or(|other| other.layout != found.layout));
            let if_alike = |entity| if differs { Err("its types differ between ISAs".into()) } else { Ok(entity) };
            (symbol.clone(), found.entity.clone().and_then(if_alike))
        };
        let wanted = isas.into_iter().zip(&scans).filter(|(other, _)| other.is_target() == isa.is_target());
        Ok(wanted.map(|(isa, scan)| (isa.name(), scan.iter().map(portable).collect())).collect())
    }
}
