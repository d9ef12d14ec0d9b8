//! Parses the values that several subcommands take.

use crate::isa::Isa;

pub fn parse_isa(name: &str) -> Result<&'static Isa, String> {
    Isa::named(name).map_err(|error| format!("{error:#}"))
}

#[cfg(feature = "llvm")]
pub fn parse_target(name: &str) -> Result<&'static Isa, String> {
    Isa::target_named(name).map_err(|error| format!("{error:#}"))
}
