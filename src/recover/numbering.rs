//! Addresses for a program's places, to give an evaluation numbers to work on. Unless an image fixes them, they are
//! made up.

use std::hash::BuildHasher;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxBuildHasher;

use super::graph::Visit;
use crate::effect::{Binary, Expr, Op, Ty, low_bits};
use crate::ir::{Value, replace, slot_of};
use crate::program::{Address, Place, Program, SectionId};

/// These stand for what has no number: an entry of a table, what was loaded after a store, and an address that has no
/// place. They follow the IR's own holes.
pub const ENTRY: Op = Op::Hole(3);
pub const RELOADED: Op = Op::Hole(4);
const ELSEWHERE: Op = Op::Hole(5);

/// Sections are laid out this far apart.
const GAP: u64 = 4096;

pub struct Numbering<'a> {
    pub program: &'a Program,
    addresses: PrimaryMap<SectionId, u64>,
}

impl<'a> Numbering<'a> {
    pub fn of(program: &'a Program) -> Self {
        let sizes = program.sections.values().map(|section| (section.size + GAP).next_multiple_of(GAP));
        let first = program.image.as_ref().filter(|image| image.is_fixed).map_or(1 << 28, |image| image.origin);
        let addresses = sizes.scan(first, |next, size| Some(std::mem::replace(next, *next + size))).collect();
        Numbering { program, addresses }
    }

    pub fn number(&self, place: Place) -> u64 {
        self.addresses[place.section].wrapping_add_signed(place.offset)
    }

    pub fn place(&self, number: u64) -> Option<Place> {
        let index = self.addresses.as_values_slice().partition_point(|&start| start <= number).checked_sub(1)?;
        let section = SectionId::from_u32(index as u32);
        let offset =
            Some(number - self.addresses[section]).filter(|&offset| offset <= self.program.sections[section].size)?;
        Some(Place { section, offset: offset as i64 })
    }

    /// The place that `address` is, once `value` is put for the parts that `is_variable` picks.
    pub fn evaluate(&self, address: &Expr, is_variable: &impl Fn(&Expr) -> bool, value: u128) -> Option<Place> {
        let filled = replace(address, &mut |part| is_variable(part).then(|| Expr::constant(part.ty, value)));
        self.place(filled.eval(&[] as &[u128])? as u64)
    }

    /// Puts numbers for the addresses and constants that are known before `visit`.
    pub fn settle(&self, visit: &Visit, expr: &Expr) -> Expr {
        replace(expr, &mut |part| {
            let number = match part.op {
                Op::Read(reg) if part.ty == Ty::int(part.ty.bits()) => match visit.state.get(slot_of(reg)) {
                    Value::Constant(number) => number,
                    other => self.number(other.place().filter(|_| part.ty == Ty::I64)?),
                },
                Op::Immediate(index) => {
                    let address = visit.operation.addresses.get(usize::from(index))?;
                    let Some(place) = address.place() else { return Some(elsewhere(address, part.ty)) };
                    self.number(place)
                }
                _ => return None,
            };
            Some(Expr::constant(part.ty, number.into()))
        })
    }

    /// The read-only place that an index is added to.
    pub fn base_of(&self, address: &Expr) -> Option<Place> {
        fn constant_part(expr: &Expr) -> u64 {
            match expr.op {
                Op::Const(number) => number as u64,
                Op::Binary(Binary::Add) => expr.args.iter().map(constant_part).fold(0, u64::wrapping_add),
                _ => 0,
            }
        }
        self.place(constant_part(address)).filter(|&place| self.program.is_constant(place))
    }

    /// The number that the `bytes` at `place` hold.
    pub fn read(&self, place: Place, bytes: usize) -> Option<u128> {
        let section = Some(self.program.section_of(place)).filter(|_| self.program.is_constant(place))?;
        let number = |address: &Address| address.place().map(|place| self.number(place));
        let Some(pointer) = section.pointer_within(place.offset..place.offset + bytes as i64) else {
            let content = section.bytes.get(place.offset as usize..)?.get(..bytes)?;
            return Some(content.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte)));
        };
        let value = number(&pointer.plus)?.wrapping_sub(pointer.minus.as_ref().map_or(Some(0), number)?);
        let is_whole = (pointer.offset, usize::from(pointer.bytes)) == (place.offset, bytes);
        is_whole.then(|| u128::from(value) & low_bits(8 * bytes as u32))
    }
}

/// It has no value, since a weak reference may be null. The hash keeps it apart from the others.
fn elsewhere(address: &Address, ty: Ty) -> Expr {
    Expr::leaf(ELSEWHERE, ty).binary(Binary::Xor, &Expr::constant(ty, FxBuildHasher.hash_one(address).into()))
}
