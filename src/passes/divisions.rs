//! Narrows each division whose dividend spans two registers, where the upper one only holds the sign of the lower.

use crate::effect::{Binary, Cast, Compare, Expr, Op, Overflow, Reg, Statement, Ty, Upper};
use crate::ir::{Module, Operation, replace, slot_of, slots_read};
use crate::isa::Slot;

pub fn run(module: &mut Module) {
    module.change_each(|function| {
        for block in function.blocks.values_mut() {
            // Each is a register, and the read of another whose sign it is filled with.
            let mut signs: Vec<(Slot, Expr)> = Vec::new();
            for operation in &mut block.operations {
                if !signs.is_empty() {
                    operation.effect = operation.effect.map(|reg| reg, |expr| narrowed(expr, &signs));
                }
                let written = operation.written();
                signs.retain(|(upper, lower)| !written.contains(*upper) && (slots_read(lower) & written).is_empty());
                signs.extend(fill_with_sign(operation));
            }
        }
    });
}

/// Gives an operation that does nothing else its plainest spelling, which reads no more than the one integer.
fn fill_with_sign(operation: &mut Operation) -> Option<(Slot, Expr)> {
    let [Statement::Set { reg, upper, value }] = &mut operation.effect.statements[..] else { return None };
    let lower = match (*upper, value.op, &value.args[..]) {
        (Upper::Zero, Op::Cast(Cast::SExt), [test]) => tested_for_sign(test).filter(|lower| lower.ty == value.ty)?,
        (Upper::Sign, ..) => tested_for_sign(value).filter(|lower| lower.ty == Ty::I64)?,
        _ => return None,
    };
    (*upper, *value) =
        (Upper::Zero, lower.binary(Binary::AShr, &Expr::constant(lower.ty, (lower.ty.bits() - 1).into())));
    (!slots_read(&lower).contains(slot_of(*reg))).then(|| (slot_of(*reg), lower))
}

fn tested_for_sign(test: &Expr) -> Option<Expr> {
    let lower = match (test.op, &test.args[..]) {
        (Op::Compare(Compare::Slt), [lower, zero]) if zero.op == Op::Const(0) => lower,
        // Adding a register's own lower half carries just if that is negative.
        (Op::Overflow(Overflow::UAdd), [whole, half])
            if half.op == Op::Cast(Cast::SExt) && half.args[0].op == whole.op =>
        {
            &half.args[0]
        }
        _ => return None,
    };
    (matches!(lower.op, Op::Read(_)) && !lower.ty.is_vector()).then(|| lower.clone())
}

fn narrowed(expr: &Expr, signs: &[(Slot, Expr)]) -> Expr {
    replace(expr, &mut |part| match (part.op, &part.args[..]) {
        (Op::Cast(Cast::Trunc), [wide]) => {
            halves(wide, signs).filter(|(a, _)| a.ty == part.ty).map(|(a, b)| Expr::new(wide.op, part.ty, vec![a, b]))
        }
        // Only one quotient does not fit.
        (Op::Compare(Compare::Ne), [wide, cut]) if wide.op == Op::Binary(Binary::SDiv) => {
            let (a, b) =
                halves(wide, signs).filter(|(a, _)| *cut == wide.cast(Cast::Trunc, a.ty).cast(Cast::SExt, wide.ty))?;
            let is = |value: Expr, bits: u128| {
                Expr::new(Op::Compare(Compare::Eq), Ty::BOOL, vec![value.clone(), Expr::constant(value.ty, bits)])
            };
            let least = 1 << (a.ty.bits() - 1);
            Some(is(a, least).binary(Binary::And, &is(b, u128::MAX)))
        }
        _ => None,
    })
}

/// The operands of a signed division, if both are extended from half its width.
fn halves(wide: &Expr, signs: &[(Slot, Expr)]) -> Option<(Expr, Expr)> {
    let (Op::Binary(Binary::SDiv | Binary::SRem), [dividend, divisor]) = (wide.op, &wide.args[..]) else { return None };
    let divisor = divisor.args.first().filter(|_| divisor.op == Op::Cast(Cast::SExt))?;
    let is_dividend = |(upper, lower): &&(Slot, Expr)| {
        let [upper, extended] =
            [&Expr::read(Reg::Slot(*upper), lower.ty), lower].map(|half| half.cast(Cast::ZExt, wide.ty));
        let count = Expr::constant(wide.ty, lower.ty.bits().into());
        lower.ty == divisor.ty
            && 2 * lower.ty.bits() == wide.ty.bits()
            && *dividend == upper.binary(Binary::Shl, &count).binary(Binary::Or, &extended)
    };
    signs.iter().find(is_dividend).map(|(_, lower)| (lower.clone(), divisor.clone()))
}
