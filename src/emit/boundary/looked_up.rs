//! A linked file's function pointers are addresses in its image. The loader looks up the code that each stands for.

use super::entrance::Entrance;
use super::types::outline;
use crate::effect::Ty;
use crate::emit::builder::{Builder, Operand};
use crate::emit::convention::{CallSite, StackArguments};
use crate::emit::writer::Writer;
use crate::headers::Prototype;
use crate::headers::boundary::PREFIX;
use crate::ir::{Callee, Signature};
use crate::isa::SlotSet;

/// For each prototype.
const MOST_THUNKS: usize = 128;

impl Writer<'_> {
    /// The code for the function at `address`, which has the shared type.
    pub fn look_up(&self, builder: &mut Builder, address: &Operand) -> String {
        let look_up = self.require(&format!("{PREFIX}entry"), |global| {
            format!("declare ptr {global}(i64) nounwind memory(inaccessiblemem: readwrite)")
        });
        builder.assign(format_args!("call ptr {look_up}({address})"))
    }

    pub(super) fn source_address(&self, builder: &mut Builder, code: &str) -> Operand {
        let find = self.declare(&format!("{PREFIX}source_address"), "i64", "ptr");
        builder.value(Ty::I64, format_args!("call i64 {find}(ptr {code})"))
    }

    /// A prototype that needs adapting has a pool of thunks, each of which comes to stand for one address.
    pub(super) fn native_pointer_by_lookup(
        &self,
        builder: &mut Builder,
        prototype: &Prototype,
        address: &Operand,
    ) -> String {
        if prototype.is_plain(&self.isa().abi) {
            return self.look_up(builder, address);
        }
        let claim = self.declare(&format!("{PREFIX}thunk"), "ptr", "i64, ptr, ptr, i64");
        builder.assign(format_args!("call ptr {claim}({address}, {})", self.pool(prototype)))
    }

    /// 0 unless `native` is one of that pool.
    pub(super) fn address_of_thunk(&self, builder: &mut Builder, prototype: &Prototype, native: &str) -> String {
        let find = self.declare(&format!("{PREFIX}thunk_address"), "i64", "ptr, ptr, ptr, i64");
        builder.assign(format_args!("call i64 {find}(ptr {native}, {})", self.pool(prototype)))
    }

    /// Its addresses, its thunks and their number, as arguments.
    fn pool(&self, prototype: &Prototype) -> String {
        let n_targets = if self.module.program.is_open() { usize::MAX } else { self.module.pointers.targets.len() + 1 };
        let (name, count) = (outline(prototype), n_targets.min(MOST_THUNKS));
        let addresses = self.require(&format!("callbacks {name}"), |global| {
            format!("{global} = internal global [{count} x i64] zeroinitializer")
        });
        let thunks = self.require(&format!("thunks {name}"), |global| {
            let thunk = |index| format!("ptr {}", self.calling_thunk(prototype, &addresses, index));
            format!(
                "{global} = internal constant [{count} x ptr] [{}]",
                Vec::from_iter((0..count).map(thunk)).join(", ")
            )
        });
        format!("ptr {addresses}, ptr {thunks}, i64 {count}")
    }

    fn calling_thunk(&self, prototype: &Prototype, addresses: &str, index: usize) -> String {
        self.require(&format!("callback {index} {}", outline(prototype)), |global| {
            let (entrance, mut builder) = (Entrance { writer: self, prototype, inferred: None }, Builder::default());
            let mut registers = entrance.enter(&mut builder, &Callee::Pointer);
            let place = builder.offset(addresses, 8 * index);
            let address = builder.value(Ty::I64, format_args!("load atomic i64, ptr {place} acquire, align 8"));
            let (function, stack) = (&self.look_up(&mut builder, &address), &StackArguments::parameters());
            let signature = Signature { shared: true, stack: true, ..self.module.signature_of(prototype) };
            registers.extend(self.call(
                &mut builder,
                &CallSite { function, signature, registers: &registers, stack, parked: SlotSet::EMPTY },
            ));
            entrance.leave(&mut builder, registers);
            builder.define(&format!("internal {}", entrance.heading(global)))
        })
    }
}
