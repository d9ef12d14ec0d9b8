//! Runs an ISA's assemblers on a source.

use std::process::Command;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::Source;
use crate::isa::Isa;
use crate::refusal::Refusal;
use crate::system;

/// The object file, or the complaints of the assembler that had the fewest.
pub fn assemble(isa: &Isa, source: &Source) -> Result<Result<Vec<u8>, Vec<Refusal>>> {
    let scratch = tempfile::tempdir()?;
    let (input, object) = (scratch.path().join("input.s"), scratch.path().join("input.o"));
    std::fs::write(&input, source.labelled())?;
    let mut attempts = Vec::new();
    for assembler in &isa.description.tools.assemblers {
        let mut command = Command::new(&assembler[0]);
        command.args(&assembler[1..]).arg("-I").arg(system::folder_of(&source.path));
        let output = system::attempt(command.arg(&input).arg("-o").arg(&object))?;
        if output.status.success() {
            return Ok(Ok(system::read(&object)?));
        }
        attempts.push(complaints(isa, source, &String::from_utf8_lossy(&output.stderr)));
    }
    Ok(Err(attempts.into_iter().min_by_key(Vec::len).unwrap_or_default()))
}

fn complaints(isa: &Isa, source: &Source, messages: &str) -> Vec<Refusal> {
    static ERROR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?mi)input\.s:(\d+):(?:\d+:)? (?:fatal )?error: (.*)$").expect("valid"));
    let refusal =
        |line, message: &str| source.refusal(line, format!("not valid {} assembly: {message}", isa.architecture()));
    let located: Vec<Refusal> =
        ERROR.captures_iter(messages).map(|found| refusal(found[1].parse().unwrap_or(1), &found[2])).collect();
    if located.is_empty() {
        vec![refusal(1, messages.trim().lines().last().unwrap_or("the assembler failed"))]
    } else {
        located
    }
}
