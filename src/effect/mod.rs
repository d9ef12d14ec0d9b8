//! The effect language: what one instruction does, as straight-line code from its inputs to all
//! that it changes. It knows nothing of any ISA.
//!
//! Effects are spelled in prefix notation. Types flow down from each statement, and are written
//! again only where an operation changes them. A 32-bit add that sets a zero flag in slot 2:
//!
//! ```text
//! let i32 add r0 r1; set r1 i32 t0; set s2 i1 eq i32 t0 0
//! ```

#[cfg(feature = "llvm")]
pub mod bits;
mod environment;
mod eval;
mod expr;
mod op;
mod parse;
mod random;
mod routines;
mod site;
mod soft;
mod spell;
#[cfg(test)]
mod tests;
mod token;
mod ty;

pub use environment::{Environment, FLAG_NAMES, Manner, SATURATED, modes};
pub use eval::{Inputs, apply, from_float};
pub use expr::Expr;
pub use op::{
    Binary, Cast, Compare, Direction, FixedPoint, FloatBinary, FloatCompare, FloatRoutine, FloatUnary, Funnel, Op,
    Overflow, REDUCTIONS, Reg, Rounded, Routine, Unary, Upper,
};
pub use parse::{Expected, parse_idiom};
#[cfg(test)]
pub use random::{random_lanes, random_operations};
pub use routines::MOST_ARGUMENTS;
pub use site::{Fillings, Site};
pub use soft::Soft;
pub use token::Token;
pub use ty::{Ty, low_bits, signed};

/// Every expression reads the state from before the instruction; the changes land together, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Effect {
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Statement {
    /// If the condition holds, the instruction does nothing. Guards come before all else.
    Skip(Expr),
    /// If the condition holds, the instruction faults.
    Trap(Expr),
    Set {
        reg: Reg,
        upper: Upper,
        value: Expr,
    },
    /// The flag changes in a way that the effect does not give. No program may read it.
    Unknown(Reg),
    Store {
        address: Expr,
        value: Expr,
    },
    Jump {
        condition: Expr,
        target: Expr,
    },
}

impl Statement {
    /// Makes a load whose value goes nowhere, in a guard that never holds.
    pub fn only_loading(load: &Expr) -> Statement {
        Statement::Trap(Expr::new(Op::Compare(Compare::Ult), Ty::BOOL, vec![load.clone(), Expr::constant(load.ty, 0)]))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let pair = match self {
            Statement::Unknown(_) => [None, None],
            Statement::Skip(only) | Statement::Trap(only) | Statement::Set { value: only, .. } => [Some(only), None],
            Statement::Store { address, value } => [Some(address), Some(value)],
            Statement::Jump { condition, target } => [Some(condition), Some(target)],
        };
        pair.into_iter().flatten()
    }

    /// The same statement with its register renamed, and its expressions replaced in order.
    fn map(&self, rename: impl Fn(Reg) -> Reg, mut replace: impl FnMut(&Expr) -> Expr) -> Statement {
        match self {
            Statement::Skip(condition) => Statement::Skip(replace(condition)),
            Statement::Trap(condition) => Statement::Trap(replace(condition)),
            Statement::Set { reg, upper, value } => {
                Statement::Set { reg: rename(*reg), upper: *upper, value: replace(value) }
            }
            Statement::Unknown(reg) => Statement::Unknown(rename(*reg)),
            Statement::Store { address, value } => {
                Statement::Store { address: replace(address), value: replace(value) }
            }
            Statement::Jump { condition, target } => {
                Statement::Jump { condition: replace(condition), target: replace(target) }
            }
        }
    }

    pub fn written(&self) -> Option<Reg> {
        match self {
            Statement::Set { reg, .. } | Statement::Unknown(reg) => Some(*reg),
            _ => None,
        }
    }
}

impl Effect {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.statements.iter().flat_map(Statement::expressions)
    }

    /// How many flags it leaves unknown.
    pub fn n_unknown(&self) -> usize {
        self.statements.iter().filter(|statement| matches!(statement, Statement::Unknown(_))).count()
    }

    /// The same effect with each written register renamed and each expression replaced.
    pub fn map(&self, rename: impl Fn(Reg) -> Reg, mut replace: impl FnMut(&Expr) -> Expr) -> Effect {
        Effect { statements: self.statements.iter().map(|statement| statement.map(&rename, &mut replace)).collect() }
    }
}

impl Upper {
    /// A register of `width` bits that held `old`, after the low `bits` of `value` are written to it.
    pub fn write(self, old: u128, width: u32, value: u128, bits: u32) -> u128 {
        let above = match self {
            Upper::Zero => 0,
            Upper::Sign => signed(value, bits) as u128,
            Upper::Ones => u128::MAX,
            Upper::Keep => old,
        };
        (value & low_bits(bits) | above & !low_bits(bits)) & low_bits(width)
    }
}

/// The place of `item` in `list`, to which it is added if it is new. This is how placeholders get their numbers.
pub fn numbered<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
