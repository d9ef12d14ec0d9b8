//! Decides whether a guess takes the place of its draft. What is compared is the guess as LLVM has tidied it, which
//! is what would be written.

use inkwell::context::Context;

use super::Standing;
use super::draft::Draft;
use crate::compare::{Verdict, compare, isolated};
use crate::effect::numbered;
use crate::emit::tidy;
use crate::emit::typed::{self as written, GUESS, PREPARE};
use crate::headers::Externals;
use crate::llvm::parse_and_verify;
use crate::llvm::value::{Opcode, Value};
use crate::typed::{self, Kind, TypedFunction};

/// A guess that LLVM has verified and tidied.
pub struct Candidate {
    /// A module that holds it alone.
    pub ir: String,
    pub function: TypedFunction,
    /// Counted as a draft's is.
    pub size: usize,
}

impl Candidate {
    /// `guess` is in the terms of `draft`, and has no holes.
    pub fn new(draft: &Draft, guess: &TypedFunction) -> Option<Candidate> {
        let (context, mut guess) = (Context::create(), guess.clone());
        guess.hoist_invariants();
        let module = parse_and_verify(&context, written::module(&guess, &draft.legend).as_bytes(), GUESS).ok()?;
        tidy::tidy(&module, &Externals::empty()).ok()?;
        let instructions = Value::of(module.get_function(GUESS)?).instructions();
        let prepares = |found: &Value| {
            found.is(Opcode::LLVMAlloca) || found.callee().is_some_and(|callee| callee.name() == PREPARE.as_bytes())
        };
        let preparation: Vec<Value> = instructions.iter().copied().filter(prepares).collect();
        let function = typed::read_body(&module, GUESS, &preparation).ok()?.canonical();
        let size = instructions.len() - preparation.len();
        let has_builtin = function.nodes.iter().any(|node| matches!(node.kind, Kind::Copy | Kind::Fill));
        (function.frame == draft.function.frame && !(has_builtin && draft.shuns_builtins)).then(|| Candidate {
            ir: module.to_string(),
            function,
            size,
        })
    }
}

/// The shortest of `candidates` that is proved to do as `draft` does and is short enough, or else why there is none.
pub fn choose(draft: &Draft, mut candidates: Vec<Candidate>) -> Result<Candidate, Standing> {
    candidates.sort_by_key(|candidate| candidate.size);
    let mut distinct = Vec::new();
    candidates.retain(|candidate| distinct.len() == numbered(&mut distinct, candidate.function.clone()));
    if candidates.first().is_some_and(|shortest| shortest.size > draft.most(draft.size)) {
        return Err(Standing::Instructions("no guess is an improvement"));
    }
    candidates.retain(|candidate| candidate.size <= draft.most(draft.size));
    prove(draft, candidates)
}

/// The first of `candidates` that is proved to do as `draft` does.
pub fn prove(draft: &Draft, mut candidates: Vec<Candidate>) -> Result<Candidate, Standing> {
    if candidates.is_empty() {
        return Err(Verdict::Differs.into());
    }
    match isolated(|| first_proved(draft, &candidates)).unwrap_or(Err(Verdict::Undecided)) {
        Ok(position) => Ok(candidates.swap_remove(position)),
        Err(closest) => Err(closest.into()),
    }
}

fn first_proved(draft: &Draft, candidates: &[Candidate]) -> Result<usize, Verdict> {
    let mut closest = Verdict::Differs;
    let mut is_proved = |candidate: &Candidate| {
        closest = closest.min(compare(&draft.function, &candidate.function));
        closest.is_accepted()
    };
    candidates.iter().position(&mut is_proved).ok_or(closest)
}
