//! Reads the instruction at any place in a program's code, with the addresses that its operands stand for.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::disassemble::decode;
use super::form::{Decoded, Role};
use super::instruction::{AddressOperand, Instruction};
use super::labels::SharedPlaces;
use super::pointer_registers;
use super::stand_in::StandIns;
use crate::isa::{Isa, RelocationKind, RelocationRole, StandIn};
use crate::program::{Address, Place, Program, Relocation, Section, SectionId, SectionKind, SourceId, excerpt};
use crate::refusal::Refusal;

const UNKNOWN: &str = "these bytes are no instruction that forklift knows";
const INSIDE_ADDRESS: &str = "this instruction starts inside another one's address, which only a linker knows";

pub struct Decoder<'a> {
    program: &'a Program,
    code: PrimaryMap<SectionId, MarkedCode<'a>>,
    shared_places: SharedPlaces<'a>,
    stand_ins: StandIns,
    /// For messages, a line's number for each instruction and pointer in an object file.
    object_lines: OnceLock<BTreeMap<Place, usize>>,
}

/// A section's bytes with a bit set in each relocated field, since an operand of zero can vanish from the disassembly.
#[derive(Default)]
struct MarkedCode<'a> {
    bytes: Vec<u8>,
    /// In order.
    fields: Vec<Field<'a>>,
}

/// A relocated field of an instruction.
struct Field<'a> {
    offset: i64,
    relocation: &'a Relocation,
    /// Set for the second instruction of a call pair.
    is_branch: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(program: &'a Program) -> Self {
        Decoder {
            program,
            code: program.sections.values().map(|section| MarkedCode::of(program.isa, section)).collect(),
            shared_places: SharedPlaces::of(program),
            stand_ins: StandIns::default(),
            object_lines: OnceLock::new(),
        }
    }

    /// `place` must lie in code.
    pub fn at(&self, place: Place) -> Instruction {
        let mut instruction = self.as_written(place);
        let after = |end: Place| self.program.may_run(end).then(|| self.as_written(end));
        let mut end = instruction.end();
        let later = std::iter::from_fn(|| after(end).inspect(|next| end = next.end()));
        self.stand_ins.replace(self.program, &mut instruction, later);
        instruction
    }

    /// All the code as instructions, in order, whether or not it is ever run.
    pub fn sweep(&self) -> Vec<Instruction> {
        self.program.sections.keys().flat_map(|section| self.sweep_section(section)).collect()
    }

    /// Tells a label from a function at the same place, by how `instruction` names it.
    pub fn meant_by(&self, instruction: &Instruction, address: &Address) -> Address {
        self.shared_places.meant_at(instruction.namer, address)
    }

    /// An object file has no lines, so its disassembly stands in for them.
    pub fn refusal(&self, place: Place, cause: impl Into<String>) -> Refusal {
        let (program, refusal) = (self.program, self.program.refusal(place, cause));
        if !program.origin(place).0.is_object {
            return refusal;
        }
        let numbered = || {
            let mut lines = self.object_lines.get_or_init(|| self.number_object_lines()).range(..=place);
            lines.next_back().filter(|(start, _)| start.section == place.section).map_or(1, |(_, &line)| line)
        };
        let line = refusal.address.map_or_else(numbered, |address| address as usize);
        let bytes = program.may_run(place).then(|| &program.section_of(place).bytes[place.offset as usize..]);
        let text = bytes.and_then(|bytes| decode(program.isa, bytes)).map(|decoded| decoded.text).unwrap_or_default();
        Refusal { line, source: excerpt(&format!("{} {text}", program.symbolic(place))), ..refusal }
    }

    fn number_object_lines(&self) -> BTreeMap<Place, usize> {
        let (program, mut counts) = (self.program, SecondaryMap::<SourceId, usize>::new());
        let in_code = self.sweep().into_iter().map(|instruction| instruction.place);
        let in_data = program.pointers().map(|(place, _)| place).filter(|&place| !program.is_code(place));
        let numbered = |place: Place| {
            let count = &mut counts[program.section_of(place).source];
            *count += 1;
            (place, *count)
        };
        in_code.chain(in_data).map(numbered).collect()
    }

    fn sweep_section(&self, section: SectionId) -> impl Iterator<Item = Instruction> {
        let Section { lines, is_by_hand, lacks_labels, .. } = &self.program.sections[section];
        // Data among the code must not swallow the start of a line or a label.
        let next_start = move |place: Place| {
            let line = lines.get(lines.partition_point(|&(start, _)| start <= place.offset)).map(|&(start, _)| start);
            let label = self.program.symbols.after(place).filter(|_| *is_by_hand && *lacks_labels);
            Place { section, offset: line.or(label.map(|symbol| symbol.place.offset)).unwrap_or(i64::MAX) }
        };
        let read = move |place: Place| (place.offset < self.code[section].bytes.len() as i64).then(|| self.at(place));
        std::iter::successors(read(Place::start_of(section)), move |last| read(last.end().min(next_start(last.place))))
    }

    fn as_written(&self, place: Place) -> Instruction {
        let (isa, MarkedCode { bytes, fields }) = (self.program.isa, &self.code[place.section]);
        let bytes = bytes.get(place.offset as usize..).unwrap_or_default();
        let decoded = decode(isa, bytes).or_else(|| Decoded::filler(isa, bytes));
        let length = decoded.as_ref().map_or(isa.description.probe.alignment as i64, |found| found.bytes.len() as i64);
        let (before, rest) = fields.split_at(fields.partition_point(|field| field.offset < place.offset));
        let within = &rest[..rest.partition_point(|field| field.offset < place.offset + length)];

        let mut instruction = Instruction {
            place,
            length,
            decoded: Err(UNKNOWN.into()),
            operands: Vec::new(),
            stand_in: None,
            old_control: None,
            is_undone: false,
            pointer_register: None,
            thread_distance: 0,
            namer: place,
        };
        if before.last().is_some_and(|field| field.covers(isa, place.offset)) {
            instruction.decoded = Err(INSIDE_ADDRESS.into());
        } else if let Some(decoded) = decoded {
            instruction.decoded = self.relocate(&mut instruction, decoded, within).map(Arc::new);
        }
        instruction
    }

    fn relocate(&self, instruction: &mut Instruction, decoded: Decoded, fields: &[Field]) -> Result<Decoded, String> {
        let is_dropped = |kind: &RelocationKind| kind.role == RelocationRole::Dropped;
        let has_dropped = fields.iter().any(|field| field.relocation.kind(self.program.isa).is_ok_and(is_dropped));
        if self.program.is_static() {
            let is_its = |found: &StandIn| found.is_for_static && found.pattern.is_match(&decoded.text);
            if let Some(number) = self.program.isa.description.syntax.stand_ins.iter().position(is_its) {
                return Ok(decoded.with_role(Role::Replaced(number)));
            }
        }
        // Only a static executable has a use for the instructions that set up the global pointer.
        let may_rename =
            matches!(decoded.role, Role::Refused(_)) || (decoded.role == Role::Dropped && self.program.is_static());
        if may_rename && let Some((renamed, slot, address)) = pointer_registers::renamed(self.program, &decoded) {
            instruction.pointer_register = Some((slot, address));
            return Ok(renamed);
        }
        if decoded.role == Role::Dropped || has_dropped {
            return Ok(decoded.with_role(Role::Dropped));
        }
        if let Role::Refused(reason) = decoded.role {
            return Err(reason.into());
        }
        let operands = fields.iter().map(|field| self.operand(instruction, &decoded, field));
        instruction.operands = operands.collect::<Result<_, _>>()?;
        Ok(decoded)
    }

    /// Flipping a bit of the field shows which immediate it is.
    fn operand(
        &self,
        instruction: &mut Instruction,
        decoded: &Decoded,
        field: &Field,
    ) -> Result<AddressOperand, String> {
        let (isa, start) = (self.program.isa, instruction.place.offset);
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
                (kind.role, field.relocation.address(kind, instruction.end().offset - field.offset)?)
            }
            // Its addend makes it count from a label.
            RelocationRole::TableBase => (
                kind.role,
                Address::Defined(
                    Place { offset: field.offset, ..instruction.place }.plus(field.relocation.addend.wrapping_neg()),
                ),
            ),
            RelocationRole::CallPair => (
                if field.is_branch { RelocationRole::Branch } else { RelocationRole::High },
                field.relocation.address(kind, 0)?,
            ),
            RelocationRole::PairedLow => {
                let Address::Defined(mark) = field.relocation.address(kind, 0)? else { return Err(unsupported()) };
                let all = &self.program.section_of(instruction.place).relocations;
                let found = all.binary_search_by_key(&mark.offset, |relocation| relocation.offset);
                let high = &all[found.map_err(|_| "the low part of this address has no high part")?];
                (is_thread_offset, instruction.namer) = (high.kind(isa)?.thread, mark);
                (RelocationRole::Low, high.address(high.kind(isa)?, 0)?)
            }
            role => (role, field.relocation.address(kind, 0)?),
        };
        Ok(AddressOperand { immediate, role, address, is_thread_offset })
    }
}

impl<'a> MarkedCode<'a> {
    fn of(isa: &'static Isa, section: &'a Section) -> Self {
        if section.kind != SectionKind::Code {
            return MarkedCode::default();
        }
        let (mut bytes, mut fields) = (section.bytes.clone(), Vec::new());
        for relocation in &section.relocations {
            let kind = relocation.kind(isa).ok();
            let mut add = |offset: i64, is_branch| {
                if let Some(bit) = kind.and_then(|kind| kind.bit)
                    && let Some(byte) = bytes.get_mut(offset as usize + bit / 8)
                {
                    *byte |= 1 << (bit % 8);
                }
                fields.push(Field { offset, relocation, is_branch });
            };
            add(relocation.offset, false);
            if kind.is_some_and(|kind| kind.role == RelocationRole::CallPair) {
                let high = decode(isa, &section.bytes[relocation.offset as usize..]);
                add(relocation.offset + high.map_or(0, |high| high.bytes.len() as i64), true);
            }
        }
        // A call pair's second field may lie past the next relocation.
        fields.sort_by_key(|field| field.offset);
        MarkedCode { bytes, fields }
    }
}

impl Field<'_> {
    /// One with no size of its own reaches from the start of its instruction to its first bit, at least.
    fn covers(&self, isa: &'static Isa, offset: i64) -> bool {
        let Ok(kind) = self.relocation.kind(isa) else { return false };
        let bytes = kind.bytes.map(i64::from).or(kind.bit.map(|bit| bit as i64 / 8 + 1));
        offset < self.offset + bytes.unwrap_or(0)
    }
}
