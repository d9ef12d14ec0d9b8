//! Numbers a description's registers, and finds each in the probe's image of the signal context.

use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::description::{ProbeLayout, RegisterGroup};
use super::{Class, Description, Pattern, Slot, SlotSet};

#[derive(Debug)]
pub struct Register {
    pub name: String,
    pub class: Class,
    pub bits: u32,
    /// Its bits in the image, from the lowest.
    pub pieces: Vec<Range<usize>>,
    /// The slot of its upper half, if it is too wide for one.
    pub above: Option<Slot>,
    pub(super) only: Option<Pattern>,
}

/// What a register's name in assembly stands for.
#[derive(Debug)]
pub struct RegisterName {
    pub slot: Slot,
    pub view: String,
    pub bits: u32,
}

pub type RegisterNames = FxHashMap<String, RegisterName>;

/// The registers by [`Slot`], and the names of all their views.
pub fn number(description: &Description) -> Result<(Vec<Register>, RegisterNames)> {
    let (probe, mut registers, mut names) = (&description.probe, Vec::new(), RegisterNames::default());
    for group in &description.registers {
        let first = registers.len();
        let full_view = group.views.first().context("a register group has no view")?;
        for (index, name) in expand(&full_view.names).into_iter().enumerate() {
            let pieces = pieces(probe, group, index).with_context(|| format!("the register {name}"))?;
            registers.push(Register {
                name,
                class: group.class,
                bits: group.bits,
                pieces,
                above: None,
                only: group.only.clone(),
            });
        }
        ensure!(registers.len() <= SlotSet::CAPACITY, "more than {} registers", SlotSet::CAPACITY);
        for (name, slot) in expand(&group.above).iter().zip(first..registers.len()) {
            let lower = names.get(name).with_context(|| format!("no register {name}"))?.slot;
            registers[usize::from(lower)].above = Some(slot as Slot);
        }
        for view in &group.views {
            for (index, name) in expand(&view.names).into_iter().enumerate().filter(|(_, name)| name != "_") {
                ensure!(first + index < registers.len(), "{name} is a view of no register");
                ensure!([1, 8, 16, 32, 64, 80, 128, 256].contains(&view.bits), "{name} cannot have {} bits", view.bits);
                let meaning = RegisterName { slot: (first + index) as Slot, view: view.name.clone(), bits: view.bits };
                if names.insert(name.clone(), meaning).is_some() {
                    bail!("{name} names two registers");
                }
            }
        }
    }
    Ok((registers, names))
}

fn pieces(probe: &ProbeLayout, group: &RegisterGroup, index: usize) -> Result<Vec<Range<usize>>> {
    let is_possible = match group.class {
        Class::Flag | Class::Condition => group.bits == 1,
        Class::Integer => group.bits == 64,
        Class::Float => [64, 80, 128].contains(&group.bits),
    };
    ensure!(is_possible && (group.upper_at.is_none() || group.bits == 128), "it cannot have {} bits", group.bits);
    let length = if group.upper_at.is_some() { 64 } else { group.bits as usize };
    let position = match group.bits {
        1 => *group.positions.get(index).context("it has no position")? as usize,
        _ => index * group.stride.map_or(length, |bytes| 8 * bytes as usize),
    };
    let piece = |at| probe.bits_at(at, position, length).context("it lies outside the areas");
    [group.at].into_iter().chain(group.upper_at).map(piece).collect()
}

/// Spells out a list of names such as `r{8..15}d edi`.
pub fn expand(names: &str) -> Vec<String> {
    static RANGE: OnceLock<Regex> = OnceLock::new();
    let range = RANGE.get_or_init(|| Regex::new(r"^(.*)\{([0-9]{1,3})\.\.([0-9]{1,3})\}(.*)$").expect("valid"));
    let mut expanded = Vec::new();
    for name in names.split_whitespace() {
        match range.captures(name).map(|found| found.extract()) {
            Some((_, [prefix, first, last, suffix])) => {
                let number = |digits: &str| digits.parse::<u32>().expect("at most three digits");
                expanded.extend((number(first)..=number(last)).map(|n| format!("{prefix}{n}{suffix}")));
            }
            None => expanded.push(name.to_owned()),
        }
    }
    expanded
}
