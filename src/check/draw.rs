//! Draws the values that tell near misses apart. Uniform bits almost never make two operands equal,
//! overflow a sum or round a tie, so each state is built around a theme that its values share.

use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use super::state::{CODE, CODE_END};
use super::ties::{N_ROLES, Tie, pick};
use crate::effect::{Cast, MOST_ARGUMENTS, Op, Ty, apply, from_float, low_bits, signed};
use crate::isa::{Class, Isa};
use crate::read::{Decoded, Role};

pub struct Theme<'a> {
    lane: Ty,
    /// The value that related operands are near.
    anchor: u128,
    plot: Plot,
    instruction: &'a Decoded,
    has_only_singles: bool,
    /// Whether it is of the unit whose registers hold floats of 80 bits.
    is_extended: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Plot {
    Mixed,
    /// Nearly every lane is the anchor, so that whole vectors are equal, or differ in one place.
    Alike,
    Tie(Tie),
    /// Vectors hold small indices of either sign.
    Indices,
}

const HALF: Ty = Ty::float(16);
const EXTENDED: Ty = Ty::float(80);

pub fn names_floats(isa: &Isa, instruction: &Decoded) -> bool {
    instruction.registers.iter().any(|&slot| isa.register(slot).class == Class::Float)
        || isa.description.floats.is_extended(&instruction.text)
}

/// Floating-point modes that the unit of `instruction` can be put in.
pub fn modes(rng: &mut SmallRng, isa: &Isa, instruction: &Decoded) -> u32 {
    let fields = isa.fields(isa.description.floats.is_extended(&instruction.text));
    let mut chosen: Vec<(u32, u32)> = Vec::new();
    for (_, field) in fields.filter(|(_, field)| field.cell.holds_modes()) {
        // One bit may stand for two modes.
        let earlier =
            chosen.iter().find(|(position, _)| *position == field.position).map(|&(_, bits)| usize::from(bits != 0));
        let index = earlier.unwrap_or_else(|| rng.random_range(0..field.meanings.len()));
        chosen.push((field.position, field.meanings[index]));
    }
    if rng.random_ratio(1, 4) { 0 } else { chosen.iter().map(|(_, bits)| bits).sum() }
}

impl<'a> Theme<'a> {
    pub fn new(rng: &mut SmallRng, isa: &Isa, instruction: &'a Decoded, uses_memory: bool) -> Self {
        let has_floats = names_floats(isa, instruction);
        // A conversion may take its float from memory, and name only integer registers.
        let may_be_float = has_floats || (uses_memory && rng.random_ratio(1, 4));
        let singles_only = isa.description.probe.singles_only.as_ref();
        let has_only_singles = singles_only.is_some_and(|pattern| pattern.is_match(&instruction.text));
        let (floats, text) = (&isa.description.floats, &instruction.text);
        let is_extended = floats.is_extended(text);
        let with = |lane, plot| Theme { lane, anchor: 0, plot, instruction, has_only_singles, is_extended };
        if instruction.role == Role::Gather {
            return with(Ty::int(pick(rng, &[32, 64])), Plot::Indices);
        }
        let own_format = if is_extended { Some(EXTENDED) } else { floats.has_halves(text).then_some(HALF) };
        let own_format = own_format.filter(|_| rng.random_bool(if is_extended && !uses_memory { 0.8 } else { 0.4 }));
        if may_be_float && own_format.is_none() && rng.random_ratio(1, 3) {
            let (tie, lane) = Tie::draw(rng);
            if !has_only_singles || lane == Ty::float(32) {
                return with(lane, Plot::Tie(tie));
            }
        }
        let lane = match instruction.widths.choose(rng) {
            _ if let Some(format) = own_format => format,
            _ if has_only_singles => Ty::float(32),
            _ if may_be_float && rng.random_bool(0.5) => Ty::float(pick(rng, &[32, 64])),
            Some(&bits) if (8..=64).contains(&bits) && rng.random_bool(0.5) => Ty::int(bits),
            _ => Ty::int(pick(rng, &[8, 16, 32, 64])),
        };
        // An exchange of a pair succeeds only if both halves are equal.
        let is_alike =
            (has_floats && rng.random_ratio(1, 12)) || (instruction.role == Role::Atomic && rng.random_ratio(1, 4));
        let mut theme = with(lane, if is_alike { Plot::Alike } else { Plot::Mixed });
        theme.anchor = match instruction.immediates.choose(rng) {
            Some(&immediate) if !lane.float && rng.random_bool(0.4) => immediate.into(),
            _ => theme.unrelated(rng),
        };
        theme
    }

    pub fn registers(&self, rng: &mut SmallRng, isa: &Isa) -> Vec<u128> {
        let words_only =
            isa.description.probe.words_only.as_ref().is_some_and(|pattern| pattern.is_match(&self.instruction.text));
        let named = self.instruction.whole_slots();
        let first_role = rng.random_range(0..N_ROLES);
        let role = |slot| first_role + self.instruction.registers.iter().rposition(|&named| named == slot).unwrap_or(0);
        let value = |(register, slot): (&crate::isa::Register, u8)| match register.class {
            Class::Flag | Class::Condition => rng.random::<bool>().into(),
            Class::Float if self.is_extended && register.bits == EXTENDED.bits() => {
                self.extended(rng, first_role + usize::from(slot))
            }
            Class::Float if !named.contains(slot) => rng.random::<u128>() & low_bits(register.bits),
            Class::Float if self.has_only_singles => {
                let single = f32::from_bits(self.lane_value(rng, role(slot)) as u32);
                (rng.random::<u128>() << 64 | u128::from(f64::from(single).to_bits())) & low_bits(register.bits)
            }
            _ if words_only => signed(self.value(rng, 32, role(slot)), 32) as u128 & low_bits(register.bits),
            _ if register.bits == EXTENDED.bits() => {
                (rng.random::<u128>() << 64 | self.value(rng, 64, role(slot))) & EXTENDED.mask()
            }
            _ => self.value(rng, register.bits, role(slot)),
        };
        isa.registers.iter().zip(0..).map(value).collect()
    }

    /// Sixteen bytes.
    pub fn memory(&self, rng: &mut SmallRng) -> u128 {
        let [low, high] = [(); 2].map(|()| rng.random_range(0..N_ROLES));
        match self.lane {
            EXTENDED => self.lane_value(rng, low) & EXTENDED.mask() | rng.random::<u128>() << EXTENDED.bits(),
            _ => self.value(rng, 64, low) | self.value(rng, 64, high) << 64,
        }
    }

    /// A value on the theme, as a float of 80 bits. Its further digits are now and then not all zero.
    fn extended(&self, rng: &mut SmallRng, role: usize) -> u128 {
        let (value, cast) =
            (self.lane_value(rng, role) & self.lane.mask(), if self.lane.float { Cast::FpExt } else { Cast::SiToFp });
        let exact = if self.lane == EXTENDED {
            value
        } else {
            apply(Op::Cast(cast), EXTENDED, self.lane, [value; MOST_ARGUMENTS])
        };
        exact ^ pick(rng, &[0, 0, 0, 0, 0, 0, 1, 1 << 10])
    }

    /// A register's worth: lanes on the theme, or one lane with a likely extension.
    fn value(&self, rng: &mut SmallRng, bits: u32, role: usize) -> u128 {
        if self.lane.bits() > bits {
            return integer(rng, bits) & low_bits(bits);
        }
        let lane_bits = self.lane.lane_bits;
        let low = self.lane_value(rng, role) & low_bits(lane_bits);
        let value = match rng.random_range(0..if bits > 64 { 16 } else { 4 }) {
            // A tie takes all its operands, and a single may count only if it is boxed.
            _ if matches!(self.plot, Plot::Tie(_)) && self.lane.float && bits == 64 => low | !low_bits(lane_bits),
            0 if self.plot != Plot::Alike => low,
            1 | 2 if self.lane.float => low | !low_bits(lane_bits),
            1 if self.plot != Plot::Alike => signed(low, lane_bits) as u128,
            _ => {
                self.lane.times(bits / lane_bits).build(|lane| if lane == 0 { low } else { self.lane_value(rng, role) })
            }
        };
        value & low_bits(bits)
    }

    fn lane_value(&self, rng: &mut SmallRng, role: usize) -> u128 {
        match self.plot {
            Plot::Tie(tie) => return tie.operand(rng, self.lane, role),
            Plot::Indices => return rng.random_range(-100..100i128) as u128,
            Plot::Mixed | Plot::Alike => {}
        }
        let shift = self.instruction.immediates.last().map_or(1, |count| count % 64);
        let value = match rng.random_range(0..20) {
            _ if self.plot == Plot::Alike && rng.random_ratio(15, 16) => self.anchor,
            0..4 => self.anchor,
            4 => self.anchor.wrapping_add(pick(rng, &[1, u128::MAX])),
            5 if self.lane.float => self.anchor ^ 1 << (self.lane.lane_bits - 1),
            5 => pick(rng, &[!self.anchor, self.anchor.wrapping_neg()]),
            6 if !self.lane.float => pick(rng, &[self.anchor << shift, self.anchor.wrapping_neg() << shift]),
            // Its sum with the anchor, or its difference from it, just overflows or just does not.
            7 if !self.lane.float => {
                pick(rng, &[self.anchor, !self.anchor, self.anchor.wrapping_neg()]) ^ 1 << (self.lane.lane_bits - 1)
            }
            _ => self.unrelated(rng),
        };
        // Widening would quieten a signalling NaN, and so it is no single in that sense.
        if self.has_only_singles { self.lane.canonical_nans(value) } else { value }
    }

    fn unrelated(&self, rng: &mut SmallRng) -> u128 {
        if self.lane.float { float(rng, self.lane) } else { integer(rng, self.lane.lane_bits) }
    }
}

/// Program counters: the first in a page, the last in one, and one anywhere. Nothing is mapped beyond the
/// first two, so a read of the code around the instruction faults at one of them.
pub fn places(rng: &mut SmallRng, isa: &Isa, instruction: &Decoded) -> [u64; 3] {
    let [first, last] = code_edges(instruction);
    [first, last, rng.random_range(first..last) & !(isa.description.probe.alignment - 1)]
}

/// The first and the last place at which `instruction` can stand.
pub fn code_edges(instruction: &Decoded) -> [u64; 2] {
    [CODE, CODE_END - instruction.bytes.len() as u64]
}

pub fn integer(rng: &mut SmallRng, bits: u32) -> u128 {
    let (sign, power) = (1u128 << (bits - 1), 1u128 << rng.random_range(0..bits));
    let short = rng.random::<u128>() & (power - 1);
    match rng.random_range(0..15) {
        0 | 1 => pick(rng, &[0, 0, 1, u128::MAX]),
        2 | 3 => pick(rng, &[sign, sign, sign - 1, sign + 1, u128::MAX]),
        4 | 5 => rng.random_range(-8..70i128) as u128,
        6 => pick(rng, &[power, power - 1, power + 1, power.wrapping_neg(), !power]),
        7 | 8 => pick(rng, &[short, !short]),
        // At some distance from a signed limit, where the size of an addend decides whether it overflows.
        9..12 => sign ^ pick(rng, &[short, !short]),
        _ => rng.random(),
    }
}

fn float(rng: &mut SmallRng, ty: Ty) -> u128 {
    let bits = ty.lane_bits;
    let infinity = from_float(f64::INFINITY, bits);
    let magnitude = match rng.random_range(0..14) {
        0 => 0,
        // Signalling NaN, the least denormal, and the greatest finite value among them.
        1 | 2 => pick(rng, &[infinity, ty.nan(), ty.nan() + 5, infinity + 1, 1, infinity - 1]),
        3 | 4 => from_float(f64::from(rng.random_range(0..24)) / 4.0, bits),
        5 | 6 => {
            from_float(2f64.powi(pick(rng, &[0, 15, 23, 31, 31, 32, 52, 63, 64])), bits) + rng.random_range(0..3) - 1
        }
        7..11 => from_float(rng.random::<f64>() * 2f64.powi(rng.random_range(-4..40)), bits),
        // Where a product or a quotient is about to be tiny, or a narrower float is.
        11 => from_float(
            (rng.random::<f64>() + 1.0) * 2f64.powi(pick(rng, &[-1023, -1022, -512, -127, -126, -64, -15, -14, -24])),
            bits,
        ),
        // Halfway between two halves, or anywhere near those.
        12 => from_float(f64::from(rng.random_range(2048..4096)) * 2f64.powi(rng.random_range(-36..6)), bits),
        // A float of 80 bits is invalid without its leading digit.
        _ => rng.random::<u128>() & low_bits(bits - 1) | u128::from(ty == EXTENDED && rng.random_ratio(7, 8)) << 63,
    };
    // No double fills a float of 80 bits.
    let magnitude = if ty == EXTENDED && magnitude > 1 && magnitude < infinity && rng.random_ratio(1, 3) {
        magnitude ^ rng.random_range(0..2048)
    } else {
        magnitude
    };
    magnitude & low_bits(bits - 1) | u128::from(rng.random_bool(0.4)) << (bits - 1)
}
