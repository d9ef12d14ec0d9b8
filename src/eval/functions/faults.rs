//! Plants small faults in a function that was accepted, to see whether the comparison lets any through.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::compare::differ_somewhere;
use crate::effect::{Binary, Cast, Compare, FloatBinary, FloatCompare, Op};
use crate::eval::Share;
use crate::lift::functions::Draft;
use crate::lift::functions::judge::{self, Candidate};
use crate::typed::{Exit, Kind, TypedFunction, Value};

const ATTEMPTS_PER_FAULT: usize = 20;

/// Of the planted faults that change behaviour, those that were caught.
#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Caught {
    pub in_loops: Share,
    pub elsewhere: Share,
}

/// Plants up to `count`, one at a time. If `truth` has loops, they are planted there.
pub fn plant(draft: &Draft, truth: &TypedFunction, count: usize) -> Caught {
    let (mut rng, depths) = (SmallRng::seed_from_u64(truth.nodes.len() as u64), truth.loop_depths());
    let blocks: Vec<usize> = (0..depths.len()).filter(|&block| depths[block] > 0 || !truth.has_loop()).collect();
    let mut planted: Vec<TypedFunction> = Vec::new();
    let attempts =
        (0..ATTEMPTS_PER_FAULT * count).filter_map(|_| with_fault(truth.clone(), *blocks.choose(&mut rng)?, &mut rng));
    let fresh = attempts.filter(|faulty| planted.len() == crate::effect::numbered(&mut planted, faulty.clone()));
    let changed = fresh
        .filter_map(|faulty| Candidate::new(draft, &faulty))
        .filter(|faulty| differ_somewhere(truth, &faulty.function));
    let caught = changed.take(count).map(|faulty| judge::prove(draft, vec![faulty]).is_err()).collect();
    if truth.has_loop() {
        Caught { in_loops: caught, ..Caught::default() }
    } else {
        Caught { elsewhere: caught, ..Caught::default() }
    }
}

/// `None` if the place that was drawn can hold no fault of the kind that was drawn.
fn with_fault(mut function: TypedFunction, block: usize, rng: &mut SmallRng) -> Option<TypedFunction> {
    let node = function.blocks[block].nodes.choose(rng).copied();
    match rng.random_range(0..8) {
        0..3 => function.nodes[node?].kind = sibling(&function.nodes[node?].kind, rng)?,
        3..6 => {
            let at = rng.random_range(0..function.nodes[node?].args.len().max(1));
            let old = function.nodes[node?].args.get(at)?;
            let alike: Vec<&Value> =
                function.values().filter(|other| function.type_of(other) == function.type_of(old)).collect();
            function.nodes[node?].args[at] = match *old {
                Value::Constant(ty, bits) => {
                    Value::Constant(ty, bits.wrapping_add(*[1, u128::MAX, 8, 1 << 31].choose(rng)?) & ty.held().mask())
                }
                Value::Address(ref name, offset) => Value::Address(name.clone(), offset + 4),
                _ => (*alike.choose(rng)?).clone(),
            };
        }
        6 => {
            let is_statement = |index: &usize| function.nodes[*index].ty.is_none();
            let dropped =
                *function.blocks[block].nodes.iter().copied().filter(is_statement).collect::<Vec<_>>().choose(rng)?;
            function.blocks[block].nodes.retain(|&index| index != dropped);
        }
        _ => {
            let Exit::Switch(_, cases, otherwise) = &mut function.blocks[block].exit else { return None };
            std::mem::swap(&mut cases.first_mut()?.1, otherwise);
        }
    }
    Some(function)
}

fn sibling(kind: &Kind, rng: &mut SmallRng) -> Option<Kind> {
    Some(Kind::Op(match *kind {
        Kind::Element(size) => return Some(Kind::Element(if size == 8 { 4 } else { 8 })),
        Kind::Op(Op::Binary(_)) => Op::Binary(*Binary::ALL.choose(rng)?),
        Kind::Op(Op::Compare(_)) => Op::Compare(*Compare::ALL.choose(rng)?),
        Kind::Op(Op::FloatBinary(_)) => Op::FloatBinary(*FloatBinary::ALL.choose(rng)?),
        Kind::Op(Op::FloatCompare(_)) => Op::FloatCompare(*FloatCompare::ALL.choose(rng)?),
        Kind::Op(Op::Cast(Cast::ZExt)) => Op::Cast(Cast::SExt),
        Kind::Op(Op::Cast(Cast::SExt)) => Op::Cast(Cast::ZExt),
        _ => return None,
    }))
}
