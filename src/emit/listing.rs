//! The IR of one instruction by itself, for people to read. Registers are variables named after them.

use super::builder::{Builder, Leaves, Operand, llvm, register_type};
use super::routines::{Helpers, Routed};
use crate::effect::{Expr, Op, Statement, Ty, Upper};
use crate::ir::{Kind, Operation, slot_of};
use crate::isa::Slot;
use crate::llvm::quoted;
use crate::program::{Address, Program};

struct Listing<'a> {
    program: &'a Program,
    operation: &'a Operation,
}

pub fn listing(program: &Program, operation: &Operation) -> String {
    let (listing, mut builder) = (Listing { program, operation }, Builder::default());
    // All inputs are read before anything is written.
    let changes: Vec<String> =
        operation.effect.statements.iter().filter_map(|statement| listing.statement(&mut builder, statement)).collect();
    changes.iter().for_each(|change| builder.line(change));
    builder.lines().collect::<Vec<_>>().join("\n")
}

impl Listing<'_> {
    /// Writes what `statement` computes, and returns the line that makes its change.
    fn statement(&self, builder: &mut Builder, statement: &Statement) -> Option<String> {
        let values: Vec<Operand> = statement.expressions().map(|expr| builder.lower(expr, self)).collect();
        match statement {
            Statement::Skip(_) | Statement::Trap(_) => {
                let exit = if matches!(statement, Statement::Skip(_)) { "next" } else { "trap" };
                let rest = builder.fresh_label();
                builder.line(format_args!("br {}, label %{exit}, label %{rest}", values[0]));
                builder.label(&rest);
                None
            }
            Statement::Set { reg, upper, value } => {
                let (slot, bits) = (slot_of(*reg), self.program.isa.register(slot_of(*reg)).bits);
                let is_merged = *upper == Upper::Keep && value.ty.bits() < bits;
                let old = if is_merged { self.read(builder, slot) } else { Operand::constant(register_type(bits), 0) };
                Some(format!("store {}, ptr {}", builder.widen(&values[0], *upper, &old), self.variable(slot)))
            }
            Statement::Unknown(reg) => {
                Some(format!("; {} is unknown, and may not be read", self.variable(slot_of(*reg))))
            }
            Statement::Store { .. } => Some(format!("store {}, ptr {}", values[1], builder.pointer(&values[0]))),
            Statement::Jump { condition, .. } => Some(match condition.op {
                Op::Const(0) => return None,
                Op::Const(_) if self.operation.kind == Kind::Call => format!("; calls {}", values[1].name),
                Op::Const(_) => format!("; goes to {}", values[1].name),
                _ => format!("; goes to {} if {}", values[1].name, values[0].name),
            }),
        }
    }

    fn variable(&self, slot: Slot) -> String {
        format!("%{}", self.program.isa.register(slot).name)
    }

    fn read(&self, builder: &mut Builder, slot: Slot) -> Operand {
        let ty = register_type(self.program.isa.register(slot).bits);
        builder.value(ty, format_args!("load {}, ptr {}", llvm(ty), self.variable(slot)))
    }

    fn name(&self, address: &Address) -> String {
        let (name, offset) = match address {
            Address::SlotOf(inner) => return format!("slot of {}", self.name(inner)),
            Address::ThreadPointer => ("thread pointer", 0),
            Address::Cell(cell) => (cell.name(), 0),
            Address::External { name, offset } => (&**name, *offset),
            Address::Defined(place) | Address::Label(place) => match self.program.symbols.at(*place).first() {
                Some(symbol) => (symbol.name.as_str(), 0),
                None => (self.program.sections[place.section].name.as_str(), place.offset),
            },
        };
        if offset == 0 { name.to_owned() } else { format!("{name}{offset:+}") }
    }
}

impl Leaves for Listing<'_> {
    fn leaf(&self, builder: &mut Builder, leaf: &Expr) -> Operand {
        let whole = match leaf.op {
            Op::Read(reg) => self.read(builder, slot_of(reg)),
            Op::Immediate(index) => {
                Operand::new(Ty::I64, format!("%{}", quoted(self.name(&self.operation.addresses[usize::from(index)]))))
            }
            _ => Operand::new(Ty::I64, "%store.failed"),
        };
        builder.low(&whole, leaf.ty)
    }

    fn load(&self, builder: &mut Builder, ty: Ty, address: &Expr) -> Operand {
        let address = builder.lower(address, self);
        let pointer = builder.pointer(&address);
        builder.value(ty, format_args!("load {}, ptr {pointer}", llvm(ty)))
    }

    fn routed(&self, builder: &mut Builder, expr: &Expr) -> Option<Operand> {
        Routed::lower(builder, expr, None, self, self)
    }
}

/// A listing only names them.
impl Helpers for Listing<'_> {
    fn require(&self, name: &str, _: &dyn Fn(&str) -> String) -> String {
        format!("@{}", quoted(name))
    }
}
