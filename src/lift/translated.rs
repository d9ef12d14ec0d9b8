//! The instructions of a program that have been decoded so far, and their effects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::bind::bind;
use super::translation::{Attempt, Origin, Translation};
use crate::effect::{Effect, Manner, Op, Statement};
use crate::ir::Operation;
use crate::isa::SlotSet;
use crate::program::{Place, Program};
use crate::read::{Decoded, Decoder, Instruction, Role};

/// Instructions that are the same but for their place: the bytes, and which immediates are relocated.
pub type Key = (Vec<u8>, u32);

pub struct Translated<'a> {
    pub program: &'a Program,
    pub decoder: Decoder<'a>,
    pub instructions: FxHashMap<Place, Instruction>,
    pub distinct: FxHashMap<Key, Distinct>,
    pub forms: FxHashMap<String, Form>,
}

pub struct Distinct {
    pub decoded: Arc<Decoded>,
    pub attempt: Attempt,
    /// The flags that its second try was asked for.
    pub retried: Option<SlotSet>,
    /// How its effect goes by the floating-point environment, if that can matter.
    pub manner: Option<Manner>,
}

pub struct Form {
    /// The instructions that `attempt` was checked with.
    pub seeds: Vec<Arc<Decoded>>,
    pub attempt: Attempt,
}

impl<'a> Translated<'a> {
    pub fn new(program: &'a Program) -> Self {
        let (instructions, distinct, forms) = Default::default();
        Translated { program, decoder: Decoder::new(program), instructions, distinct, forms }
    }

    /// All that have been decoded, in order.
    pub fn in_order(&self) -> Vec<&Instruction> {
        let mut all: Vec<&Instruction> = self.instructions.values().collect();
        all.sort_unstable_by_key(|instruction| instruction.place);
        all
    }

    /// `None` if `instruction` needs no effect.
    pub fn attempt(&self, instruction: &Instruction) -> Option<&Attempt> {
        keyed(instruction).map(|(key, _)| &self.distinct[&key].attempt)
    }

    pub fn operation(&self, instruction: &Instruction) -> Operation {
        const NO_EFFECT: &Effect = &Effect { statements: Vec::new() };
        let effect = self.attempt(instruction).map_or(Ok(NO_EFFECT), |attempt| match attempt {
            Ok(found) => Ok(&found.effect),
            Err(failure) => Err(failure.cause.clone()),
        });
        let mut operation = bind(self.program, instruction, effect);
        operation.manner = keyed(instruction).and_then(|(key, _)| self.distinct[&key].manner);
        if operation.destination().is_none() {
            operation.addresses.iter_mut().for_each(|address| *address = self.decoder.meant_by(instruction, address));
        }
        operation
    }

    /// The operation at `start`, and those that follow it, up to one that is `asked` for itself.
    pub fn operations_from(&self, start: Place, asked: &[Place]) -> impl Iterator<Item = Operation> {
        let next = |last: &Operation| {
            let place = Some(last.span.end()).filter(|place| last.goes_on() && asked.binary_search(place).is_err())?;
            self.instructions.get(&place).map(|instruction| self.operation(instruction))
        };
        std::iter::successors(Some(self.operation(&self.instructions[&start])), next)
    }

    /// The instruction at `start`, and those after it as far as they are likely to run. The model is much quicker
    /// with many forms at once, and only an effect can show that an instruction does not go on.
    pub fn run_from(&self, start: Place, asked: &[Place]) -> Vec<Instruction> {
        let next = |last: &Instruction| {
            let (place, decoded) = (last.end(), last.decoded.as_ref().ok()?);
            let is_new = !self.instructions.contains_key(&place) && asked.binary_search(&place).is_err();
            let is_code =
                self.program.may_run(place) && !self.program.section_of(place).directives.contains(place.offset);
            (is_new && is_code && self.may_go_on(decoded)).then(|| self.decoder.at(place))
        };
        std::iter::successors(Some(self.decoder.at(start)), next).collect()
    }

    fn may_go_on(&self, decoded: &Decoded) -> bool {
        let always_jumps = |found: &Translation| match &found.effect.statements[..] {
            [Statement::Jump { condition, .. }] => condition.op == Op::Const(1),
            _ => false,
        };
        let known = self.forms.get(&decoded.form).and_then(|form| form.attempt.as_ref().ok());
        !matches!(decoded.role, Role::Return | Role::Trap) && !known.is_some_and(always_jumps)
    }

    /// For each form, the last resort that any of its instructions needed.
    pub fn origins(&self) -> Vec<Origin> {
        let found =
            self.distinct.values().filter_map(|known| Some((&known.decoded.form, known.attempt.as_ref().ok()?.origin)));
        let in_order: BTreeSet<(&String, Origin)> = found.collect();
        BTreeMap::from_iter(in_order).into_values().collect()
    }
}

/// `None` if the instruction needs no effect.
pub fn keyed(instruction: &Instruction) -> Option<(Key, &Arc<Decoded>)> {
    let decoded = instruction.decoded.as_ref().ok().filter(|decoded| decoded.role.has_effect())?;
    let relocated = instruction.operands.iter().fold(0, |mask, operand| mask | 1 << operand.immediate);
    Some(((decoded.bytes.clone(), relocated), decoded))
}
