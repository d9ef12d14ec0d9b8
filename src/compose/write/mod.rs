//! Writes an analysed program as LLVM IR.

pub mod carrier;
pub mod convention;
mod data;
pub mod debug;
mod division;
pub mod function;
pub mod ir;
pub mod listing;
mod low_addresses;
#[cfg(test)]
mod lowering_tests;
pub mod module;
pub mod names;
pub mod tidy;
mod widened;
