//! Loads, stores and the addresses that they use.

use std::rc::Rc;

use super::registers::Values;
use crate::effect::{Cast, Expr, Op, Ty};
use crate::emit::builder::{Builder, Leaves, Operand, integer, llvm};
use crate::emit::routines::Routed;
use crate::emit::tidy::MAY_FAULT;
use crate::emit::writer::Writer;
use crate::ir::{ARGUMENTS, Access, FRAME, Operation, displacement, is_float_resize, slot_of};
use crate::isa::Cell;
use crate::program::Address;

/// One operation's view of its operands.
pub struct Site<'a> {
    pub writer: &'a Writer<'a>,
    pub operation: &'a Operation,
    pub values: Rc<Values>,
}

impl Leaves for Site<'_> {
    fn leaf(&self, builder: &mut Builder, leaf: &Expr) -> Operand {
        let whole = match leaf.op {
            Op::Read(reg) => self.values.get(builder, slot_of(reg)),
            Op::Immediate(index) => match &self.operation.addresses[usize::from(index)] {
                address if self.varies(address) => self.read_cell(builder, Cell::ThreadPointer, Ty::I64),
                address => Operand::new(Ty::I64, integer(&self.writer.pointer(address))),
            },
            base => {
                let start = self.writer.in_frame(builder, base == ARGUMENTS, 0);
                builder.integer(&start)
            }
        };
        builder.low(&whole, leaf.ty)
    }

    fn load(&self, builder: &mut Builder, ty: Ty, address: &Expr) -> Operand {
        match self.operation.cell(address) {
            Some(cell) => self.read_cell(builder, cell, ty),
            None => Operand::new(ty, self.load_as(builder, &llvm(ty), address)),
        }
    }

    fn routed(&self, builder: &mut Builder, expr: &Expr) -> Option<Operand> {
        Routed::lower(builder, expr, self.operation.manner, self, self.writer)
    }
}

impl Site<'_> {
    /// A static executable sets its own thread pointer.
    fn varies(&self, address: &Address) -> bool {
        *address == Address::ThreadPointer && self.writer.module.program.is_static()
    }

    fn load_as(&self, builder: &mut Builder, ty: &str, address: &Expr) -> String {
        let (access, pointer) = (self.operation.load_access, self.pointer(builder, address));
        let mark = if access == Access::MayFault { format!(", !{MAY_FAULT} !{{}}") } else { String::new() };
        let value = builder.assign(format_args!("load {}{ty}, ptr {pointer}, align 1{mark}", keyword(access)));
        fence(builder, access, "acquire");
        value
    }

    pub fn store(&self, builder: &mut Builder, pointer: &str, value: &Operand) {
        fence(builder, self.operation.store_access, "release");
        builder.line(format_args!("store {}{value}, ptr {pointer}, align 1", keyword(self.operation.store_access)));
    }

    /// For reading, into every level of the data cache.
    pub fn prefetch(&self, builder: &mut Builder) {
        for load in self.operation.loads() {
            let pointer = self.pointer(builder, &load.args[0]);
            builder.line(format_args!("call void @llvm.prefetch(ptr {pointer}, i32 0, i32 3, i32 1)"));
        }
    }

    /// A value for a register, made as a `ptr` if it is an address.
    pub fn value(&self, builder: &mut Builder, expr: &Expr, is_pointer: bool) -> Operand {
        if expr.ty == Ty::I64 && !builder.has_lowered(expr) {
            let pointer = match displacement(expr) {
                Some((base, _)) if is_pointer || matches!(base.op, FRAME | ARGUMENTS) => {
                    Some(self.pointer(builder, expr))
                }
                _ if is_pointer && expr.op == Op::Load && self.operation.cell(&expr.args[0]).is_none() => {
                    Some(self.load_as(builder, "ptr", &expr.args[0]))
                }
                _ => None,
            };
            if let Some(pointer) = pointer {
                let integer = builder.integer(&pointer);
                builder.assume(expr, integer);
            }
        }
        builder.lower(expr, self)
    }

    /// Keeps to a `ptr` where the distance from it is constant. Elsewhere only an integer says it all:
    /// compilers reach one object from another's address.
    pub fn pointer(&self, builder: &mut Builder, address: &Expr) -> String {
        match (self.operation.address(address), displacement(address)) {
            (Some(address), _) if !self.varies(address) => self.writer.pointer(address),
            (_, Some((base, offset))) if matches!(base.op, FRAME | ARGUMENTS) => {
                self.writer.in_frame(builder, base.op == ARGUMENTS, offset)
            }
            (_, Some((base, distance))) => {
                let base = self.pointer(builder, base);
                builder.offset(&base, distance)
            }
            _ => {
                let integer = builder.lower(address, self);
                builder.pointer(&integer)
            }
        }
    }

    /// Lowers the casts of an operation that only moves floats.
    pub fn move_floats(&self, builder: &mut Builder) {
        for expr in self.operation.effect.expressions() {
            expr.visit(&mut |part| {
                if is_float_resize(part) {
                    let value = builder.lower(&part.args[0], self);
                    let is_widening = part.op == Op::Cast(Cast::FpExt);
                    let moved = if is_widening { builder.widen_float(&value) } else { builder.narrow_float(&value) };
                    builder.assume(part, moved);
                }
            });
        }
    }

    pub fn masked_accesses(&self, builder: &mut Builder) {
        fence(builder, self.operation.store_access, "release");
        for select in self.operation.masked_lanes().unwrap_or_default() {
            let (mask, taken) = (builder.lower(&select.args[0], self), &select.args[1]);
            if taken.op == Op::Load {
                let (pointer, zero) = (self.pointer(builder, &taken.args[0]), Operand::constant(taken.ty, 0));
                let call = format!("call {} @llvm.masked.load(ptr {pointer}, i32 1, {mask}, {zero})", llvm(taken.ty));
                let loaded = builder.value(taken.ty, call);
                builder.assume(taken, loaded);
            } else {
                let (pointer, value) = (self.pointer(builder, &select.args[2].args[0]), builder.lower(taken, self));
                builder.line(format_args!("call void @llvm.masked.store({value}, ptr {pointer}, i32 1, {mask})"));
            }
        }
        fence(builder, self.operation.load_access, "acquire");
    }
}

fn keyword(access: Access) -> &'static str {
    if access == Access::Plain { "" } else { "volatile " }
}

pub fn fence(builder: &mut Builder, access: Access, ordering: &str) {
    if access == Access::Ordered {
        builder.line(format_args!("fence {ordering}"));
    }
}
