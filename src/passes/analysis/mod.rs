//! Questions that several passes ask. None of these changes the module.

pub mod call_graph;
pub mod filled;
pub mod liveness;
pub mod pointers;
