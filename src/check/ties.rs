//! Operands whose exact result lies halfway between two that can be held, or just beside that. Only
//! these tell one way of rounding to nearest from another, or one rounding from two.

use rand::Rng;
use rand::rngs::SmallRng;

use crate::effect::{Ty, from_float, low_bits};

/// Operands take these in turn, so that neighbours play different parts.
pub const N_ROLES: usize = 6;

/// The kind of operation that is to meet a tie.
#[derive(Clone, Copy, PartialEq)]
pub enum Tie {
    Narrowing,
    FromInteger,
    ToInteger,
    Sum,
    /// With an addend that leaves the tie, or breaks it by less than a double can show.
    Product,
    /// The only tie that a quotient can have.
    Subnormal,
}

impl Tie {
    /// A kind, and the type of its operands.
    pub fn draw(rng: &mut SmallRng) -> (Tie, Ty) {
        use Tie::*;
        // Those that less often tell two roundings apart come twice.
        match pick(rng, &[Narrowing, ToInteger, Sum, FromInteger, FromInteger, Product, Product, Subnormal, Subnormal])
        {
            Narrowing => (Narrowing, Ty::float(64)),
            FromInteger => (FromInteger, Ty::int(pick(rng, &[32, 64, 64]))),
            tie => (tie, Ty::float(pick(rng, &[32, 64]))),
        }
    }

    pub fn operand(self, rng: &mut SmallRng, ty: Ty, role: usize) -> u128 {
        let bits = ty.lane_bits;
        let precision = if bits == 32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        let scaled = |digits: u64, exponent: i32| from_float(digits as f64 * 2f64.powi(exponent), bits);
        let length = rng.random_range(1..=precision);
        let magnitude = match self {
            Tie::Narrowing => {
                let (length, exponent) = match rng.random_range(0..4) {
                    0 => (rng.random_range(1..=24), -150),
                    _ => (25, rng.random_range(-60..40)),
                };
                // The second is where a single overflows.
                let halfway = [scaled(odd(rng, length), exponent), scaled((1 << 25) - 1, 103)];
                halfway[usize::from(rng.random_ratio(1, 8))]
            }
            Tie::FromInteger => {
                let length = 1 + pick(rng, &[24, 24, precision]);
                // The longest are those that a double cannot hold on the way to a single.
                let spare = (bits - length).min(pick(rng, &[8, bits]));
                u128::from(odd(rng, length)) << (bits - length - rng.random_range(0..=spare))
            }
            Tie::ToInteger => match rng.random_range(0..4) {
                0 => scaled(1, -1),
                // Where an integer overflows.
                1 => scaled((2 << pick(rng, &[7, 8, 15, 16, 31, 31, 32])) + pick(rng, &[0, 2, 3]) - 1, -1),
                _ => scaled(odd(rng, length), -1),
            },
            Tie::Sum if role.is_multiple_of(2) => scaled(odd(rng, precision) ^ pick(rng, &[0, 1]), -20),
            Tie::Sum => scaled(odd(rng, length), -21),
            Tie::Product => {
                // The product of any two of these has one digit too many.
                let [least, most] = [precision, precision + 1].map(|digits| (1u64 << digits).isqrt());
                let factor = scaled(rng.random_range(least + 1..most - 1) | 1, -8);
                if role.is_multiple_of(3) { pick(rng, &[0, factor, scaled(1, -100), scaled(1, -100)]) } else { factor }
            }
            Tie::Subnormal if role.is_multiple_of(2) => scaled(1, pick(rng, &[1, 1, 1, -1])),
            Tie::Subnormal => odd(rng, length).into(),
        };
        let is_conversion = matches!(self, Tie::Narrowing | Tie::FromInteger | Tie::ToInteger);
        let near = magnitude.wrapping_add(if is_conversion { pick(rng, &[0, 0, 1, u128::MAX]) } else { 0 });
        match rng.random_bool(0.4) {
            false => near,
            true if ty.float => near | 1 << (bits - 1),
            true => near.wrapping_neg() & low_bits(bits),
        }
    }
}

/// An odd number of just `length` binary digits.
fn odd(rng: &mut SmallRng, length: u32) -> u64 {
    (rng.random::<u64>() | 1 << 63) >> (64 - length) | 1
}

pub fn pick<T: Copy>(rng: &mut SmallRng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}
