//! Writes a module as LLVM IR. The passes have made every choice; this only spells them.
//!
//! It writes text, so that functions can be written in parallel, which one LLVM context does not allow.

mod block;
mod boundary;
mod builder;
mod carrier;
mod conditions;
mod convention;
mod data;
mod debug;
mod division;
mod entries;
mod function;
mod image;
mod listing;
mod low_addresses;
#[cfg(test)]
mod lowering_tests;
mod module;
mod names;
mod routines;
pub mod tidy;
pub mod typed;
mod widened;
mod writer;

pub use listing::listing;
pub use module::{Style, emit};
pub use names::Names;
