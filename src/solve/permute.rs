//! Explains a vector as a rearrangement of its inputs' lanes.

use super::goal::Goal;
use super::pools::{Input, Kind, Pools};
use crate::effect::{Cast, Expr, Ty};

pub fn permutation(goal: &Goal, pools: &Pools) -> Option<Expr> {
    let ty = Some(goal.ty).filter(|ty| ty.is_vector() && !ty.float)?;
    let vectors =
        pools.inputs.iter().filter(|input| input.kind != Kind::Integer && input.whole.ty.bits().is_power_of_two());
    // Half a vector from memory may be spread over a whole one.
    let whole = |input: &Input| match input.whole.ty.bits() {
        bits if bits >= ty.bits() => Some(input.whole.clone()),
        bits => (input.kind == Kind::Memory && 2 * bits == ty.bits())
            .then(|| input.whole.cast(Cast::ZExt, Ty::int(ty.bits()))),
    };
    let (wholes, zero): (Vec<Expr>, _) = (vectors.filter_map(whole).collect(), Expr::constant(Ty::int(128), 0));
    let sources: Vec<&Expr> = wholes.iter().chain([&zero]).collect();
    let picks: Vec<(usize, u32)> = (0..ty.lanes).map(|lane| origin(goal, &sources, lane)).collect::<Option<_>>()?;

    let mut used: Vec<usize> = picks.iter().map(|pick| pick.0).collect();
    used.sort_unstable();
    used.dedup();
    let source_ty = if picks.iter().all(|pick| pick.1 < ty.lanes) { ty } else { ty.times(128 / ty.lane_bits) };
    if (used.len() > 2 && source_ty != ty) || used.iter().any(|&source| sources[source].ty.bits() < source_ty.bits()) {
        return None;
    }
    let view = |source: usize| {
        if sources[source] == &zero { Expr::constant(source_ty, 0) } else { sources[source].low(source_ty) }
    };
    let (first, second) = (used[0], used[1.min(used.len() - 1)]);
    let lanes = picks.iter().map(|&(source, lane)| if source == first { lane } else { source_ty.lanes + lane });
    let mut result = view(first).shuffle(&view(second), lanes);
    for &further in used.iter().skip(2) {
        let lanes =
            picks.iter().zip(0..).map(|(&(source, lane), kept)| if source == further { ty.lanes + lane } else { kept });
        result = result.shuffle(&view(further), lanes);
    }
    Some(result).filter(|result| goal.is_met_by(result))
}

/// The source, and the lane of it, that `lane` of the goal always equals.
fn origin(goal: &Goal, sources: &[&Expr], lane: u32) -> Option<(usize, u32)> {
    let ty = goal.ty;
    let lanes_of =
        |(index, source): (usize, &&Expr)| (0..source.ty.bits() / ty.lane_bits).map(move |from| (index, from));
    sources.iter().enumerate().flat_map(lanes_of).find(|&(index, from)| {
        let is_copied = |&(run, value): &(_, u128)| {
            sources[index].eval(run).is_some_and(|all| ty.get(all, from) == ty.get(value, lane))
        };
        goal.samples.iter().take(200).all(is_copied)
    })
}
