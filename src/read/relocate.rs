//! Turns a section's relocations into pointers in data. Those in instructions wait for the decoder.

use crate::isa::{Isa, RelocationKind, RelocationRole};
use crate::program::{Address, Place, Pointer, Program, Relocation, Section, SectionId, SectionKind};

impl Relocation {
    pub(super) fn kind(&self, isa: &'static Isa) -> Result<&'static RelocationKind, String> {
        let symbol = if let Ok(Address::External { name, .. }) = &self.target { Some(&**name) } else { None };
        isa.relocation(self.r_type, symbol).ok_or_else(|| format!("relocation type {} is not supported", self.r_type))
    }

    pub(super) fn address(&self, kind: &RelocationKind, bias: i64) -> Result<Address, String> {
        let target = self.target.clone()?;
        let base = if kind.got { Address::SlotOf(Box::new(target)) } else { target };
        base.plus(self.addend.wrapping_add(bias)).ok_or_else(|| format!("relocation {} has an offset", kind.name))
    }

    /// The place that it names, if its field ends its instruction, as one that only makes an address does.
    fn place(&self, isa: &'static Isa) -> Option<Place> {
        let kind = self.kind(isa).ok()?;
        let counts_from_next = kind.role == RelocationRole::Relative && isa.description.relocations.relative_to_next;
        self.address(kind, kind.bytes.filter(|_| counts_from_next).unwrap_or(0).into()).ok()?.place()
    }
}

/// `relocations` are in order of offset.
pub fn apply(program: &mut Program, section: SectionId, relocations: &[Relocation]) {
    let isa = program.isa;
    let kind_of = |relocation: &Relocation| relocation.kind(isa).ok();
    let padding = relocations.iter().filter(|r| kind_of(r).is_some_and(|kind| kind.role == RelocationRole::Padding));
    let aligned =
        |r: &Relocation| (r.offset.wrapping_add(r.addend), (u64::from(r.addend as u32) + 1).next_power_of_two());
    program.sections[section].padded = padding.map(aligned).collect();
    let relocations: Vec<Relocation> = relocations
        .iter()
        .filter(|r| kind_of(r).is_none_or(|kind| !matches!(kind.role, RelocationRole::Hint | RelocationRole::Padding)))
        .cloned()
        .collect();
    let is_code = program.sections[section].kind == SectionKind::Code;
    let (in_data, in_code): (Vec<_>, Vec<_>) = relocations.iter().cloned().partition(|relocation| {
        let (source, line) = program.origin(Place { section, offset: relocation.offset });
        let is_data = |kind: &RelocationKind| kind.bit.is_none() && kind.bytes.is_some();
        !is_code || kind_of(relocation).is_some_and(is_data) || !source.names_in_data(line).is_empty()
    });
    let named = in_code.iter().filter_map(|relocation| relocation.place(isa));
    let named: Vec<Place> = named.filter(|&place| !program.is_code(place)).collect();
    program.named_in_code.extend(named);
    program.sections[section].relocations = in_code;
    for field in in_data.chunk_by(|a, b| a.offset == b.offset) {
        let place = Place { section, offset: field[0].offset };
        let end_of = |pointer: &Pointer| pointer.offset + i64::from(pointer.bytes);
        let Section { pointers, size, .. } = &program.sections[section];
        let has_room =
            |next: &Pointer| pointers.last().map_or(0, end_of) <= next.offset && end_of(next) <= *size as i64;
        match pointer(isa, place, field) {
            Ok(pointer) if !has_room(&pointer) => {
                program.refusals.push(program.refusal(place, "a relocation overlaps another, or its section's end"))
            }
            Ok(pointer) => program.sections[section].pointers.push(pointer),
            Err(cause) => program.refusals.push(program.refusal(place, cause)),
        }
    }
    let is_short = |kind: &RelocationKind| kind.role == RelocationRole::Absolute && kind.bytes == Some(4);
    program.needs_low_addresses |= relocations
        .chunk_by(|a, b| a.offset == b.offset)
        .any(|field| matches!(field, [only] if kind_of(only).is_some_and(is_short)));
}

fn pointer(isa: &'static Isa, place: Place, field: &[Relocation]) -> Result<Pointer, String> {
    let (mut plus, mut minus, mut bytes) = (None, None, 0);
    for relocation in field {
        let kind = relocation.kind(isa)?;
        bytes = kind.bytes.ok_or_else(|| format!("relocation {} is not supported in data", kind.name))?;
        let address = Some(relocation.address(kind, 0)?);
        match kind.role {
            RelocationRole::Subtract => minus = address,
            RelocationRole::Relative => (plus, minus) = (address, Some(Address::Defined(place))),
            _ => plus = address,
        }
    }
    Ok(Pointer { offset: place.offset, bytes, plus: plus.ok_or("a negated address is not supported")?, minus })
}
