//! The types of the effect language: LLVM's integers, floats and vectors, up to 128 bits.

use std::fmt;

/// A scalar is a vector of one lane. A value is held in a `u128`, lane 0 lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Ty {
    pub lanes: u32,
    pub lane_bits: u32,
    pub float: bool,
}

impl Ty {
    pub const BOOL: Ty = Ty::int(1);
    pub const I64: Ty = Ty::int(64);

    pub const fn int(bits: u32) -> Ty {
        Ty { lanes: 1, lane_bits: bits, float: false }
    }

    pub const fn float(bits: u32) -> Ty {
        Ty { lanes: 1, lane_bits: bits, float: true }
    }

    /// The commonest come first.
    pub fn all() -> impl Iterator<Item = Ty> {
        let scalars = [1, 8, 16, 32, 64, 128]
            .map(Ty::int)
            .into_iter()
            .chain([32, 64, 16, 80].map(Ty::float))
            .chain([Ty::int(80)]);
        scalars.flat_map(|lane| [1, 2, 4, 8, 16].map(|lanes| lane.times(lanes))).filter(|ty| ty.is_valid())
    }

    pub fn is_valid(self) -> bool {
        let lane_exists = matches!((self.float, self.lane_bits), (_, 16 | 32 | 64 | 80) | (false, 1 | 8 | 128));
        lane_exists && matches!(self.lanes, 1 | 2 | 4 | 8 | 16) && self.bits() <= 128
    }

    pub fn bits(self) -> u32 {
        self.lanes * self.lane_bits
    }

    /// Whether it is made of floats that only some targets have.
    pub fn is_soft(self) -> bool {
        self.float && matches!(self.lane_bits, 16 | 80)
    }

    /// How many bits a float's lane has below its exponent.
    pub fn fraction_bits(self) -> u32 {
        match self.lane_bits {
            16 => 10,
            32 => 23,
            80 => 64,
            _ => 52,
        }
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    pub fn lane(self) -> Ty {
        self.times(1)
    }

    /// The type with this one's lane, `lanes` times.
    pub fn times(self, lanes: u32) -> Ty {
        Ty { lanes, ..self }
    }

    /// The type with as many lanes as this one, each a `lane`.
    pub fn of(self, lane: Ty) -> Ty {
        lane.times(self.lanes)
    }

    pub fn as_int(self) -> Ty {
        Ty { float: false, ..self }
    }

    pub fn mask(self) -> u128 {
        low_bits(self.bits())
    }

    pub fn get(self, value: u128, lane: u32) -> u128 {
        value >> (lane * self.lane_bits) & low_bits(self.lane_bits)
    }

    /// Packs one value for each lane, cutting each to the lane's width.
    #[inline]
    pub fn build(self, mut lane_value: impl FnMut(u32) -> u128) -> u128 {
        let mask = low_bits(self.lane_bits);
        (0..self.lanes).fold(0, |value, lane| value | (lane_value(lane) & mask) << (lane * self.lane_bits))
    }

    /// The lane value of the usual quiet NaN.
    pub fn nan(self) -> u128 {
        match self.lane_bits {
            16 => 0x7e00,
            32 => 0x7fc0_0000,
            80 => 0x7fff_c000 << 48,
            _ => 0x7ff8 << 48,
        }
    }

    pub fn infinity(self) -> u128 {
        self.nan() & (self.nan() - 1)
    }

    /// Replaces each NaN lane with the usual one.
    pub fn canonical_nans(self, value: u128) -> u128 {
        self.build(|lane| match self.get(value, lane) {
            bits if bits & low_bits(self.lane_bits - 1) > self.infinity() => self.nan(),
            bits => bits,
        })
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_vector() {
            write!(f, "v{}", self.lanes)?;
        }
        write!(f, "{}{}", if self.float { 'f' } else { 'i' }, self.lane_bits)
    }
}

pub fn low_bits(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

/// Reads the low `bits` of `value` as a signed number.
pub fn signed(value: u128, bits: u32) -> i128 {
    ((value << (128 - bits)) as i128) >> (128 - bits)
}
