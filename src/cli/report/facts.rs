//! What a report says of a translation, in words.

use crate::lift::{Miss, Origin, Record, Row};

pub const UNCHECKED: &str = "no translation was checked against the real instruction, so the result may be wrong";

/// What there is to say of `row` besides its source, under headings.
pub fn facts(record: &Record, row: &Row) -> Vec<(&'static str, String)> {
    let checked = match &record.reference_machine {
        Some(machine) => format!("agreed with {} runs on {machine}", row.runs),
        None => "no".into(),
    };
    let is_described = row.instruction.is_some() && row.form.is_none() && row.refusals.is_empty();
    let rejected = row.rejected.as_ref();
    let facts = [
        ("form", row.form.clone()),
        (
            "effect",
            row.effect
                .as_ref()
                .map(|effect| if effect.statements.is_empty() { "none".into() } else { effect.to_string() }),
        ),
        ("from", row.origin.map(origin_name).or(is_described.then_some("the ISA's description")).map(str::to_owned)),
        ("trust", row.trust.map(estimate)),
        ("checked", row.origin.map(|_| checked)),
        ("rejected", rejected.map(|Miss { effect, trust, .. }| format!("{effect} (trust {})", estimate(*trust)))),
        ("counterexample", rejected.and_then(|miss| miss.counterexample.clone())),
        ("not reached", row.unreached.clone()),
    ];
    let refusals = row.refusals.iter().map(|cause| ("refused", cause.clone()));
    let ir = row.ir.clone().filter(|ir| !ir.is_empty()).map(|ir| ("IR", ir));
    facts.into_iter().filter_map(|(heading, fact)| Some((heading, fact?))).chain(refusals).chain(ir).collect()
}

/// An estimate is never shown as a certainty.
fn estimate(trust: f32) -> String {
    format!("{:.3}", trust.min(0.999))
}

pub fn origin_name(origin: Origin) -> &'static str {
    match origin {
        Origin::FirstGuess => "first guess",
        Origin::Beam => "beam",
        Origin::Sketch => "sketch",
        Origin::Search => "search",
    }
}
