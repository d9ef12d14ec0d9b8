//! Runs an ISA's assemblers on a source.

use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::confined::{self, Outcome};
use super::lines::OWN_ERROR;
use crate::isa::Isa;
use crate::program::Source;
use crate::refusal::Refusal;
use crate::system;

const HIDDEN_INCLUDE: &str = "`.include` and `.incbin` must start a line, and name their file in quotes";

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?mi)^(?:\{standard input\}|<stdin>):(\d+):(?:\d+:)? (?:fatal )?error: (.*)$").expect("valid")
});

/// How far an assembler goes on with a source that it will not accept.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    FirstError,
    End,
}

pub enum Assembled {
    Object(Vec<u8>),
    /// The complaints of the assembler that had the fewest.
    Invalid(Vec<Refusal>),
    TooLarge(Refusal),
}

pub fn assemble(isa: &Isa, source: &Source) -> Result<Assembled> {
    assemble_until(Until::End, isa, source)
}

pub fn assemble_until(until: Until, isa: &Isa, source: &Source) -> Result<Assembled> {
    let (scratch, text) = (tempfile::tempdir()?, source.labelled());
    let (object, mut attempts) = (scratch.path().join("input.o"), Vec::new());
    for assembler in &isa.description.tools.assemblers {
        let mut command = Command::new(&assembler[0]);
        command.args(&assembler[1..]).args(["-", "-o"]).arg(&object);
        match confined::run(&mut command, &text, false, (until == Until::FirstError).then_some(&ERROR))? {
            Outcome::Finished => return system::read(&object).map(Assembled::Object),
            Outcome::PastLimit(cause) => {
                return Ok(Assembled::TooLarge(source.refusal(source.likeliest_to_expand(), cause)));
            }
            Outcome::Failed(messages) => {
                anyhow::ensure!(
                    !messages.contains("No space left"),
                    "cannot write in {}: it is full",
                    std::env::temp_dir().display()
                );
                attempts.push(complaints(isa, source, &messages));
            }
        }
    }
    Ok(Assembled::Invalid(attempts.into_iter().min_by_key(Vec::len).unwrap_or_default()))
}

fn complaints(isa: &Isa, source: &Source, messages: &str) -> Vec<Refusal> {
    static UNOPENED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(can't open|file not found|Could not find inc)").expect("valid"));
    let refusal = |line, message: &str| match message.strip_prefix(OWN_ERROR) {
        Some(cause) => source.refusal(line, cause),
        None if UNOPENED.is_match(message) => source.refusal(line, HIDDEN_INCLUDE),
        None => source.refusal(line, format!("not valid {} assembly: {message}", isa.architecture())),
    };
    let located: Vec<Refusal> =
        ERROR.captures_iter(messages).map(|found| refusal(found[1].parse().unwrap_or(1), &found[2])).collect();
    if located.is_empty() {
        vec![refusal(1, messages.trim().lines().last().unwrap_or("the assembler failed"))]
    } else {
        located
    }
}
