//! Atomic instructions. Each becomes a sequentially consistent access.

use super::memory::{Site, fence};
use super::state::FunctionWriter;
use crate::effect::{Cast, Expr, Op, Ty};
use crate::emit::builder::{Operand, llvm};
use crate::headers::boundary::PREFIX;
use crate::ir::{Kind, STATUS, Update};

impl FunctionWriter<'_> {
    /// Makes an atomic instruction's one access. The rest of its effect then finds the loaded value known.
    pub fn atomic_access(&mut self, site: &Site) {
        let (load, store) = (site.operation.loads().into_iter().next(), site.operation.store());
        let Some(address) = store.map(|(address, _)| address).or(load.as_ref().map(|load| &load.args[0])) else {
            return self.builder.line("fence seq_cst");
        };
        let pointer = site.pointer(&mut self.builder, address);
        if site.operation.tests_alignment {
            let ty = store.map(|(_, value)| value).or(load.as_ref()).expect("there is an access").ty;
            self.test_alignment(&pointer, ty.bits() / 8);
        }
        match (&load, store.map(|(_, value)| value)) {
            (Some(load), None) => {
                let ty = load.ty;
                let value = self.load_atomically(&pointer, ty, "seq_cst");
                if site.operation.kind == Kind::LoadLinked {
                    let linked = self.builder.variable("linked", "i128");
                    self.builder.line(format_args!("store {value}, ptr {linked}"));
                }
                self.builder.assume(load, value);
            }
            (None, Some(value)) => {
                let value = self.builder.lower(value, site);
                match site.operation.kind {
                    Kind::StoreConditional => self.store_conditional(site, &pointer, &value),
                    _ => {
                        let bytes = value.ty.bits() / 8;
                        self.builder.line(format_args!("store atomic {value}, ptr {pointer} seq_cst, align {bytes}"));
                        self.complete_barrier(site);
                    }
                }
            }
            (Some(load), Some(value)) => self.update(site, &pointer, load, value),
            (None, None) => unreachable!("there is an address"),
        }
    }

    /// Only the target knows whether it can go on.
    fn test_alignment(&mut self, pointer: &str, bytes: u32) {
        let address = self.builder.integer(pointer);
        let excess = self.builder.plain("and", &address, &Operand::constant(Ty::I64, (bytes - 1).into()));
        let report = self.writer.declare(&format!("{PREFIX}require_aligned"), "void", "i64");
        self.builder.line(format_args!("call void {report}({excess})"));
    }

    fn complete_barrier(&mut self, site: &Site) {
        fence(&mut self.builder, site.operation.store_access, "seq_cst");
    }

    fn store_conditional(&mut self, site: &Site, pointer: &str, value: &Operand) {
        let linked = self.builder.variable("linked", "i128");
        let expected = self.builder.value(value.ty, format_args!("load {}, ptr {linked}", llvm(value.ty)));
        let succeeded = self.compare_and_swap(site, pointer, &expected, value);
        let failed = self.builder.plain("xor", &succeeded, &Operand::constant(Ty::BOOL, 1));
        let status = self.builder.cast(Cast::ZExt, &failed, Ty::I64);
        self.builder.assume(&Expr::leaf(STATUS, Ty::I64), status);
    }

    /// Replaces what `load` reads with `value`, which may depend on it.
    fn update(&mut self, site: &Site, pointer: &str, load: &Expr, value: &Expr) {
        if let Some(update) = site.operation.update {
            let other = || value.args.iter().find(|&side| side != load).expect("an update has an operand");
            let (name, operand) = match update {
                Update::Exchange => ("xchg", value),
                Update::Add => ("add", other()),
                Update::Subtract => ("sub", other()),
                Update::And => ("and", other()),
                Update::Or => ("or", other()),
                Update::Xor => ("xor", other()),
            };
            let operand = self.builder.lower(operand, site);
            let old = self.builder.value(load.ty, format_args!("atomicrmw {name} ptr {pointer}, {operand} seq_cst"));
            self.complete_barrier(site);
            return self.builder.assume(load, old);
        }
        let (retry, done, ty) = (self.builder.fresh_label(), self.builder.fresh_label(), load.ty);
        self.builder.line(format_args!("br label %{retry}"));
        self.builder.label(&retry);
        let old = self.load_atomically(pointer, ty, "monotonic");
        self.builder.assume(load, old.clone());
        let new = self.builder.lower(value, site);
        let succeeded = self.compare_and_swap(site, pointer, &old, &new);
        self.builder.line(format_args!("br {succeeded}, label %{done}, label %{retry}"));
        self.builder.label(&done);
    }

    /// A pair is read by halves, since only a swap that succeeds shows that they were there together.
    fn load_atomically(&mut self, pointer: &str, ty: Ty, ordering: &str) -> Operand {
        if ty.bits() <= 64 {
            return self.builder.value(
                ty,
                format_args!("load atomic {}, ptr {pointer} {ordering}, align {}", llvm(ty), ty.bits() / 8),
            );
        }
        let halves = Ty::I64.times(2);
        let both = (0..2).fold(Operand::constant(halves, 0), |both, lane| {
            let place = self.builder.offset(pointer, 8 * lane);
            let half = self.load_atomically(&place, Ty::I64, ordering);
            self.builder.operation(Op::Insert(lane), halves, &[both, half])
        });
        self.builder.low(&both, ty)
    }

    /// Returns whether memory held `expected`.
    fn compare_and_swap(&mut self, site: &Site, pointer: &str, expected: &Operand, value: &Operand) -> Operand {
        // Not every target has an instruction for a pair, and LLVM would call a library that a port may not need.
        if value.ty.bits() > 64 {
            let halves = [expected, value].map(|pair| self.builder.low(pair, Ty::I64.times(2)));
            let word = |index: u8| {
                self.builder
                    .operation(Op::Extract(index % 2), Ty::I64, &halves[usize::from(index / 2)..][..1])
                    .to_string()
            };
            let words = [0, 1, 2, 3].map(word).join(", ");
            let swap = self.writer.declare(&format!("{PREFIX}swap_pair"), "i64", "ptr, i64, i64, i64, i64");
            let status = self.builder.value(Ty::I64, format_args!("call i64 {swap}(ptr {pointer}, {words})"));
            return self.builder.compare("ne", &status, &Operand::constant(Ty::I64, 0));
        }
        let both = self.builder.assign(format_args!("cmpxchg ptr {pointer}, {expected}, {value} seq_cst seq_cst"));
        self.complete_barrier(site);
        self.builder.value(Ty::BOOL, format_args!("extractvalue {{ {}, i1 }} {both}, 1", llvm(value.ty)))
    }
}
