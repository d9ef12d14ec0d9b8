//! Compilers, assemblers and emulators.

mod command;
mod compiler;
mod dependencies;
mod header_cache;
mod libc;

pub use command::{CLANG, Failure, attempt, cannot_start, clang, clang_for, gcc, prepare, run};
pub use compiler::{Compiler, compile_text, or_missing_sysroot, require_sysroot};
pub use dependencies::noting_link_inputs;
pub use header_cache::HeaderCache;
pub use libc::undefined_in_libc;
