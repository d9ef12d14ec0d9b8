//! The way from a call to its landing pad.

use crate::effect::{Binary, Effect, Expr, Op, Reg, Statement, Ty, Upper};
use crate::ir::{EXCEPTION, Kind, Operation, SELECTOR, Span};
use crate::isa::Isa;
use crate::program::{Image, Unwinding};

/// What the unwinder does to the registers as it goes to `pad`. The preserved ones are as they were at the call.
pub fn arrival(isa: &Isa, unwinding: &Unwinding, pad: i64) -> Operation {
    let set = |slot, value| Statement::Set { reg: Reg::Slot(slot), upper: Upper::Zero, value };
    let given = isa.abi.integer_results.iter().zip([EXCEPTION, SELECTOR]);
    let mut statements = Vec::from_iter(given.map(|(&slot, value)| set(slot, Expr::leaf(value, Ty::I64))));
    if unwinding.popped_bytes != 0 {
        let (slot, bytes) = (isa.abi.stack_pointer, Expr::constant(Ty::I64, (unwinding.popped_bytes as u64).into()));
        statements.push(set(slot, Expr::leaf(Op::Read(Reg::Slot(slot)), Ty::I64).binary(Binary::Add, &bytes)));
    }
    let span = Span { start: Image::place(pad), length: 0 };
    Operation { span, kind: Kind::Arrival, effect: Effect { statements }, ..Operation::default() }
}
