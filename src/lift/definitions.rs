//! Finds each function's definition in a module's text.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use crate::llvm::quoted;

/// By quoted name.
pub struct Definitions<'a>(FxHashMap<String, &'a str>);

impl<'a> Definitions<'a> {
    /// `module` must be as LLVM prints it. Having LLVM print each function would go through all the module each time.
    pub fn of(module: &'a str) -> Self {
        static HEADING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?m)^define [^@\n]*@(?:"([^"]*)"|([^(]*))\("#).expect("valid"));
        const END: &str = "\n}";
        let definition = |heading: regex::Captures| {
            let (name, rest) = (heading.get(1).or(heading.get(2))?, &module[heading.get(0)?.start()..]);
            // LLVM has two spellings of a backslash, and prints the other one.
            let name = format!("\"{}\"", name.as_str().replace(r"\\", r"\5C"));
            Some((name, &rest[..rest.find(END)? + END.len()]))
        };
        Definitions(HEADING.captures_iter(module).filter_map(definition).collect())
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.get(&quoted(name)).copied()
    }
}
