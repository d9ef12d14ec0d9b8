//! What became of each instruction in a lift, as plain data for a report.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::effects::Effects;
use super::functions::Standing;
use super::translation::{Miss, Origin};
use crate::effect::Effect;
use crate::emit::listing;
use crate::read::Instruction;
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
    pub standing: Standing,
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
    pub fn add_functions(&mut self, standings: &[(String, Standing)]) {
        self.functions.extend(standings.iter().cloned().map(|(name, standing)| FunctionRow { name, standing }));
    }

    /// `refusals` are those of the whole program, if it was put together.
    pub(super) fn new(effects: &Effects, refusals: Option<&[Refusal]>) -> Record {
        let program = effects.done.program;
        let mut lines: BTreeMap<_, Vec<Row>> = BTreeMap::new();
        let key = |at: &Refusal| {
            (
                program.sources.values().position(|source| source.path == at.file).unwrap_or(usize::MAX),
                at.file.clone(),
                at.line,
            )
        };
        for instruction in effects.done.in_order() {
            let at = effects.done.decoder.refusal(instruction.place, "");
            lines.entry(key(&at)).or_default().push(Row::of_instruction(effects, instruction, &at));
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

    fn of_instruction(effects: &Effects, instruction: &Instruction, at: &Refusal) -> Row {
        let mut row = Row::at(at);
        let decoded = match &instruction.decoded {
            Ok(decoded) => decoded,
            Err(cause) => return Row { refusals: vec![cause.clone()], ..row },
        };
        row.instruction = Some(decoded.text.clone());
        let Some(attempt) = effects.done.attempt(instruction) else { return row };
        row.form = Some(decoded.form.clone());
        let found = match attempt.clone() {
            Ok(found) => found,
            Err(failure) => return Row { rejected: failure.miss, refusals: vec![failure.cause], ..row },
        };
        let operation = effects.done.operation(instruction);
        row.ir = operation.refusal.is_none().then(|| listing(effects.done.program, &operation));
        row.refusals.extend(operation.refusal);
        let (effect, origin) = (Some(found.effect), Some(found.origin));
        Row { effect, origin, trust: found.trust, runs: found.n_runs, rejected: found.miss, ..row }
    }
}
