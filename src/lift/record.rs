//! What became of each instruction and function in a lift, as plain data for a report.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::definitions::Definitions;
use super::disassembly::disassembly;
use super::effects::Effects;
use super::functions::Standing;
use super::stops::Stop;
use super::translation::{Miss, Origin};
use crate::effect::Effect;
use crate::emit::{Names, listing};
use crate::ir::{Block, Module};
use crate::program::Place;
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
    /// One for each function, under either unit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bodies: Vec<Body>,
    /// Those of a linked file and its libraries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stops: Vec<Stop>,
}

/// A function's instructions, and what they became.
#[derive(Serialize)]
pub struct Body {
    pub name: String,
    pub llvm_name: String,
    /// Positions in [`Record::rows`], from the entry on. Functions may share some.
    pub rows: Vec<usize>,
    /// Its definition in the module; `None` if none was written, or LLVM left the function out.
    pub ir: Option<String>,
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
    /// Whether `file` has no text, so that `line` counts instructions and `source` is a disassembly.
    pub in_object: bool,
    /// Where the instruction lies, in the object that its file is or assembles to.
    pub section: Option<String>,
    pub offset: Option<i64>,
    /// The names of that place.
    pub labels: Vec<String>,
    /// As the disassembler prints it; a line may hold several.
    pub instruction: Option<String>,
    /// The same, with the name of each address that it holds.
    pub disassembly: Option<String>,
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
    #[serde(skip)]
    place: Option<Place>,
}

impl Record {
    pub fn add_functions(&mut self, standings: &[(String, Standing)]) {
        self.functions.extend(standings.iter().cloned().map(|(name, standing)| FunctionRow { name, standing }));
    }

    pub(super) fn add_bodies(&mut self, module: &Module) {
        let positions: BTreeMap<Place, usize> =
            self.rows.iter().enumerate().filter_map(|(position, row)| Some((row.place?, position))).collect();
        // The passes have taken out idle operations, so a block's extent counts, and not its contents.
        let within = |block: &Block| positions.range(block.start..block.exit.end().max(block.start));
        let names = Names::of(module);
        for (id, function) in &module.functions {
            let mut covered: Vec<(&Place, &usize)> = function.blocks.values().flat_map(within).collect();
            covered.sort_by_key(|&(&place, _)| (place < function.entry, place));
            covered.dedup();
            self.bodies.push(Body {
                name: function.name.clone(),
                llvm_name: names.function(id).to_owned(),
                rows: covered.into_iter().map(|(_, &position)| position).collect(),
                ir: None,
            });
        }
    }

    pub(super) fn add_ir(&mut self, module: &str) {
        let definitions = Definitions::of(module);
        self.bodies.iter_mut().for_each(|body| body.ir = definitions.get(&body.llvm_name).map(str::to_owned));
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
            bodies: Vec::new(),
            stops: Vec::new(),
        }
    }
}

impl Row {
    fn at(line: &Refusal) -> Row {
        Row { file: line.file.display().to_string(), line: line.line, source: line.source.clone(), ..Row::default() }
    }

    fn of_instruction(effects: &Effects, instruction: &Instruction, at: &Refusal) -> Row {
        let (program, place) = (effects.done.program, instruction.place);
        let operation = effects.done.operation(instruction);
        let mut row = Row {
            in_object: program.origin(place).0.is_object,
            section: Some(program.section_of(place).name.clone()),
            offset: Some(place.offset),
            labels: program.symbols.at(place).iter().map(|symbol| symbol.name.clone()).collect(),
            place: Some(place),
            ..Row::at(at)
        };
        let decoded = match &instruction.decoded {
            Ok(decoded) => decoded,
            Err(cause) => return Row { refusals: vec![cause.clone()], ..row },
        };
        row.instruction = Some(decoded.text.clone());
        row.disassembly = Some(disassembly(program, instruction, decoded, &operation));
        let Some(attempt) = effects.done.attempt(instruction) else { return row };
        row.form = Some(decoded.form.clone());
        let found = match attempt.clone() {
            Ok(found) => found,
            Err(failure) => return Row { rejected: failure.miss, refusals: vec![failure.cause], ..row },
        };
        row.ir = operation.refusal.is_none().then(|| listing(program, &operation));
        row.refusals.extend(operation.refusal);
        let (effect, origin) = (Some(found.effect), Some(found.origin));
        Row { effect, origin, trust: found.trust, runs: found.n_runs, rejected: found.miss, ..row }
    }
}
