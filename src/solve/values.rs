//! Explains one value, by several shallow solvers rather than one deep search.

use super::goal::Goal;
use super::idioms::Table;
use super::permute::permutation;
use super::pools::{Half, Pools};
use super::predicates::predicate;
use crate::effect::{Binary, Cast, Expr, Op, Ty, low_bits};

type Solver = fn(&Goal, &Pools) -> Option<Expr>;

/// In order of how natural their answers are.
const SOLVERS: [Solver; 16] = [
    copy,
    borrowed,
    named_lane,
    permutation,
    simple,
    offset,
    widened,
    conversion,
    special,
    special_conversion,
    one_lane,
    compound,
    choice,
    gathered,
    halves,
    alternating,
];

/// Tries each solver on all of `goals`, which are readings of the same output, before the next.
pub fn explain(goals: &[Goal], pools: &Pools) -> Option<(usize, Expr)> {
    explain_with(&SOLVERS, goals, pools)
}

/// Half of a wide register mostly comes from the same half of each input, which is far less to search.
pub fn explain_half(goals: &[Goal], pools: &Pools, half: Half) -> Option<(usize, Expr)> {
    let mut near = pools.clone();
    near.inputs.retain(|input| input.half.is_none_or(|other| other == half));
    if near.inputs.len() == pools.inputs.len() {
        return explain(goals, pools);
    }
    explain_with(&[copy, permutation], goals, pools)
        .or_else(|| explain(goals, &near))
        .or_else(|| explain_with(&[across_halves, conversion, halves], goals, pools))
}

fn explain_with(solvers: &[Solver], goals: &[Goal], pools: &Pools) -> Option<(usize, Expr)> {
    let conditions = goals.iter().enumerate().filter(|(_, goal)| goal.ty == Ty::BOOL);
    let values =
        solvers.iter().flat_map(|solver| goals.iter().enumerate().map(move |(index, goal)| (solver, index, goal)));
    let mut values = values.filter(|(_, _, goal)| goal.ty != Ty::BOOL);
    conditions
        .filter_map(|(index, goal)| Some((index, predicate(goal, pools)?)))
        .next()
        .or_else(|| values.find_map(|(solver, index, goal)| Some((index, solver(goal, pools)?))))
}

/// The types of `bits` bits, most likely first.
pub fn readings(bits: u32, floats_first: bool, pools: &Pools) -> Vec<Ty> {
    let scalars =
        if floats_first || bits == 80 { [Ty::float(bits), Ty::int(bits)] } else { [Ty::int(bits), Ty::float(bits)] };
    let lanes = [64, 32, 16, 8].map(Ty::int).into_iter().chain([64, 32, 16].map(Ty::float));
    let vectors =
        lanes.filter(|lane| lane.bits() < bits && bits.is_power_of_two()).map(|lane| lane.times(bits / lane.bits()));
    scalars
        .into_iter()
        .filter(|_| bits < 128)
        .chain(vectors)
        .filter(|&ty| ty.is_valid() && pools.may_hold(ty))
        .collect()
}

fn copy(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let constant = Expr::constant(goal.ty, goal.samples.first()?.1);
    let truth = || {
        let is_mask = |&(_, value): &(_, u128)| value == 0 || value == goal.ty.mask();
        let cast = if goal.samples.iter().all(|sample| sample.1 <= 1) { Cast::ZExt } else { Cast::SExt };
        let plausible =
            !goal.ty.float && !goal.ty.is_vector() && (cast == Cast::ZExt || goal.samples.iter().all(is_mask));
        plausible.then(|| predicate(&goal.part(Ty::BOOL, 0), pools))?.map(|condition| condition.cast(cast, goal.ty))
    };
    [constant].into_iter().chain(pools.get('v', goal.ty)).find(|expr| goal.is_met_by(expr)).or_else(truth)
}

fn borrowed(goal: &Goal, pools: &Pools) -> Option<Expr> {
    pools.borrowed(goal.ty).find(|value| goal.is_met_by(value))
}

/// A single that is held as a double.
fn widened(goal: &Goal, pools: &Pools) -> Option<Expr> {
    (goal.ty == Ty::float(64)).then(|| goal.search(Table::Widened, Ty::float(32), pools))?
}

/// A word in which each bit is a condition, or 0.
fn gathered(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let ty = Some(goal.ty).filter(|ty| !ty.float && !ty.is_vector())?;
    let used = goal.samples.iter().fold(0, |bits, sample| bits | sample.1);
    let bit = |position: u32| {
        let wanted = goal.part(Ty::BOOL, position);
        let condition = pools.conditions().find(|condition| wanted.is_met_by(condition))?;
        Some(condition.cast(Cast::ZExt, ty).binary(Binary::Shl, &Expr::constant(ty, position.into())))
    };
    let bits: Vec<Expr> =
        (0..ty.bits()).filter(|position| used >> position & 1 == 1).map(bit).collect::<Option<_>>()?;
    bits.into_iter().reduce(|word, bit| word.binary(Binary::Or, &bit))
}

/// An input plus a constant.
fn offset(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let &(run, wanted) = goal.samples.first().filter(|_| !goal.ty.float && !goal.ty.is_vector())?;
    pools.get('p', goal.ty).iter().find_map(|base| {
        let distance = Expr::constant(goal.ty, wanted.wrapping_sub(base.eval(run)?));
        Some(base.binary(Binary::Add, &distance)).filter(|sum| goal.is_met_by(sum))
    })
}

fn simple(goal: &Goal, pools: &Pools) -> Option<Expr> {
    goal.search(Table::Simple, goal.ty, pools)
}

fn compound(goal: &Goal, pools: &Pools) -> Option<Expr> {
    goal.search(Table::Compound, goal.ty, pools)
}

fn across_halves(goal: &Goal, pools: &Pools) -> Option<Expr> {
    goal.search(Table::AcrossHalves, goal.ty, pools)
}

fn special(goal: &Goal, pools: &Pools) -> Option<Expr> {
    goal.search(Table::Special, goal.ty, pools)
}

fn conversion(goal: &Goal, pools: &Pools) -> Option<Expr> {
    sources(goal.ty, pools)
        .filter(|&source| source != goal.ty)
        .find_map(|source| goal.search(Table::Conversions, source, pools))
}

fn special_conversion(goal: &Goal, pools: &Pools) -> Option<Expr> {
    sources(goal.ty, pools).find_map(|source| goal.search(Table::SpecialConversions, source, pools))
}

/// The types that a `result` may be converted from.
fn sources(result: Ty, pools: &Pools) -> impl Iterator<Item = Ty> {
    let all = Ty::all().filter(|&source| source.lane_bits > 1 && source.lane_bits < 128 && pools.may_hold(source));
    all.filter(move |source| source.lanes == result.lanes || source.lane() == result.lane() || !result.is_vector())
}

/// One of two simple values, picked by a condition.
fn choice(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let ty = Some(goal.ty).filter(|ty| !ty.is_vector())?;
    let mut arms = pools.get('z', ty);
    if !ty.float {
        let (zero, one) = (Expr::constant(ty, 0), Expr::constant(ty, 1));
        let changed = |arm: &Expr| [arm.binary(Binary::Add, &one), arm.inverted(), zero.binary(Binary::Sub, arm)];
        arms.extend(pools.get('p', ty).iter().flat_map(changed).chain([one.clone(), Expr::constant(ty, u128::MAX)]));
        arms.extend(pools.get('w', ty));
    }
    let matches: Vec<Vec<bool>> =
        arms.iter().map(|arm| goal.samples.iter().map(|&sample| goal.agrees(arm, sample)).collect()).collect();
    let mut pairs = (0..arms.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
    pairs.find_map(|(a, b)| {
        let both = || matches[a].iter().zip(&matches[b]).zip(&goal.samples);
        both().all(|((a, b), _)| *a || *b).then_some(())?;
        let decisive = both().filter(|((a, b), _)| a != b).map(|((&a, _), &(run, _))| (run, a.into()));
        Some(predicate(&Goal::new(Ty::BOOL, decisive), pools)?.select(&arms[a], &arms[b]))
    })
}

/// An input with the lane that the form names replaced.
fn named_lane(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let named = *pools.literals.first()?;
    one_lane(goal, pools).filter(|expr| matches!(expr.op, Op::Insert(lane) if u64::from(lane) == named))
}

/// An input with one lane replaced.
fn one_lane(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let ty = Some(goal.ty).filter(|ty| ty.is_vector() && !ty.float)?;
    pools.get('p', ty).iter().find_map(|base| {
        let changed_bits =
            goal.samples.iter().try_fold(0, |bits, &(run, value)| Some(bits | (base.eval(run)? ^ value)))?;
        let lane = changed_bits.trailing_zeros() / ty.lane_bits;
        (changed_bits != 0 && ty.get(changed_bits, lane) == low_bits(ty.lane_bits)).then_some(())?;
        (changed_bits.count_ones() == ty.lane_bits).then_some(())?;
        let value = scalar_part(&goal.part(ty.lane(), lane * ty.lane_bits), pools)?;
        Some(base.cast(Cast::Bitcast, ty.of(value.ty)).insert(lane, &value))
    })
}

fn scalar_part(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let scalars = readings(goal.ty.bits(), false, pools).into_iter().filter(|ty| !ty.is_vector());
    explain(&scalars.map(|ty| goal.with_type(ty)).collect::<Vec<_>>(), pools).map(|(_, expr)| expr)
}

/// Two halves that are explained apart.
fn halves(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let half =
        Some(goal.ty).filter(|ty| ty.is_vector() && [16, 64, 128].contains(&ty.bits()))?.times(goal.ty.lanes / 2);
    let solve = |lowest| {
        explain_with(
            &[copy, simple, conversion, special, special_conversion, compound],
            &[goal.part(half, lowest)],
            pools,
        )
    };
    let ((_, high), (_, low)) = (solve(half.bits())?, solve(0)?);
    Some(match half.is_vector() {
        true => low.shuffle(&high, 0..goal.ty.lanes),
        false => Expr::constant(goal.ty, 0).insert(0, &low).insert(1, &high),
    })
}

/// Floats with one operation in the even lanes and another in the odd.
fn alternating(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let ty = Some(goal.ty).filter(|ty| ty.is_vector() && ty.float)?;
    let solve = |parity| {
        let mut part = goal.clone();
        part.care = ty.build(|lane| if lane % 2 == parity { u128::MAX } else { 0 });
        simple(&part, pools).or_else(|| compound(&part, pools))
    };
    Some(solve(0)?.shuffle(&solve(1)?, (0..ty.lanes).map(|lane| lane + lane % 2 * ty.lanes)))
}
