//! What became of each instruction in a lift, as plain data for a report.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::effects::Effects;
use super::translate::{Miss, Origin};
use crate::compose::listing;
use crate::effect::Effect;
use crate::read::Program;
use crate::refusal::Refusal;

const FORMAT: u32 = 1;

#[derive(Serialize)]
pub struct Record {
    pub format: u32,
    pub isa: String,
    /// What ran the real instructions; `None` if nothing did.
    pub reference_machine: Option<String>,
    /// In the order of the source.
    pub rows: Vec<Row>,
    /// Only the function unit has these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub functions: Vec<FunctionRow>,
}

#[derive(Serialize)]
pub struct FunctionRow {
    pub name: String,
    #[serde(flatten)]
    pub standing: super::Standing,
}

/// An instruction, or a refused line that holds none.
#[derive(Default, Serialize)]
pub struct Row {
    pub file: String,
    pub line: usize,
    pub source: String,
    /// As the disassembler prints it; a line may hold several.
    pub instruction: Option<String>,
    /// `None` if the ISA's description says what the instruction does.
    pub form: Option<String>,
    pub effect: Option<Effect>,
    pub ir: Option<String>,
    pub origin: Option<Origin>,
    pub trust: Option<f32>,
    /// How many runs of the real instruction the effect agreed with.
    pub runs: usize,
    /// The model's first guess, if it was turned down.
    pub rejected: Option<Miss>,
    pub refusals: Vec<String>,
    /// Why it would be refused, if nothing reaches it.
    pub unreached: Option<String>,
}

impl Record {
    pub fn add_functions(&mut self, standings: &[(String, super::Standing)]) {
        self.functions.extend(standings.iter().cloned().map(|(name, standing)| FunctionRow { name, standing }));
    }

    /// `refusals` are those of the whole program, if it was put together.
    pub(super) fn new(program: &Program, effects: &Effects, refusals: Option<&[Refusal]>) -> Record {
        let mut lines: BTreeMap<_, Vec<Row>> = BTreeMap::new();
        let key = |at: &Refusal| {
            (
                program.sources.iter().position(|source| source.path == at.file).unwrap_or(usize::MAX),
                at.file.clone(),
                at.line,
            )
        };
        for (index, instruction) in program.instructions.iter().enumerate() {
            let at = program.refusal(instruction.place, "");
            lines.entry(key(&at)).or_default().push(Row::of_instruction(program, effects, index, &at));
        }
        if let Some(refusals) = refusals {
            let refused: BTreeSet<_> = refusals.iter().map(key).collect();
            let accepted = lines.iter_mut().filter(|(line, _)| !refused.contains(*line));
            accepted.flat_map(|(_, rows)| rows).for_each(|row| row.unreached = row.refusals.pop());
        }
        for refusal in refusals.unwrap_or_default() {
            let rows = lines.entry(key(refusal)).or_insert_with(|| vec![Row::at(refusal)]);
            if !rows.iter().any(|row| row.refusals.contains(&refusal.cause)) {
                rows[0].refusals.push(refusal.cause.clone());
            }
        }
        Record {
            format: FORMAT,
            isa: program.isa.name().to_owned(),
            reference_machine: effects.reference_machine(),
            rows: lines.into_values().flatten().collect(),
            functions: Vec::new(),
        }
    }
}

impl Row {
    fn at(line: &Refusal) -> Row {
        Row { file: line.file.display().to_string(), line: line.line, source: line.source.clone(), ..Row::default() }
    }

    fn of_instruction(program: &Program, effects: &Effects, index: usize, at: &Refusal) -> Row {
        let (instruction, mut row) = (&program.instructions[index], Row::at(at));
        let decoded = match &instruction.decoded {
            Ok(decoded) => decoded,
            Err(cause) => return Row { refusals: vec![cause.clone()], ..row },
        };
        row.instruction = Some(decoded.text.clone());
        let Some(attempt) = effects.attempt(index) else { return row };
        row.form = Some(decoded.form.clone());
        let found = match attempt.clone() {
            Ok(found) => found,
            Err(failure) => return Row { rejected: failure.miss, refusals: vec![failure.cause], ..row },
        };
        match listing(program, instruction, decoded, &found.effect) {
            Ok(ir) => row.ir = Some(ir),
            Err(cause) => row.refusals.push(cause),
        }
        let (effect, origin) = (Some(found.effect), Some(found.origin));
        Row { effect, origin, trust: found.trust, runs: found.n_runs, rejected: found.miss, ..row }
    }
}
