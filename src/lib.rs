//! A neural lifter from x86-64, AArch64 and RISC-V assembly to LLVM IR, and back to any of them.
//!
//! ```no_run
//! # #[cfg(feature = "llvm")]
//! # fn main() -> anyhow::Result<()> {
//! use forklift::{Isa, LiftOptions, RecompileOptions};
//!
//! let lifted = forklift::lift(&["app.s"], &LiftOptions::default())?;
//! let program = forklift::recompile(lifted.ir.as_bytes(), "app.ll", Isa::named("riscv64")?, &RecompileOptions::default())?;
//! # Ok(())
//! # }
//! # #[cfg(not(feature = "llvm"))]
//! # fn main() {}
//! ```
//!
//! docs/architecture.md has the map.

// Without LLVM only training is built, which leaves much of `isa` and `effect` unused.
#![cfg_attr(not(feature = "llvm"), allow(dead_code, unused_imports))]

#[cfg(feature = "llvm")]
mod check;
mod cli;
#[cfg(feature = "llvm")]
mod compare;
#[cfg(feature = "llvm")]
mod dataset;
#[cfg(feature = "llvm")]
mod demangle;
#[cfg(feature = "llvm")]
mod diagnose;
mod effect;
#[cfg(feature = "llvm")]
mod emit;
#[cfg(feature = "llvm")]
mod eval;
#[cfg(feature = "llvm")]
#[doc(hidden)]
pub mod filetest;
#[cfg(all(feature = "llvm", any(test, fuzzing)))]
pub mod fuzzing;
#[cfg(feature = "llvm")]
mod headers;
#[cfg(feature = "llvm")]
mod inferred;
#[cfg(feature = "llvm")]
mod ir;
mod isa;
#[cfg(feature = "llvm")]
mod lift;
#[cfg(feature = "llvm")]
mod linked;
#[cfg(feature = "llvm")]
mod llvm;
#[cfg(feature = "llvm")]
mod metadata;
mod model;
#[cfg(feature = "llvm")]
mod passes;
#[cfg(feature = "llvm")]
mod port;
#[cfg(feature = "llvm")]
mod program;
#[cfg(feature = "llvm")]
mod read;
#[cfg(feature = "llvm")]
mod recompile;
#[cfg(feature = "llvm")]
mod recover;
#[cfg(feature = "llvm")]
mod refusal;
#[cfg(feature = "llvm")]
mod solve;
mod system;
#[cfg(feature = "llvm")]
mod tools;
mod train;
#[cfg(feature = "llvm")]
mod typed;

#[doc(hidden)]
pub use cli::main;
pub use isa::Isa;
pub use model::Unit;

#[cfg(feature = "llvm")]
pub use lift::{Declaration, LiftOptions, Lifted, Standing, Stop, lift};
#[cfg(feature = "llvm")]
pub use port::{Port, port};
#[cfg(feature = "llvm")]
pub use recompile::{Emit, Level, RecompileOptions, Sanitizer, recompile};
#[cfg(feature = "llvm")]
pub use refusal::{Refusal, Refusals};
