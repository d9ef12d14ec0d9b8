//! Where an instruction reaches into memory, and how far.

use super::goal::Goal;
use super::search::Search;
use super::values::explain;
use crate::check::{Access, After, EDGES, PAGE, Run};
use crate::effect::{Binary, Cast, Expr, Reg, Ty};
use crate::isa::{Slot, SlotSet};
use crate::read::Role;

/// The size of an access, and into how many equal values it is cut.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub bytes: u32,
    pub pieces: u32,
}

impl Search<'_> {
    pub(super) fn addresses(&self) -> Option<Vec<Expr>> {
        let pools = self.register_pools();
        let address = |index: usize| {
            let words = self.words_to_bit(index);
            let start = |run: &Run| {
                Some(
                    address_of(run, index)
                        .wrapping_sub(words.as_ref().map_or(Some(0), |words| words.eval(run))? as u64),
                )
            };
            let samples = self.runs.iter().filter_map(|&run| Some((run, start(run)?.into())));
            let (_, start) = explain(&[Goal::new(Ty::I64, samples)], &pools)?;
            Some(words.map_or(start.clone(), |words| start.binary(Binary::Add, &words)))
        };
        (0..self.accesses().len()).map(address).collect()
    }

    /// A gather has none that a register could be solved for.
    fn accesses(&self) -> &[Access] {
        if self.instruction.role == Role::Gather { &[] } else { &self.runs[0].subject.layout.accesses }
    }

    /// If an operand counts bits from the address: the bytes to the word that holds that bit.
    fn words_to_bit(&self, access: usize) -> Option<Expr> {
        let (term, bits) = self.accesses()[access].terms.iter().find_map(|term| Some((term, term.bit_index()?)))?;
        let operand = self.runs[0].subject.instruction.registers.iter().position(|&slot| Some(slot) == term.slot)?;
        let index = Expr::read(Reg::Operand(operand as u8), Ty::int(bits)).cast(Cast::SExt, Ty::I64);
        let [to_words, to_bytes] = [bits, bits / 8].map(|size| Expr::constant(Ty::I64, size.ilog2().into()));
        Some(index.binary(Binary::AShr, &to_words).binary(Binary::Shl, &to_bytes))
    }

    /// Some vector accesses ignore the low bits of their address, and so never run off a page.
    pub(super) fn rounded_access(&self, addresses: &[Expr]) -> Option<(Vec<Expr>, Vec<Shape>)> {
        const BYTES: u32 = 16;
        let [address] = addresses else { return None };
        let is_at_edge = |(run, _): &(&Run, &After)| address_of(run, 0) % PAGE == PAGE - 1;
        let mask = Expr::constant(Ty::I64, u128::from(BYTES).wrapping_neg());
        let is_vector = self.instruction.widths.first() == Some(&(8 * BYTES));
        (is_vector
            && self.instruction.literals.is_empty()
            && self.instruction.immediates.is_empty()
            && self.active.iter().any(is_at_edge))
        .then(|| (vec![address.binary(Binary::And, &mask)], vec![Shape { bytes: BYTES, pieces: 1 }]))
    }

    /// The likely shapes of the accesses. An access is as wide as the least room it has made do with.
    pub(super) fn memory_shapes(&self) -> Vec<Vec<Shape>> {
        let accesses = self.accesses();
        let size = |index: usize| {
            let bounded =
                self.active.iter().filter(|(run, _)| !run.is_mapped(address_of(run, index).wrapping_add(PAGE)));
            let room = bounded.map(|(run, _)| PAGE - address_of(run, index) % PAGE).min()?;
            EDGES.into_iter().rfind(|&edge| edge <= room).map(|edge| edge as u32)
        };
        let addressing: SlotSet = accesses
            .iter()
            .flat_map(|access| &access.terms)
            .filter(|term| term.bit_index().is_none())
            .filter_map(|term| term.slot)
            .collect();
        let registers = &self.runs[0].subject.instruction.registers;
        let class = |slot| self.isa.register(slot).class;
        let is_data = |&(&slot, _): &(&Slot, u8)| !addressing.contains(slot) && class(slot) == class(registers[0]);
        let data: Vec<bool> =
            registers.iter().zip(0..).filter(is_data).map(|(_, index)| self.writes(Reg::Operand(index))).collect();
        // Registers that are all loaded, or all stored, probably have a piece each.
        let n_moved = if data.iter().all(|&is_written| is_written == data[0]) { data.len().max(1) } else { 1 };

        // A mask hides the width. What the instruction leaves alone of the widest goes unused.
        if self.instruction.role == Role::Masked {
            return [(32, 2), (8, 1)].map(|(bytes, pieces)| vec![Shape { bytes, pieces }; accesses.len()]).into();
        }
        let mut shapes = Vec::new();
        for pieces in [n_moved as u32, 1, 2] {
            // The width may be unknown, or overestimated where few runs finish.
            for guess in [None, Some(1), Some(2), Some(4), Some(8), Some(10), Some(16), Some(32)] {
                let shape: Vec<Shape> = (0..accesses.len())
                    .map(|index| Shape { bytes: size(index).into_iter().chain(guess).min().unwrap_or(1), pieces })
                    .collect();
                let exists =
                    |shape: &Shape| shape.bytes.is_multiple_of(pieces) && Ty::int(8 * shape.bytes / pieces).is_valid();
                if shape.iter().all(exists) && !shapes.contains(&shape) {
                    shapes.push(shape);
                }
            }
        }
        shapes
    }
}

fn address_of(run: &Run, access: usize) -> u64 {
    run.subject.layout.accesses[access].address(&run.before)
}
