//! The shapes that the search tries, most natural first. None belongs to an ISA or a mnemonic.
//!
//! An idiom is an expression with holes `t0`, `t1`, ... and a letter for each hole that names its
//! [pool](super::pools::Pools::get). A hole has the type `{T}`, unless its letter gives another, as in `p<i32>`.
//! The expression may follow definitions such as `$S = ashr|lshr;`, and stands for each choice among their values. Also filled in:
//! `{R}` the result's type; `{L}` a lane of `{T}`; `{B}` the bits in a lane of `{T}`; `{M}` one less; `{C}` the usual
//! count mask, and `{D}` one with a bit more; and `{W}`, `{H}`, `{F}`, `{I}`, `{E}`, `{V}`, which are `{T}` with its lanes doubled,
//! halved, or made floats, integers, bytes and booleans.
//! `{N}` is its number of lanes, and `{P}` has twice as many of half the width.
//! An idiom is passed over at types where it is ill-typed.

mod common;
mod rare;

use std::sync::{Arc, LazyLock, Mutex};

use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

use crate::effect::{Compare, Expr, FloatCompare, Token, Ty, from_float, low_bits, parse_idiom};
use common::*;
use rare::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// One operation, or one with its guard.
    Simple,
    Compound,
    /// Lanes picked from both halves of a wide register.
    AcrossHalves,
    /// From one type to another.
    Conversions,
    /// Arithmetic on singles, with a double for its result.
    Widened,
    /// Formulas over flags.
    Conditions,
    Predicates,
    /// Whether any lane has some bit.
    LaneTests,
    /// What may decide whether a flag is written at all.
    Guards,
    Special,
    SpecialConversions,
    SpecialPredicates,
    OfSteps,
}

pub struct Idiom {
    /// The pool and the type of each.
    pub holes: Vec<(char, Ty)>,
    pub body: Expr,
}

impl Table {
    fn rows(self) -> &'static [Row] {
        match self {
            Table::Simple => SIMPLE,
            Table::Compound => COMPOUND,
            Table::AcrossHalves => ACROSS_HALVES,
            Table::LaneTests => LANE_TESTS,
            Table::Conversions => CONVERSIONS,
            Table::Widened => WIDENED,
            Table::Conditions => CONDITIONS,
            Table::Predicates => PREDICATES,
            Table::Guards => GUARDS,
            Table::Special => SPECIAL,
            Table::SpecialConversions => SPECIAL_CONVERSIONS,
            Table::SpecialPredicates => SPECIAL_PREDICATES,
            Table::OfSteps => OF_STEPS,
        }
    }

    /// The idioms that give a `result` from holes of type `operand`.
    pub fn idioms(self, result: Ty, operand: Ty) -> Arc<Vec<Idiom>> {
        type Parsed = FxHashMap<(Table, Ty, Ty), Arc<Vec<Idiom>>>;
        static PARSED: LazyLock<Mutex<Parsed>> = LazyLock::new(Mutex::default);
        let parse = || Arc::new(self.rows().iter().flat_map(|row| instances(row, result, operand)).collect());
        PARSED.lock().expect("parsing does not panic").entry((self, result, operand)).or_insert_with(parse).clone()
    }
}

fn instances(&(pools, body, choices): &Row, result: Ty, operand: Ty) -> Vec<Idiom> {
    static POOL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\w)(?:<(\w+)>)?").expect("valid"));
    let compares = Compare::ALL.iter().map(|op| op.name()).chain(FloatCompare::ALL.iter().map(|op| op.name()));
    let choices: Vec<&str> = if choices == COMPARES { compares.collect() } else { choices.split('|').collect() };
    let fillings = fillings(result, operand);
    let filled = |text: String| {
        fillings
            .iter()
            .fold(text, |text, (name, value)| if text.contains(name) { text.replace(name, value) } else { text })
    };
    let hole =
        |found: Captures| match found.get(2).map_or(Some(Token::Type(operand)), |name| Token::named(name.as_str())) {
            Some(Token::Type(ty)) => Some((found[1].chars().next()?, ty)),
            _ => None,
        };
    let Some(holes) = POOL.captures_iter(&filled(pools.into())).map(hole).collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let types: Vec<Ty> = holes.iter().map(|&(_, ty)| ty).collect();
    let texts = choices.into_iter().flat_map(|choice| spelled_out(&filled(body.replace("{op}", choice))));
    texts
        .filter_map(|text| Some(Idiom { holes: holes.clone(), body: parse_idiom(&text, result, &types).ok()? }))
        .collect()
}

/// `text` with its definitions put in, in every way that they allow.
fn spelled_out(text: &str) -> Vec<String> {
    let Some((definition, rest)) = text.split_once("; ") else { return vec![text.into()] };
    let (name, values) = definition.split_once(" = ").expect("a definition has a name");
    values.split('|').flat_map(|value| spelled_out(&rest.replace(name, value))).collect()
}

/// In the order in which they are put in, since some hold others.
fn fillings(result: Ty, operand: Ty) -> Vec<(&'static str, String)> {
    let bits = operand.lane_bits;
    let with_lane = |lane: Ty| operand.of(lane).to_string();
    let low_byte = if bits == 8 { "" } else { "trunc {T} " };
    let quiet = |hole| format!("uge {{I}} and bitcast {{T}} {hole} max {}", operand.nan());
    let float = |value: f64| if operand.float { from_float(value, bits).to_string() } else { "no float".into() };
    let least_normal = 1u128 << operand.fraction_bits();
    vec![
        ("{match}", MATCH.into()),
        ("{directions}", "down|up|zero|away".into()),
        ("{lost}", format!("lshr lshr -1 ctlz abs t0 {}", if result.lane_bits == 32 { 24 } else { 53 })),
        ("{nearest}", "bitcast f32 fptrunc {T} t0".into()),
        ("{even}", format!("eq i8 0 and 1 ctpop {low_byte}")),
        ("{trunc t1}", format!("{low_byte}t1")),
        ("{quiet t0}", quiet("t0")),
        ("{quiet t1}", quiet("t1")),
        ("{signs}", "shuffle {V} slt {T} t0 0 slt {T} t1 0".into()),
        ("{beyond normal}", "foge {T} fabs t0 {least normal}".into()),
        ("{infinite}", "foeq {T} fabs t0 {infinity}".into()),
        ("{least normal}", least_normal.to_string()),
        ("{infinity}", operand.infinity().to_string()),
        ("{exponent}", (operand.infinity() & !(least_normal - 1)).to_string()),
        ("{=1}", float(1.0)),
        ("{=2}", float(2.0)),
        ("{=1.5}", float(1.5)),
        ("{=-0.5}", float(-0.5)),
        ("{lane bits}", low_bits(operand.lanes).to_string()),
        ("{T}", operand.to_string()),
        ("{L}", operand.lane().to_string()),
        ("{R}", result.to_string()),
        ("{N}", operand.lanes.to_string()),
        ("{B}", bits.to_string()),
        ("{M}", (bits - 1).to_string()),
        ("{D}", (2 * bits - 1).to_string()),
        ("{C}", (bits - 1).max(31).to_string()),
        ("{W}", with_lane(Ty::int(2 * bits))),
        ("{H}", with_lane(Ty::int(bits / 2))),
        ("{P}", Ty::int(bits / 2).times(2 * operand.lanes).to_string()),
        ("{F}", with_lane(Ty::float(bits))),
        ("{I}", with_lane(Ty::int(bits))),
        ("{E}", with_lane(Ty::int(8))),
        ("{V}", with_lane(Ty::BOOL)),
        ("{V32}", with_lane(Ty::int(32))),
        ("{V64}", with_lane(Ty::I64)),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_idiom_is_well_typed_somewhere() {
        let types: Vec<Ty> = Ty::all().collect();
        for &(pools, body, choices) in [
            SIMPLE,
            COMPOUND,
            ACROSS_HALVES,
            CONVERSIONS,
            WIDENED,
            CONDITIONS,
            PREDICATES,
            LANE_TESTS,
            GUARDS,
            SPECIAL,
            SPECIAL_CONVERSIONS,
            SPECIAL_PREDICATES,
            OF_STEPS,
        ]
        .concat()
        .iter()
        {
            for choice in choices.split('|') {
                let fits = |result, operand| !instances(&(pools, body, choice), result, operand).is_empty();
                let alike = types.iter().any(|&ty| fits(ty, ty) || fits(Ty::BOOL, ty));
                assert!(alike || types.iter().any(|&a| types.iter().any(|&b| fits(a, b))), "{body} with {choice}");
            }
        }
    }
}
