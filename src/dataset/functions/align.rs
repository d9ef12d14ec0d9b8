//! Numbers a target's values, phis and blocks as their likes are numbered in its draft.
//!
//! The numbers mean nothing, so any would do. With these, what the two have in common is the same word for word, and
//! a model can copy it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// Names that the draft has no match for count up from here.
const FIRST_FRESH: usize = 100;
/// How far to each side of two names their surroundings are compared.
const REACH: usize = 6;
const LEAST_LIKENESS: usize = 4;

/// `v`, `p` or `L`.
fn kind(word: &str) -> Option<&str> {
    word.split_at_checked(1)
        .filter(|(kind, number)| "vpL".contains(kind) && number.parse::<u8>().is_ok())
        .map(|name| name.0)
}

pub fn renumber(target: &str, draft: &str) -> String {
    let [target, draft] = [target, draft].map(|text| Vec::from_iter(text.split(' ')));
    // Pairs that one round has found make the surroundings of the others more telling.
    let paired = pairs(&target, &draft, &pairs(&target, &draft, &BTreeMap::new()));
    let mut fresh: Vec<&str> = Vec::new();
    let renamed = target.iter().map(|&word| match (kind(word), paired.get(word)) {
        (_, Some(&known)) => known.to_owned(),
        (Some(own), None) => {
            let position = crate::effect::numbered(&mut fresh, word);
            format!("{own}{}", FIRST_FRESH + fresh[..position].iter().filter(|other| other.starts_with(own)).count())
        }
        (None, _) => word.to_owned(),
    });
    renamed.collect::<Vec<_>>().join(" ")
}

/// For names of the target, the draft's names in the most alike surroundings.
fn pairs<'a>(target: &[&'a str], draft: &[&'a str], earlier: &BTreeMap<&str, &str>) -> BTreeMap<&'a str, &'a str> {
    let worth = |(own, other): (&&str, &&str)| match kind(own) {
        None => (own == other).then_some(1),
        Some(_) if earlier.get(own) == Some(other) => Some(2),
        alike => (alike == kind(other)).then_some(1),
    };
    let mut likeness: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for (at, own) in target.iter().enumerate().filter(|(_, word)| kind(word).is_some()) {
        let mut best: BTreeMap<&str, usize> = BTreeMap::new();
        for (there, other) in draft.iter().enumerate().filter(|(_, word)| kind(word) == kind(own)) {
            let before = target[..at].iter().rev().zip(draft[..there].iter().rev()).take(REACH).map_while(worth);
            let after = target[at + 1..].iter().zip(&draft[there + 1..]).take(REACH).map_while(worth);
            let so_far = best.entry(other).or_default();
            *so_far = before.chain(after).sum::<usize>().pow(2).max(*so_far);
        }
        best.into_iter().for_each(|(other, score)| *likeness.entry((own, other)).or_default() += score);
    }
    let mut ranked = Vec::from_iter(likeness.into_iter().filter(|pair| pair.1 >= LEAST_LIKENESS));
    ranked.sort_by_key(|pair| Reverse(pair.1));
    let (mut paired, mut taken) = (BTreeMap::new(), BTreeSet::new());
    for ((own, other), _) in ranked {
        if !paired.contains_key(own) && taken.insert(other) {
            paired.insert(own, other);
        }
    }
    paired
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_follows_its_surroundings() {
        let draft = "a1 1 add as v0 a0 load.i32 as v1 v1 v1 mul v0 add ret";
        let target = "a0 load.i32 as v0 a2 fneg as v1 v0 v0 mul a1 1 add add ret";
        assert_eq!(renumber(target, draft), "a0 load.i32 as v1 a2 fneg as v100 v1 v1 mul a1 1 add add ret");
        assert_eq!(renumber(draft, draft), draft);
    }
}
