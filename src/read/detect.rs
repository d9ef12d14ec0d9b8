//! Finds the ISA of some files, and what is wrong with a file that is not of the ISA named.

use anyhow::{Result, bail};
use object::{Object, ObjectSection, ObjectSymbol, SectionFlags, SectionKind, elf};
use rayon::prelude::*;

use super::assemble::{Assembled, Until};
use super::foreign;
use super::input::{Assembly, Input, Settings};
use crate::isa::Isa;
use crate::refusal::{Refusal, Refusals};

const NO_ASSEMBLER: &str = "no assembler is installed; see `forklift doctor`";

type Attempt = (&'static Isa, Result<Assembly>);

/// What an assembler makes of a file that it accepts. One wholly inside `#ifdef __aarch64__` is nothing to the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Yield {
    Nothing,
    Data,
    Code,
}

/// The one ISA whose assembler accepts `inputs`, or else makes the most of them. Later files are tried only while
/// there is doubt.
pub fn isa_of(inputs: &[Input], settings: Settings) -> Result<&'static Isa> {
    let mut candidates: Vec<(&Isa, Yield)> = Isa::known().into_iter().map(|isa| (isa, Yield::Nothing)).collect();
    let (telling, mut faults): (Vec<&Input>, _) =
        (inputs.iter().filter(|input| !input.is_blank()).collect(), Vec::new());
    for &input in &telling {
        let (isas, earlier): (Vec<&Isa>, Vec<Yield>) = candidates.drain(..).unzip();
        let mut rejected = Vec::new();
        for (attempt, earlier) in attempts(input, &isas, settings).into_iter().zip(earlier) {
            match yield_of(&attempt) {
                Some(found) => candidates.push((attempt.0, found.max(earlier))),
                None => rejected.push(attempt),
            }
        }
        match candidates[..] {
            [(only, found)] if found > Yield::Nothing || input.is_object() => return Ok(only),
            [] => {
                return Err(likeliest_fault(input, rejected, settings).unwrap_or_else(|| anyhow::anyhow!(NO_ASSEMBLER)));
            }
            _ => faults.push((input, rejected)),
        }
    }
    let most = candidates.iter().map(|&(_, found)| found).max();
    if most == Some(Yield::Nothing) {
        let fault = faults.into_iter().find_map(|(input, rejected)| likeliest_fault(input, rejected, settings));
        return Err(
            fault.unwrap_or_else(|| Refusals::from(Refusal::of_file(&inputs[0].path, super::input::NOTHING)).into())
        );
    }
    candidates.retain(|&(_, found)| Some(found) == most);
    if let [(only, _)] = candidates[..] {
        return Ok(only);
    }
    let names: Vec<&str> = candidates.iter().map(|(isa, _)| isa.name()).collect();
    let cause = format!("this could be for more than one ISA ({}); name it with --isa", names.join(", "));
    bail!(Refusals::from(Refusal::of_file(&telling[0].path, cause)))
}

/// One refusal in place of `complaints`, if the file is of some other kind.
pub fn explain(
    isa: &Isa,
    input: &Input,
    unit: &Assembly,
    complaints: &[Refusal],
    settings: Settings,
) -> Option<Refusal> {
    let others: Vec<&Isa> = Isa::known().into_iter().filter(|other| other.name() != isa.name()).collect();
    let is_its = |attempt: &Attempt| yield_of(attempt).is_some_and(|found| found == Yield::Code || input.is_object());
    let Some((other, _)) = attempts(input, &others, settings).into_iter().find(is_its) else {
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

/// An assembler is of no more use here once it has found an error.
fn attempts(input: &Input, isas: &[&'static Isa], settings: Settings) -> Vec<Attempt> {
    isas.par_iter().map(|&isa| (isa, input.assemble(isa, settings, Until::FirstError))).collect()
}

/// `None` if the file was rejected.
fn yield_of((_, outcome): &Attempt) -> Option<Yield> {
    let Ok(Assembly { assembled: Assembled::Object(bytes), .. }) = outcome else { return None };
    // A damaged object is reported when it is read.
    let Ok(object) = object::File::parse(&bytes[..]) else { return Some(Yield::Code) };
    let of_section = |section: object::Section| match (section.kind(), section.flags()) {
        _ if section.size() == 0 => Yield::Nothing,
        (SectionKind::Text, _) => Yield::Code,
        (SectionKind::Note, _) => Yield::Nothing,
        (_, SectionFlags::Elf { sh_flags }) if sh_flags & u64::from(elf::SHF_ALLOC) != 0 => Yield::Data,
        _ => Yield::Nothing,
    };
    let least = if object.symbols().any(|symbol| symbol.is_common()) { Yield::Data } else { Yield::Nothing };
    Some(object.sections().map(of_section).fold(least, Yield::max))
}

/// A target's missing assembler might have accepted the file. Failing that, the ISA with the fewest complaints is meant.
fn likeliest_fault(input: &Input, rejected: Vec<Attempt>, settings: Settings) -> Option<anyhow::Error> {
    let decisive = |(_, outcome): &Attempt| match outcome.as_ref().ok()? {
        Assembly { assembled: Assembled::TooLarge(refusal), .. } => Some(refusal.clone()),
        Assembly { source, .. } => foreign::rejected(source),
    };
    if let Some(refusal) = rejected.iter().find_map(decisive) {
        return Some(Refusals::from(refusal).into());
    }
    let in_full = |(isa, outcome): Attempt| (isa, outcome.and_then(|_| input.assemble(isa, settings, Until::End)));
    let (mut errors, mut all) = (Vec::new(), Vec::new());
    for (isa, outcome) in rejected.into_par_iter().map(in_full).collect::<Vec<_>>() {
        match outcome {
            Ok(Assembly { assembled: Assembled::TooLarge(refusal), .. }) => {
                return Some(Refusals::from(refusal).into());
            }
            Ok(Assembly { source, .. }) if source.is_object => all.push(vec![
                source.refusal(1, "this is no whole object for a known ISA; `forklift isa list` shows them"),
            ]),
            Ok(Assembly { assembled: Assembled::Invalid(complaints), .. }) => all.push(complaints),
            Err(error) if isa.is_target() => errors.push(error),
            _ => {}
        }
    }
    let fewest = all.into_iter().min_by_key(Vec::len).and_then(|fewest| Refusals::check(fewest).err());
    let (disowned, errors): (Vec<_>, Vec<_>) = errors.into_iter().partition(is_error_directive);
    errors.into_iter().chain(fewest.map(Into::into)).chain(disowned).next()
}

/// With `#error`, a file says that it is not for this ISA.
fn is_error_directive(error: &anyhow::Error) -> bool {
    let first = error.downcast_ref::<Refusals>().and_then(|refusals| refusals.iter().next());
    first.is_some_and(|first| first.source.replace(' ', "").starts_with("#error"))
}
