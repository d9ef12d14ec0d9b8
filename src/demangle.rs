//! The names that C++ and Rust give their symbols, as the source spelled them.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A short symbol can stand for a name of any length, since it may repeat its own parts.
const MOST_BYTES: usize = 2000;

/// `None` unless `symbol` is mangled, and its name of a length to read.
pub fn demangled(symbol: &str) -> Option<String> {
    static OF_RUST: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^_R|17h[0-9a-f]{16}E").expect("valid"));
    let mut name = Bounded(String::new());
    match OF_RUST.is_match(symbol) {
        true => write!(name, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?,
        false if !symbol.starts_with("_Z") => return None,
        false => cpp_demangle::Symbol::new(symbol).ok()?.structured_demangle(&mut name, &Default::default()).ok()?,
    }
    Some(name.0)
}

/// With each symbol that it has in backticks demangled.
pub fn readable(message: &str) -> Cow<'_, str> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"`(_[ZR][\w$.]+)`").expect("valid"));
    QUOTED
        .replace_all(message, |found: &Captures| format!("`{}`", demangled(&found[1]).as_deref().unwrap_or(&found[1])))
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text;
        if self.0.len() > MOST_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mangled_names_change() {
        assert_eq!(
            readable("`_ZN5shape4areaERKSs` calls `_ZN4core3fmt5write17h0123456789abcdefE`, `i` and `_Zebra`"),
            "`shape::area(std::string const&)` calls `core::fmt::write`, `i` and `_Zebra`"
        );
        assert_eq!(demangled("_RNvCs15kBYyAo9fc_7mycrate7example").unwrap(), "mycrate::example");
    }

    #[test]
    fn a_name_that_doubles_at_each_step_is_left_alone() {
        let doubling = |n_steps: usize| {
            let step = |number: usize| format!("S_IS{number}_S{number}_E");
            format!("_Z1f1pIiiE{}", (0..n_steps).map(step).collect::<String>())
        };
        assert_eq!(demangled(&doubling(1)).unwrap(), "f(p<int, int>, p<p<int, int>, p<int, int> >)");
        assert_eq!(demangled(&doubling(10)), None);
    }
}
