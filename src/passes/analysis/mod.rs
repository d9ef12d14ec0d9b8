//! Questions that several passes ask. None of these changes the module.

pub mod call_graph;
pub mod captors;
pub mod contents;
pub mod filled;
pub mod forward;
pub mod idle;
pub mod kinds;
pub mod liveness;
pub mod pointers;
