//! What a function pointer points to: a function of the type that all calls through pointers share.

use super::builder::{Builder, Operand};
use super::convention::{CallSite, Registers, StackArguments};
use super::writer::Writer;
use crate::headers::boundary::PREFIX;
use crate::ir::Callee;
use crate::llvm::quoted;

impl Writer<'_> {
    pub fn entries_of_imports(&self) -> impl Iterator<Item = String> {
        self.module
            .pointers
            .targets
            .iter()
            .filter(|callee| callee.lifted().is_none())
            .filter_map(|callee| self.entry(callee))
    }

    pub fn entry_name(&self, callee: &Callee) -> String {
        if let Some(name) = self.common_entry(callee) {
            return format!("@{}", quoted(format!("{PREFIX}entry_of_{name}")));
        }
        let kind = if matches!(callee, Callee::Library(_)) { "import entry" } else { "entry" };
        match self.module.signature(callee).shared {
            true => self.function(callee),
            false => format!("@{}", quoted(format!("{} {kind}", self.name_of(callee)))),
        }
    }

    /// Files that call one another share one entry for each native function, so that its address is the same in all.
    /// One that tells the loader who calls cannot be shared.
    fn common_entry<'c>(&self, callee: &'c Callee) -> Option<&'c str> {
        callee.library().filter(|name| self.module.program.is_open() && !self.module.externals.needs_caller(name))
    }

    /// The tests that an entry starts with. The answer is for [`Writer::reroute_if`].
    pub fn enter_by_pointer(&self, builder: &mut Builder, callee: &Callee, registers: &Registers) -> Option<Operand> {
        let must_reroute = self.must_reroute(builder, &self.entry_name(callee));
        self.test_caller(builder, &self.entry_name(callee));
        self.guard_context(builder, callee, registers);
        must_reroute
    }

    pub fn entry_placement(&self, callee: &Callee) -> String {
        self.entry_section() + &self.alignment(callee)
    }

    /// The attribute that aligns the address of `callee` as it was, since programs keep tags in the low bits.
    pub fn alignment(&self, callee: &Callee) -> String {
        let alignment = callee.lifted().map_or(self.isa().description.probe.alignment, |id| {
            self.module.program.alignment_at(self.module.functions[id].entry)
        });
        if alignment > 1 && !self.module.program.is_linked() { format!(" align {alignment}") } else { String::new() }
    }

    /// Stands for a library function that cannot be ported, so that a weak reference to it is not null.
    pub fn stub_of_weak(&self, name: &str) -> String {
        self.require(&format!("{name} stub"), |global| {
            let mut builder = Builder::default();
            self.abort(&mut builder, &self.module.externals.find(name).err().unwrap_or_default());
            builder.define(&format!("internal void {global}(){}", self.entry_section()))
        })
    }

    /// For a function that a pointer may lead to, and that does not have the shared type itself.
    pub fn entry(&self, callee: &Callee) -> Option<String> {
        let callee = self.module.pointers.targets.get(callee)?;
        let (own, signature, mut builder) =
            (self.module.signature(callee), self.module.entry_signature(callee)?, Builder::default());
        let (function, registers) = (&self.function(callee), &self.parameters(&mut builder, signature));
        if let Some(condition) = self.enter_by_pointer(&mut builder, callee, registers) {
            self.reroute_if(&mut builder, &condition, &self.entry_name(callee));
        }
        let (mut results, stack) = (registers.clone(), &StackArguments::parameters());
        results.extend(self.call(
            &mut builder,
            &CallSite { function, signature: own, registers, stack, parked: signature.parked_inputs },
        ));
        self.ret(&mut builder, signature, &results, signature.parked_outputs);
        let heading = self.heading(&self.entry_name(callee), signature);
        let linkage = if self.common_entry(callee).is_some() { "weak" } else { "internal" };
        Some(builder.define(&format!("{linkage} {heading}{}", self.entry_placement(callee))))
    }
}
