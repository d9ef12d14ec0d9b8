//! Finds the ISA of some files, and what is wrong with a file that is not of the ISA named.

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::assemble::Assembled;
use super::foreign;
use super::input::{Input, Settings, Unit};
use crate::isa::Isa;
use crate::refusal::{Refusal, Refusals};

/// The one ISA whose assembler accepts `inputs`. Later files are tried only while there is doubt.
pub fn isa_of(inputs: &[Input], settings: Settings) -> Result<&'static Isa> {
    let mut candidates = Isa::known();
    let telling: Vec<&Input> = inputs.iter().filter(|input| !input.is_blank()).collect();
    for input in &telling {
        let (accepted, rejected): (Vec<_>, Vec<_>) =
            attempts(input, &candidates, settings).into_iter().partition(|(_, attempt)| is_accepted(attempt));
        candidates = accepted.into_iter().map(|(isa, _)| isa).collect();
        match candidates[..] {
            [only] => return Ok(only),
            [] => return Err(likeliest_fault(rejected)),
            _ => {}
        }
    }
    let Some(first) = telling.first() else { bail!(Refusals::from(Refusal::of_file(&inputs[0].path, super::NOTHING))) };
    let names: Vec<&str> = candidates.iter().map(|isa| isa.name()).collect();
    let cause = format!("this could be for more than one ISA ({}); name it with --isa", names.join(", "));
    bail!(Refusals::from(Refusal::of_file(&first.path, cause)))
}

/// One refusal in place of `complaints`, if the file is of some other kind.
pub fn explain(isa: &Isa, input: &Input, unit: &Unit, complaints: &[Refusal], settings: Settings) -> Option<Refusal> {
    let others: Vec<&Isa> = Isa::known().into_iter().filter(|other| other.name() != isa.name()).collect();
    let Some((other, _)) = attempts(input, &others, settings).into_iter().find(|(_, attempt)| is_accepted(attempt))
    else {
        return foreign::rejected(&unit.source);
    };
    let cause = format!(
        "this is {} code, not {}; use --isa {}, or leave --isa out",
        other.architecture(),
        isa.architecture(),
        other.name()
    );
    Some(Refusal { cause, ..complaints.first()?.clone() })
}

fn attempts(input: &Input, isas: &[&'static Isa], settings: Settings) -> Vec<(&'static Isa, Result<Unit>)> {
    isas.par_iter().map(|&isa| (isa, input.assemble(isa, settings))).collect()
}

fn is_accepted(attempt: &Result<Unit>) -> bool {
    matches!(attempt, Ok(Unit { assembled: Assembled::Object(_), .. }))
}

/// A target's missing assembler might have accepted the file. Failing that, the ISA with the fewest complaints is meant.
fn likeliest_fault(attempts: Vec<(&'static Isa, Result<Unit>)>) -> anyhow::Error {
    let (mut errors, mut all) = (Vec::new(), Vec::new());
    for (isa, attempt) in attempts {
        match attempt {
            Ok(Unit { assembled: Assembled::TooLarge(refusal), .. }) => return Refusals::from(refusal).into(),
            Ok(Unit { source, assembled: Assembled::Invalid(complaints) }) => match foreign::rejected(&source) {
                Some(refusal) => return Refusals::from(refusal).into(),
                None if source.is_object => all.push(vec![
                    source.refusal(1, "this is no whole object for a known ISA; `forklift isa list` shows them"),
                ]),
                None => all.push(complaints),
            },
            Err(error) if isa.is_target() => errors.push(error),
            _ => {}
        }
    }
    let fewest = || Refusals::check(all.into_iter().min_by_key(Vec::len)?).err().map(Into::into);
    errors
        .into_iter()
        .next()
        .or_else(fewest)
        .unwrap_or_else(|| anyhow::anyhow!("no assembler is installed; see `forklift doctor`"))
}
