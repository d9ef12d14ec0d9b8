//! Calls that are no calls: the few instructions that they lead to change the caller's own return address or frame. Each
//! becomes one operation that does what the call and those instructions do together.
//!
//! A *retpoline* calls code that replaces or drops the address just pushed, and then returns. A *shared prologue* is
//! called through a spare register, and moves the stack pointer before it jumps back.

use std::collections::BTreeMap;

use crate::effect::{Binary, Cast, Expr, Op, Reg, Statement, Ty, Upper};
use crate::ir::{Kind, Operation, State, base_and_offset, replace, slot_of, slots_read};
use crate::isa::{Isa, Slot};
use crate::program::{Address, Place};

const LONGEST_PROLOGUE: usize = 24;

/// The operation at a place, or else that place, if it is yet to be fetched.
pub type Lookup<'a> = &'a dyn Fn(Place) -> Result<Option<&'a Operation>, Place>;

pub fn spliced(isa: &Isa, operation: &Operation, at: Lookup) -> Result<Option<Operation>, Place> {
    let Some(start) = operation.destination().and_then(Address::place) else { return Ok(None) };
    let own = |(kind, statements): (Kind, Vec<Statement>)| {
        let mut spliced = Operation { span: operation.span, kind, ..Operation::default() };
        spliced.effect.statements = statements;
        spliced
    };
    Ok(match (operation.kind, operation.link) {
        (Kind::Call, None) => retpoline(isa, start, at)?.map(own),
        (Kind::Call, Some(link)) if Some(link) != isa.abi.link_register => {
            prologue(isa, link, start, at)?.map(|statements| own((Kind::Plain, statements)))
        }
        _ => None,
    })
}

fn retpoline(isa: &Isa, start: Place, at: Lookup) -> Result<Option<(Kind, Vec<Statement>)>, Place> {
    let Some(first) = at(start)?.filter(|first| first.kind == Kind::Plain) else { return Ok(None) };
    let stack_pointer = Expr::read(Reg::Slot(isa.abi.stack_pointer), Ty::I64);
    let found = match &first.effect.statements[..] {
        [Statement::Store { address, value }]
            if base_and_offset(address) == (&stack_pointer, 0)
                && matches!(value.op, Op::Read(_))
                && value.ty == Ty::I64 =>
        {
            (Kind::Plain, vec![Statement::Jump { condition: Expr::constant(Ty::BOOL, 1), target: value.clone() }])
        }
        [Statement::Set { reg, value, .. }]
            if slot_of(*reg) == isa.abi.stack_pointer
                && base_and_offset(value) == (&stack_pointer, isa.abi.return_address_bytes) =>
        {
            (Kind::Return, Vec::new())
        }
        _ => return Ok(None),
    };
    let last =
        at(first.span.end())?.filter(|last| last.kind == Kind::Return && !last.goes_on() && last.written().is_empty());
    Ok(last.map(|last| if found.0 == Kind::Return { (Kind::Return, last.effect.statements.clone()) } else { found }))
}

/// All statements read the state before the call, as those of one instruction do.
fn prologue(isa: &Isa, link: Slot, start: Place, at: Lookup) -> Result<Option<Vec<Statement>>, Place> {
    let (mut registers, mut stores, mut place) = (BTreeMap::<Slot, Expr>::new(), Vec::new(), start);
    for _ in 0..LONGEST_PROLOGUE {
        let Some(operation) = at(place)?.filter(|found| found.refusal.is_none() && found.loads().is_empty()) else {
            break;
        };
        if let Some(target) =
            operation.computed_target().filter(|_| !operation.goes_on() && operation.written().is_empty())
        {
            let goes_back = slots_read(target).iter().eq([link]) && !registers.contains_key(&link);
            let sets = registers.iter().map(|(&slot, value)| Statement::Set {
                reg: Reg::Slot(slot),
                upper: Upper::Zero,
                value: value.clone(),
            });
            let is_prologue = goes_back && registers.contains_key(&isa.abi.stack_pointer);
            return Ok(is_prologue.then(|| stores.into_iter().chain(sets).collect()));
        }
        let before = registers.clone();
        let substituted = |expr: &Expr| {
            let known = |part: &Expr| {
                if let Op::Read(reg) = part.op { Some(before.get(&slot_of(reg))?.low(part.ty)) } else { None }
            };
            folded(&replace(expr, &mut |part| known(part)))
        };
        place = operation.span.end();
        for statement in &operation.effect.statements {
            let uses_link = statement.expressions().any(|expr| slots_read(expr).contains(link));
            match statement {
                Statement::Jump { .. }
                    if let Some(to) =
                        operation.destination().and_then(Address::place).filter(|_| !operation.goes_on()) =>
                {
                    place = to
                }
                _ if uses_link || operation.kind != Kind::Plain || !operation.addresses.is_empty() => return Ok(None),
                Statement::Set { reg, value, .. } if value.ty == Ty::I64 => {
                    _ = registers.insert(slot_of(*reg), substituted(value))
                }
                Statement::Set { reg, upper: Upper::Sign, value } if value.ty == Ty::int(value.ty.bits()) => {
                    registers.insert(slot_of(*reg), substituted(&value.cast(Cast::SExt, Ty::I64)));
                }
                Statement::Store { address, value } => {
                    stores.push(Statement::Store { address: substituted(address), value: substituted(value) })
                }
                _ => return Ok(None),
            }
        }
    }
    Ok(None)
}

/// As a base and a constant, which is how later passes like an address.
fn folded(expr: &Expr) -> Expr {
    let args = expr.args.iter().map(folded).collect();
    let expr = Expr::new(expr.op, expr.ty, args);
    let number = |value: i64| Expr::constant(Ty::I64, value as u128);
    match (expr.eval(&State::default()), base_and_offset(&expr)) {
        (Some(value), _) if !expr.ty.is_vector() => Expr::constant(expr.ty, value),
        (_, (base, 0)) => base.clone(),
        (_, (base, offset)) => base.binary(Binary::Add, &number(offset)),
    }
}
