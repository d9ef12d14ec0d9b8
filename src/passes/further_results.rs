//! Finds whether a function may return in more registers than the ABI has, with nothing in its code to show it.
//!
//! Rust before 1.84 returns an `Option<u128>` so. A caller may hand those words straight on, to a call through a pointer.

use regex::bytes::Regex;

use crate::ir::Module;
use crate::isa::Class;

/// The paths in the messages of its library's panics. They outlast stripping, unlike the compiler's version.
const SIGN_OF_RUST: &str = "library/(core|alloc|std)/src/|src/lib(core|alloc|std)/";

pub fn run(module: &mut Module) {
    let sign = Regex::new(SIGN_OF_RUST).expect("the pattern is valid");
    if module.program.sections.values().any(|section| sign.is_match(&section.bytes)) {
        module.process.further_results = module.isa.abi.further_results & module.isa.slots_of(Class::Integer);
    }
}
