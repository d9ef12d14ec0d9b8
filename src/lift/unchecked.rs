//! Translates with no reference machine: the trust score alone stands between a guess and the program.

use std::collections::BTreeMap;

use super::translation::{Attempt, Failure, Miss, Origin, Translation};
use crate::check::malformed;
use crate::isa::Isa;
use crate::model::{Guess, Model};
use crate::read::Decoded;

/// `forms` gives some instructions of each form. Only first guesses count: the score is measured on those.
pub fn translate<'a>(
    isa: &Isa,
    model: &Model,
    forms: &BTreeMap<&'a str, Vec<&Decoded>>,
    min_trust: f32,
) -> BTreeMap<&'a str, Attempt> {
    let attempt = |(form, guesses): (&'a str, Vec<Guess>)| {
        let Some(Guess { effect, trust, .. }) = guesses.into_iter().next() else {
            return (form, Err("the model has no translation".into()));
        };
        let cause = match forms[form].iter().find_map(|instruction| malformed(isa, &effect, instruction)) {
            Some(fault) => format!("the model's translation cannot be right: {fault}"),
            None if trust >= min_trust => return (form, Ok(Translation::new(effect, Origin::FirstGuess, Some(trust)))),
            None => {
                format!("the model's translation has a trust score of {trust:.3}, and unchecked it needs {min_trust}")
            }
        };
        (form, Err(Failure { cause, miss: Some(Miss { effect, trust, counterexample: None }) }))
    };
    let texts: Vec<&str> = forms.keys().copied().collect();
    texts.iter().copied().zip(model.guess(&texts, 1)).map(attempt).collect()
}
