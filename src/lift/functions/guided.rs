//! Keeps a beam search to the guesses that could still take a draft's place.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashSet, FxHasher};

use super::draft::Draft;
use crate::compare::Guide;
use crate::effect::numbered;
use crate::model::Syntax;
use crate::typed::{self, Exit, Kind, Parser, TypedFunction};

/// What the guesses of one search share.
pub struct Search<'a> {
    draft: &'a Draft,
    guide: RefCell<Guide<'a>>,
    /// The wording of each beginning that has been taken.
    taken: RefCell<FxHashSet<u64>>,
}

/// The beginning of a guess.
#[derive(Clone)]
pub struct Guided<'s, 'a> {
    search: &'s Search<'a>,
    parser: Parser<'a>,
    /// Its words, with each name as its position in `names`.
    wording: FxHasher,
    names: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(draft: &'a Draft, guide: Guide<'a>) -> Self {
        Search { draft, guide: guide.into(), taken: RefCell::default() }
    }

    pub fn start(&self) -> Guided<'_, 'a> {
        Guided {
            search: self,
            parser: Parser::new(&self.draft.legend),
            wording: FxHasher::default(),
            names: Vec::new(),
        }
    }
}

impl Guided<'_, '_> {
    /// Beginnings that differ only in their names would crowd out the rest. The likeliest comes first, and stays.
    fn is_novel(&mut self, word: &str) -> bool {
        match typed::is_name(word) {
            true => numbered(&mut self.names, word.into()).hash(&mut self.wording),
            false => word.hash(&mut self.wording),
        }
        self.search.taken.borrow_mut().insert(self.wording.finish()) || crate::model::knob("DEDUP", 1.0) == 0.0
    }
}

impl Syntax for Guided<'_, '_> {
    fn accept(&mut self, word: &str) -> bool {
        let n_before = n_effects(self.parser.so_far());
        self.parser.push(word).is_some()
            && self.is_novel(word)
            && n_steps(self.parser.so_far()) as f32
                <= n_steps(&self.search.draft.function) as f32 + crate::model::knob("SLACK", 1000.0)
            && (n_effects(self.parser.so_far()) == n_before
                || self.search.guide.borrow_mut().admits(self.parser.so_far()))
    }

    fn is_complete(&self) -> bool {
        self.parser.is_complete()
    }
}

fn n_steps(function: &TypedFunction) -> usize {
    let nodes = function.blocks.iter().flat_map(|block| &block.nodes);
    nodes.filter(|&&node| !matches!(function.nodes[node].kind, Kind::Phi(_))).count() + function.blocks.len()
}

/// Its accesses, calls and exits. A run can go wrong only at those.
fn n_effects(begun: &TypedFunction) -> usize {
    let nodes = begun.nodes.iter().filter(|node| !node.kind.is_pure() && !matches!(node.kind, Kind::Phi(_)));
    nodes.count() + begun.blocks.iter().filter(|block| block.exit != Exit::Unreachable).count()
}
