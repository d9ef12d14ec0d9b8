//! Where lifted code meets C: registers become typed arguments for calls out, and arguments become
//! registers when native code calls in.
//!
//! Only the target's C compiler knows how it passes an aggregate. So the module handles aggregates
//! by address, and carries a few lines of C glue that `recompile` compiles for the target.

mod callbacks;
mod crossing;
mod entrance;
mod export;
mod glue;
mod guards;
mod import;
mod kernel;
mod looked_up;
mod types;
mod unnamed;
mod variadic;
mod watch;
mod words;

pub use entrance::Entrance;
pub use types::ir_type;
