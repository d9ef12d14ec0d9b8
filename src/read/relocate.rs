//! Turns a section's relocations into pointers in data and address operands in code.

use std::sync::Arc;

use super::{Address, Decoded, Instruction, Place, Pointer, Program, Relocation, Role, Section, SectionKind, decode};
use crate::isa::{Isa, RelocationKind, RelocationRole};

#[derive(Clone)]
pub struct RawRelocation {
    pub offset: i64,
    pub r_type: u32,
    pub target: Result<Address, String>,
    pub addend: i64,
}

impl RawRelocation {
    fn kind(&self, isa: &'static Isa) -> Result<&'static RelocationKind, String> {
        let symbol = if let Ok(Address::External { name, .. }) = &self.target { Some(&**name) } else { None };
        isa.relocation(self.r_type, symbol).ok_or_else(|| format!("relocation type {} is not supported", self.r_type))
    }

    fn address(&self, kind: &RelocationKind, bias: i64) -> Result<Address, String> {
        let target = self.target.clone()?;
        let base = if kind.got { Address::SlotOf(Box::new(target)) } else { target };
        base.plus(self.addend.wrapping_add(bias)).ok_or_else(|| format!("relocation {} has an offset", kind.name))
    }
}

/// `relocations` are in order of offset.
pub fn apply(program: &mut Program, section: usize, relocations: &[RawRelocation]) {
    let isa = program.isa;
    let kind_of = |relocation: &RawRelocation| relocation.kind(isa).ok();
    let padding = relocations.iter().filter(|r| kind_of(r).is_some_and(|kind| kind.role == RelocationRole::Padding));
    let aligned =
        |r: &RawRelocation| (r.offset.wrapping_add(r.addend), (u64::from(r.addend as u32) + 1).next_power_of_two());
    program.sections[section].padded = padding.map(aligned).collect();
    let relocations: Vec<RawRelocation> = relocations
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
    if is_code {
        read_code(program, section, &in_code);
    }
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

fn pointer(isa: &'static Isa, place: Place, field: &[RawRelocation]) -> Result<Pointer, String> {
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

/// A relocated field of an instruction.
struct Field<'a> {
    offset: i64,
    relocation: &'a RawRelocation,
    /// Set for the second instruction of a call pair.
    is_branch: bool,
}

fn read_code(program: &mut Program, section: usize, relocations: &[RawRelocation]) {
    let isa = program.isa;
    let mut bytes = program.sections[section].bytes.clone();
    let mut fields = Vec::new();
    for relocation in relocations {
        let kind = relocation.kind(isa).ok();
        let mut add = |offset: i64, is_branch| {
            // An operand that is zero can vanish from the disassembly.
            if let Some(bit) = kind.and_then(|kind| kind.bit)
                && let Some(byte) = bytes.get_mut(offset as usize + bit / 8)
            {
                *byte |= 1 << (bit % 8);
            }
            fields.push(Field { offset, relocation, is_branch });
        };
        add(relocation.offset, false);
        if kind.is_some_and(|kind| kind.role == RelocationRole::CallPair) {
            let high = decode(isa, &program.sections[section].bytes[relocation.offset as usize..]);
            add(relocation.offset + high.map_or(0, |high| high.bytes.len() as i64), true);
        }
    }

    // A call pair's second field may lie past the next relocation.
    fields.sort_by_key(|field| field.offset);
    let starts = starts_in(program, section);
    let mut offset = 0;
    while offset < bytes.len() as i64 {
        let place = Place { section, offset };
        let decoded =
            decode(isa, &bytes[offset as usize..]).or_else(|| Decoded::filler(isa, &bytes[offset as usize..]));
        let end =
            offset + decoded.as_ref().map_or(isa.description.probe.alignment as i64, |found| found.bytes.len() as i64);
        let within = &fields[fields.partition_point(|f| f.offset < offset)..fields.partition_point(|f| f.offset < end)];
        let read = decoded.ok_or_else(|| Instruction::UNKNOWN.to_owned()).and_then(|mut decoded| {
            let is_dropped = |kind: &RelocationKind| kind.role == RelocationRole::Dropped;
            if decoded.role == Role::Dropped
                || within.iter().any(|field| field.relocation.kind(isa).is_ok_and(is_dropped))
            {
                decoded.role = Role::Dropped;
                return Ok((Vec::new(), Arc::new(decoded)));
            }
            if let Role::Refused(reason) = decoded.role {
                return Err(reason.to_owned());
            }
            let operands = within.iter().map(|field| operand(isa, &decoded, offset, field, relocations));
            Ok((operands.collect::<Result<_, _>>()?, Arc::new(decoded)))
        });
        let length = end - offset;
        program.instructions.push(match read {
            Ok((relocations, decoded)) => {
                Instruction { place, length, decoded: Ok(decoded), relocations, stand_in: None }
            }
            Err(cause) => Instruction { place, length, decoded: Err(cause), relocations: Vec::new(), stand_in: None },
        });
        offset = starts.get(starts.partition_point(|&start| start <= offset)).map_or(end, |&start| start.min(end));
    }
}

/// Where lines or labels start, in order. Data among the code must not swallow one.
fn starts_in(program: &Program, section: usize) -> Vec<i64> {
    let Section { source, lines, .. } = &program.sections[section];
    let mut starts: Vec<i64> = lines.iter().map(|&(start, _)| start).collect();
    if program.sources[*source].is_object && !program.sources[*source].is_compiled {
        let places = program.symbols.iter().map(|symbol| symbol.place);
        starts.extend(places.filter(|place| place.section == section).map(|place| place.offset));
        starts.sort_unstable();
    }
    starts
}

fn operand(
    isa: &'static Isa,
    decoded: &Decoded,
    start: i64,
    field: &Field,
    all: &[RawRelocation],
) -> Result<Relocation, String> {
    let kind = field.relocation.kind(isa)?;
    let unsupported = || format!("relocation {} is not supported in this instruction", kind.name);
    let bit = 8 * (field.offset - start) as usize + kind.bit.ok_or_else(unsupported)? + 1;
    let mut bytes = decoded.bytes.clone();
    *bytes.get_mut(bit / 8).ok_or_else(unsupported)? ^= 1 << (bit % 8);
    let flipped = decode(isa, &bytes).filter(|flipped| flipped.form == decoded.form).ok_or_else(unsupported)?;
    let immediate =
        decoded.immediates.iter().zip(&flipped.immediates).position(|(a, b)| a != b).ok_or_else(unsupported)?;

    // Of a table slot's address, only the part that loads from it counts.
    let mut is_thread_offset = kind.thread && !(kind.got && kind.role == RelocationRole::High);
    let (role, address) = match kind.role {
        RelocationRole::Relative if isa.description.relocations.relative_to_next => {
            (kind.role, field.relocation.address(kind, start + decoded.bytes.len() as i64 - field.offset)?)
        }
        RelocationRole::CallPair => (
            if field.is_branch { RelocationRole::Branch } else { RelocationRole::High },
            field.relocation.address(kind, 0)?,
        ),
        RelocationRole::PairedLow => {
            let Address::Defined(mark) = field.relocation.address(kind, 0)? else { return Err(unsupported()) };
            let found = all.binary_search_by_key(&mark.offset, |relocation| relocation.offset);
            let high = &all[found.map_err(|_| "the low part of this address has no high part")?];
            is_thread_offset = high.kind(isa)?.thread;
            (RelocationRole::Low, high.address(high.kind(isa)?, 0)?)
        }
        role => (role, field.relocation.address(kind, 0)?),
    };
    Ok(Relocation { immediate, role, address, is_thread_offset })
}
