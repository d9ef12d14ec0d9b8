//! Measures one held-out function: builds it again, lifts it, and judges the model's guesses and the true IR.

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::faults;
use super::summary::Measured;
use crate::compare::agree_on_plain_inputs;
use crate::dataset::functions::{Drafter, compile};
use crate::isa::Isa;
use crate::lift::functions::SourceIr;
use crate::lift::functions::guesser::{Guesser, Subject};
use crate::lift::functions::judge::{self, Candidate};
use crate::lift::{LiftOptions, Standing};
use crate::read::{self, Lister};
use crate::tools::Compiler;
use crate::train::rows::{Recipe, Row};
use crate::typed::{self, TypedFunction};

pub struct Bench {
    gamma: Option<f32>,
    n_faults: usize,
    isa: &'static Isa,
    drafter: Drafter,
    guesser: Guesser,
}

impl Bench {
    pub fn new(isa: &'static Isa, options: &LiftOptions, n_faults: usize) -> Result<Self> {
        let (drafter, guesser) = (Drafter::new(isa, options)?, options.guesser(isa)?);
        Ok(Bench { gamma: options.repair_threshold(), n_faults, isa, drafter, guesser })
    }

    /// What cannot be built, lifted or compared counts as wrong.
    pub fn measure(&self, row: &Row) -> Result<Measured> {
        let Recipe { name, c, compiler, level } = row.recipe.as_ref().context("a held-out function has no recipe")?;
        let blank = || Measured { name: name.clone(), n_instructions: row.n_instructions, ..Measured::default() };
        let missed = |cause: &str| Measured { truth_rejected: Some(cause.into()), ..blank() };
        let compiler = Compiler::from_str(compiler, false).map_err(anyhow::Error::msg)?;
        let (Ok(ir), Ok(assembly)) = (compile::ir(c), compile::assembly(c, self.isa, compiler, level)) else {
            return Ok(missed("it does not compile by itself"));
        };
        let program = read::assembly(self.isa, format!("{name}.s"), assembly)?;
        self.drafter.lift(&program, &ir, |module, drafts| {
            let Some((id, function)) = module.functions.iter().find(|(_, function)| function.name == *name) else {
                return missed("the compiler gave it another name");
            };
            let refusal = function.faults.iter().chain(&module.faults).map(|fault| fault.cause.clone()).next();
            match &drafts[id] {
                Ok(draft) => self.judge(&Subject { draft, function, lister: &Lister::new(&program) }, &ir, blank()),
                Err(cause) => Measured { refusal, ..missed(cause) },
            }
        })
    }

    fn judge(&self, subject: &Subject, ir: &SourceIr, blank: Measured) -> Measured {
        let (draft, asked) = (subject.draft, self.guesser.guess(subject));
        let guesses = asked.as_deref().unwrap_or_default();
        let is_right = |guess: &Option<TypedFunction>| {
            guess.as_ref().is_some_and(|guess| agree_on_plain_inputs(&draft.function, guess))
        };
        let written: Vec<_> = guesses.iter().map(|guess| guess.function(subject)).collect();
        let finished: Vec<_> = guesses.iter().map(|guess| guess.finished(subject, self.gamma)).collect();
        let first_right = written.iter().position(is_right);
        let chosen =
            judge::choose(draft, finished.iter().flatten().filter_map(|guess| Candidate::new(draft, guess)).collect());

        let truth = ir.beside(&blank.name, draft);
        let spelled = |function: &TypedFunction| typed::spell(function, &draft.legend);
        let proved =
            truth.as_ref().and_then(|truth| Candidate::new(draft, truth)).map(|truth| judge::prove(draft, vec![truth]));
        let planted = truth.as_ref().filter(|_| matches!(proved, Some(Ok(_))));
        Measured {
            draft: spelled(&draft.function),
            guess: written.iter().flatten().next().and_then(spelled),
            truth: truth.as_ref().and_then(spelled).as_deref().map(typed::without_fillings),
            first_right,
            first_right_with_sketch: first_right.into_iter().chain(finished.iter().position(is_right)).min(),
            is_accepted: chosen.is_ok(),
            size: chosen.as_ref().ok().map(|chosen| chosen.size as f64 / draft.size as f64),
            guesses_rejected: asked.as_ref().err().map(|&cause| cause.into()).or(chosen.err().and_then(cause)),
            faults: planted.map(|truth| faults::plant(draft, truth, self.n_faults)).unwrap_or_default(),
            truth_rejected: proved
                .map_or(Some("it cannot be put in the draft's terms".into()), |proved| cause(proved.err()?)),
            ..blank
        }
    }
}

fn cause(standing: Standing) -> Option<String> {
    if let Standing::Instructions(cause) = standing { Some(cause.into()) } else { None }
}
