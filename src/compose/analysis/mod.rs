//! Works out a program's functions, control flow, frames and signatures. It writes no IR.

mod call_graph;
mod clobbers;
mod contexts;
pub mod demand;
pub mod entries;
mod exclusives;
pub mod frame;
pub mod freestanding;
pub mod layout;
mod lending;
mod linkage;
pub mod liveness;
mod pointers;
mod reach;
mod refusals;
mod scanning;
pub mod signatures;
mod stack_arguments;
pub mod step;
pub mod survey;
pub mod tables;
pub mod trace;
mod unlabelled;
mod untyped;
pub mod variadic;
