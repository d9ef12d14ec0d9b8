//! An atomic instruction on a pair of registers makes one access, though its effect may show one for each.

use crate::effect::{Binary, Cast, Expr, Op, Statement, Ty};
use crate::ir::{Operation, base_and_offset, replace};

pub fn join_accesses(operation: &mut Operation) {
    let loads = operation.loads();
    let stored = operation.stores().map(|(address, value)| (address, value.ty));
    let accesses: Vec<(&Expr, Ty)> = loads.iter().map(|load| (&load.args[0], load.ty)).chain(stored).collect();
    let follows = |low: &(&Expr, Ty), high: &(&Expr, Ty)| {
        low.1 == high.1 && distance(operation, low.0, high.0) == Some(i64::from(low.1.bits() / 8)) && low.1.bits() <= 64
    };
    let mut pairs = accesses.iter().flat_map(|low| accesses.iter().map(move |high| (low, high)));
    let Some(([low, high], half)) =
        pairs.find(|(low, high)| follows(low, high)).map(|(low, high)| ([low.0.clone(), high.0.clone()], low.1))
    else {
        return;
    };
    let (whole, part) = (Ty::int(2 * half.bits()), Ty::int(half.bits()));
    let (loaded, count) = (Expr::new(Op::Load, whole, vec![low.clone()]), Expr::constant(whole, half.bits().into()));
    let of_whole = |load: &Expr| {
        let address = load.args.first().filter(|address| load.op == Op::Load && [&low, &high].contains(address))?;
        let shifted = if *address == low { loaded.clone() } else { loaded.binary(Binary::LShr, &count) };
        Some(shifted.cast(Cast::Trunc, part).cast(Cast::Bitcast, load.ty))
    };
    operation.effect = operation.effect.map(|reg| reg, |expr| replace(expr, &mut |part| of_whole(part)));
    let stored_at = |wanted: &Expr| {
        let (_, value) = operation.stores().find(|(address, _)| *address == wanted)?;
        Some(value.cast(Cast::Bitcast, part).cast(Cast::ZExt, whole))
    };
    if let (Some(first), Some(second), 2) = (stored_at(&low), stored_at(&high), operation.stores().count()) {
        let value = first.binary(Binary::Or, &second.binary(Binary::Shl, &count));
        operation.effect.statements.retain(|statement| !matches!(statement, Statement::Store { .. }));
        operation.effect.statements.push(Statement::Store { address: low, value });
    }
}

fn distance(operation: &Operation, from: &Expr, to: &Expr) -> Option<i64> {
    match (operation.address(from), operation.address(to), base_and_offset(from), base_and_offset(to)) {
        (Some(from), Some(to), ..) => (1..=8).find(|&distance| from.plus(distance).as_ref() == Some(to)),
        (.., (base, start), (other, end)) => (base == other).then(|| end.wrapping_sub(start)),
    }
}
