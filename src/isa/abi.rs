//! The calling convention, with its registers by number.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::registers::{RegisterNames, expand};
use super::{AggregateRule, Description, Slot, SlotSet};

#[derive(Debug)]
pub struct Abi {
    pub stack_pointer: Slot,
    pub link_register: Option<Slot>,
    pub return_address_bytes: i64,
    /// How far above the stack pointer, on entry, the stack arguments start.
    pub arguments_offset: i64,
    pub red_zone: i64,
    pub integer_arguments: Vec<Slot>,
    pub float_arguments: Vec<Slot>,
    pub integer_results: Vec<Slot>,
    pub float_results: Vec<Slot>,
    /// Every register that can carry something into a call.
    pub arguments: SlotSet,
    pub results: SlotSet,
    /// Where other languages return what C would return in memory.
    pub further_results: SlotSet,
    pub preserved: SlotSet,
    /// The flags that are 0 at every call and return.
    pub cleared: SlotSet,
    /// Where floats of 80 bits are returned. If there are none, `long double` has 128.
    pub extended_results: Vec<Slot>,
    /// Whether a `float` in a wider register has all its upper bits set.
    pub boxed_floats: bool,
    /// Whether variadic floats, and those past the float registers, travel as integers.
    pub floats_in_integer_registers: bool,
    /// Whether a `float` in a float register is held as a `double`.
    pub widened_floats: bool,
    /// Whether each float argument also uses up the place of an integer one.
    pub floats_skip_integer_registers: bool,
    /// Whether code counts on 32-bit arguments and results being sign-extended.
    pub extended_words: bool,
    /// Whether unsigned ones are zero-extended instead.
    pub unsigned_words: bool,
    /// Whether threads see one another's stores in program order.
    pub total_store_order: bool,
    /// Whether an atomic instruction works at any address.
    pub misaligned_atomics: bool,
    /// Where a variadic call says how many float registers it passes.
    pub float_count: Option<Slot>,
    pub frame_pointer: Slot,
    pub aggregates: AggregateRule,
    /// Where the address for a large result goes, if it is not the first argument.
    pub result_address: Option<Slot>,
    /// The registers of a system call's number and six arguments, if it is described.
    pub system_call: Vec<Slot>,
    pub system_call_result: Option<Slot>,
    /// The registers in which the processor says what it is.
    pub identity: Vec<Slot>,
    /// What a call through a thread-local descriptor takes and returns.
    pub descriptor: Option<Slot>,
}

impl Abi {
    /// The input by which a lifted function learns its return address. It makes its own stack pointer, so that
    /// register is free to serve where a call pushes the address.
    pub fn return_address_slot(&self) -> Slot {
        self.link_register.unwrap_or(self.stack_pointer)
    }

    /// The registers that parameters go in, without the hidden ones.
    pub fn listed_arguments(&self) -> SlotSet {
        self.integer_arguments.iter().chain(&self.float_arguments).copied().collect()
    }

    /// The registers that mean something where a long jump ends.
    pub fn resumed(&self) -> SlotSet {
        self.preserved | SlotSet::from_iter([self.stack_pointer, self.integer_results[0]])
    }

    /// The registers that a scalar is returned in.
    pub fn first_results(&self) -> SlotSet {
        SlotSet::of(self.integer_results[0]) | SlotSet::of(self.float_results[0])
    }

    /// The register in which a signal's handler gets its context.
    pub fn context_argument(&self) -> Option<Slot> {
        self.integer_arguments.get(2).copied()
    }

    /// Where a caller leaves a word for each argument register, below the stack arguments. Most ABIs have no room there.
    pub fn argument_homes(&self) -> Range<i64> {
        let first = self.arguments_offset - 8 * self.integer_arguments.len() as i64;
        first.max(self.return_address_bytes)..self.arguments_offset
    }

    /// Whether a variadic `long double` fills a float register.
    pub fn has_variadic_quads(&self) -> bool {
        self.extended_results.is_empty() && !self.floats_in_integer_registers
    }

    /// How a 32-bit integer fills its register.
    pub fn word_extension(&self) -> [bool; 2] {
        [self.extended_words, self.unsigned_words]
    }

    pub(super) fn resolve(description: &Description, registers: &RegisterNames) -> Result<Abi> {
        let slot = |name: &str| Ok(registers.get(name).with_context(|| format!("no register {name}"))?.slot);
        let list = |names: &str| expand(names).iter().map(|name| slot(name)).collect::<Result<Vec<Slot>>>();
        let set = |lists: &[&str]| list(&lists.join(" ")).map(SlotSet::from_iter);
        let names = &description.abi;
        for needed in [&names.integer_arguments, &names.integer_results, &names.float_results] {
            ensure!(!needed.trim().is_empty(), "the lists of argument and result registers must not be empty");
        }
        let sizes = [names.return_address_bytes, names.linkage_bytes, names.red_zone];
        ensure!(sizes.iter().all(|size| (0..=4096).contains(size)), "sizes on the stack must be from 0 to 4096");
        let calls = description.system_calls.as_ref();
        let system_call = calls.map(|calls| list(&format!("{} {}", calls.number, calls.arguments))).transpose()?;
        ensure!(
            system_call.as_ref().is_none_or(|slots| slots.len() == 7),
            "a system call has a number and six arguments"
        );
        let identity =
            description.identity.as_ref().map(|found| list(&found.registers)).transpose()?.unwrap_or_default();
        let mut answers = description.identity.iter().flat_map(|found| &found.answers);
        ensure!(answers.all(|(_, values)| values.len() == identity.len()), "an answer has a value for each register");
        Ok(Abi {
            identity,
            system_call: system_call.unwrap_or_default(),
            system_call_result: calls.map(|calls| slot(&calls.result)).transpose()?,
            descriptor: description.linked.as_ref().map(|linked| slot(&linked.descriptor)).transpose()?,
            stack_pointer: slot(&names.stack_pointer)?,
            link_register: names.link_register.as_deref().map(slot).transpose()?,
            return_address_bytes: names.return_address_bytes,
            arguments_offset: names.return_address_bytes + names.linkage_bytes,
            red_zone: names.red_zone,
            integer_arguments: list(&names.integer_arguments)?,
            float_arguments: list(&names.float_arguments)?,
            integer_results: list(&names.integer_results)?,
            float_results: list(&names.float_results)?,
            arguments: set(&[&names.integer_arguments, &names.float_arguments, &names.hidden_arguments])?,
            results: set(&[
                &names.integer_results,
                &names.float_results,
                &names.hidden_results,
                &names.extended_results,
            ])?,
            further_results: set(&[&names.further_results])?,
            cleared: set(&[&names.cleared])?,
            extended_results: list(&names.extended_results)?,
            preserved: set(&[&names.preserved])?,
            extended_words: names.extended_words,
            unsigned_words: names.unsigned_words,
            widened_floats: names.widened_floats,
            floats_skip_integer_registers: names.floats_skip_integer_registers,
            total_store_order: names.total_store_order,
            misaligned_atomics: names.misaligned_atomics,
            frame_pointer: slot(&names.frame_pointer)?,
            aggregates: names.aggregates,
            result_address: names.result_address.as_deref().map(slot).transpose()?,
            float_count: names.float_count.as_deref().map(slot).transpose()?,
            boxed_floats: names.boxed_floats,
            floats_in_integer_registers: names.floats_in_integer_registers,
        })
    }
}
