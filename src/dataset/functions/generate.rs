//! Makes small C functions from the templates in configs/.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use clap::ValueEnum;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use regex::{Captures, Regex};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Grammar {
    prelude: String,
    templates: Vec<String>,
    #[serde(default)]
    unseen: Vec<String>,
    rules: BTreeMap<String, Vec<String>>,
}

/// A file of templates.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Templates {
    /// Accessors, wrappers and other small functions, as libraries have them
    Plain,
    /// Algorithms on arrays, strings and numbers
    Loops,
    /// Statements put together at random
    Statements,
}

impl Templates {
    pub const ALL: [Templates; 3] = [Templates::Plain, Templates::Loops, Templates::Statements];

    fn grammar(self) -> &'static Grammar {
        static GRAMMARS: LazyLock<[Grammar; 3]> = LazyLock::new(|| {
            [
                include_str!("../../../configs/templates.toml"),
                include_str!("../../../configs/loop-templates.toml"),
                include_str!("../../../configs/statement-templates.toml"),
            ]
            .map(|text| toml::from_str(text).expect("the templates are valid"))
        });
        &GRAMMARS[self as usize]
    }

    /// How often it is drawn on. Real code has plenty of plain functions.
    fn weight(&self) -> u32 {
        match self {
            Templates::Plain => 1,
            Templates::Loops => 9,
            Templates::Statements => 20,
        }
    }
}

/// `count` functions from `files`, or from their templates that are never trained on if `is_unseen`.
pub fn generate(files: &[Templates], seed: u64, count: usize, is_unseen: bool) -> String {
    let mut rng = SmallRng::seed_from_u64(seed);
    let files = Vec::from_iter(files.iter().copied().filter(|file| !file.grammar().templates(is_unseen).is_empty()));
    let function = |index: usize| {
        let grammar = files.choose_weighted(&mut rng, Templates::weight).ok()?.grammar();
        let text = format!("{}\n{}\n", grammar.prelude, grammar.templates(is_unseen).choose(&mut rng)?);
        Some(grammar.expand(&text, &mut rng, &mut BTreeMap::new()).replace('@', &index.to_string()))
    };
    (0..count).filter_map(function).collect()
}

impl Grammar {
    fn templates(&self, is_unseen: bool) -> &[String] {
        if is_unseen { &self.unseen } else { &self.templates }
    }

    fn expand(&self, text: &str, rng: &mut SmallRng, bound: &mut BTreeMap<String, String>) -> String {
        static RULE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$(?:([A-Za-z_]+)|<(\d+)\.\.(\d+)>)").expect("valid"));
        let replace = |found: &Captures| {
            let Some(name) = found.get(1).map(|name| name.as_str()) else {
                let [least, most] = [2, 3].map(|group| found[group].parse::<u64>().expect("the ranges are valid"));
                return rng.random_range(least..=most).to_string();
            };
            if let Some(known) = bound.get(name) {
                return known.clone();
            }
            let chosen = self.expand(self.rules[name].choose(rng).expect("rules have choices"), rng, bound);
            if name.starts_with(char::is_uppercase) {
                bound.insert(name.into(), chosen.clone());
            }
            chosen
        };
        RULE.replace_all(text, replace).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::super::compile;
    use super::*;

    /// `dataset` skips what does not compile, so a slip in a rule would otherwise only thin the data out.
    #[test]
    fn what_is_generated_compiles() {
        for (files, is_unseen) in
            Templates::ALL.chunks(1).map(|file| (file, false)).chain([(&Templates::ALL[..], true)])
        {
            let c = generate(files, 1, 300, is_unseen);
            let compiled = compile::ir(&c).unwrap_or_else(|error| panic!("{files:?}: {error}"));
            assert!(compiled.functions.len() >= 300, "{files:?}");
        }
    }
}
