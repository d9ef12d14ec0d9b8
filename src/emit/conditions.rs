//! Joins the flags of one float comparison back into one `fcmp`. LLVM misses most, since it simplifies each flag first.

use super::builder::{Builder, Comparison, Operand};
use crate::effect::{Binary, FloatCompare, Ty};

/// The outcomes of a comparison are equal, greater, less and unordered, from the lowest bit up.
const ALL_OUTCOMES: u8 = 0b1111;

impl Builder {
    pub fn compare_floats(&mut self, op: FloatCompare, a: &Operand, b: &Operand) -> Operand {
        self.write_comparison(Comparison { outcomes: op.outcomes(), sides: [a.clone(), b.clone()] })
    }

    /// `None` unless `a` and `b` are outcomes of the same comparison, or one is a constant.
    pub fn join_conditions(&mut self, op: Binary, a: &Operand, b: &Operand) -> Option<Operand> {
        let sides = [a, b].into_iter().find_map(|flag| self.comparisons.get(&flag.name))?.sides.clone();
        let outcomes = |flag: &Operand| match self.comparisons.get(&flag.name) {
            Some(found) if found.sides == sides => Some(found.outcomes),
            Some(found) if found.sides.iter().rev().eq(&sides) => Some(mirrored(found.outcomes)),
            _ if *flag == Operand::constant(Ty::BOOL, 1) => Some(ALL_OUTCOMES),
            _ => (*flag == Operand::constant(Ty::BOOL, 0)).then_some(0),
        };
        let (a, b) = (outcomes(a)?, outcomes(b)?);
        let outcomes = match op {
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            _ => return None,
        };
        Some(self.write_comparison(Comparison { outcomes, sides }))
    }

    fn write_comparison(&mut self, comparison: Comparison) -> Operand {
        let Comparison { outcomes, sides: [a, b] } = &comparison;
        let name = match *outcomes {
            0 => "false",
            ALL_OUTCOMES => "true",
            some => &FloatCompare::ALL[usize::from(some) - 1].name()[1..],
        };
        let flag = self.value(a.ty.of(Ty::BOOL), format_args!("fcmp {name} {a}, {}", b.name));
        self.comparisons.insert(flag.name.clone(), comparison);
        flag
    }
}

/// With the sides swapped, greater is less.
fn mirrored(outcomes: u8) -> u8 {
    (outcomes & 0b1001) | (outcomes & 0b0010) << 1 | (outcomes & 0b0100) >> 1
}
