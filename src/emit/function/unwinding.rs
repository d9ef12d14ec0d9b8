//! Landing pads. The one clause of each names what the source's personality routine is to be asked; see
//! configs/loader/unwinding.c.

use super::state::FunctionWriter;
use crate::effect::{Cast, Expr, Ty};
use crate::emit::writer::Writer;
use crate::headers::boundary::PREFIX;
use crate::ir::{BlockId, EXCEPTION, SELECTOR};
use crate::program::{Image, Personality, Unwinding};

const PAIR: &str = "{ ptr, i32 }";

impl FunctionWriter<'_> {
    /// Returns the label of `pad`. No code can run on the way there, so its registers are set before the call.
    pub fn prepare_pad(&mut self, pad: BlockId) -> String {
        self.values.store(&mut self.builder, self.function.blocks[pad].needs);
        self.labels[pad].clone()
    }

    pub fn open_pad(&mut self, unwinding: &Unwinding) {
        let pair = self.builder.assign(format_args!("landingpad {PAIR} catch ptr {}", self.writer.question(unwinding)));
        self.unwound = Some(pair);
    }

    /// Gives the special values of the operation that a pad begins with.
    pub fn take_exception(&mut self) {
        let pair = self.unwound.take().expect("the verifier has seen that the block is a pad");
        let exception = self.builder.assign(format_args!("extractvalue {PAIR} {pair}, 0"));
        let selector = self.builder.value(Ty::int(32), format_args!("extractvalue {PAIR} {pair}, 1"));
        let values = [self.builder.integer(&exception), self.builder.cast(Cast::SExt, &selector, Ty::I64)];
        for (op, value) in [EXCEPTION, SELECTOR].into_iter().zip(values) {
            self.builder.assume(&Expr::leaf(op, Ty::I64), value);
        }
    }
}

impl Writer<'_> {
    /// What ends the heading of a function with pads.
    pub fn personality(&self) -> String {
        let declare = |global: &str| format!("declare i32 {global}(i32, i32, i64, ptr, ptr)");
        format!(" personality ptr {}", self.require(&format!("{PREFIX}personality"), declare))
    }

    /// A `struct question`.
    fn question(&self, &Unwinding { personality, table, code, site, pad, .. }: &Unwinding) -> String {
        let Personality { offset, is_indirect } = personality;
        let numbers = [offset, is_indirect.into(), table, code, site, pad.unwrap_or(0)];
        self.require(&format!("unwinding.{table:x}.{site:x}"), |global| {
            let (image, numbers) = (self.in_section(Image::place(0)), numbers.map(|number| format!("i32 {number}")));
            let contents = format!("{{ ptr {image}, [6 x i32] [{}] }}", numbers.join(", "));
            format!("{global} = private unnamed_addr constant {{ ptr, [6 x i32] }} {contents}")
        })
    }
}
