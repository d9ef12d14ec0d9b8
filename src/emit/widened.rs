//! Floats that a register holds as doubles. Moving one in or out changes no bit of a NaN, where a cast would quieten it.

use super::builder::{Builder, Operand};
use crate::effect::{Cast, Ty};

const SINGLE: Ty = Ty::float(32);
const DOUBLE: Ty = Ty::float(64);
/// How many more bits of fraction a double has.
const EXTRA_BITS: u128 = 29;

impl Builder {
    pub fn widen_float(&mut self, single: &Operand) -> Operand {
        let bits = self.low(single, Ty::int(32));
        // Copies of the sign come to lie in the exponent, which is then filled.
        let word = self.cast(Cast::SExt, &bits, Ty::I64);
        let shifted = self.plain("shl", &word, &Operand::constant(Ty::I64, EXTRA_BITS));
        let nan = self.plain("or", &shifted, &Operand::constant(Ty::I64, 0x7ff << 52));
        self.cast_unless_nan(Cast::FpExt, single, &nan, DOUBLE)
    }

    pub fn narrow_float(&mut self, double: &Operand) -> Operand {
        let word = self.low(double, Ty::I64);
        let [high, fraction] = [(32, 0xff80_0000), (EXTRA_BITS, 0x007f_ffff)].map(|(shift, mask)| {
            let shifted = self.plain("lshr", &word, &Operand::constant(Ty::I64, shift));
            self.plain("and", &shifted, &Operand::constant(Ty::I64, mask))
        });
        let nan = self.plain("or", &high, &fraction);
        self.cast_unless_nan(Cast::FpTrunc, double, &nan, SINGLE)
    }

    fn cast_unless_nan(&mut self, cast: Cast, value: &Operand, nan_bits: &Operand, ty: Ty) -> Operand {
        let is_nan = self.value(Ty::BOOL, format_args!("fcmp uno {value}, {}", value.name));
        let (nan, number) = (self.low(nan_bits, ty), self.cast(cast, value, ty));
        self.select(&is_nan, &nan, &number)
    }
}
