//! Follows a pointer through registers, spills and direct calls, to find what the code may do with it.

mod follower;
mod link;
mod sweep;
mod uses;
mod view;

pub use follower::Follower;
pub use uses::Uses;
