//! Finds where a jump leads whose target is worked out from a label and a small index, with no table.

use super::bounds::Bounds;
use super::graph::Graph;
use super::numbering::Numbering;
use super::slice::{Slice, steps_to};
use crate::effect::{Binary, Expr, Op};
use crate::program::Place;

const MOST_TARGETS: u128 = 256;

/// There are none if the index has no bound. They are only labels to try: the jump still goes by its target.
pub fn targets(numbers: &Numbering, graph: &Graph, jump: Place) -> Vec<Place> {
    let visit = &graph.visits[&jump];
    let Some(target) = visit.operation.computed_target() else { return Vec::new() };
    let mut slice = Slice::of(numbers.settle(visit, target));
    let found = steps_to(graph, jump).flat_map(|step| enumerations(numbers, slice.step_back(numbers, step)));
    found.min_by_key(Vec::len).unwrap_or_default()
}

/// The targets, for each part of the address that is bounded and that the rest is a function of.
fn enumerations(numbers: &Numbering, slice: &Slice) -> Vec<Vec<Place>> {
    let is_code = |&place: &Place| numbers.program.may_run(place);
    let is_label = |part: &Expr| matches!(part.op, Op::Const(number) if numbers.place(number as u64).is_some_and(|place| is_code(&place)));
    let Some(address) = slice.address.as_ref().filter(|address| address.any(&is_label)) else { return Vec::new() };
    let (bounds, mut found) = (Bounds::given(&slice.conditions), Vec::new());
    address.visit(&mut |index| {
        if bounds.most(index) < MOST_TARGETS {
            let values = (0..=bounds.most(index)).filter(|value| value & !mask_of(index) == 0);
            let target = |value| numbers.evaluate(address, &|part| part == index, value).filter(is_code);
            found.extend(values.map(target).collect::<Option<Vec<Place>>>());
        }
    });
    found
}

/// The bits that `index` can have.
fn mask_of(index: &Expr) -> u128 {
    let masks = index.args.iter().filter(|_| index.op == Op::Binary(Binary::And));
    masks.filter_map(|mask| mask.eval(&[] as &[u128])).fold(u128::MAX, |all, mask| all & mask)
}
