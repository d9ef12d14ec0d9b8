//! Some functions of a translation unit, and the rows that one build of them gives.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use sha2::{Digest, Sha256};

use super::drafter::Drafter;
use super::split::TranslationUnit;
use super::{align, compile};
use crate::compare::agree_in_trials;
use crate::isa::Isa;
use crate::lift::functions::{Draft, SourceIr};
use crate::read::{self, Lister, Listing};
use crate::tools::{self, Compiler};
use crate::train::rows::{self, Origin, Reads, Recipe, Row};
use crate::typed::{self, Parser};

const HELD_OUT_PERCENT: u64 = 3;
/// A target with more holes would teach nothing that a repair could finish.
const MAX_HOLES: usize = 3;
/// A row whose draft is its target already teaches little, so only one in so many is kept.
const COPIES_PER_ROW: u8 = 4;

/// As C that compiles.
pub struct File<'a> {
    unit: &'a TranslationUnit<'a>,
    functions: &'a [usize],
    /// The items that Clang complained of.
    broken: BTreeSet<usize>,
    origin: Origin,
    truth: SourceIr,
}

#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub isa: &'static Isa,
    pub compiler: Compiler,
    pub level: &'a str,
    /// Without one, the model is to read assembly.
    pub drafter: Option<&'a Drafter>,
    pub max_instructions: usize,
}

impl<'a> File<'a> {
    /// Leaves out the lines that Clang complains of, until it stops. `None` if it does not.
    pub fn compile(unit: &'a TranslationUnit, functions: &'a [usize], origin: Origin) -> Result<Option<File<'a>>> {
        const ATTEMPTS: usize = 3;
        static ERROR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\.c:(\d+):\d+: error").expect("valid"));
        let mut broken = BTreeSet::new();
        for _ in 0..ATTEMPTS {
            let (items, c) = text(unit, functions, &broken);
            match compile::ir(&c) {
                Ok(truth) => return Ok(Some(File { unit, functions, broken, origin, truth })),
                Err(error) => {
                    let complaint = error.downcast::<tools::Failure>()?.to_string();
                    let lines = ERROR.captures_iter(&complaint).filter_map(|found| found[1].parse::<usize>().ok());
                    broken.extend(lines.filter_map(|line| items.get(line.checked_sub(1)?)));
                }
            }
            if functions.iter().all(|function| broken.contains(function)) {
                break;
            }
        }
        Ok(None)
    }

    pub fn rows(&self, build: Build) -> Result<Vec<Row>> {
        let c = text(self.unit, self.functions, &self.broken).1;
        let assembly = match compile::assembly(&c, build.isa, build.compiler, build.level) {
            Ok(assembly) => assembly,
            Err(error) => return error.downcast::<tools::Failure>().map(|_| Vec::new()),
        };
        let program = match read::assembly(build.isa, "functions.s", assembly) {
            Ok(program) => program,
            Err(error) => return error.downcast::<crate::Refusals>().map(|_| Vec::new()),
        };
        let lister = Lister::new(&program);
        let listings = lister.functions().filter_map(|(entry, name)| {
            let listing = lister.list(entry, |address| self.truth.prototype(name, program.name_at(address)?))?;
            (listing.n_instructions <= build.max_instructions).then_some((name, listing))
        });
        let Some(drafter) = build.drafter else {
            let row = |(name, listing): (&str, Listing)| {
                let target = self.truth.spelling(name, &program, &listing).map(|text| typed::without_fillings(&text));
                self.row(build, name, listing, target.filter(|target| target.matches('?').count() <= MAX_HOLES))
            };
            return Ok(listings.filter_map(row).collect());
        };
        let rows = drafter.lift(&program, &self.truth, |module, drafts| {
            let row = |(name, mut listing): (&str, Listing)| {
                let (id, _) = module.functions.iter().find(|(_, function)| function.entry == listing.entry)?;
                let draft = drafts[id].as_ref().ok().and_then(|draft| Some((draft, draft.text()?)));
                let target = draft.as_ref().and_then(|(draft, text)| self.target(name, draft, text));
                // A function with no draft may still be held out, to count against the model.
                listing.text = draft.map_or(listing.text, |(_, text)| text);
                self.row(build, name, listing, target)
            };
            listings.filter_map(row).collect()
        });
        let (first, Build { isa, compiler, level, .. }) = (self.unit.name(self.functions[0]), build);
        rows.with_context(|| {
            format!("cannot lift the file of {first}, from {} -{level} for {}", compiler.name(), isa.name())
        })
    }

    /// The source's IR, unless a lift would turn it down for its length or in trials.
    fn target(&self, name: &str, draft: &Draft, text: &str) -> Option<String> {
        let truth = self.truth.beside(name, draft).filter(|truth| truth.size() <= draft.most(draft.function.size()))?;
        let spelling = align::renumber(&typed::spell(&truth, &draft.legend).filter(|all| !all.contains('?'))?, text);
        let is_dull = text.starts_with(&spelling) && Sha256::digest(text)[0] % COPIES_PER_ROW != 0;
        (!is_dull && agree_in_trials(&draft.function, &Parser::parse(&spelling, &draft.legend)?)).then_some(spelling)
    }

    fn row(&self, build: Build, name: &str, listing: Listing, target: Option<String>) -> Option<Row> {
        let function = *self.functions.iter().find(|&&function| self.unit.name(function) == name)?;
        let recipe = self.is_held_out(name).then(|| Recipe {
            name: name.into(),
            c: text(self.unit, &[function], &self.broken).1,
            compiler: build.compiler.name().into(),
            level: build.level.into(),
        });
        (target.is_some() || recipe.is_some()).then(|| Row {
            format: rows::FORMAT,
            isa: build.isa.name().into(),
            origin: self.origin,
            reads: if build.drafter.is_some() { Reads::Drafts } else { Reads::Assembly },
            n_instructions: listing.n_instructions,
            source: listing.text,
            target,
            recipe,
        })
    }

    /// Functions of one shape are held out together, on every ISA, so that none is tested on whose twin was trained on.
    fn is_held_out(&self, name: &str) -> bool {
        let mut digest = Sha256::new();
        match self.truth.shape(name) {
            Some(shape) => digest.update(shape.to_le_bytes()),
            None => digest.update(name),
        };
        matches!(self.origin, Origin::Suite | Origin::UnseenTemplate)
            || u64::from(digest.finalize()[0]) * 100 < 256 * HELD_OUT_PERCENT
    }
}

/// The item on each line, and the C.
fn text(unit: &TranslationUnit, functions: &[usize], broken: &BTreeSet<usize>) -> (Vec<usize>, String) {
    unit.lines(functions).into_iter().filter(|(item, _)| !broken.contains(item)).unzip()
}
