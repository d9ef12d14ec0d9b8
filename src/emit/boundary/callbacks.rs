//! Function pointers that cross the boundary with a prototype that needs adapting.
//!
//! A lifted function gets a C wrapper for each such prototype. A native function cannot be known
//! beforehand, so it is given one of a pool of thunks as the program runs. Each keeps one address.

use super::import::Extra;
use super::types::outline;
use crate::effect::Ty;
use crate::emit::builder::integer;
use crate::emit::builder::{Builder, Operand};
use crate::emit::writer::Writer;
use crate::headers::Prototype;
use crate::ir::Callee;
use crate::ir::Signature;
use crate::ir::placement::Placement;
use crate::isa::SlotSet;

/// For each prototype.
const N_THUNKS: usize = 64;
/// Pointers this near to null are markers, not functions.
const MARKERS: u64 = 4096;

impl Writer<'_> {
    /// A lifted function pointer as C may call it.
    pub(super) fn native_pointer(&self, builder: &mut Builder, prototype: &Prototype, lifted: &Operand) -> String {
        if self.module.program.is_linked() {
            return self.native_pointer_by_lookup(builder, prototype, lifted);
        }
        self.stop_if_label(builder, lifted);
        if prototype.is_plain(&self.isa().abi) {
            self.note_typed(builder, lifted);
            return builder.pointer(lifted);
        }
        let convert = self.require(&format!("native {}", outline(prototype)), |global| {
            let mut builder = Builder::default();
            let mut found = builder.assign("inttoptr i64 %lifted to ptr");
            let mut consider = |builder: &mut Builder, lifted: &str, native: &str| {
                let is_it = builder.assign(format_args!("icmp eq i64 %lifted, {}", integer(lifted)));
                found = builder.assign(format_args!("select i1 {is_it}, ptr {native}, ptr {found}"));
            };
            for callee in &self.module.pointers.targets {
                consider(&mut builder, &self.entry_name(callee), &self.callback(callee, prototype));
            }
            for index in (0..N_THUNKS).filter(|_| self.module.pointers.may_be_native) {
                let native = builder
                    .assign(format_args!("load atomic ptr, ptr {} acquire, align 8", self.adopted(prototype, index)));
                consider(&mut builder, &self.thunk(prototype, index), &native);
            }
            builder.line(format_args!("ret ptr {found}"));
            builder.define(&format!("internal ptr {global}(i64 %lifted)"))
        });
        builder.assign(format_args!("call ptr {convert}({lifted})"))
    }

    /// A C function pointer as lifted code may call it.
    pub(super) fn lifted_pointer(&self, builder: &mut Builder, prototype: &Prototype, native: &str) -> Operand {
        if prototype.is_plain(&self.isa().abi) {
            if self.module.program.is_linked() {
                return self.source_address(builder, native);
            }
            let lifted = builder.integer(native);
            self.note_typed(builder, &lifted);
            return lifted;
        }
        let convert = self.require(&format!("lifted {}", outline(prototype)), |global| {
            let mut builder = Builder::default();
            let address = builder.assign("ptrtoint ptr %native to i64");
            let shifted = builder.assign(format_args!("add i64 {address}, {MARKERS}"));
            let is_marker = builder.assign(format_args!("icmp ult i64 {shifted}, {}", 2 * MARKERS));
            return_if(&mut builder, &is_marker, &address);
            if self.module.program.is_linked() {
                let bound = self.address_of_thunk(&mut builder, prototype, "%native");
                let is_bound = builder.assign(format_args!("icmp ne i64 {bound}, 0"));
                return_if(&mut builder, &is_bound, &bound);
            }
            for callee in self.module.pointers.targets.iter().filter(|_| !self.module.program.is_linked()) {
                let is_it = builder.assign(format_args!("icmp eq ptr %native, {}", self.callback(callee, prototype)));
                return_if(&mut builder, &is_it, &integer(&self.entry_name(callee)));
            }
            for index in 0..N_THUNKS {
                let place = self.adopted(prototype, index);
                builder.assign(format_args!("cmpxchg ptr {place}, ptr null, ptr %native acq_rel acquire"));
                let owner = builder.assign(format_args!("load atomic ptr, ptr {place} acquire, align 8"));
                let is_it = builder.assign(format_args!("icmp eq ptr %native, {owner}"));
                return_if(&mut builder, &is_it, &integer(&self.thunk(prototype, index)));
            }
            self.abort(&mut builder, &format!("more than {N_THUNKS} native callbacks of one type"));
            builder.define(&format!("internal i64 {global}(ptr %native)"))
        });
        builder.value(Ty::I64, format_args!("call i64 {convert}(ptr {native})"))
    }

    pub(super) fn callback(&self, callee: &Callee, prototype: &Prototype) -> String {
        let name = format!("{} as {}", self.entry_name(callee).trim_matches(['@', '"']), outline(prototype));
        self.require(&name, |global| self.export("internal ", global, "", callee, prototype))
    }

    /// Where the native function that a thunk calls is kept.
    fn adopted(&self, prototype: &Prototype, index: usize) -> String {
        let table = self.require(&format!("adopted {}", outline(prototype)), |global| {
            format!("{global} = internal global [{N_THUNKS} x ptr] zeroinitializer")
        });
        format!("getelementptr (ptr, ptr {table}, i64 {index})")
    }

    fn thunk(&self, prototype: &Prototype, index: usize) -> String {
        self.require(&format!("thunk {index} {}", outline(prototype)), |global| {
            let signature = Signature { shared: true, ..Placement::of(&self.isa().abi, prototype).imported(prototype) };
            let mut builder = Builder::default();
            let registers = self.parameters(&mut builder, signature);
            self.test_caller(&mut builder, global);
            let native = builder
                .assign(format_args!("load atomic ptr, ptr {} acquire, align 8", self.adopted(prototype, index)));
            let results = self.call_native(&mut builder, &native, prototype, Extra::None, registers);
            self.ret(&mut builder, signature, &results, SlotSet::EMPTY);
            builder.define(&format!("internal {}{}", self.heading(global, signature), self.entry_section()))
        })
    }
}

fn return_if(builder: &mut Builder, condition: &str, value: &str) {
    let (then, rest) = (builder.fresh_label(), builder.fresh_label());
    builder.line(format_args!("br i1 {condition}, label %{then}, label %{rest}"));
    builder.label(&then);
    builder.line(format_args!("ret i64 {value}"));
    builder.label(&rest);
}
