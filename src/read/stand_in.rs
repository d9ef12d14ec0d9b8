//! Replaces the instructions that cannot be run alone, as the ISA's description directs.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use super::assemble::{Assembled, assemble};
use super::disassemble::decode;
use super::form::{Decoded, Role};
use super::instruction::{AddressOperand, Instruction};
use crate::isa::{Isa, RelocationRole, StandIn, ThreadPointerUse};
use crate::program::{Address, Image, Program, Source};

/// Those that have been assembled, by their text.
#[derive(Default)]
pub struct StandIns(Mutex<FxHashMap<String, Result<Option<Decoded>, String>>>);

impl StandIns {
    /// `later` are the instructions after it.
    pub fn replace(&self, program: &Program, instruction: &mut Instruction, later: impl Iterator<Item = Instruction>) {
        let isa = program.isa;
        let Ok(original) = instruction.decoded.clone() else { return };
        let Role::Replaced(number) = original.role else { return };
        let stand_in = &isa.description.syntax.stand_ins[number];
        let assembled = self.assembled(isa, &stand_in.pattern.replace(&original.text, &stand_in.replacement));
        instruction.stand_in = Some(stand_in);
        instruction.is_undone = is_undone(&original, later, stand_in);
        let may_stand = instruction.is_undone || stand_in.undone_by.is_none() || stand_in.control.is_some();
        instruction.decoded = assembled.and_then(|decoded| {
            let decoded = decoded.filter(|_| may_stand);
            let adopted = decoded.and_then(|decoded| adopt(program, instruction, stand_in, decoded));
            adopted.ok_or_else(|| original.cause_of_refusal(isa).to_owned())
        });
    }

    fn assembled(&self, isa: &'static Isa, text: &str) -> Result<Option<Decoded>, String> {
        let assemble = || assemble_one(isa, text).map_err(|error| format!("{error:#}"));
        self.0.lock().expect("assembling does not panic").entry(text.into()).or_insert_with(assemble).clone()
    }
}

fn assemble_one(isa: &'static Isa, text: &str) -> Result<Option<Decoded>> {
    let Assembled::Object(object) = assemble(isa, &Source::new("stand-in".into(), text.as_bytes())?)? else {
        return Ok(None);
    };
    let object = object::File::parse(&object[..])?;
    let code = object.section_by_name(".text").and_then(|section| section.data().ok());
    Ok(code.and_then(|code| decode(isa, code)).filter(|decoded| decoded.role.has_effect()))
}

/// Moves the instruction's relocations over to `decoded`, and gives it its role.
fn adopt(
    program: &Program,
    instruction: &mut Instruction,
    stand_in: &StandIn,
    mut decoded: Decoded,
) -> Option<Arc<Decoded>> {
    let original = instruction.decoded.as_ref().ok()?;
    for operand in &mut instruction.operands {
        let value = original.immediates[operand.immediate];
        operand.immediate = decoded.immediates.iter().position(|&other| other == value)?;
    }
    let symbol = stand_in.symbol.as_deref().map(|name| Address::External { name: name.into(), offset: 0 });
    let thread_pointer = (stand_in.thread_pointer == Some(ThreadPointerUse::Operand)).then_some(Address::ThreadPointer);
    if let Some(address) = symbol.or(thread_pointer) {
        let role = RelocationRole::Relative;
        instruction.operands.push(AddressOperand { immediate: 0, role, address, is_thread_offset: false });
    }
    if let Some(offset) = &stand_in.thread_offset {
        let distance = expand(stand_in, original, offset)?.parse().ok()?;
        let address = match program.image.as_ref()? {
            Image { is_static: true, .. } => Address::ThreadPointer,
            image => Address::Defined(image.thread_pointer?.plus(distance)),
        };
        instruction.thread_distance = distance;
        let immediate = decoded.immediates.iter().zip(&original.immediates).position(|(new, old)| new != old)?;
        let role = RelocationRole::Relative;
        instruction.operands.push(AddressOperand { immediate, role, address, is_thread_offset: false });
    }
    if let Some(status) = &stand_in.status {
        let register = program.isa.register_named(&expand(stand_in, original, status)?);
        decoded.role = Role::StoreConditional(register.map(|register| register.slot));
    }
    if let Some(old) = &stand_in.old {
        instruction.old_control =
            program.isa.register_named(&expand(stand_in, original, old)?).map(|register| register.slot);
    }
    Some(Arc::new(decoded))
}

/// Whether the instruction has the partner that its stand-in asks for, with no other use of their register between.
fn is_undone(original: &Decoded, later: impl Iterator<Item = Instruction>, stand_in: &StandIn) -> bool {
    let Some(template) = &stand_in.undone_by else { return false };
    let later = later.map_while(|instruction| instruction.decoded.ok());
    let mut straight = later.take_while(|next| !matches!(next.role, Role::Call | Role::Return));
    let next_use = straight.find(|next| !(next.slots() & original.slots()).is_empty());
    next_use.is_some_and(|next| Some(&next.text) == expand(stand_in, original, template).as_ref())
}

fn expand(stand_in: &StandIn, original: &Decoded, template: &str) -> Option<String> {
    stand_in.pattern.expand(&original.text, template)
}
