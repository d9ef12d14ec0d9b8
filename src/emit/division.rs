//! Lowers division, which LLVM leaves undefined at the edges and makes slow at 128 bits.

use super::builder::{Builder, Operand};
use crate::effect::{Binary, Cast, Op, Ty, Unary};

impl Builder {
    pub fn divide(&mut self, op: Binary, a: &Operand, b: &Operand) -> Operand {
        if a.ty.lane_bits <= 64 {
            return self.guarded_division(op, a, b);
        }
        // A wide dividend is most often a word extended, and then LLVM sees that only this way is taken.
        let is_signed = matches!(op, Binary::SDiv | Binary::SRem);
        let ((low_a, a_fits), (low_b, b_fits)) = (self.as_word(a, is_signed), self.as_word(b, is_signed));
        let both_fit = self.plain("and", &a_fits, &b_fits);
        let [narrow, wide, done] = [(); 3].map(|()| self.fresh_label());
        self.line(format_args!("br {both_fit}, label %{narrow}, label %{wide}"));
        self.label(&narrow);
        let word = self.guarded_division(op, &low_a, &low_b);
        let mut quick = self.cast(if is_signed { Cast::SExt } else { Cast::ZExt }, &word, a.ty);
        if op == Binary::SDiv {
            let wraps = self.division_wraps(&low_a, &low_b);
            quick = self.select(&wraps, &Operand::constant(a.ty, 1 << 63), &quick);
        }
        self.line(format_args!("br label %{done}"));
        self.label(&wide);
        let slow = self.guarded_division(op, a, b);
        self.line(format_args!("br label %{done}"));
        self.label(&done);
        self.value(a.ty, format_args!("phi i128 [ {}, %{narrow} ], [ {}, %{wide} ]", quick.name, slow.name))
    }

    /// The low word of `value`, and whether that is all of it.
    fn as_word(&mut self, value: &Operand, is_signed: bool) -> (Operand, Operand) {
        let shifted = self.plain("lshr", value, &Operand::constant(value.ty, 64));
        let (low, high) = (self.cast(Cast::Trunc, value, Ty::I64), self.cast(Cast::Trunc, &shifted, Ty::I64));
        let extension = match is_signed {
            true => self.plain("ashr", &low, &Operand::constant(Ty::I64, 63)),
            false => Operand::constant(Ty::I64, 0),
        };
        let fits = self.compare("eq", &high, &extension);
        (low, fits)
    }

    fn guarded_division(&mut self, op: Binary, a: &Operand, b: &Operand) -> Operand {
        let [zero, one] = [0, 1].map(|lane| Operand::constant(a.ty, lane));
        let by_zero = self.compare("eq", b, &zero);
        let divisor = match op {
            Binary::UDiv | Binary::URem => self.select(&by_zero, &one, b),
            // The divisor's sign makes no difference. After a trap, LLVM can see through the longer test.
            Binary::SRem if !self.has_trapped => {
                let size = self.operation(Op::Unary(Unary::Abs), b.ty, std::slice::from_ref(b));
                self.select(&by_zero, &one, &size)
            }
            // Dividing the least number by 1 gives just what wrapping would.
            _ => {
                let wraps = self.division_wraps(a, b);
                let is_undefined = self.plain("or", &by_zero, &wraps);
                self.select(&is_undefined, &one, b)
            }
        };
        let result = self.plain(op.name(), a, &divisor);
        self.select(&by_zero, if matches!(op, Binary::URem | Binary::SRem) { a } else { &zero }, &result)
    }

    fn division_wraps(&mut self, a: &Operand, b: &Operand) -> Operand {
        let is_least = self.compare("eq", a, &Operand::constant(a.ty, 1 << (a.ty.lane_bits - 1)));
        let is_minus_one = self.compare("eq", b, &Operand::constant(a.ty, u128::MAX));
        self.plain("and", &is_least, &is_minus_one)
    }
}
