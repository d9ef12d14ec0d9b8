//! Measures forklift: on whole programs by what they print, and on forms by which method gets them right.

pub mod coverage;
pub mod forms;
pub mod functions;
mod plant;
mod share;
mod suite;
pub mod trials;

pub use share::Share;

use crate::tools::Compiler;

/// The version of the JSON that results are written in.
const FORMAT: u32 = 1;

/// The ways in which each C file is compiled.
pub struct Builds {
    pub compilers: Vec<Compiler>,
    /// Such as `O2`.
    pub levels: Vec<String>,
    pub flags: String,
}

impl Builds {
    fn flags_at(&self, level: &str) -> String {
        format!("-{level} {}", self.flags)
    }
}
