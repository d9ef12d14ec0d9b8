//! The causes for which an instruction yields no runs.

use std::fmt;

/// Why an instruction cannot be tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unobservable {
    Illegal,
    Strays,
    Memory,
    /// It reaches for the page at address 0, as compilers make a certain null dereference do.
    NullPage(u64),
    /// It writes over itself, or no variant of it reaches data that is clear of the code.
    Code,
    Crash,
}

impl fmt::Display for Unobservable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "it cannot be checked: {}",
            match self {
                Unobservable::Illegal => "the reference machine does not run it",
                Unobservable::Strays => "it changes machine state that forklift does not model",
                Unobservable::Memory => "its use of memory could not be observed",
                Unobservable::NullPage(_) => "it always faults",
                Unobservable::Code => "the data that it uses lies too close to it",
                Unobservable::Crash => "it crashed the reference machine",
            }
        )
    }
}
