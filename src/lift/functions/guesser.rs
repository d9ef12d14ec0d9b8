//! Asks a model for typed functions, and keeps those that LLVM accepts.

use anyhow::Result;

use super::published;
use crate::emit::Candidate;
use crate::ir::{FunctionId, Module};
use crate::isa::Isa;
use crate::model::bart::Bart;
use crate::model::{Checkpoint, FunctionModel, Sentence, Syntax};
use crate::read::Listing;
use crate::typed::{self, Parser, Value};

pub const BEAM_WIDTH: usize = 5;
/// How many of a guess's doubtful operands a repair may replace.
const MAX_SUSPECTS: usize = 2;

pub enum Guesser {
    Own(Box<FunctionModel>),
    Imported(Box<Bart>),
}

pub struct Guess<'a> {
    pub candidate: Candidate<'a>,
    pub sentence: Sentence,
}

impl Guesser {
    pub fn load(checkpoint: &Checkpoint, isa: &Isa) -> Result<Guesser> {
        Ok(match checkpoint.is_imported() {
            true => Guesser::Imported(Bart::load(checkpoint, isa.name())?.into()),
            false => Guesser::Own(FunctionModel::load(checkpoint, isa.name())?.into()),
        })
    }

    pub fn might_read(&self, listing: &Listing) -> bool {
        listing.text.split(' ').count()
            <= match self {
                Guesser::Own(model) => model.max_length(),
                Guesser::Imported(model) => model.max_length(),
            }
    }

    /// For each function, its likeliest guesses first. `None` if it is too long.
    pub fn guess<'a>(&self, module: &Module, subjects: &[(FunctionId, &'a Listing)]) -> Vec<Option<Vec<Guess<'a>>>> {
        let model = match self {
            Guesser::Own(model) => model,
            Guesser::Imported(model) => {
                return subjects.iter().map(|&subject| ask_imported(model, module, subject)).collect();
            }
        };
        let sources: Vec<(&str, Parser)> =
            subjects.iter().map(|(_, listing)| (&*listing.text, Parser::new(&listing.legend))).collect();
        let guesses = |(beam, &(index, listing)): (Option<Vec<Sentence>>, &(FunctionId, &'a Listing))| {
            Some(beam?.into_iter().filter_map(|sentence| Guess::new(index, listing, sentence)).collect())
        };
        model.translate(&sources, BEAM_WIDTH).into_iter().zip(subjects).map(guesses).collect()
    }
}

/// Its answers are spelled as Clang's would be, so that all that follows is the same for both models.
fn ask_imported<'a>(
    model: &Bart,
    module: &Module,
    (index, listing): (FunctionId, &'a Listing),
) -> Option<Vec<Guess<'a>>> {
    let (program, name) = (module.program, &module.functions[index].name);
    let answers = model.translate(&published::prompt(program, name, listing), BEAM_WIDTH)?;
    let guess =
        |answer: &String| Guess::spelled(index, listing, &published::module(answer)?.spelling(name, program, listing)?);
    Some(answers.iter().filter_map(guess).collect())
}

impl Syntax for Parser<'_> {
    fn accept(&mut self, word: &str) -> bool {
        self.push(word).is_some()
    }

    fn is_complete(&self) -> bool {
        self.clone().finish().is_some()
    }
}

impl<'a> Guess<'a> {
    /// `None` unless it parses and verifies.
    pub fn new(index: FunctionId, listing: &'a Listing, sentence: Sentence) -> Option<Guess<'a>> {
        let words: Vec<&str> = sentence.iter().map(|(word, _)| &**word).collect();
        let candidate = Candidate { index, listing, function: Parser::parse(&words.join(" "), &listing.legend)? };
        candidate.verifies().then_some(Guess { candidate, sentence })
    }

    /// A guess in which nothing is in doubt.
    pub fn spelled(index: FunctionId, listing: &'a Listing, spelling: &str) -> Option<Guess<'a>> {
        Guess::new(index, listing, spelling.split(' ').map(|word| (word.into(), 1.0)).collect())
    }

    /// `None` if it has holes.
    pub fn finished(&self) -> Option<Candidate<'a>> {
        self.candidate.function.values().all(|value| !matches!(value, Value::Hole(..))).then(|| self.candidate.clone())
    }

    /// The guess with its own holes, and then with more of them in place of the operands less likely than `gamma`.
    pub fn sketches(&self, gamma: f32) -> Vec<Candidate<'a>> {
        let (Candidate { index, listing, .. }, words) = (self.candidate.clone(), &self.sentence);
        let mut suspects: Vec<usize> =
            (0..words.len()).filter(|&at| words[at].1 < gamma && typed::is_operand(&words[at].0)).collect();
        suspects.sort_by(|&a, &b| words[a].1.total_cmp(&words[b].1));
        let sketch = |count: usize| {
            let is_hole = |at: usize| suspects[..count].contains(&at);
            let word = |(at, (word, _)): (usize, &'_ (String, f32))| match word {
                _ if is_hole(at) => Some(if word.starts_with('g') { "? ptr".to_owned() } else { "?".to_owned() }),
                _ if at > 0 && is_hole(at - 1) && typed::is_adjustment(word) => None,
                _ => Some(word.clone()),
            };
            Guess::spelled(index, listing, &words.iter().enumerate().filter_map(word).collect::<Vec<_>>().join(" "))
        };
        let counts = usize::from(self.finished().is_some())..=suspects.len().min(MAX_SUSPECTS);
        counts.filter_map(sketch).map(|guess| guess.candidate).collect()
    }
}
