//! Loads and stores. Assembly does not say which were volatile or atomic in C, so wherever something
//! else may change memory, all that could be are treated so.

use std::rc::Rc;

use super::registers::Values;
use super::{FunctionWriter, frame_pointer};
use crate::compose::analysis::demand::displacement;
use crate::compose::analysis::frame::Value;
use crate::compose::analysis::step::{Step, slot_of};
use crate::compose::analysis::trace::Node;
use crate::compose::write::ir::{Builder, Leaves, Operand, llvm};
use crate::compose::write::module::{Writer, integer};
use crate::effect::{Binary, Cast, Expr, Op, Ty};
use crate::headers::Concurrency;
use crate::read::{Place, Role, SectionKind};

/// One instruction's view of its operands.
pub struct Site<'a> {
    pub writer: &'a Writer<'a>,
    pub step: &'a Step,
    pub node: &'a Node,
    /// What else may touch this function's frame.
    pub frame: Concurrency,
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
        let value = builder.assign(format_args!("load {volatile}{ty}, ptr {pointer}, align 1"));
        if is_ordered {
            builder.line("fence acquire");
        }
        value
    }

    /// A value for a register, made as a `ptr` if it is an address.
    pub fn value(&self, builder: &mut Builder, expr: &Expr, is_pointer: bool) -> Operand {
        if expr.ty == Ty::I64 && !builder.has_lowered(expr) {
            let is_known = matches!(self.node.state.value(expr), Value::Frame(_)) || self.place(expr).is_some();
            let pointer = match expr.op {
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

    /// The place in data that `expr` is known to be.
    fn place(&self, expr: &Expr) -> Option<Place> {
        self.node.state.place(self.step, expr).filter(|&place| !self.writer.analysis.program.is_code(place))
    }

    pub fn store(&self, builder: &mut Builder, address: &Expr, pointer: &str, value: &Operand) {
        let (volatile, is_ordered) = self.ordering(address);
        if is_ordered {
            builder.line("fence release");
        }
        builder.line(format_args!("store {volatile}{value}, ptr {pointer}, align 1"));
    }

    /// Keeps to a `ptr` where the distance from it is constant. Elsewhere only an integer says it all:
    /// compilers reach one object from another's address.
    pub fn pointer(&self, builder: &mut Builder, address: &Expr) -> String {
        if let Some(address) = self.step.address(address) {
            return self.writer.pointer(address);
        }
        match (self.node.state.value(address), self.place(address), displacement(address)) {
            (Value::Frame(offset), ..) => frame_pointer(builder, self.writer.isa(), offset),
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
        let concurrency = match (self.place(address), self.node.state.value(address)) {
            (Some(place), _) if analysis.program.sections[place.section].kind == SectionKind::ReadOnly => {
                Concurrency::None
            }
            (_, Value::Frame(_)) => self.frame,
            _ if self.frame == Concurrency::None => analysis.concurrency,
            _ => analysis.concurrency.max(Concurrency::Signals),
        };
        let is_ordered = concurrency == Concurrency::Threads && self.writer.isa().abi.total_store_order;
        (if concurrency == Concurrency::None { "" } else { "volatile " }, is_ordered)
    }
}

impl FunctionWriter<'_> {
    /// Makes an atomic instruction's one access. The rest of its effect then finds the loaded value known.
    pub(super) fn atomic_access(&mut self, site: &Site) {
        let (load, store) = (site.step.loads().into_iter().next(), site.step.store());
        let Some(address) = store.map(|(address, _)| address).or(load.as_ref().map(|load| &load.args[0])) else {
            return self.builder.line("fence seq_cst");
        };
        let pointer = site.pointer(&mut self.builder, address);
        match (&load, store.map(|(_, value)| value)) {
            (Some(load), None) => {
                let ty = load.ty;
                let value = self.builder.value(
                    ty,
                    format_args!("load atomic {}, ptr {pointer} seq_cst, align {}", llvm(ty), ty.bits() / 8),
                );
                if site.step.role == Role::LoadLinked {
                    let linked = self.builder.variable("linked", "i64");
                    self.builder.line(format_args!("store {value}, ptr {linked}"));
                }
                self.builder.assume(load, value);
            }
            (None, Some(value)) => {
                let value = self.builder.lower(value, site);
                match site.step.role {
                    Role::StoreConditional(_) => self.store_conditional(&pointer, &value),
                    _ => self.builder.line(format_args!(
                        "store atomic {value}, ptr {pointer} seq_cst, align {}",
                        value.ty.bits() / 8
                    )),
                }
            }
            (Some(load), Some(value)) => self.update(site, &pointer, load, value),
            (None, None) => unreachable!("there is an address"),
        }
        // On such a source, an atomic also orders the plain accesses on its two sides.
        if store.is_some() && self.isa.abi.total_store_order && self.writer.analysis.concurrency == Concurrency::Threads
        {
            self.builder.line("fence seq_cst");
        }
    }

    /// Makes the accesses of a masked instruction. The rest of its effect then finds the loaded values known.
    pub(super) fn masked_accesses(&mut self, site: &Site) {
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
    }

    fn store_conditional(&mut self, pointer: &str, value: &Operand) {
        let linked = self.builder.variable("linked", "i64");
        let expected = self.builder.value(value.ty, format_args!("load {}, ptr {linked}", llvm(value.ty)));
        let succeeded = self.compare_and_swap(pointer, &expected, value);
        let failed = self.builder.plain("xor", &succeeded, &Operand::constant(Ty::BOOL, 1));
        let status = self.builder.cast(Cast::ZExt, &failed, Ty::I64);
        self.builder.assume(&Step::status(), status);
    }

    /// Replaces what `load` reads with `value`, which may depend on it.
    fn update(&mut self, site: &Site, pointer: &str, load: &Expr, value: &Expr) {
        let is_independent = |expr: &Expr| !expr.any(&|part| part == load);
        let direct = match (value.op, &value.args[..]) {
            _ if is_independent(value) => Some(("xchg", value)),
            (Op::Binary(op @ (Binary::Add | Binary::And | Binary::Or | Binary::Xor)), [a, b]) if b == load => {
                Some((op.name(), a))
            }
            (Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::And | Binary::Or | Binary::Xor)), [a, b])
                if a == load =>
            {
                Some((op.name(), b))
            }
            _ => None,
        };
        if let Some((name, operand)) = direct.filter(|(_, operand)| is_independent(operand)) {
            let operand = self.builder.lower(operand, site);
            let old = self.builder.value(load.ty, format_args!("atomicrmw {name} ptr {pointer}, {operand} seq_cst"));
            return self.builder.assume(load, old);
        }
        let (retry, done, ty) = (self.builder.fresh_label(), self.builder.fresh_label(), load.ty);
        self.builder.line(format_args!("br label %{retry}"));
        self.builder.label(&retry);
        let old = self
            .builder
            .value(ty, format_args!("load atomic {}, ptr {pointer} monotonic, align {}", llvm(ty), ty.bits() / 8));
        self.builder.assume(load, old.clone());
        let new = self.builder.lower(value, site);
        let succeeded = self.compare_and_swap(pointer, &old, &new);
        self.builder.line(format_args!("br {succeeded}, label %{done}, label %{retry}"));
        self.builder.label(&done);
    }

    /// Returns whether memory held `expected`.
    fn compare_and_swap(&mut self, pointer: &str, expected: &Operand, value: &Operand) -> Operand {
        let both = self.builder.assign(format_args!("cmpxchg ptr {pointer}, {expected}, {value} seq_cst seq_cst"));
        self.builder.value(Ty::BOOL, format_args!("extractvalue {{ {}, i1 }} {both}, 1", llvm(value.ty)))
    }
}
