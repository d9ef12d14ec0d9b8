//! A function or variable that a header declares.

use serde::{Deserialize, Serialize};

use super::types::Prototype;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Entity {
    /// What lifted code links to: the name itself, its conversion, or its sibling that takes a `va_list`.
    pub symbol: String,
    /// `None` for a variable.
    pub function: Option<DeclaredFunction>,
    pub callbacks_in_memory: Callbacks,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct DeclaredFunction {
    pub prototype: Prototype,
    pub returns: bool,
    pub format: Option<Format>,
}

/// How a function of the printf or scanf family finds its further arguments.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq)]
pub struct Format {
    pub parameter: usize,
    pub scans: bool,
    pub is_wide: bool,
}

/// Function pointers in shared memory, which cross without being adapted.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub enum Callbacks {
    #[default]
    None,
    Plain,
    /// Some take or return 32-bit integers, which source and target may not extend alike.
    WithWords,
}
