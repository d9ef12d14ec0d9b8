//! What is left for the port's own loader to do with an image, as the port starts.
//!
//! Offsets count from the start of the image. So do names, since it still holds the file's table of them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Debug, Default, PartialEq)]
pub struct Loading {
    /// What other files know it by.
    pub name: String,
    /// With the file's size, it tells two files of one name apart.
    pub checksum: u32,
    pub file_bytes: u64,
    pub is_executable: bool,
    /// Whether `dlclose` leaves it loaded.
    pub stays: bool,
    /// Whether a function that is missing keeps it from loading.
    pub binds_now: bool,
    /// Whether another file reaches its thread-local data at a fixed distance from the thread pointer.
    pub shares_thread_data: bool,
    pub segments: Vec<Segment>,
    /// What becomes read-only once it is bound.
    pub sealed: Range<i64>,
    /// The ported files that it needs, and the target's own.
    pub needed: Vec<String>,
    pub native: Vec<String>,
    /// In order of name.
    pub definitions: Vec<Definition>,
    pub bindings: Vec<Binding>,
    pub routines: Routines,
    /// The C library's functions that it may ask `dlsym` for, and whether it imports each as well.
    pub sought: BTreeMap<String, bool>,
    /// The libraries that it may ask `dlopen` for, and that the original would find.
    pub optional: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    pub offsets: Range<i64>,
    /// Zeros follow these.
    pub filled: Range<i64>,
    pub is_writable: bool,
    pub is_executable: bool,
}

/// What runs before and after `main`. Each range is an array of functions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Routines {
    pub earliest: Range<i64>,
    pub first: Option<i64>,
    pub constructors: Range<i64>,
    pub destructors: Range<i64>,
    pub last: Option<i64>,
}

/// A symbol's name and version. An offset of 0 is none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Name {
    pub text: i64,
    pub version: i64,
}

#[derive(Debug, PartialEq)]
pub struct Definition {
    pub name: Name,
    pub kind: DefinitionKind,
    pub value: i64,
    pub size: u64,
    /// Whether `dlsym` finds this version, and whether a reference that has none does.
    pub is_default: bool,
    pub is_oldest: bool,
}

/// The loader numbers these alike.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DefinitionKind {
    Plain,
    /// Its value is no offset.
    Absolute,
    ThreadLocal,
    /// Its value is a function that picks the real one.
    Resolved,
    /// A stub that is the address of another file's function, but is not for calls.
    StandIn,
}

/// With no name, it is to the file's own image or thread-local data.
#[derive(Debug, PartialEq)]
pub struct Binding {
    pub name: Name,
    pub kind: BindingKind,
    pub offset: i64,
    /// For a copy, its size.
    pub addend: i64,
    pub is_weak: bool,
    /// For a copy of a native variable, the conversion that takes its place.
    pub conversion: Option<String>,
}

/// The loader numbers these alike.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BindingKind {
    Address,
    Call,
    Resolved,
    Copy,
    CopyOfNative,
    ThreadModule,
    ThreadOffset,
    ThreadPointerOffset,
    /// The lifted code takes the file's own definition, which no other may then replace.
    Assumed,
}
