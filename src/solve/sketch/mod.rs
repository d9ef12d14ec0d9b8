//! Repairs a near miss, after Guess & Sketch (Lee et al., 2023).
//!
//! The constants, operands and lane numbers that the model doubted become holes. Z3 fills them so
//! that the effect agrees with some runs of the real instruction. A run that refutes the filling
//! joins those, until the check passes or time is up. The nearest fillings are tried first.

mod demands;
mod holes;
mod terms;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use anyhow::Result;

use z3::ast::Bool;
use z3::{Params, SatResult, Solver};

use crate::check::{Machine, Run, Verdict, forget_flags, judge};
use crate::effect::{Effect, Fillings, Op, Reg, Site};
use crate::isa::Isa;
use crate::model::{Doubt, Guess};
use crate::read::Decoded;
use demands::Demands;
pub use holes::choices;
use holes::{Freedom, Hole, Holes};
use terms::Opaque;

pub const DEFAULT_GAMMA: f32 = 0.99;
/// How many guesses of a beam are tried, and for how long each.
const N_GUESSES: usize = 3;
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// What the holes may become, and how many may change.
const STAGES: [(Freedom, usize); 6] = [
    (Freedom::Aligned, 1),
    (Freedom::Choices, 1),
    (Freedom::Constants, 1),
    (Freedom::Constants, 2),
    (Freedom::Choices, usize::MAX),
    (Freedom::Constants, usize::MAX),
];

/// A repair of one of `guesses` that fits `runs`, and then passes on fresh runs of the form of `seeds`.
/// Flags that it cannot get right are left unknown.
pub fn repair_and_confirm<'g>(
    machine: &Machine,
    seeds: &[&Decoded],
    runs: &[Run],
    guesses: &'g [Guess],
    gamma: f32,
) -> Result<Option<(&'g Guess, Effect)>> {
    for guess in guesses.iter().take(N_GUESSES) {
        let sketch = Sketch { guess: &guess.effect, doubts: &guess.doubts, gamma };
        let Some(mut effect) = sketch.repair(machine.isa, runs, Instant::now() + TIME_LIMIT) else { continue };
        if let Verdict::WrongFlags(flags) = judge(machine.isa, &effect, runs) {
            effect = forget_flags(&effect, flags);
        }
        if machine.confirms(&effect, seeds, 0)? {
            return Ok(Some((guess, effect)));
        }
    }
    Ok(None)
}

/// A guess, with a doubt for each token of its spelling.
#[derive(Clone, Copy)]
struct Sketch<'a> {
    guess: &'a Effect,
    doubts: &'a [Doubt],
    /// Tokens less likely than this become holes.
    gamma: f32,
}

impl Sketch<'_> {
    /// An effect of the guess's shape that passes on `runs`, or failing that, passes but for flags.
    fn repair(self, isa: &Isa, runs: &[Run], deadline: Instant) -> Option<Effect> {
        let verdict = judge(isa, self.guess, runs);
        if verdict == Verdict::Passed {
            return Some(self.guess.clone());
        }
        let holes = Some(self.holes(isa, runs.first()?)).filter(|holes| !holes.0.is_empty())?;
        let (solver, with_flags) = (Solver::new_for_logic("QF_BV")?, Bool::fresh_const("flags"));
        let mut repair = Repair {
            isa,
            guess: self.guess,
            runs,
            holes: &holes,
            with_flags: &with_flags,
            solver,
            opaque: Vec::new(),
            deadline,
        };
        for flags_count in [true, false] {
            for (freedom, max_changes) in STAGES {
                let Some(mut best) = repair.stage(&holes.stay_within(freedom, max_changes), flags_count)? else {
                    continue;
                };
                // The solver changes whatever it may. Fewer changes keep more of the model's style.
                while let n_changes @ 3.. = holes.n_changes(&best)
                    && let Some(Some(nearer)) = repair.stage(&holes.stay_within(freedom, n_changes - 1), flags_count)
                {
                    best = nearer;
                }
                return Some(self.guess.refilled(&best));
            }
        }
        None
    }

    /// An operand that the form lacks is a hole however sure the model was.
    fn holes(self, isa: &Isa, run: &Run) -> Holes {
        let operands = operands(isa, &run.subject.instruction);
        let hole = |(site, tokens): (Site, std::ops::Range<usize>)| {
            let least = self.doubts.get(tokens)?.iter().min_by(|a, b| a.probability.total_cmp(&b.probability))?;
            let leaf = self.guess.at(&site)?.op;
            let exists = matches!(leaf, Op::Const(_)) || operands.contains(&leaf);
            let is_doubted = least.probability < self.gamma || self.gamma >= 1.0 || !exists;
            is_doubted.then(|| Hole::new(self.guess, site, least.aligned, &operands))?
        };
        Holes(self.guess.sites().into_iter().filter_map(hole).collect())
    }
}

/// The leaves, other than constants, that an effect of `instruction` can have.
pub fn operands(isa: &Isa, instruction: &Decoded) -> Vec<Op> {
    let named = (0..instruction.registers.len() as u8).flat_map(|index| [Reg::Operand(index), Reg::Above(index)]);
    let registers = named.filter(|&reg| instruction.slot(reg).is_some()).chain(isa.slots().iter().map(Reg::Slot));
    let immediates = (0..instruction.immediates.len() as u8).map(Op::Immediate);
    immediates.chain(registers.map(Op::Read)).chain([Op::Pc, Op::Next]).collect()
}

struct Repair<'a> {
    isa: &'a Isa,
    guess: &'a Effect,
    runs: &'a [Run],
    holes: &'a Holes,
    with_flags: &'a Bool,
    solver: Solver,
    opaque: Vec<Opaque<'a>>,
    deadline: Instant,
}

impl Repair<'_> {
    /// `Some(None)` if no filling within `bounds` works; `None` if no later stage can do better.
    fn stage(&mut self, bounds: &Bool, flags_count: bool) -> Option<Option<Fillings>> {
        let in_force = Bool::fresh_const("stage");
        self.solver.assert(in_force.implies(bounds & self.with_flags.iff(Bool::from_bool(flags_count))));
        loop {
            let mut parameters = Params::new();
            parameters.set_u32("timeout", self.deadline.checked_duration_since(Instant::now())?.as_millis() as u32 + 1);
            self.solver.set_params(&parameters);
            let model = match self.solver.check_assumptions(std::slice::from_ref(&in_force)) {
                SatResult::Sat => self.solver.get_model()?,
                SatResult::Unsat => return Some(None),
                SatResult::Unknown => return None,
            };
            let corrections: Vec<Bool> = self.opaque.iter().filter_map(|opaque| opaque.correction(&model)).collect();
            corrections.iter().for_each(|correction| self.solver.assert(correction));

            let (fillings, is_this_filling) = self.holes.read(&model)?;
            let candidate = self.guess.refilled(&fillings);
            let refutes = |run: &&Run| match judge(self.isa, &candidate, [*run]) {
                Verdict::Passed => false,
                Verdict::WrongFlags(_) => flags_count,
                Verdict::Wrong(_) => true,
            };
            let Some(counterexample) = self.runs.iter().find(refutes) else { return Some(Some(fillings)) };
            self.solver.assert(in_force.implies(is_this_filling.not()));
            if corrections.is_empty() {
                let (demands, opaque) = Demands::of(self.isa, self.guess, self.holes, counterexample, self.with_flags)?;
                self.solver.assert(demands);
                self.opaque.extend(opaque);
            }
        }
    }
}
