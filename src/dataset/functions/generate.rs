//! Makes small C functions from the templates in configs/templates.toml.

use std::collections::BTreeMap;
use std::sync::LazyLock;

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
    unseen: Vec<String>,
    rules: BTreeMap<String, Vec<String>>,
}

static GRAMMAR: LazyLock<Grammar> =
    LazyLock::new(|| toml::from_str(include_str!("../../../configs/templates.toml")).expect("the templates are valid"));

/// `count` functions, from the templates that are never trained on if `is_unseen`.
pub fn generate(seed: u64, count: usize, is_unseen: bool) -> String {
    let (mut rng, templates) =
        (SmallRng::seed_from_u64(seed), if is_unseen { &GRAMMAR.unseen } else { &GRAMMAR.templates });
    let function = |index: usize| {
        let text = format!("{}\n{}\n", GRAMMAR.prelude, templates.choose(&mut rng).expect("there are templates"));
        expand(&text, &mut rng, &mut BTreeMap::new()).replace('@', &index.to_string())
    };
    (0..count).map(function).collect()
}

fn expand(text: &str, rng: &mut SmallRng, bound: &mut BTreeMap<String, String>) -> String {
    static RULE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(?:([A-Za-z_]+)|<(\d+)\.\.(\d+)>)").expect("valid"));
    let replace = |found: &Captures| {
        let Some(name) = found.get(1).map(|name| name.as_str()) else {
            let [least, most] = [2, 3].map(|group| found[group].parse::<u64>().expect("the ranges are valid"));
            return rng.random_range(least..=most).to_string();
        };
        if let Some(known) = bound.get(name) {
            return known.clone();
        }
        let chosen = expand(GRAMMAR.rules[name].choose(rng).expect("rules have choices"), rng, bound);
        if name.starts_with(char::is_uppercase) {
            bound.insert(name.into(), chosen.clone());
        }
        chosen
    };
    RULE.replace_all(text, replace).into_owned()
}
