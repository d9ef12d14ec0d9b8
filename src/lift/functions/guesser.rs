//! Asks a model for guesses at a function, and puts them into its draft's terms.

use std::cell::RefCell;

use anyhow::Result;

use super::draft::Draft;
use super::guided::Guided;
use super::published;
use crate::compare::{Guide, agree_in_trials, fill_holes};
use crate::ir::Function;
use crate::isa::Isa;
use crate::model::bart::Bart;
use crate::model::{Checkpoint, FunctionModel, Sentence, Syntax};
use crate::program::Address;
use crate::read::{Lister, Listing};
use crate::typed::{self, Kind, Legend, Parser, TypedFunction, Value};

/// How many guesses a model writes side by side, from a draft and from assembly.
const N_SAMPLES: usize = 48;
const BEAM_WIDTH: usize = 5;
/// How many of a guess's doubtful operands a repair may replace.
const MAX_SUSPECTS: usize = 2;
const TOO_LONG: &str = "it is longer than the model can read";

pub enum Guesser {
    Own(Box<FunctionModel>),
    Imported(Box<Bart>),
}

pub struct Subject<'a> {
    pub draft: &'a Draft,
    pub function: &'a Function,
    pub lister: &'a Lister<'a>,
}

pub struct Guess {
    pub sentence: Sentence,
    /// What the model read, unless that was the draft.
    listing: Option<Listing>,
}

impl Guesser {
    pub fn load(checkpoint: &Checkpoint, isa: &Isa) -> Result<Guesser> {
        Ok(match checkpoint.is_imported() {
            true => Guesser::Imported(Bart::load(checkpoint, isa.name())?.into()),
            false => Guesser::Own(FunctionModel::load(checkpoint, isa.name())?.into()),
        })
    }

    /// The likeliest first.
    pub fn guess(&self, subject: &Subject) -> Result<Vec<Guess>, &'static str> {
        let (sentences, listing) = match self {
            Guesser::Own(model) if model.reads_drafts() => (rewrite(model, subject.draft)?, None),
            Guesser::Own(model) => {
                let listing = subject.listing()?;
                (model.translate(&listing.text, Parser::new(&listing.legend), BEAM_WIDTH), Some(listing))
            }
            Guesser::Imported(model) => {
                let listing = subject.listing()?;
                (ask_imported(model, subject, &listing), Some(listing))
            }
        };
        Ok(sentences
            .ok_or(TOO_LONG)?
            .into_iter()
            .map(|sentence| Guess { sentence, listing: listing.clone() })
            .collect())
    }
}

fn rewrite(model: &FunctionModel, draft: &Draft) -> Result<Option<Vec<Sentence>>, &'static str> {
    let text = draft.text().ok_or("it has a value that the model has no word for")?;
    let translate = |guide: Guide| {
        model.translate(&text, Guided { parser: Parser::new(&draft.legend), guide: &RefCell::new(guide) }, N_SAMPLES)
    };
    Ok(model.can_read(&text).then(|| Guide::with(&draft.function, translate)).flatten())
}

/// Its answers are spelled as Clang's would be, so that all that follows is the same for both models.
fn ask_imported(model: &Bart, subject: &Subject, listing: &Listing) -> Option<Vec<Sentence>> {
    let (program, name) = (subject.lister.program, &subject.function.name);
    let answers = model.translate(&published::prompt(program, name, listing), BEAM_WIDTH)?;
    let spelling = |answer: &String| published::module(answer)?.spelling(name, program, listing);
    Some(
        answers
            .iter()
            .filter_map(spelling)
            .map(|text| text.split(' ').map(|word| (word.into(), 1.0)).collect())
            .collect(),
    )
}

impl Subject<'_> {
    /// Each callee has the prototype that the draft calls it with.
    fn listing(&self) -> Result<Listing, &'static str> {
        let prototype = |address: &Address| {
            let mut routines = self.draft.routines(self.lister.program.name_at(address)?);
            routines.next().map(|(_, prototype)| prototype.clone())
        };
        self.lister.list(self.function.entry, prototype).ok_or("it holds an instruction that cannot be read")
    }
}

impl Syntax for Parser<'_> {
    fn accept(&mut self, word: &str) -> bool {
        self.push(word).is_some()
    }

    fn is_complete(&self) -> bool {
        Parser::is_complete(self)
    }
}

impl Guess {
    /// As it was written, in the draft's terms. It may have holes.
    pub fn function(&self, subject: &Subject) -> Option<TypedFunction> {
        self.sketch(subject, &[])
    }

    /// A function that no trial tells from the draft. With `gamma`, holes are filled, and operands that are less
    /// likely than that may be made holes.
    pub fn finished(&self, subject: &Subject, gamma: Option<f32>) -> Option<TypedFunction> {
        let (reference, words) = (&subject.draft.function, &self.sentence);
        let is_suspect =
            |&at: &usize| gamma.is_some_and(|gamma| words[at].1 < gamma) && typed::is_operand(&words[at].0);
        let mut suspects: Vec<usize> = (0..words.len()).filter(is_suspect).collect();
        suspects.sort_by(|&a, &b| words[a].1.total_cmp(&words[b].1));
        let sketches =
            (0..=suspects.len().min(MAX_SUSPECTS)).filter_map(|count| self.sketch(subject, &suspects[..count]));
        let allowed = sketches.filter(|sketch| gamma.is_some() || sketch.values().all(|value| value.hole().is_none()));
        allowed.filter_map(|sketch| fill_holes(reference, sketch)).find(|filled| agree_in_trials(reference, filled))
    }

    /// With holes in place of the words at `holes`.
    fn sketch(&self, subject: &Subject, holes: &[usize]) -> Option<TypedFunction> {
        let word = |(at, (word, _)): (usize, &'_ (String, f32))| match word {
            _ if holes.contains(&at) => Some(if word.starts_with('g') { "? ptr".to_owned() } else { "?".to_owned() }),
            _ if at > 0 && holes.contains(&(at - 1)) && typed::is_adjustment(word) => None,
            _ => Some(word.clone()),
        };
        let spelling = self.sentence.iter().enumerate().filter_map(word).collect::<Vec<_>>().join(" ");
        match &self.listing {
            None => Parser::parse(&spelling, &subject.draft.legend),
            Some(listing) => adopt(subject, listing, Parser::parse(&spelling, &listing.legend)?),
        }
    }
}

/// Gives the globals and callees of a listing the source's names, by which the draft finds them.
fn adopt(subject: &Subject, listing: &Listing, mut function: TypedFunction) -> Option<TypedFunction> {
    let (program, number) = (subject.lister.program, |name: &str| name[1..].parse::<usize>().ok());
    fold_pooled_floats(&mut function, &listing.legend);
    for node in &mut function.nodes {
        if let Kind::Call(name) = &mut node.kind {
            *name = program.name_at(&listing.callees[number(name)?])?.into();
        }
    }
    let mut texts = Vec::new();
    for value in function.values_mut() {
        if let Value::Address(name, _) = value {
            let global = &listing.globals[number(name)?];
            *name = program.name_at(global).unwrap_or(name).to_owned();
            texts.push((name.clone(), program.constant_bytes(global)));
        }
    }
    subject.draft.adopt(function, |name| Some(texts.iter().find(|known| known.0 == name)?.1))
}

/// Assembly loads a float from a pool, where a draft has the constant.
fn fold_pooled_floats(function: &mut TypedFunction, legend: &Legend) {
    for index in 0..function.nodes.len() {
        let typed::Node { kind: Kind::Load, ty: Some(ty), args } = function.nodes[index].clone() else { continue };
        let pool = |name: &str| legend.globals[name[1..].parse::<usize>().ok()?].get(..ty.held().bits() as usize / 8);
        if let [Value::Address(name, 0)] = &args[..]
            && let Some(bytes) = pool(name).filter(|_| ty.held().float)
        {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
            function
                .values_mut()
                .filter(|value| **value == Value::Node(index))
                .for_each(|value| *value = Value::Constant(ty, bits));
            function.blocks.iter_mut().for_each(|block| block.nodes.retain(|&node| node != index));
        }
    }
}
