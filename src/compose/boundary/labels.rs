//! A label's address is in a copy of its section, which native code could not run.

use crate::compose::write::ir::{Builder, Operand};
use crate::compose::write::module::{Writer, integer};
use crate::read::Place;

const NO_FUNCTION: &str = "a callback is code that is no known function; give it a label and a `.type`";

impl Writer<'_> {
    pub(super) fn stop_if_label(&self, builder: &mut Builder, callback: &Operand) {
        for &section in &self.analysis.loose_labels {
            let start = integer(&self.in_section(Place { section, offset: 0 }));
            let offset = builder.assign(format_args!("sub {callback}, {start}"));
            let size = self.analysis.program.sections[section].size;
            let is_inside = builder.assign(format_args!("icmp ult i64 {offset}, {size}"));
            let (stop, rest) = (builder.fresh_label(), builder.fresh_label());
            builder.line(format_args!("br i1 {is_inside}, label %{stop}, label %{rest}"));
            builder.label(&stop);
            self.abort(builder, NO_FUNCTION);
            builder.label(&rest);
        }
    }
}
