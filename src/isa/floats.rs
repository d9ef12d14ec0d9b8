//! What a description says of floats: the registers that hold their modes and flags, and the instructions that need
//! states or a tolerance of their own.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::pattern::{Location, Pattern};
use crate::effect::{FLAG_NAMES, SATURATED, modes};

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Floats {
    /// Whether a result counts as tiny before it is rounded, rather than after.
    #[serde(default)]
    pub tiny_before_rounding: bool,
    /// The instructions that work on floats of 16 bits, and those of the unit for floats of 80.
    pub halves: Option<Pattern>,
    pub extended: Option<Pattern>,
    #[serde(default)]
    pub estimates: Vec<Estimate>,
    #[serde(default)]
    pub controls: Vec<Control>,
}

/// Instructions whose results differ between machines.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Estimate {
    pub pattern: Pattern,
    /// The greatest relative error that its manual allows.
    pub error: f64,
}

/// A register of modes or flags. Numbers are those of bits.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Control {
    pub name: String,
    /// `None` if it is only a view of another.
    pub at: Option<Location>,
    #[serde(default)]
    pub is_extended: bool,
    #[serde(default)]
    flags: BTreeMap<String, u32>,
    rounding: Option<Choice>,
    precision: Option<Choice>,
    flush_inputs: Option<u32>,
    flush_outputs: Option<u32>,
    /// Registers of one bit that a read shows.
    #[serde(default)]
    pub conditions: BTreeMap<String, u32>,
    /// What its other bits hold. A port stops at a write that would change one, unless that is `ignored`.
    #[serde(default)]
    pub fixed: u32,
    #[serde(default)]
    pub ignored: i64,
}

/// Bits that pick one of `values`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    at: u32,
    values: Vec<String>,
}

/// A word of the port's own state. Numbered as in `configs/boundary/environment.c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cell {
    Modes,
    Flags,
    ExtendedModes,
    ExtendedFlags,
    Saturation,
    /// The flags, where they are read only to be put back.
    SavedFlags,
    /// Nanoseconds, from any start.
    Counter,
    /// Those that a static executable sets for itself.
    ThreadPointer,
    GlobalPointer,
}

/// Some bits of a control register, and those of a cell that they stand for.
#[derive(Debug)]
pub struct Field {
    pub cell: Cell,
    pub position: u32,
    /// The cell's bits for each value of the field, and all that any of them may set.
    pub meanings: Vec<u32>,
    pub cell_mask: u32,
}

impl Cell {
    pub const ALL: [(Cell, &str); 9] = [
        (Cell::Modes, "modes"),
        (Cell::Flags, "flags"),
        (Cell::ExtendedModes, "extended_modes"),
        (Cell::ExtendedFlags, "extended_flags"),
        (Cell::Saturation, "saturation"),
        (Cell::SavedFlags, "saved_flags"),
        (Cell::Counter, "counter"),
        (Cell::ThreadPointer, "thread_pointer"),
        (Cell::GlobalPointer, "global_pointer"),
    ];

    pub fn name(self) -> &'static str {
        Cell::ALL[self as usize].1
    }

    pub fn holds_modes(self) -> bool {
        matches!(self, Cell::Modes | Cell::ExtendedModes)
    }
}

impl Field {
    pub fn mask(&self) -> u32 {
        (self.meanings.len().next_power_of_two() as u32 - 1) << self.position
    }

    pub fn to_cell(&self, register: u32) -> u32 {
        self.meanings.get(((register & self.mask()) >> self.position) as usize).copied().unwrap_or(0)
    }

    /// Where two values mean the same, it gives the last.
    pub fn to_register(&self, cell: u32) -> u32 {
        (self.meanings.iter().rposition(|&meaning| meaning == cell & self.cell_mask).unwrap_or(0) as u32)
            << self.position
    }
}

impl Control {
    pub(super) fn fields(&self) -> Result<Vec<Field>> {
        const ROUNDINGS: [&str; 5] = ["nearest", "down", "up", "zero", "away"];
        const PRECISIONS: [&str; 3] = ["extended", "single", "double"];
        let (modes, flags) =
            if self.is_extended { (Cell::ExtendedModes, Cell::ExtendedFlags) } else { (Cell::Modes, Cell::Flags) };
        let number = |names: &[&str], name: &str| {
            let found = names.iter().position(|known| *known == name);
            found.map(|index| index as u32).with_context(|| format!("`{name}` is none of {}", names.join(", ")))
        };
        let bit = |cell, position, meaning| Field { cell, position, meanings: vec![0, meaning], cell_mask: meaning };
        let mut fields = Vec::new();
        for (name, &position) in &self.flags {
            let flag = 1 << number(&FLAG_NAMES, name)?;
            fields.push(bit(if flag == SATURATED { Cell::Saturation } else { flags }, position, flag));
        }
        fields.extend(self.flush_inputs.map(|position| bit(modes, position, modes::FLUSH_INPUTS)));
        fields.extend(self.flush_outputs.map(|position| bit(modes, position, modes::FLUSH_OUTPUTS)));
        for (choice, names, cell_mask) in
            [(&self.rounding, &ROUNDINGS[..], modes::DIRECTION), (&self.precision, &PRECISIONS[..], modes::PRECISION)]
        {
            let Some(Choice { at, values }) = choice else { continue };
            let meanings = values.iter().map(|value| Ok(number(names, value)? << cell_mask.trailing_zeros()));
            fields.push(Field { cell: modes, position: *at, meanings: meanings.collect::<Result<_>>()?, cell_mask });
        }
        let fits = |field: &Field| field.position < 29 && (1..=8).contains(&field.meanings.len());
        ensure!(fields.iter().all(fits) && self.conditions.values().all(|&bit| bit < 32), "a field does not fit");
        Ok(fields)
    }
}

impl Floats {
    pub fn is_extended(&self, text: &str) -> bool {
        self.extended.as_ref().is_some_and(|pattern| pattern.is_match(text))
    }

    pub fn has_halves(&self, text: &str) -> bool {
        self.halves.as_ref().is_some_and(|pattern| pattern.is_match(text))
    }

    pub fn tolerance(&self, text: &str) -> Option<f64> {
        self.estimates.iter().find(|estimate| estimate.pattern.is_match(text)).map(|estimate| estimate.error)
    }
}
