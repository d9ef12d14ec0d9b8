//! What `lift` works out of the functions that no header declares, and what it leaves open.
//!
//! An inferred prototype may name too few registers. The others travel in the *unnamed* variables, which `recompile`
//! fills and empties wherever such a prototype meets native code.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

/// The most arguments of each kind that any target takes in registers.
pub const N_UNNAMED: usize = 8;

/// Marks a call through a pointer, and lists the positions of the arguments that are to come from the unnamed variables.
pub const PASSES_UNNAMED: &str = "forklift-unnamed";

#[derive(Clone, Copy)]
pub enum Unnamed {
    /// By its position among the arguments of its kind.
    Integer(usize),
    /// The first is also the float result.
    Float(usize),
    IntegerResult,
}

/// The part of a module's metadata that says which of its prototypes are inferred.
#[derive(Debug, Default, Deserialize, Serialize, PartialEq)]
#[serde(default)]
pub struct Inferred {
    pub exports: BTreeMap<String, Vec<Guess>>,
    /// Variables too.
    pub imports: BTreeMap<String, BTreeSet<Doubt>>,
    /// Whether the source passes variadic floats as integers.
    pub floats_in_integer_registers: bool,
    /// Whether an import that cannot be linked is to stop the port when it is called, rather than be refused.
    pub keeps_going: bool,
    /// Whether headers say what the library offers, so that any other export may be left out.
    pub has_headers: bool,
}

/// A choice in an exported function's prototype that its code does not settle. Each is named for what was chosen, and
/// prints as what else it may be. Parameters count from 0.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum Guess {
    Void,
    /// The result has 8 bits, and its sign is open.
    Char,
    /// The result is a struct, of which only the registers are known.
    Struct,
    /// The result is the first parameter, as the address of a returned struct would be.
    Echo,
    /// The source reads all of this parameter's register, which an `int` would fill too.
    Int(usize),
    Long(usize),
    /// Nothing shows whether some `double` is a `float`.
    Double,
    /// The source calls this parameter.
    Callback(usize),
}

/// A way in which the calls to an import may mean something else than its inferred prototype says.
#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// It may take or return a struct, or take arguments on the stack.
    Struct,
    /// It may be variadic, and be passed a `double`.
    VariadicFloats,
    /// An argument of 32 bits may be an `int`, or a `long` whose upper half is zero.
    Argument,
    /// A `double` that is zero may be a `float`.
    Float,
    /// The result may be narrower than the code reads it.
    Result,
}

impl fmt::Display for Unnamed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Unnamed::Integer(index) => write!(f, "forklift_unnamed.integer{index}"),
            Unnamed::Float(index) => write!(f, "forklift_unnamed.float{index}"),
            Unnamed::IntegerResult => f.write_str("forklift_unnamed.result"),
        }
    }
}

impl fmt::Display for Guess {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Guess::Void => f.write_str("may have a result"),
            Guess::Char => f.write_str("may return an unsigned char"),
            Guess::Struct => f.write_str("may return a struct with other fields"),
            Guess::Echo => f.write_str("may return a struct by value, and not its first parameter"),
            Guess::Int(index) => write!(f, "may take a long as parameter {}", index + 1),
            Guess::Long(index) => write!(f, "may take an int as parameter {}", index + 1),
            Guess::Double => f.write_str("may have a float for a double"),
            Guess::Callback(index) => write!(f, "calls parameter {}, whose prototype is open", index + 1),
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Doubt::Struct => "may pass a struct, or arguments on the stack",
            Doubt::VariadicFloats => "may be variadic, and be passed a double",
            Doubt::Argument => "may take an int or a long",
            Doubt::Float => "may take a float or a double",
            Doubt::Result => "may return a narrower integer",
        })
    }
}
