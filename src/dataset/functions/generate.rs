//! Makes small C functions from the templates in configs/.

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

/// Each with how often it is drawn on. Real code has plenty of functions without loops.
static GRAMMARS: LazyLock<[(Grammar, u32); 2]> = LazyLock::new(|| {
    [(include_str!("../../../configs/templates.toml"), 1), (include_str!("../../../configs/loop-templates.toml"), 9)]
        .map(|(text, weight)| (toml::from_str(text).expect("the templates are valid"), weight))
});

/// `count` functions, from the templates that are never trained on if `is_unseen`.
pub fn generate(seed: u64, count: usize, is_unseen: bool) -> String {
    let mut rng = SmallRng::seed_from_u64(seed);
    let function = |index: usize| {
        let (grammar, _) = GRAMMARS.choose_weighted(&mut rng, |grammar| grammar.1).expect("the weights are positive");
        let templates = if is_unseen { &grammar.unseen } else { &grammar.templates };
        let text = format!("{}\n{}\n", grammar.prelude, templates.choose(&mut rng).expect("there are templates"));
        grammar.expand(&text, &mut rng, &mut BTreeMap::new()).replace('@', &index.to_string())
    };
    (0..count).map(function).collect()
}

impl Grammar {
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
