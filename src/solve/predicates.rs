//! Explains a flag or a condition.

use super::goal::Goal;
use super::idioms::Table;
use super::pools::{Kind, Pools};
use crate::effect::{Binary, Cast, Expr, Op, Ty};

pub fn predicate(goal: &Goal, pools: &Pools) -> Option<Expr> {
    // Where a word is only taken apart, nothing was compared.
    let is_unpacked = pools.results.is_empty() && pools.n_immediates == 0 && pools.get('p', Ty::I64).len() == 1;
    is_unpacked.then(|| one_bit(goal, pools)).flatten().or_else(|| direct(goal, pools)).or_else(|| guarded(goal, pools))
}

fn one_bit(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let bit = |word: &Expr, position| {
        word.binary(Binary::LShr, &Expr::constant(Ty::I64, position)).cast(Cast::Trunc, Ty::BOOL)
    };
    let words = pools.get('p', Ty::I64);
    words.iter().flat_map(|word| (0..64).map(|position| bit(word, position))).find(|bit| goal.is_met_by(bit))
}

fn direct(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let compared = || operand_types(pools).into_iter().find_map(|ty| goal.search(Table::Predicates, ty, pools));
    let vectors = [Ty::I64.times(2), Ty::int(32).times(4)];
    let any_lane = || vectors.into_iter().find_map(|ty| goal.search(Table::LaneTests, ty, pools));
    let borrowed = || pools.borrowed(Ty::BOOL).find(|value| goal.is_met_by(value));
    let special = || operand_types(pools).into_iter().find_map(|ty| goal.search(Table::SpecialPredicates, ty, pools));
    let of_steps = || [16, 32, 64, 128].into_iter().find_map(|bits| goal.search(Table::OfSteps, Ty::int(bits), pools));
    goal.search(Table::Conditions, Ty::BOOL, pools)
        .or_else(compared)
        .or_else(any_lane)
        .or_else(borrowed)
        .or_else(of_steps)
        .or_else(special)
}

/// The types at which the instruction might compare things.
fn operand_types(pools: &Pools) -> Vec<Ty> {
    let mut types: Vec<Ty> = pools.results.iter().map(|result| result.ty).filter(|ty| !ty.is_vector()).collect();
    for input in &pools.inputs {
        match (input.kind, input.whole.ty.bits()) {
            (Kind::Lanes, bits @ (16 | 80)) => types.push(Ty::float(bits)),
            (Kind::Lanes, _) | (_, 128) => types.extend([Ty::float(64), Ty::float(32)]),
            (Kind::Integer, 16) => types.extend([Ty::int(16), Ty::int(8)]),
            (_, 1) => {}
            (_, bits) => types.push(Ty::int(bits)),
        }
    }
    types.extend(pools.has_halves.then_some(Ty::float(16)));
    // Not every ISA has names for the low words of its registers.
    types.extend(types.contains(&Ty::I64).then_some(Ty::int(32)));
    (0..types.len()).filter(|&index| !types[..index].contains(&types[index])).map(|index| types[index]).collect()
}

/// A predicate where a guard holds, and elsewhere an old flag, a bit of an immediate, or false.
fn guarded(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let byte = Ty::int(8);
    let bits_of = |index| {
        (0..4).map(move |bit| Expr::leaf(Op::Immediate(index), byte).binary(Binary::LShr, &Expr::constant(byte, bit)))
    };
    let immediate_bits = (0..pools.n_immediates).flat_map(bits_of).map(|shifted| shifted.cast(Cast::Trunc, Ty::BOOL));
    let fallbacks = pools.get('f', Ty::BOOL).into_iter().chain(immediate_bits).chain([Expr::constant(Ty::BOOL, 0)]);

    let fallbacks: Vec<Expr> = fallbacks.collect();

    let counts = operand_types(pools).into_iter().flat_map(|ty| guards(Table::Guards, ty, pools)).collect();
    [counts, guards(Table::Conditions, Ty::BOOL, pools)].iter().find_map(|guards| {
        let mut splits = Vec::new();
        for fallback in &fallbacks {
            let unexplained: Vec<_> = goal.samples.iter().filter(|&&sample| !goal.agrees(fallback, sample)).collect();
            for guard in guards.iter().filter(|guard| unexplained.iter().all(|sample| guard.eval(sample.0) == Some(1)))
            {
                let guarded: Vec<_> =
                    goal.samples.iter().copied().filter(|sample| guard.eval(sample.0) == Some(1)).collect();
                if guarded.len() < goal.samples.len() {
                    splits.push((guarded, guard, fallback));
                }
            }
        }
        // The real guard leaves little to explain, and guards that are equal leave the same.
        splits.sort_by_key(|split| split.0.len());
        splits.dedup_by_key(|split| split.0.len());
        let explain = |(guarded, guard, fallback): (Vec<_>, &Expr, &Expr)| {
            Some(guard.select(&direct(&Goal::new(Ty::BOOL, guarded), pools)?, fallback))
        };
        splits.into_iter().take(3).find_map(explain)
    })
}

/// Every filling of the idioms in `table`.
fn guards(table: Table, ty: Ty, pools: &Pools) -> Vec<Expr> {
    let mut guards = Vec::new();
    for idiom in table.idioms(Ty::BOOL, ty).iter() {
        let mut fillings: Vec<Vec<Expr>> = vec![Vec::new()];
        for pool in idiom.holes.iter().map(|&(pool, ty)| pools.get(pool, ty)) {
            let extend = |chosen: &Vec<Expr>| {
                pool.iter().map(|next| [chosen.as_slice(), std::slice::from_ref(next)].concat()).collect::<Vec<_>>()
            };
            fillings = fillings.iter().flat_map(extend).collect();
        }
        guards.extend(fillings.iter().map(|holes| idiom.body.fill(&holes.iter().collect::<Vec<_>>())));
    }
    guards
}
