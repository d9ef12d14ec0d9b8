//! Tests, made as the port runs, for calls that cannot be ported and that no analysis can rule out.

use std::collections::BTreeSet;

use crate::effect::Ty;
use crate::emit::builder::integer;
use crate::emit::builder::{Builder, Operand};
use crate::emit::convention::Registers;
use crate::emit::writer::Writer;
use crate::headers::boundary::{CONVERSIONS, PREFIX};
use crate::ir::Callee;
use crate::program::{Place, SectionId};

const NO_FUNCTION: &str = "a callback is code that is no known function; give it a label and a `.type`";

impl Writer<'_> {
    /// Goes before a call to the native `function`, which may start threads that know nothing of the port's modes.
    pub(super) fn guard_modes(&self, builder: &mut Builder, function: &str) {
        let name = function.trim_matches(['@', '"']);
        let name = CONVERSIONS.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        if self.module.externals.forgets_modes(name) {
            let require = self.declare(&format!("{PREFIX}require_inherited_modes"), "void", "");
            builder.line(format_args!("call void {require}()"));
        }
    }

    /// Tells the loader that this file would not follow a mode that another sets.
    pub fn mark_of_plain_floats(&self) -> Option<String> {
        self.module.process.has_plain_floats.then(|| format!("@{PREFIX}plain_floats = weak constant i8 0"))
    }

    /// Starts whatever a pointer to `callee` points to. It stops if a handler may use registers that its context lacks.
    pub fn guard_context(&self, builder: &mut Builder, callee: &Callee, registers: &Registers) {
        let spans = callee.lifted().map(|function| &self.module.functions[function].context_spans);
        let context = self.isa().abi.context_argument().and_then(|slot| registers.get(&slot));
        for (span, context) in spans.into_iter().flatten().zip(context.into_iter().cycle()) {
            let guard = self.declare(&format!("{PREFIX}may_touch"), "void", "i64, i64, i64");
            builder.line(format_args!("call void {guard}({context}, i64 {}, i64 {})", span.start, span.end));
        }
    }

    /// A label's address is in a copy of its section, which cannot be run. `None` if there are no `sections`.
    pub fn lies_in(&self, builder: &mut Builder, pointer: &Operand, sections: &BTreeSet<SectionId>) -> Option<Operand> {
        let is_in = |&section: &SectionId| {
            let start = Operand::new(Ty::I64, integer(&self.in_section(Place { section, offset: 0 })));
            let offset = builder.plain("sub", pointer, &start);
            builder.compare(
                "ult",
                &offset,
                &Operand::constant(Ty::I64, self.module.program.sections[section].size.into()),
            )
        };
        let tests: Vec<Operand> = sections.iter().map(is_in).collect();
        tests.into_iter().reduce(|any, next| builder.plain("or", &any, &next))
    }

    pub(super) fn stop_if_label(&self, builder: &mut Builder, callback: &Operand) {
        let Some(is_label) = self.lies_in(builder, callback, &self.module.pointers.loose_labels) else { return };
        let (stop, rest) = (builder.fresh_label(), builder.fresh_label());
        builder.line(format_args!("br {is_label}, label %{stop}, label %{rest}"));
        builder.label(&stop);
        self.abort(builder, NO_FUNCTION);
        builder.label(&rest);
    }

    /// The same test, for the boundary to make of a signal handler. Its own does nothing.
    pub fn label_guard(&self) -> Option<String> {
        self.module.pointers.guards_handlers.then(|| {
            let mut builder = Builder::default();
            self.stop_if_label(&mut builder, &Operand::new(Ty::I64, "%callback"));
            builder.line("ret void");
            builder.define(&format!("void @{PREFIX}require_function(i64 %callback)"))
        })
    }
}
