//! What an ISA's description says that an instruction does, where no run could show it: what the processor is, its
//! counters, and its control registers.

use crate::effect::{Binary, Cast, Compare, Expr, Op, Reg, Statement, Ty, Upper};
use crate::ir::Operation;
use crate::isa::{Cell, Control, Field, Isa, ReadValue, Slot};
use crate::program::Address;

const WORD: Ty = Ty::int(32);

pub fn set(slot: Slot, value: Expr) -> Statement {
    Statement::Set { reg: Reg::Slot(slot), upper: Upper::Zero, value }
}

fn word(number: u32) -> Expr {
    Expr::constant(WORD, number.into())
}

fn compare(op: Compare, a: &Expr, b: u32) -> Expr {
    Expr::new(Op::Compare(op), Ty::BOOL, vec![a.clone(), word(b)])
}

pub fn load(operation: &mut Operation, cell: Cell, ty: Ty) -> Expr {
    Expr::new(Op::Load, ty, vec![operation.leaf(Address::Cell(cell), Ty::I64)])
}

/// For the instruction that asks what the processor is.
pub fn answers(isa: &Isa) -> Vec<Statement> {
    let registers = &isa.abi.identity;
    let answer = |(index, &slot)| {
        let question = Expr::read(Reg::Slot(registers[0]), WORD);
        let choose = |otherwise: Expr, (asked, values): &(u32, Vec<u32>)| {
            compare(Compare::Eq, &question, *asked).select(&word(values[index]), &otherwise)
        };
        set(slot, isa.description.identity.iter().flat_map(|identity| &identity.answers).fold(word(0), choose))
    };
    registers.iter().enumerate().map(answer).collect()
}

/// For the instruction `text`, which the description's reading `number` is for.
pub fn reading(isa: &Isa, number: usize, text: &str, operation: &mut Operation) -> Vec<Statement> {
    let reading = &isa.description.readings[number];
    let names = reading.pattern.expand(text, &reading.registers).unwrap_or_default();
    let statement = |(name, value): (&str, &ReadValue)| {
        let mut counter = || load(operation, Cell::Counter, Ty::I64);
        let value = match *value {
            ReadValue::Number(number) => Expr::constant(Ty::I64, number.into()),
            ReadValue::Counter => counter(),
            ReadValue::CounterLow => counter().cast(Cast::Trunc, WORD),
            ReadValue::CounterHigh => counter().binary(Binary::LShr, &Expr::constant(Ty::I64, 32)),
        };
        Some(set(isa.register_named(name)?.slot, value))
    };
    names.split_whitespace().zip(&reading.values).filter_map(statement).collect()
}

/// A register of modes or flags, as the cells of a port hold it.
#[derive(Clone, Copy)]
pub struct ControlRegister<'a> {
    pub isa: &'a Isa,
    pub control: &'a Control,
    pub fields: &'a [Field],
    /// Whether it is read only to be put back.
    pub is_saved: bool,
}

impl ControlRegister<'_> {
    pub fn read(self, operation: &mut Operation, ty: Ty) -> Expr {
        let mut whole = word(self.control.fixed);
        for field in self.fields {
            let cell = if self.is_saved && field.cell == Cell::Flags { Cell::SavedFlags } else { field.cell };
            let held = load(operation, cell, WORD).binary(Binary::And, &word(field.cell_mask));
            let cases = field.meanings.iter().map(|&meaning| (meaning, field.to_register(meaning)));
            whole = whole.binary(Binary::Or, &by_cases(&held, cases));
        }
        for (name, &position) in &self.control.conditions {
            let Some(register) = self.isa.register_named(name) else { continue };
            let bit = Expr::read(Reg::Slot(register.slot), Ty::BOOL).cast(Cast::ZExt, WORD);
            whole = whole.binary(Binary::Or, &bit.binary(Binary::Shl, &word(position)));
        }
        whole.cast(if ty.bits() < WORD.bits() { Cast::Trunc } else { Cast::ZExt }, ty)
    }

    /// Returns the guard that comes first, and the stores.
    pub fn write(self, operation: &mut Operation, value: &Expr) -> (Statement, Vec<Statement>) {
        let value = value.cast(if value.ty.bits() < WORD.bits() { Cast::ZExt } else { Cast::Trunc }, WORD);
        let bits_of = |field: &Field| value.binary(Binary::And, &word(field.mask()));
        let rest = !self.fields.iter().fold(self.control.ignored as u32, |all, field| all | field.mask());
        let mut is_unusual = compare(Compare::Ne, &value.binary(Binary::And, &word(rest)), self.control.fixed & rest);
        for field in self.fields.iter().filter(|field| !field.meanings.len().is_power_of_two()) {
            let is_unlisted = compare(Compare::Uge, &bits_of(field), (field.meanings.len() as u32) << field.position);
            is_unusual = is_unusual.binary(Binary::Or, &is_unlisted);
        }
        let name = &self.control.name;
        operation.stop = Some(format!("it asks {name} for traps, or for a mode that is not supported"));
        let store = |(cell, _): (Cell, &str)| {
            let parts = self.fields.iter().filter(|field| field.cell == cell).map(|field| {
                by_cases(&bits_of(field), (0..).map(|code| code << field.position).zip(field.meanings.iter().copied()))
            });
            let value = parts.reduce(|all, part| all.binary(Binary::Or, &part))?;
            Some(Statement::Store { address: operation.leaf(Address::Cell(cell), Ty::I64), value })
        };
        (Statement::Trap(is_unusual), Cell::ALL.into_iter().filter_map(store).collect())
    }
}

/// Each case is what `key` may be, and the value that it then gives. Any other gives 0.
fn by_cases(key: &Expr, cases: impl Iterator<Item = (u32, u32)>) -> Expr {
    let choose = |otherwise: Expr, (when, value)| compare(Compare::Eq, key, when).select(&word(value), &otherwise);
    cases.filter(|&(_, value)| value != 0).fold(word(0), choose)
}
