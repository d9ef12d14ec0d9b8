//! The ways in which people write an ISA's name.

use std::sync::LazyLock;

use regex::Regex;

use super::Isa;

impl Isa {
    /// Whether `text` is its name, an alias, or a triple for it on Linux with glibc. Case and punctuation do not count.
    pub(super) fn is_spelled(&self, text: &str) -> bool {
        static TRIPLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?i)^(.+?)(-[a-z]+)?-linux(-gnu)?$").expect("valid"));
        let (written, own) = match TRIPLE.captures(text) {
            // In a triple, a short name such as `arm` means the 32-bit ISA.
            Some(triple) => (plain(&triple[1]), self.architecture()),
            None => (plain(text), self.name()),
        };
        self.description.aliases.iter().map(String::as_str).chain([own]).any(|known| plain(known) == written)
    }
}

fn plain(name: &str) -> String {
    name.replace(['-', '_', ' '], "").to_lowercase()
}
