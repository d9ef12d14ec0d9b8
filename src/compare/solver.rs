//! Puts questions to Z3, each with a limit on its effort.

use z3::ast::Bool;
use z3::{Model, Params, SatResult, Solver, Tactic};

/// Z3's own count of its work for one question, which unlike time is the same on every run.
pub const EFFORT: u32 = 3_000_000;

/// A case in which `question` holds with all that `solver` assumes, if there is one. `None` if Z3 cannot tell.
pub fn example(solver: &Solver, question: Bool) -> Option<Option<Model>> {
    let answer = |solver: &Solver, result| match result {
        SatResult::Sat => solver.get_model().map(Some),
        SatResult::Unsat => Some(None),
        SatResult::Unknown => None,
    };
    answer(solver, solver.check_assumptions(std::slice::from_ref(&question))).or_else(|| {
        let fresh = fresh_solver();
        solver.get_assertions().into_iter().chain([question]).for_each(|fact| fresh.assert(fact));
        let result = fresh.check();
        answer(&fresh, result)
    })
}

pub fn limited(solver: Solver, effort: u32) -> Solver {
    let mut parameters = Params::new();
    parameters.set_u32("rlimit", effort);
    solver.set_params(&parameters);
    solver
}

/// A solver for a single question may rewrite it as a whole, and is far better at arithmetic.
fn fresh_solver() -> Solver {
    let steps = ["simplify", "propagate-values", "solve-eqs", "ackermannize_bv", "qfbv"].map(Tactic::new);
    limited(steps.into_iter().reduce(|all, next| all.and_then(&next)).expect("there are some").solver(), EFFORT)
}
