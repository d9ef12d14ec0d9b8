//! Finds an executable's `main`, which its first instructions hand to the C library.

use anyhow::{Result, ensure};

use crate::effect::Op;
use crate::ir::{Kind, Operation, Span, State};
use crate::program::{Address, Place, Program};
use crate::recover::explorer::Explorer;
use crate::recover::resolve::{first_held, place_of};
use crate::refusal::Refusals;

const STARTER: &str = "__libc_start_main";
const LONGEST: usize = 48;

pub struct Start {
    /// The entry point itself, if the program does not start through the C library.
    pub main: Place,
    /// The instructions that the target's own start takes the place of.
    pub skipped: Vec<Span>,
}

pub fn find(program: &Program, explorer: &mut Explorer) -> Result<Option<Start>> {
    let Some(entry) = program.start else { return Ok(None) };
    let (isa, mut state, mut place, mut skipped) = (program.isa, State::default(), entry, Vec::new());
    let (first, mut main) = (isa.abi.integer_arguments[0], None);
    while skipped.len() < LONGEST && program.may_run(place) {
        let written = explorer.peek(place)?;
        let operation = explorer.resolve(written.clone(), &state)?;
        skipped.push(operation.span);
        place = operation.span.end();
        if matches!(operation.destination(), Some(Address::External { name, .. }) if **name == *STARTER) {
            let main = main.filter(|&main| program.may_run(main));
            ensure!(
                main.is_some(),
                Refusals::from(program.refusal(entry, "its `main` cannot be found in its own code"))
            );
            let stub =
                written.jump().and_then(|(_, target)| explorer.stub_at(place_of(program, &written, &state, target)?));
            skipped.extend(stub.map(|stub| stub.span));
            // That call never returns, and one instruction guards against it.
            skipped.extend(program.may_run(place).then(|| explorer.peek(place)).transpose()?.map(|guard| guard.span));
            return Ok(main.map(|main| Start { main, skipped }));
        }
        if !operation.goes_on() || operation.kind == Kind::Unreadable {
            break;
        }
        let after = state.after(isa, &operation);
        if operation.written().contains(first) {
            main = after.get(first).place_in(program).or_else(|| loaded(program, &operation, &state));
        }
        state = after;
    }
    Ok(Some(Start { main: entry, skipped: Vec::new() }))
}

/// Nothing has run yet that could have changed it.
fn loaded(program: &Program, operation: &Operation, state: &State) -> Option<Place> {
    let load = operation.set_to(program.isa.abi.integer_arguments[0]).filter(|value| value.op == Op::Load)?;
    first_held(program, place_of(program, operation, state, &load.args[0])?)?.place()
}
