//! The C type of one register's value, and the reasons that there may be none.

use crate::headers::Type;
use crate::ir::Need;
use crate::isa::Abi;
use crate::passes::analysis::kinds::Sign::*;
use crate::passes::analysis::kinds::Signs;

/// Why a function has no prototype.
pub type Obstacle = &'static str;

pub const VARIADIC: Obstacle = "it is variadic, or takes a struct by value";
pub const VECTORS: Obstacle = "it takes or returns a vector";
pub const STRUCT: Obstacle = "it returns a struct";
pub const EXTENDED: Obstacle = "it returns a long double";
pub const ORDER: Obstacle = "the order of its integers and floats is not known";

const LONG: Type = Type::Integer { bits: 64, signed: true };

/// For an integer register. With no sign either way, a whole one is likeliest to be a pointer.
pub fn integer(bits: u32, signs: Signs) -> Type {
    let is_number = [Integer, Int, Counted, Double].into_iter().any(|sign| signs.has(sign)) || !signs.has(Given);
    match bits {
        ..=32 => Type::Integer { bits, signed: true },
        _ if is_number && !signs.has(Pointer) => LONG,
        _ => Type::Pointer,
    }
}

/// `None` for a vector.
pub fn float(abi: &Abi, need: Need, signs: Signs) -> Option<Type> {
    let is_single =
        need.bits <= 32 || (signs.has(Single) && !signs.has(Double) && (abi.boxed_floats || !signs.has(Whole)));
    (need.bits <= 64 || !signs.has(Vector)).then_some(Type::Float { bits: if is_single { 32 } else { 64 } })
}

/// Whether a `double` is only a guess. Where a `float` is boxed, it fills its register either way.
pub fn is_width_open(abi: &Abi, bits: u32, signs: Signs) -> bool {
    bits > 32 && !abi.boxed_floats && ![Single, Double, Long].into_iter().any(|sign| signs.has(sign))
}
