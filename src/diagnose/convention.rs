//! Whether the compiler passes values, and preserves registers, as the description says.

use anyhow::{Result, bail, ensure};

use super::bench::Bench;
use crate::check::Stepped;
use crate::isa::{Class, Slot, SlotSet};

pub fn check(bench: &Bench) -> Result<()> {
    let abi = &bench.isa.abi;
    let kinds = [
        ("long", &abi.integer_arguments, abi.integer_results[0]),
        ("double", &abi.float_arguments, abi.float_results[0]),
    ];
    for (ty, arguments, result) in kinds {
        for (position, &slot) in arguments.iter().enumerate() {
            ensure!(
                returns(bench, &picking(&vec![ty; position + 1]), slot, result)?,
                "{ty} argument {} is not passed in {}, or not returned in {}; see the lists of arguments and results",
                position + 1,
                bench.name(slot),
                bench.name(result)
            );
        }
    }
    let after_float = abi.integer_arguments.get(1 + usize::from(abi.floats_skip_integer_registers));
    let is_right =
        after_float.map(|&slot| returns(bench, &picking(&["long", "double", "long"]), slot, abi.integer_results[0]));
    ensure!(is_right.transpose()? != Some(false), "`abi.floats_skip_integer_registers` is wrong");
    first_on_stack(bench)?;
    extensions(bench)?;
    preserved(bench)
}

/// A function that returns the last of its parameters.
fn picking(types: &[&str]) -> String {
    let parameters: Vec<String> = types.iter().zip(1..).map(|(ty, number)| format!("{ty} p{number}")).collect();
    format!("{} last({}) {{ return p{}; }}", types[types.len() - 1], parameters.join(", "), types.len())
}

fn result_of(bench: &Bench, c: &str, registers: Vec<u128>, result: Slot) -> Result<Option<u64>> {
    Ok(match bench.run(&bench.compile(c)?, registers)? {
        Stepped::Finished(after) => Some(after[usize::from(result)] as u64),
        _ => None,
    })
}

fn returns(bench: &Bench, c: &str, argument: Slot, result: Slot) -> Result<bool> {
    let registers = bench.marked_registers();
    let expected = registers[usize::from(argument)] as u64;
    Ok(result_of(bench, c, registers, result)? == Some(expected))
}

fn first_on_stack(bench: &Bench) -> Result<()> {
    let (abi, registers) = (&bench.isa.abi, bench.marked_registers());
    let stack_pointer = registers[usize::from(abi.stack_pointer)] as u64;
    let body = bench.compile(&picking(&vec!["long"; abi.integer_arguments.len() + 1]))?;
    let Stepped::Reached(address) = bench.run(&body, registers)? else {
        bail!("`abi.integer_arguments` lacks a register")
    };
    let offset = address.wrapping_sub(stack_pointer) as i64;
    ensure!(
        offset == abi.arguments_offset,
        "stack arguments start {offset} bytes above {}, but `abi.return_address_bytes` and `abi.linkage_bytes` add up to {}",
        bench.name(abi.stack_pointer),
        abi.arguments_offset
    );
    Ok(())
}

fn extensions(bench: &Bench) -> Result<()> {
    let (abi, mut registers) = (&bench.isa.abi, bench.marked_registers());
    let word = 0x8000_0001_u32;
    registers[usize::from(abi.integer_arguments[0])] |= u128::from(word);
    let narrowed = |ty: &str| {
        result_of(bench, &format!("{ty} narrow(long a) {{ return a; }}"), registers.clone(), abi.integer_results[0])
    };
    let is_signed = |result: Option<u64>| result.is_some_and(|result| result >> 31 == u64::MAX >> 31);
    let (signed, unsigned) = (is_signed(narrowed("int")?), is_signed(narrowed("unsigned")?));
    ensure!(abi.extended_words == signed, "`abi.extended_words` should be {signed}");
    ensure!(abi.unsigned_words == (signed && !unsigned), "`abi.unsigned_words` should be {}", !abi.unsigned_words);

    let Some(&argument) = abi.float_arguments.first() else { return Ok(()) };
    let double = registers[usize::from(argument)] as u64;
    let single = result_of(bench, "float narrow(double a) { return a; }", registers, abi.float_results[0])?;
    ensure!(abi.widened_floats == (single == Some(double)), "`abi.widened_floats` should be {}", !abi.widened_floats);
    let is_boxed = single.is_some_and(|single| single >> 32 == u64::from(u32::MAX));
    ensure!(abi.boxed_floats == is_boxed, "`abi.boxed_floats` should be {is_boxed}");
    Ok(())
}

/// The compiler saves a register that inline assembly is said to change only if it must be preserved.
fn preserved(bench: &Bench) -> Result<()> {
    let (isa, abi) = (bench.isa, &bench.isa.abi);
    let special: SlotSet = abi.link_register.into_iter().chain([abi.stack_pointer, abi.frame_pointer]).collect();
    for slot in (isa.slots_of(Class::Integer) - special).iter() {
        let name = bench.name(slot);
        // The compiler may have another name for it.
        let Ok(body) = bench.compile(&format!("void change(void) {{ __asm__ volatile(\"\" ::: \"{name}\"); }}")) else {
            continue;
        };
        let is_saved = body.iter().any(|instruction| instruction.slots().contains(slot));
        ensure!(
            is_saved == abi.preserved.contains(slot),
            "{name} should {}be in `abi.preserved`",
            if is_saved { "" } else { "not " }
        );
    }
    Ok(())
}
