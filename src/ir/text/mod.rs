//! The IR as text, which `lift --dump-after` prints and the file tests are written in. docs/ir.md has the grammar.
//!
//! Each type's printing and parsing stand side by side, or come from one list of its fields.

mod code;
mod effects;
mod inputs;
mod names;
mod parse;
mod print;
mod records;
mod syntax;
#[cfg(test)]
mod tests;
mod values;

pub use parse::Document;
pub use print::print;
