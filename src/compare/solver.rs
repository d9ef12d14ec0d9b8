//! Puts questions to Z3, each with a limit on its effort.

use z3::ast::{Ast, BV, Bool};
use z3::{Model, Params, SatResult, Tactic};

use super::integers::Integers;

/// Z3's own count of its work, which unlike time is the same on every run.
const GLANCE: u32 = 100_000;
const EFFORT: u32 = 1_500_000;
/// Z3's older solver for arithmetic, which settles more of these questions than its default.
const SIMPLEX: &str = "2";

/// A case in which a question holds, if there is one. `None` if Z3 cannot tell.
pub type Answer<Case> = Option<Option<Case>>;

/// What is assumed. Each question is asked afresh, so that Z3 may rewrite it as a whole.
#[derive(Clone, Default)]
pub struct Solver {
    assumed: Vec<Bool>,
}

impl Solver {
    pub fn assume(&mut self, fact: &Bool) {
        let fact = fact.simplify();
        if fact.as_bool() != Some(true) && !self.assumed.contains(&fact) {
            self.assumed.push(fact);
        }
    }

    pub fn example(&self, question: &Bool) -> Answer<Model> {
        let question = question.simplify();
        if question.as_bool() == Some(false) || self.assumed.contains(&question.not().simplify()) {
            return Some(None);
        }
        let claims = [&self.assumed[..], &[question]].concat();
        // Each way is hopeless on some questions that the other finds easy, so they take turns with growing effort.
        on_bits(&claims, GLANCE)
            .or_else(|| on_numbers(&claims, EFFORT / 3))
            .or_else(|| on_bits(&claims, EFFORT))
            .or_else(|| on_numbers(&claims, 2 * EFFORT))
    }
}

fn on_bits(claims: &[Bool], effort: u32) -> Answer<Model> {
    let steps = ["simplify", "propagate-values", "solve-eqs", "simplify", "bit-blast", "sat"].map(Tactic::new);
    solve(steps.into_iter().reduce(|all, next| all.and_then(&next))?.solver(), claims, effort)
}

fn on_numbers(claims: &[Bool], effort: u32) -> Answer<Model> {
    let mut integers = Integers::default();
    let restated: Vec<Bool> = claims.iter().map(|claim| integers.truth(claim)).collect();
    let solver = Tactic::new("simplify").and_then(&Tactic::new("smt")).solver();
    z3::set_global_param("smt.arith.solver", SIMPLEX);
    let Some(numbers) = solve(solver, &[restated, integers.definitions].concat(), effort)? else { return Some(None) };
    // The numbers may be no case of the words.
    let fix = |(word, number): &(BV, _)| {
        Some(word.eq(BV::from_int(&numbers.eval(number, true)?, word.get_size()).simplify()))
    };
    let fixed: Vec<Bool> = integers.unknowns.iter().map(fix).collect::<Option<_>>()?;
    on_bits(&[&fixed, claims].concat(), GLANCE).filter(Option::is_some)
}

fn solve(solver: z3::Solver, claims: &[Bool], effort: u32) -> Answer<Model> {
    let mut parameters = Params::new();
    parameters.set_u32("rlimit", effort);
    solver.set_params(&parameters);
    claims.iter().for_each(|claim| solver.assert(claim));
    match solver.check() {
        SatResult::Sat => solver.get_model().map(Some),
        SatResult::Unsat => Some(None),
        SatResult::Unknown => None,
    }
}
