//! Loads and stores. Assembly does not say which were volatile or atomic in C, so wherever something
//! else may change memory, all that could be are treated so.

use std::rc::Rc;

use super::FunctionWriter;
use super::registers::Values;
use crate::compose::analysis::demand::displacement;
use crate::compose::analysis::frame::Value;
use crate::compose::analysis::layout::Frame;
use crate::compose::analysis::step::{Step, slot_of};
use crate::compose::analysis::trace::Node;
use crate::compose::write::ir::{Builder, Leaves, Operand, llvm};
use crate::compose::write::module::{Writer, integer};
use crate::compose::write::tidy::MAY_FAULT;
use crate::effect::{Cast, Expr, Op, Ty};
use crate::headers::Concurrency;
use crate::read::{Place, Role, SectionKind};

/// One instruction's view of its operands.
pub struct Site<'a> {
    pub writer: &'a Writer<'a>,
    pub step: &'a Step,
    pub node: &'a Node,
    pub frame: &'a Frame,
    /// What else may touch that.
    pub in_frame: Concurrency,
    pub values: Rc<Values>,
}

impl Leaves for Site<'_> {
    fn leaf(&self, builder: &mut Builder, leaf: &Expr) -> Operand {
        let whole = match leaf.op {
            Op::Read(reg) => self.values.get(builder, slot_of(reg)),
            Op::Immediate(index) => {
                Operand::new(Ty::I64, integer(&self.writer.pointer(&self.step.addresses[usize::from(index)])))
            }
            _ => unreachable!("a step has no other leaves"),
        };
        builder.low(&whole, leaf.ty)
    }

    fn load(&self, builder: &mut Builder, ty: Ty, address: &Expr) -> Operand {
        Operand::new(ty, self.load_as(builder, &llvm(ty), address))
    }
}

impl Site<'_> {
    fn load_as(&self, builder: &mut Builder, ty: &str, address: &Expr) -> String {
        let ((volatile, is_ordered), pointer) = (self.ordering(address), self.pointer(builder, address));
        let value = if volatile.is_empty() && self.node.may_fault(self.writer.isa(), self.step, address) {
            builder.assign(format_args!("load volatile {ty}, ptr {pointer}, align 1, !{MAY_FAULT} !{{}}"))
        } else {
            builder.assign(format_args!("load {volatile}{ty}, ptr {pointer}, align 1"))
        };
        if is_ordered {
            builder.line("fence acquire");
        }
        value
    }

    /// A value for a register, made as a `ptr` if it is an address.
    pub fn value(&self, builder: &mut Builder, expr: &Expr, is_pointer: bool) -> Operand {
        if expr.ty == Ty::I64 && !builder.has_lowered(expr) {
            let is_known = self.place(expr).is_some();
            let pointer = match expr.op {
                _ if let Value::Frame(offset) = self.node.state.value(expr) => {
                    Some(self.frame.address(builder, &self.writer.isa().abi, offset))
                }
                Op::Load if is_pointer => Some(self.load_as(builder, "ptr", &expr.args[0])),
                _ if displacement(expr).is_some() && (is_pointer || is_known) => Some(self.pointer(builder, expr)),
                _ => None,
            };
            if let Some(pointer) = pointer {
                let integer = builder.integer(&pointer);
                builder.assume(expr, integer);
            }
        }
        builder.lower(expr, self)
    }

    /// A load may fault, so it is made even if nothing has asked for its value.
    pub fn make_unused_loads(&self, builder: &mut Builder) {
        if self.step.role != Role::Masked {
            let loads = self.node.loads_that_may_fault(self.writer.isa(), self.step);
            loads.iter().for_each(|load| _ = builder.lower(load, self));
        }
    }

    /// Lowers the casts by which an instruction only moves a `float` into or out of a register that holds a double.
    pub fn keep_moved_nans(&self, builder: &mut Builder) {
        let is_cast = |part: &Expr| matches!(part.op, Op::Cast(Cast::FpExt | Cast::FpTrunc)) && !part.ty.is_vector();
        let computes = |part: &Expr| {
            matches!(part.op, Op::FloatBinary(_) | Op::FloatUnary(_) | Op::Fma)
                || (is_cast(part) && part.args[0].any(&is_cast))
        };
        if self.step.expressions().any(|expr| expr.any(&computes)) {
            return;
        }
        for expr in self.step.expressions() {
            expr.visit(&mut |part| {
                if is_cast(part) {
                    let value = builder.lower(&part.args[0], self);
                    let is_widening = part.op == Op::Cast(Cast::FpExt);
                    let moved = if is_widening { builder.widen_float(&value) } else { builder.narrow_float(&value) };
                    builder.assume(part, moved);
                }
            });
        }
    }

    fn is_read_only(&self, address: &Expr) -> bool {
        let sections = &self.writer.analysis.program.sections;
        self.place(address).is_some_and(|place| sections[place.section].kind == SectionKind::ReadOnly)
    }

    /// The place in data that `expr` is known to be.
    fn place(&self, expr: &Expr) -> Option<Place> {
        self.node.state.place(self.step, expr).filter(|&place| !self.writer.analysis.program.is_code(place))
    }

    pub fn store(&self, builder: &mut Builder, address: &Expr, pointer: &str, value: &Operand) {
        let (volatile, is_ordered) = self.ordering(address);
        if is_ordered {
            builder.line("fence release");
        }
        // LLVM would drop a store to a constant, which must fault, and one that only a scan of the stack reads.
        let is_sought = self.writer.analysis.scans_stack && self.node.state.value(address).is_in_frame();
        let volatile = if is_sought || self.is_read_only(address) { "volatile " } else { volatile };
        builder.line(format_args!("store {volatile}{value}, ptr {pointer}, align 1"));
    }

    /// Keeps to a `ptr` where the distance from it is constant. Elsewhere only an integer says it all:
    /// compilers reach one object from another's address.
    pub fn pointer(&self, builder: &mut Builder, address: &Expr) -> String {
        if let Some(address) = self.step.address(address) {
            return self.writer.pointer(address);
        }
        match (self.node.state.value(address), self.place(address), displacement(address)) {
            (Value::Frame(offset), ..) => self.frame.access(builder, &self.writer.isa().abi, offset),
            (_, Some(place), _) => self.writer.place(place),
            (.., Some((base, distance))) => {
                let base = self.pointer(builder, base);
                builder.offset(&base, distance)
            }
            _ => {
                let integer = builder.lower(address, self);
                builder.pointer(&integer)
            }
        }
    }

    /// The keyword for an access, and whether it needs a fence to keep the source's store order.
    /// Fences serve where atomics would not, since the access may be misaligned.
    fn ordering(&self, address: &Expr) -> (&'static str, bool) {
        let analysis = self.writer.analysis;
        let concurrency = match self.node.state.value(address) {
            _ if self.is_read_only(address) => Concurrency::None,
            Value::Frame(_) => self.in_frame,
            _ if self.in_frame == Concurrency::None => analysis.concurrency,
            _ => analysis.concurrency.max(Concurrency::Signals),
        };
        let is_ordered = concurrency == Concurrency::Threads && self.writer.isa().abi.total_store_order;
        (if concurrency == Concurrency::None { "" } else { "volatile " }, is_ordered)
    }
}

impl FunctionWriter<'_> {
    /// Makes the accesses of a masked instruction. The rest of its effect then finds the loaded values known.
    pub(super) fn masked_accesses(&mut self, site: &Site) {
        // These cannot be volatile, so fences hold them in place.
        let is_shared = self.writer.analysis.concurrency != Concurrency::None;
        if is_shared {
            self.builder.line("fence release");
        }
        for select in site.step.masked_lanes().unwrap_or_default() {
            let (mask, taken) = (self.builder.lower(&select.args[0], site), &select.args[1]);
            if taken.op == Op::Load {
                let (pointer, zero) = (site.pointer(&mut self.builder, &taken.args[0]), Operand::constant(taken.ty, 0));
                let call = format!("call {} @llvm.masked.load(ptr {pointer}, i32 1, {mask}, {zero})", llvm(taken.ty));
                let loaded = self.builder.value(taken.ty, call);
                self.builder.assume(taken, loaded);
            } else {
                let (pointer, value) =
                    (site.pointer(&mut self.builder, &select.args[2].args[0]), self.builder.lower(taken, site));
                self.builder.line(format_args!("call void @llvm.masked.store({value}, ptr {pointer}, i32 1, {mask})"));
            }
        }
        if is_shared {
            self.builder.line("fence acquire");
        }
    }
}
