//! Sorts a module's values into classes that would share a C type, and gathers the signs of what that type is.
//!
//! A class is what is copied, joined, spilled, passed, returned, or stepped by a constant. The signs only pick types;
//! nothing that a port does may depend on them.

mod classes;
mod gather;

pub use classes::{Holder, Kinds, Sign, Signs};
pub use gather::kinds;
