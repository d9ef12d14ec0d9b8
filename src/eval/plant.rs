//! Plants a fault in an effect, to see whether the sketch finds it.

use rand::Rng;
use rand::seq::IndexedRandom;

use crate::effect::{Effect, Fillings, Op, Site, low_bits};
use crate::isa::Isa;
use crate::read::Decoded;
use crate::solve::sketch::{choices, operands};

/// `effect` with one constant, lane number or operand changed at random.
pub fn plant(rng: &mut impl Rng, isa: &Isa, instruction: &Decoded, effect: &Effect) -> Option<Effect> {
    let (site, _) = effect.sites().choose(rng)?.clone();
    let own = effect.at(&site)?;
    let fault = match own.op {
        Op::Const(value) if !matches!(site, Site::Lane(..)) => {
            let near = [value.wrapping_add(1), value.wrapping_sub(1), value << 1, value >> 1, rng.random_range(0..256)];
            Op::Const(near.choose(rng)? & low_bits(own.ty.lane_bits))
        }
        _ => *choices(effect, &site, &operands(isa, instruction)).choose(rng)?,
    };
    (fault != own.op).then(|| effect.refilled(&Fillings::from_iter([(site, fault)])))
}
