//! Proves how large an unsigned value can be, from its shape and from the branches that lead to it.

use rustc_hash::FxHashMap;

use super::slice::narrowed;
use crate::effect::{Binary, Cast, Compare, Expr, Op, Ty};

/// The greatest values of some expressions.
pub struct Bounds(FxHashMap<Expr, u128>);

impl Bounds {
    /// Each of `conditions` is known to have the truth beside it.
    pub fn given(conditions: &[(Expr, bool)]) -> Bounds {
        let mut bounds = Bounds(FxHashMap::default());
        for (condition, holds) in conditions {
            condition.visit(&mut |part| {
                let Some((value, limit)) = compared(part) else { return };
                let is_bound = |&most: &u128| truth_above(condition, value, most) == Some(!holds);
                if let Some(most) = [limit.saturating_sub(1), limit].into_iter().find(is_bound) {
                    bounds.add(value, most);
                }
            });
        }
        bounds
    }

    /// The low part of a value is no greater than the whole.
    fn add(&mut self, value: &Expr, most: u128) {
        for bits in [8, 16, 32, 64].into_iter().filter(|&bits| bits <= value.ty.bits()) {
            let known = self.0.entry(narrowed(value, Ty::int(bits))).or_insert(most);
            *known = most.min(*known);
        }
    }

    pub fn most(&self, expr: &Expr) -> u128 {
        let (all, most) = (expr.ty.mask(), |index: usize| self.most(&expr.args[index]));
        let count = || constant(&expr.args[1]).and_then(|count| u32::try_from(count).ok());
        let by_shape = match expr.op {
            _ if expr.ty != Ty::int(expr.ty.bits()) => None,
            _ if let Some(value) = constant(expr) => Some(value),
            Op::Cast(Cast::ZExt | Cast::Trunc) => Some(most(0)),
            Op::Cast(Cast::SExt) => Some(most(0)).filter(|&most| most <= expr.args[0].ty.mask() >> 1),
            Op::Binary(Binary::And | Binary::UMin) => Some(most(0).min(most(1))),
            Op::Binary(Binary::Add) => most(0).checked_add(most(1)),
            Op::Binary(Binary::Mul) => most(0).checked_mul(most(1)),
            Op::Binary(Binary::Shl) => count().and_then(|count| most(0).checked_mul(1u128.checked_shl(count)?)),
            Op::Binary(Binary::LShr) => count().and_then(|count| most(0).checked_shr(count)),
            _ => None,
        };
        // A sum that may wrap could be anything.
        by_shape.unwrap_or(all).min(self.0.get(expr).copied().unwrap_or(all)).min(all)
    }
}

fn constant(expr: &Expr) -> Option<u128> {
    expr.eval(&[] as &[u128])
}

/// The two sides of an unsigned ordering, if just one is a constant.
fn compared(expr: &Expr) -> Option<(&Expr, u128)> {
    let (Op::Compare(Compare::Ult | Compare::Ule | Compare::Ugt | Compare::Uge), [a, b]) = (expr.op, &expr.args[..])
    else {
        return None;
    };
    match (constant(a), constant(b)) {
        _ if a.ty.is_vector() => None,
        (None, Some(limit)) => Some((a, limit)),
        (Some(limit), None) => Some((b, limit)),
        _ => None,
    }
}

/// What `condition` is wherever `value` is greater than `most`, if that settles it.
fn truth_above(condition: &Expr, value: &Expr, most: u128) -> Option<bool> {
    let truth = |index: usize| truth_above(&condition.args[index], value, most);
    let either = |settling: bool| match (truth(0), truth(1)) {
        (Some(a), Some(b)) if a != settling && b != settling => Some(!settling),
        (a, b) => [a, b].contains(&Some(settling)).then_some(settling),
    };
    let at = |number: u128| {
        let number = Expr::constant(value.ty, number);
        constant(&crate::ir::replace(condition, &mut |part| (part == value).then(|| number.clone())))
    };
    match condition.op {
        _ if most >= value.ty.mask() => None,
        Op::Const(bit) => Some(bit == 1),
        Op::Binary(Binary::And) => either(false),
        Op::Binary(Binary::Or) => either(true),
        Op::Binary(Binary::Xor) => Some(truth(0)? != truth(1)?),
        // An ordering changes at most once, so it is enough that the two ends agree.
        Op::Compare(_) if compared(condition).is_some_and(|(side, _)| side == value) => {
            Some(at(most + 1)?).filter(|&first| Some(first) == at(value.ty.mask())).map(|bit| bit == 1)
        }
        Op::Compare(test @ (Compare::Eq | Compare::Ne)) => {
            (solution(&condition.args[0], &condition.args[1], value)? <= most).then_some(test == Compare::Ne)
        }
        _ => None,
    }
}

/// The one `value` at which `left` equals `right`.
fn solution(left: &Expr, right: &Expr, value: &Expr) -> Option<u128> {
    let Some(wanted) = constant(right) else { return constant(left).and_then(|_| solution(right, left, value)) };
    let solved = match (left.op, &left.args[..]) {
        _ if left == value => wanted,
        (Op::Binary(Binary::Sub), [a, b]) if a == value => wanted.wrapping_add(constant(b)?),
        (Op::Binary(Binary::Add), [a, b]) if a == value => wanted.wrapping_sub(constant(b)?),
        _ => return None,
    };
    Some(solved & value.ty.mask())
}
