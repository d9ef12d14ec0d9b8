//! Typed functions from the function model, written in the place of lifted ones.

mod adapter;
mod body;
mod candidate;

pub use body::hole_declaration;
pub use candidate::Candidate;
