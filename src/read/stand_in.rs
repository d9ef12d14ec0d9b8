//! Replaces the instructions that cannot be run alone, as the ISA's description directs.

use std::sync::Arc;

use anyhow::Result;
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;

use super::assemble::{Assembled, assemble};
use super::{Address, Decoded, Instruction, Program, Relocation, Role, Source, decode};
use crate::isa::{Isa, RelocationRole, StandIn, ThreadPointerUse};

pub fn replace_all(program: &mut Program) -> Result<()> {
    let isa = program.isa;
    let mut assembled: FxHashMap<String, Option<Decoded>> = FxHashMap::default();
    for index in 0..program.instructions.len() {
        let Ok(original) = program.instructions[index].decoded.clone() else { continue };
        let Role::Replaced(number) = original.role else { continue };
        let stand_in = &isa.description.syntax.stand_ins[number];
        let text = stand_in.pattern.replace(&original.text, &stand_in.replacement).into_owned();
        if !assembled.contains_key(&text) {
            assembled.insert(text.clone(), assemble_one(isa, &text)?);
        }
        let is_undone = is_undone(&program.instructions, index, stand_in);
        let instruction = &mut program.instructions[index];
        let decoded = assembled[&text].clone().filter(|_| is_undone);
        let adopted = decoded.and_then(|decoded| adopt(isa, instruction, stand_in, decoded));
        instruction.stand_in = Some(stand_in);
        instruction.decoded = adopted.ok_or_else(|| original.cause_of_refusal(isa).to_owned());
    }
    Ok(())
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
fn adopt(isa: &Isa, instruction: &mut Instruction, stand_in: &StandIn, mut decoded: Decoded) -> Option<Arc<Decoded>> {
    let original = instruction.decoded.as_ref().ok()?;
    for relocation in &mut instruction.relocations {
        let value = original.immediates[relocation.immediate];
        relocation.immediate = decoded.immediates.iter().position(|&other| other == value)?;
    }
    let symbol = stand_in.symbol.as_deref().map(|name| Address::External { name: name.into(), offset: 0 });
    let thread_pointer = (stand_in.thread_pointer == Some(ThreadPointerUse::Operand)).then_some(Address::ThreadPointer);
    if let Some(address) = symbol.or(thread_pointer) {
        let role = RelocationRole::Relative;
        instruction.relocations.push(Relocation { immediate: 0, role, address, is_thread_offset: false });
    }
    if let Some(status) = &stand_in.status {
        let register = isa.register_named(&expand(stand_in, original, status)?);
        decoded.role = Role::StoreConditional(register.map(|register| register.slot));
    }
    Some(Arc::new(decoded))
}

/// Whether the instruction has the partner that its stand-in asks for, with no other use of their register between.
fn is_undone(instructions: &[Instruction], index: usize, stand_in: &StandIn) -> bool {
    let (Some(template), Ok(original)) = (&stand_in.undone_by, &instructions[index].decoded) else { return true };
    let later = instructions[index + 1..].iter().map_while(|instruction| instruction.decoded.as_ref().ok());
    let mut straight = later.take_while(|next| !matches!(next.role, Role::Call | Role::Return));
    let next_use = straight.find(|next| !(next.slots() & original.slots()).is_empty());
    next_use.is_some_and(|next| Some(&next.text) == expand(stand_in, original, template).as_ref())
}

fn expand(stand_in: &StandIn, original: &Decoded, template: &str) -> Option<String> {
    let mut text = String::new();
    stand_in.pattern.captures(&original.text)?.expand(template, &mut text);
    Some(text)
}
