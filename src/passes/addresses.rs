//! Puts each address that is known in the place of the sum that gives it, so that LLVM sees which object is meant.
//! To LLVM an image is one variable, so loads of its constants are folded here.

use crate::effect::{Binary, Cast, Expr, Op, Statement, Ty, Upper};
use crate::ir::{ARGUMENTS, Arguments, FRAME, Kind, Module, Operation, displacement, replace, slot_of};
use crate::program::{Address, Place, Program};

pub fn run(module: &mut Module) {
    let program = module.program;
    module.change_each(|function| {
        let arguments = function.frame.arguments;
        for operation in function.operations_mut() {
            let mut statements = std::mem::take(&mut operation.effect.statements);
            let mut rewriter = Rewriter { program, arguments, operation };
            statements.iter_mut().for_each(|statement| rewriter.statement(statement));
            operation.effect.statements = statements;
        }
    });
}

struct Rewriter<'a> {
    program: &'a Program,
    arguments: Arguments,
    operation: &'a mut Operation,
}

impl Rewriter<'_> {
    fn statement(&mut self, statement: &mut Statement) {
        match statement {
            // A number is an address only where memory is reached through it. Elsewhere a name would mislead.
            Statement::Set { reg, upper: Upper::Zero, value }
                if self.operation.pointers.contains(slot_of(*reg))
                    && let Some(place) = self
                        .operation
                        .known
                        .value(value)
                        .constant()
                        .and_then(|number| self.program.place_numbered(number as u64)) =>
            {
                *value = self.operation.leaf(Address::Defined(place), Ty::I64);
            }
            Statement::Set { value, .. } => *value = self.written(value),
            Statement::Store { address, value } => (*address, *value) = (self.accessed(address), self.loads_in(value)),
            Statement::Jump { condition, target } => {
                (*condition, *target) = (self.loads_in(condition), self.loads_in(target))
            }
            Statement::Skip(condition) | Statement::Trap(condition) => *condition = self.loads_in(condition),
            Statement::Unknown(_) => {}
        }
    }

    fn loads_in(&mut self, expr: &Expr) -> Expr {
        replace(expr, &mut |part| {
            (part.op == Op::Load)
                .then(|| self.constant(part).unwrap_or_else(|| part.with_args(vec![self.accessed(&part.args[0])])))
        })
    }

    fn constant(&self, load: &Expr) -> Option<Expr> {
        let is_plain = self.operation.kind == Kind::Plain && !self.operation.reads_table;
        let place =
            self.operation.place(&load.args[0]).filter(|&place| is_plain && self.program.image_at(place).is_some())?;
        let bytes = self.program.constant_bytes(&Address::Defined(place)).get(..load.ty.bits() as usize / 8)?;
        let value = bytes.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte));
        let is_number =
            self.program.section_of(place).pointer_within(place.offset..place.offset + bytes.len() as i64).is_none();
        is_number.then(|| Expr::constant(Ty::int(load.ty.bits()), value).cast(Cast::Bitcast, load.ty))
    }

    /// An address that is loaded from or stored to.
    fn accessed(&mut self, address: &Expr) -> Expr {
        let Some(offset) = self.operation.known.value(address).offset() else { return self.in_data(address) };
        in_frame(offset, self.arguments != Arguments::Copied && offset >= self.program.isa.abi.arguments_offset)
    }

    /// A value for a register, which must be the address that the program would see.
    fn written(&mut self, value: &Expr) -> Expr {
        match self.operation.known.value(value).offset().filter(|_| value.ty == Ty::I64) {
            Some(offset) => in_frame(offset, self.arguments.is_addressed_in_caller(&self.program.isa.abi, offset)),
            None if displacement(value).is_some() => self.in_data(value),
            None => self.loads_in(value),
        }
    }

    fn in_data(&mut self, address: &Expr) -> Expr {
        // Each string moves by itself, so only the distance from one says where its end is.
        let is_named = |place: Place| self.operation.addresses.contains(&Address::Defined(place));
        let is_whole = |place: Place| !self.program.section_of(place).holds_strings || is_named(place);
        match self.operation.place(address).filter(|&place| !self.program.is_code(place) && is_whole(place)) {
            Some(place) => self.operation.leaf(Address::Defined(place), Ty::I64),
            None => self.loads_in(address),
        }
    }
}

fn in_frame(offset: i64, is_callers: bool) -> Expr {
    let base = Expr::leaf(if is_callers { ARGUMENTS } else { FRAME }, Ty::I64);
    base.binary(Binary::Add, &Expr::constant(Ty::I64, offset as u128))
}
