//! The system calls that a program may make itself.

use crate::ir::{Module, State, Value};

/// The calls that never return.
const EXITS: [&str; 2] = ["exit", "exit_group"];

/// Whether one that is made in `state` returns. The error says why it is refused. A freestanding program's wrappers
/// take the number as an argument, so the boundary tests it as the program runs. So it does for a linked file.
pub fn returns(module: &Module, state: &State) -> Result<bool, String> {
    let isa = module.isa;
    let numbers = || isa.description.system_calls.iter().flat_map(|calls| &calls.numbers);
    let unsupported = |this_one: String| {
        let names: Vec<&str> = numbers().map(|(name, _)| name.as_str()).collect();
        format!(
            "system calls other than {} are not supported, and {this_one}; call the C library instead",
            names.join(", ")
        )
    };
    match state.get(isa.abi.system_call[0]) {
        Value::Constant(number) => match numbers().find(|(_, known)| **known == number) {
            Some((name, _)) => Ok(!EXITS.contains(&name.as_str())),
            None if module.program.is_linked() => Ok(true),
            None => Err(unsupported(format!("this is number {number}"))),
        },
        _ if module.process.is_freestanding || module.program.is_linked() => Ok(true),
        _ => Err(unsupported("this one's number is not fixed".into())),
    }
}
