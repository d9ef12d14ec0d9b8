//! Finds how an effect carries over to other floating-point modes, and which exception flags go with it.

use anyhow::Result;

use super::machine::Machine;
use super::run::Run;
use super::verdict::agrees_under;
use crate::effect::{Effect, Environment, Manner, Op, SATURATED};
use crate::isa::Isa;
use crate::read::Decoded;

const N_RUNS: usize = 800;

/// What is supposed of an instruction that is not run.
pub fn usual_manner(isa: &Isa, instruction: &Decoded) -> Manner {
    let floats = &isa.description.floats;
    Manner {
        is_extended: floats.is_extended(&instruction.text),
        tiny_before_rounding: floats.tiny_before_rounding,
        follows_mode: true,
        ..Manner::default()
    }
}

impl Machine {
    /// `effect` must have passed under the usual modes.
    pub fn manner(&self, instruction: &Decoded, effect: &Effect) -> Result<Manner> {
        self.manner_on(instruction, effect, N_RUNS)
    }

    pub(super) fn manner_on(&self, instruction: &Decoded, effect: &Effect, n_runs: usize) -> Result<Manner> {
        let usual = usual_manner(self.isa, instruction);
        let unknown = Manner { needs_usual_modes: true, loses_flags: true, may_saturate: true, ..usual };
        if self.isa.controls.is_empty() {
            return Ok(unknown);
        }
        let follows_pc = effect.expressions().any(|expr| expr.any(&|part| matches!(part.op, Op::Pc | Op::Next)));
        let mut runs = self.observe_under_modes(instruction, follows_pc, n_runs)?;
        if runs.len() < n_runs / 8 {
            return Ok(unknown);
        }
        let raised = |run: &Run| run.after().map_or(0, |after| after.raised);
        let flags_under = |manner, run: &Run| {
            let environment = Environment { manner, modes: run.before.modes, raised: 0.into() };
            agrees_under(self.isa, effect, run, &environment).then(|| environment.raised.get())
        };
        let may_saturate = runs.iter().any(|run| raised(run) & SATURATED != 0);
        let by_results = usual.by_results().find(|&manner| runs.iter().all(|run| flags_under(manner, run).is_some()));
        let found = by_results.unwrap_or(Manner { needs_usual_modes: true, ..usual });
        runs.retain(|run| !found.needs_usual_modes || run.before.modes == 0);
        let raises_alike =
            |&manner: &Manner| runs.iter().all(|run| flags_under(manner, run) == Some(raised(run) & !SATURATED));
        Ok(Manner {
            may_saturate,
            ..found.by_flags().find(raises_alike).unwrap_or(Manner { loses_flags: true, ..found })
        })
    }
}
