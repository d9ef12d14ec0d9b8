//! A source that keeps addresses in 32 bits would lose their high bits in a position-independent port.

use super::builder::Builder;
use super::builder::integer;
use super::writer::Writer;

/// It is weak so that no optimiser drops it.
const ENTRY: &str = "@forklift.needs_no_pie";
const TOO_HIGH: &str = "this program keeps addresses in 32 bits; link it with -no-pie";

impl Writer<'_> {
    /// Stops before any constructor runs. No shared library can be linked with it.
    pub(super) fn low_address_check(&self) -> String {
        let check = self.require("check for low addresses", |global| {
            let mut builder = Builder::default();
            let is_low = builder.assign(format_args!("icmp ule i64 {}, {}", integer(ENTRY), i32::MAX));
            let (low, high) = (builder.fresh_label(), builder.fresh_label());
            builder.line(format_args!("br i1 {is_low}, label %{low}, label %{high}"));
            builder.label(&high);
            self.abort(&mut builder, TOO_HIGH);
            builder.label(&low);
            builder.line("ret void");
            builder.define(&format!("internal void {global}()"))
        });
        format!(r#"{ENTRY} = weak hidden global ptr {check}, section ".preinit_array", align 8"#)
    }
}
