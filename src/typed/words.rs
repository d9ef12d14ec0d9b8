//! The words for types, operations and constants.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::Type;
use crate::effect::{
    Binary, Cast, Compare, FloatBinary, FloatCompare, FloatUnary, Funnel, Op, Overflow, Ty, Unary, from_float,
};
use crate::headers::{self, Prototype};

/// The sizes that have a word for an element: `at`, `at2`, `at4` and so on.
pub const ELEMENT_SIZES: [u64; 5] = [1, 2, 4, 8, 16];

/// In a draft's spelling, each comes before the name that it gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Keyword {
    /// Names a value.
    As,
    /// Sets a variable: on the way to a block, if that block's label comes before the value.
    To,
    Block,
}

impl Keyword {
    pub fn named(word: &str) -> Option<Keyword> {
        [Keyword::As, Keyword::To, Keyword::Block].into_iter().find(|keyword| keyword.word() == word)
    }

    pub fn word(self) -> &'static str {
        ["as", "to", "block"][self as usize]
    }

    pub fn prefix(self) -> &'static str {
        ["v", "p", "L"][self as usize]
    }
}

type Adjustment = fn(u64) -> u64;

/// What compilers do to a constant on its way into an instruction, undone.
pub const ADJUSTMENTS: [(&str, Adjustment); 4] = [
    ("inc", |value| value.wrapping_add(1)),
    ("dec", |value| value.wrapping_sub(1)),
    ("neg", u64::wrapping_neg),
    ("not", |value| !value),
];

/// Whether a listing shows `value` as it is. These take part in idioms, which a placeholder would hide.
pub fn is_literal(value: u64) -> bool {
    matches!(value as i64, -1..=8 | 15 | 16 | 24 | 31 | 32 | 63 | 255 | 65535 | 0xffff_ffff)
}

/// Whether `word` is a constant or a global, which a repair may replace.
pub fn is_operand(word: &str) -> bool {
    word.strip_prefix(['k', 'g']).unwrap_or(word).parse::<i64>().is_ok()
}

pub fn is_adjustment(word: &str) -> bool {
    ADJUSTMENTS.iter().any(|known| known.0 == word)
}

/// A prototype, as a listing or a draft shows it.
pub fn describe(prototype: &Prototype) -> String {
    let word = |scalar| type_word(Type::of(scalar));
    let parameters: String = prototype.parameters.iter().map(|scalar| format!("<{} ", word(scalar))).collect();
    let results: Vec<String> = prototype.results().iter().map(word).collect();
    format!("{parameters}>{}", if results.is_empty() { "void".into() } else { results.join(" >") })
}

/// Its position among the integers or among the floats, and whether it is a float.
pub fn rank_of_parameter(prototype: &Prototype, index: usize) -> (usize, bool) {
    let is_float = |scalar| Type::of(scalar).held().float;
    let own = is_float(&prototype.parameters[index]);
    (prototype.parameters[..index].iter().filter(|other| is_float(other) == own).count(), own)
}

pub fn parameter_of_rank(prototype: &Prototype, rank: usize, is_float: bool) -> Option<usize> {
    let all = prototype.parameters.iter().enumerate();
    all.filter(|(_, scalar)| Type::of(scalar).held().float == is_float).nth(rank).map(|(index, _)| index)
}

/// Those that a guess may have. A draft may also have vectors, and integers of any width.
const TYPES: [(&str, Type); 9] = [
    ("i1", Type::BOOL),
    ("i8", Type::Number(Ty::int(8))),
    ("i16", Type::Number(Ty::int(16))),
    ("i32", Type::Number(Ty::int(32))),
    ("i64", Type::I64),
    ("i128", Type::Number(Ty::int(128))),
    ("float", Type::Number(Ty::float(32))),
    ("double", Type::Number(Ty::float(64))),
    ("ptr", Type::Pointer),
];

pub fn type_word(ty: Type) -> String {
    TYPES.iter().find(|known| known.1 == ty).map_or_else(|| ty.held().to_string(), |known| known.0.into())
}

pub fn type_named(word: &str) -> Option<Type> {
    TYPES.iter().find(|known| known.0 == word).map(|known| known.1)
}

/// Only integers narrower than an `int` say how they are extended.
pub fn scalar(ty: Type, is_unsigned: bool) -> Option<headers::Type> {
    match ty {
        Type::Pointer => Some(headers::Type::Pointer),
        Type::Number(ty) if ty.is_vector() => None,
        Type::Number(Ty { float: true, lane_bits: bits, .. }) => Some(headers::Type::Float { bits }),
        Type::Number(Ty { lane_bits: bits @ (1 | 8 | 16 | 32 | 64), .. }) => {
            Some(headers::Type::Integer { bits, signed: bits > 16 || (bits > 1 && !is_unsigned) })
        }
        Type::Number(_) => None,
    }
}

/// `None` for floats, which ABIs do not return alike beside another value.
pub fn pair(halves: [Type; 2]) -> Option<headers::Type> {
    let [first, second] = halves.map(|half| scalar(half, false).filter(|_| !half.held().float));
    Some(headers::Type::Pair([first?, second?].into()))
}

pub fn is_unsigned(scalar: &headers::Type) -> bool {
    matches!(scalar, headers::Type::Integer { bits: 8 | 16, signed: false })
}

/// Operations on scalars, by the names that they have in effects.
static OPERATIONS: LazyLock<FxHashMap<&str, Op>> = LazyLock::new(|| {
    let mut all = FxHashMap::from_iter([("select", Op::Select), ("fma", Op::Fma)]);
    all.extend(Binary::ALL.iter().map(|&op| (op.name(), Op::Binary(op))));
    all.extend(Unary::ALL.iter().map(|&op| (op.name(), Op::Unary(op))));
    all.extend(Funnel::ALL.iter().map(|&op| (op.name(), Op::Funnel(op))));
    all.extend(FloatBinary::ALL.iter().map(|&op| (op.name(), Op::FloatBinary(op))));
    all.extend(FloatUnary::ALL.iter().map(|&op| (op.name(), Op::FloatUnary(op))));
    all.extend(Compare::ALL.iter().map(|&op| (op.name(), Op::Compare(op))));
    all.extend(FloatCompare::ALL.iter().map(|&op| (op.name(), Op::FloatCompare(op))));
    all.extend(Overflow::ALL.iter().map(|&op| (op.name(), Op::Overflow(op))));
    all.extend(Cast::ALL.iter().map(|&op| (op.name().trim_end_matches(".sat"), Op::Cast(op))));
    all
});

pub fn operation_named(word: &str) -> Option<Op> {
    OPERATIONS.get(word).copied()
}

pub fn operation_word(op: Op) -> Option<&'static str> {
    OPERATIONS.iter().find(|known| *known.1 == op).map(|known| *known.0)
}

/// Only a draft has these, so no parser knows them.
pub fn vector_words(op: Op, ty: Ty) -> Option<String> {
    Some(match op {
        Op::Splat => "splat".into(),
        Op::Reduce(op) => format!("reduce.{}", op.name()),
        Op::Extract(lane) => format!("{lane} extract"),
        Op::Insert(lane) => format!("{lane} insert"),
        Op::Shuffle(_) => format!("shuffle.{ty}"),
        _ => return None,
    })
}

/// The bits of the `ty` that an immediate stands for. A wide immediate for a `float` is the bits of a double.
pub fn bits_of(immediate: u64, ty: Type) -> u128 {
    match ty.held() {
        ty if ty == Ty::float(32) && immediate >> 32 != 0 => from_float(f64::from_bits(immediate), 32),
        ty => immediate as i64 as u128 & ty.mask(),
    }
}
