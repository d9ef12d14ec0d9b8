//! The function IR: what [`crate::recover`] finds in a program, the passes work on, and [`crate::emit`] writes out.
//!
//! It is plain data. A [`Module`] holds [`Function`]s, made of [`Block`]s of [`Operation`]s, each block ended by a
//! [`Terminator`]. Operations work on the source's registers; SSA is left to LLVM. docs/ir.md describes the text form.

mod block;
mod call;
mod demand;
mod expressions;
mod frame;
mod function;
mod ids;
mod known;
mod module;
mod operation;
pub mod placement;
mod prototypes;
mod stack_use;
pub mod text;
mod transfer;
mod verify;

pub use block::{Block, Entrance, Terminator};
pub use call::{Call, Callee, Formatted, Lent, SecondReturn, Signature, Summary};
pub use demand::{Demand, Need};
pub use expressions::{
    ARGUMENTS, EXCEPTION, FRAME, SELECTOR, STATUS, base_and_offset, displacement, is_float_resize, replace, slot_of,
    slots_read,
};
pub use frame::{Arguments, Frame, MOST_ZEROED_BYTES, STACK_ALIGNMENT};
pub use function::{Fault, Function};
pub use ids::{BlockId, FunctionId};
pub use known::{State, Value};
pub use module::{Module, Process, Watch};
pub use operation::{Access, Kind, Operation, Signal, Span, TableRead, Update};
pub use prototypes::{Export, Import, Results};
pub use stack_use::StackUse;
pub use verify::verify;
