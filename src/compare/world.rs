//! The inputs of one trial. Each is drawn when it is first read, so it suits the type that it is read as.

use std::hash::BuildHasher;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::machine::{Access, Domain};
use crate::effect::{self, Op, Ty, from_float, low_bits};
use crate::headers::Prototype;
use crate::typed::{Local, Type};

/// The frame lies below the globals, in the middle of a *region*, which is named by the bits from this one up.
const REGION_BIT: u32 = 48;
const FRAME: u128 = 1 << 61 | 1 << (REGION_BIT - 1);
/// How far beyond 16 bytes it is aligned.
const FRAME_UNKNOWN: u128 = 0xffff0;
/// Enough turns for a loop that is vectorised and unrolled.
const LONGEST_COUNT: u128 = 80;
const ODD_FLOATS: [f64; 7] = [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e30, 1e-30];

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Zero,
    Small,
    Count,
    Negative,
    Character,
    Named,
    Repeated,
    Near,
    Extreme,
    Random,
}

const PLAIN_WAYS: [Way; 7] =
    [Way::Zero, Way::Small, Way::Count, Way::Negative, Way::Character, Way::Named, Way::Random];
/// These make pointers overlap, and sums overflow.
const HOSTILE_WAYS: [Way; 3] = [Way::Repeated, Way::Near, Way::Extreme];

pub struct World<'a> {
    rng: SmallRng,
    is_plain: bool,
    /// Each trial favours a few, since a loop goes on only while its inputs keep to one kind.
    ways: Vec<Way>,
    /// The constants of both functions.
    named: &'a [u128],
    drawn: Vec<u128>,
    parameters: Vec<u128>,
    frame: u128,
    /// The addresses in the frame that callees know.
    escaped: Vec<u128>,
    /// By epoch and address, in words. The bytes that have not been drawn yet are `None`.
    memory: FxHashMap<(usize, u64), [Option<u8>; 8]>,
    results: FxHashMap<(usize, usize), u128>,
    pub holes: Vec<u128>,
}

impl<'a> World<'a> {
    /// In a plain world, objects lie apart and numbers are ordinary.
    pub fn new(prototype: &Prototype, seed: u64, named: &'a [u128], is_plain: bool) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let all: Vec<Way> = PLAIN_WAYS.into_iter().chain(HOSTILE_WAYS.into_iter().filter(|_| !is_plain)).collect();
        let ways = all
            .into_iter()
            .flat_map(|way| vec![way; [0, 1, 1, 2, 8][rng.random_range(0..5)]])
            .chain([Way::Count])
            .collect();
        let mut world = World {
            rng,
            is_plain,
            ways,
            named,
            drawn: Vec::new(),
            parameters: Vec::new(),
            frame: FRAME | u128::from(seed << 4) & FRAME_UNKNOWN,
            escaped: Vec::new(),
            memory: FxHashMap::default(),
            results: FxHashMap::default(),
            holes: Vec::new(),
        };
        world.parameters = prototype.parameters.iter().map(|scalar| world.draw(Type::of(scalar))).collect();
        world
    }

    fn draw(&mut self, ty: Type) -> u128 {
        let lane = ty.held().lane();
        ty.held().build(|_| {
            let way = *self.ways.choose(&mut self.rng).expect("there is always one");
            let value = match way {
                _ if let Some(address) = self.escaped_address(lane) => address,
                Way::Small | Way::Count | Way::Negative | Way::Character | Way::Named if ty == Type::Pointer => {
                    self.fresh_pointer()
                }
                _ if lane.float => self.float(way, lane.lane_bits),
                _ => self.integer(way, lane.lane_bits),
            };
            self.drawn.push(value & lane.mask());
            value
        })
    }

    /// Now and then, a callee gives back a pointer into a local that it was given.
    fn escaped_address(&mut self, ty: Ty) -> Option<u128> {
        let address = *self.escaped.choose(&mut self.rng).filter(|_| ty == Ty::I64)?;
        match self.rng.random_range(0..8) {
            0 => Some(address),
            1 => Some(address + (self.rng.random_range(1..=16u128) << self.rng.random_range(0..4))),
            _ => None,
        }
    }

    fn fresh_pointer(&mut self) -> u128 {
        self.rng.random_range(1..1 << 24) << 32
    }

    fn integer(&mut self, way: Way, bits: u32) -> u128 {
        let rng = &mut self.rng;
        let (earlier, nudge) =
            (self.drawn.choose(rng).copied().unwrap_or(0), [0, 0, 1, u128::MAX][rng.random_range(0..4)]);
        match way {
            Way::Zero => 0,
            Way::Small => rng.random_range(1..5),
            Way::Count => rng.random_range(1..=LONGEST_COUNT),
            Way::Negative => rng.random_range(1..20u128).wrapping_neg(),
            Way::Character => rng.random_range(32..127),
            Way::Named => self.named.choose(rng).copied().unwrap_or(1).wrapping_add(nudge),
            Way::Repeated => earlier,
            Way::Near => {
                earlier.wrapping_add((rng.random_range(-4..LONGEST_COUNT as i128) << rng.random_range(0..4)) as u128)
            }
            Way::Extreme => (1u128 << ((bits >> rng.random_range(0..3)).max(1) - 1)).wrapping_add(nudge),
            Way::Random if self.is_plain && bits < 64 => rng.random_range(1..1000),
            Way::Random => rng.random::<u128>() & low_bits(bits),
        }
    }

    fn float(&mut self, way: Way, bits: u32) -> u128 {
        match way {
            Way::Zero | Way::Named | Way::Repeated => self.integer(way, bits),
            Way::Extreme => from_float(*ODD_FLOATS.choose(&mut self.rng).expect("there are some"), bits),
            Way::Random | Way::Near => from_float(self.rng.random_range(-100.0..100.0), bits),
            _ => from_float(self.integer(way, bits) as i128 as f64 / 2.0, bits),
        }
    }

    /// A byte as `writes` leave it.
    pub fn byte(&mut self, epoch: usize, writes: &[Access<u128>], address: u64) -> u8 {
        let written = writes.iter().rev().find_map(|write| {
            let offset = address.wrapping_sub(write.address as u64);
            (offset < write.bytes.into()).then(|| (write.value >> (8 * offset)) as u8)
        });
        written.unwrap_or_else(|| self.first_contents(epoch, Type::Number(Ty::int(8)), address) as u8)
    }

    /// What lay at `address` when `epoch` began.
    fn first_contents(&mut self, epoch: usize, ty: Type, address: u64) -> u128 {
        let (n_bytes, mut contents, mut drawn, mut n_done) = (ty.held().bits() as usize / 8, [0; 16], None, 0);
        while n_done < n_bytes {
            let start = address.wrapping_add(n_done as u64);
            let mut word = self.memory.get(&(epoch, start / 8)).copied().unwrap_or_default();
            for byte in word.iter_mut().skip(start as usize % 8).take(n_bytes - n_done) {
                contents[n_done] =
                    *byte.get_or_insert_with(|| drawn.get_or_insert_with(|| self.draw(ty).to_le_bytes())[n_done]);
                n_done += 1;
            }
            if drawn.is_some() {
                self.memory.insert((epoch, start / 8), word);
            }
        }
        u128::from_le_bytes(contents)
    }
}

/// Where trials have a global: far from small numbers, and from every other.
pub fn address_of(name: &str, offset: i64) -> u128 {
    (1 << 62 | FxBuildHasher.hash_one(name) >> 34 << 32).wrapping_add_signed(offset).into()
}

impl Domain for World<'_> {
    type Word = u128;

    fn constant(&self, _: Ty, bits: u128) -> u128 {
        bits
    }

    fn parameter(&self, index: usize, _: Ty) -> u128 {
        self.parameters[index]
    }

    fn hole(&self, index: usize, ty: Ty) -> u128 {
        self.holes.get(index).map_or(0, |bits| bits & ty.mask())
    }

    fn locate(&self, name: &str, offset: i64) -> u128 {
        let Some(Local { index, bytes, .. }) = Local::named(name) else { return address_of(name, offset) };
        // Each index and size has a place of its own, with room on both sides.
        let distance = ((index as u64) << 40 | (2 * Local::MAX_BYTES * bytes)).wrapping_add_signed(offset);
        (self.frame as u64).wrapping_add(distance).into()
    }

    fn hand_over(&mut self, &word: &u128) {
        if !self.is_plain && word >> REGION_BIT == self.frame >> REGION_BIT {
            self.escaped.push(word);
        }
    }

    fn apply(&mut self, op: Op, ty: Ty, source: Ty, args: &[u128]) -> u128 {
        effect::apply(op, ty, source, std::array::from_fn(|index| args.get(index).copied().unwrap_or(0)))
    }

    fn load(&mut self, epoch: usize, writes: &[Access<u128>], ty: Type, &address: &u128) -> u128 {
        let (address, n_bytes) = (address as u64, u64::from(ty.held().bits() / 8));
        let overlaps = |write: &Access<u128>| {
            let distance = address.wrapping_sub(write.address as u64);
            distance < write.bytes.into() || distance.wrapping_neg() < n_bytes
        };
        let first = self.first_contents(epoch, ty, address);
        let Some(latest) = writes.iter().rposition(overlaps) else { return first };
        let byte =
            |offset| u128::from(self.byte(epoch, &writes[..=latest], address.wrapping_add(offset))) << (8 * offset);
        (0..n_bytes).map(byte).sum()
    }

    fn result(&mut self, epoch: usize, field: usize, ty: Type) -> u128 {
        let result = self.results.get(&(epoch, field)).copied().unwrap_or_else(|| self.draw(ty));
        self.results.insert((epoch, field), result);
        result & ty.held().mask()
    }

    fn equals(&mut self, &word: &u128, _: Ty, case: u128) -> bool {
        word == case
    }
}
