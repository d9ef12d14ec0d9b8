//! The floating-point environment: *modes* that change what an operation gives, and *flags* that it raises.
//!
//! An effect says what its instruction does under the usual modes. Its *manner* says how that carries over to the others,
//! and which flags go with it. Both words are laid out as in `configs/routines/routines.h`.

use std::cell::Cell;

use super::routines::MOST_ARGUMENTS;
use super::soft::Soft;
use super::{Expr, Inputs, Op, apply};

pub mod modes {
    pub const DIRECTION: u32 = 7;
    pub const FLUSH_INPUTS: u32 = 1 << 3;
    pub const FLUSH_OUTPUTS: u32 = 1 << 4;
    /// The widest format may be rounded as a single or as a double is.
    pub const PRECISION: u32 = 3 << 5;
    pub(super) const TINY_BEFORE_ROUNDING: u32 = 1 << 8;
    pub(super) const INTEGRAL_IS_INEXACT: u32 = 1 << 9;
    pub(super) const COMPARES_QUIETLY: u32 = 1 << 10;
    pub(super) const COMPARES_LOUDLY: u32 = 1 << 11;
    pub(super) const NOTES_DENORMALS: u32 = 1 << 12;
}

/// The flags by name, from the lowest bit. No effect gives the last.
pub const FLAG_NAMES: [&str; 7] = ["invalid", "denormal", "by-zero", "overflow", "underflow", "inexact", "saturated"];
pub const SATURATED: u32 = 1 << 6;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Manner {
    /// Whether it has the modes and flags of a unit for extended floats, rather than the main ones.
    pub is_extended: bool,
    pub tiny_before_rounding: bool,
    /// Whether it rounds as the mode says, wherever its effect rounds to nearest.
    pub follows_mode: bool,
    /// Whether a float that a comparison picks is flushed as an input is.
    pub flushes_choices: bool,
    /// Whether rounding to an integral float can be inexact.
    pub integral_is_inexact: bool,
    /// Whether a comparison finds a signalling NaN invalid, and whether it finds any NaN so.
    pub compares_quietly: bool,
    pub compares_loudly: bool,
    pub notes_denormals: bool,

    /// Set if no manner passed the check: for its results under other modes, or for its flags. A port stops where that
    /// comes to matter.
    pub needs_usual_modes: bool,
    pub loses_flags: bool,
    pub may_saturate: bool,
}

impl Manner {
    /// All that differ from this one in how they come by their results, and then in how they come by their flags.
    pub fn by_results(self) -> impl Iterator<Item = Manner> {
        let all = [(true, false), (false, false), (true, true)].into_iter();
        all.map(move |(follows_mode, flushes_choices)| Manner { follows_mode, flushes_choices, ..self })
    }

    pub fn by_flags(self) -> impl Iterator<Item = Manner> {
        (0..12).map(move |choice| Manner {
            notes_denormals: choice % 2 == 1,
            integral_is_inexact: choice / 2 % 2 == 1,
            compares_quietly: choice / 4 == 1,
            compares_loudly: choice / 4 == 2,
            ..self
        })
    }

    /// For one step: the bits of the current modes that count, and those that it adds.
    pub fn modes_for(self, soft: Soft) -> (u32, u32) {
        let is_free = self.follows_mode && soft.direction.is_none();
        let habits = [
            (self.tiny_before_rounding, modes::TINY_BEFORE_ROUNDING),
            (self.integral_is_inexact, modes::INTEGRAL_IS_INEXACT),
            (self.compares_quietly, modes::COMPARES_QUIETLY),
            (self.compares_loudly, modes::COMPARES_LOUDLY),
            (self.notes_denormals, modes::NOTES_DENORMALS),
        ];
        let added =
            habits.into_iter().filter(|(holds, _)| *holds).fold(soft.direction_bits(), |all, (_, bit)| all | bit);
        (
            modes::FLUSH_INPUTS | modes::FLUSH_OUTPUTS | modes::PRECISION | if is_free { modes::DIRECTION } else { 0 },
            added,
        )
    }

    /// Whether `expr` is flushed once it has been picked.
    pub fn flushes(self, expr: &Expr) -> bool {
        self.flushes_choices && expr.op == Op::Select && expr.ty.float && matches!(expr.args[0].op, Op::FloatCompare(_))
    }
}

/// One run of an instruction under some modes.
pub struct Environment {
    pub manner: Manner,
    pub modes: u32,
    pub raised: Cell<u32>,
}

impl Environment {
    pub fn eval(&self, expr: &Expr, inputs: &impl Inputs) -> Option<u128> {
        let values = |args: &[Expr]| {
            let mut values = [0; MOST_ARGUMENTS];
            for (value, arg) in values.iter_mut().zip(args) {
                *value = self.eval(arg, inputs)?;
            }
            Some(values)
        };
        if let Some((soft, args)) = Soft::of_expr(expr) {
            return Some(self.take(soft, values(args)?));
        }
        if expr.args.is_empty() || matches!(expr.op, Op::Load | Op::Gather) {
            return expr.eval(inputs);
        }
        let value = apply(expr.op, expr.ty, expr.source(), values(&expr.args)?);
        Some(if self.manner.flushes(expr) { self.take(Soft::flush(expr.ty), [value; MOST_ARGUMENTS]) } else { value })
    }

    fn take(&self, soft: Soft, values: [u128; MOST_ARGUMENTS]) -> u128 {
        let (kept, added) = self.manner.modes_for(soft);
        let (value, flags) = soft.apply(values, self.modes & kept | added);
        self.raised.update(|raised| raised | flags);
        value
    }
}

impl Expr {
    /// Whether modes or flags have anything to do with it.
    pub fn uses_environment(&self) -> bool {
        self.any(&|part| Soft::of_expr(part).is_some())
    }
}
