//! Plants small faults in a function that was accepted, to see whether the comparison lets any through.

use anyhow::Result;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::compare::{compare, differ_somewhere};
use crate::effect::{Binary, Cast, Compare, FloatBinary, FloatCompare, Op};
use crate::emit::Candidate;
use crate::ir::Module;
use crate::lift::functions::Probes;
use crate::lift::functions::judge;
use crate::typed::{Exit, Kind, TypedFunction, Value};

const ATTEMPTS_PER_FAULT: usize = 20;

/// Plants up to `count`. Returns how many change behaviour, and how many of those are accepted.
pub fn plant(module: &Module, truth: Candidate, count: usize) -> Result<(usize, usize)> {
    let (mut rng, mut group) = (SmallRng::seed_from_u64(truth.function.nodes.len() as u64), vec![truth]);
    for _ in 0..ATTEMPTS_PER_FAULT * count {
        let faulty =
            with_fault(group[0].function.clone(), &mut rng).map(|function| Candidate { function, ..group[0].clone() });
        let is_new =
            |faulty: &Candidate| group.len() <= count && group.iter().all(|other| other.function != faulty.function);
        group.extend(faulty.filter(is_new).filter(Candidate::verifies));
    }
    let work = |_, pairs: &[Option<Probes>]| {
        let [Some(truth), faulty @ ..] = pairs else { return (0, 0) };
        let changed: Vec<&Probes> =
            faulty.iter().flatten().filter(|pair| differ_somewhere(&truth.candidate, &pair.candidate)).collect();
        (changed.len(), changed.iter().filter(|pair| compare(&pair.reference, &pair.candidate).is_accepted()).count())
    };
    Ok(if group.len() > 1 { judge::examine(module, &[group], work)?.remove(0).unwrap_or_default() } else { (0, 0) })
}

/// `None` if the place that was drawn can hold no fault of the kind that was drawn.
fn with_fault(mut function: TypedFunction, rng: &mut SmallRng) -> Option<TypedFunction> {
    let (node, block) = (rng.random_range(0..function.nodes.len().max(1)), rng.random_range(0..function.blocks.len()));
    match rng.random_range(0..8) {
        0..3 => function.nodes.get_mut(node).and_then(|node| sibling(&node.kind, rng).map(|kind| node.kind = kind))?,
        3..6 => {
            let all: Vec<Value> = function.values().cloned().collect();
            let at = rng.random_range(0..all.len().max(1));
            let ty = function.type_of(all.get(at)?);
            let alike: Vec<&Value> = all.iter().filter(|other| function.type_of(other) == ty).collect();
            *function.values_mut().nth(at)? = match all[at] {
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
