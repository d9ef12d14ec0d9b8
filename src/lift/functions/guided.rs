//! Turns a word down as soon as it makes a guess do something that its draft does not.

use std::cell::RefCell;

use crate::compare::Guide;
use crate::model::Syntax;
use crate::typed::{Exit, Kind, Parser, TypedFunction};

/// The beginning of a guess.
#[derive(Clone)]
pub struct Guided<'a, 'g> {
    pub parser: Parser<'a>,
    pub guide: &'a RefCell<Guide<'g>>,
}

impl Syntax for Guided<'_, '_> {
    fn accept(&mut self, word: &str) -> bool {
        let n_before = n_effects(self.parser.so_far());
        self.parser.push(word).is_some() && {
            let begun = self.parser.so_far();
            n_effects(begun) == n_before || self.guide.borrow_mut().admits(begun)
        }
    }

    fn is_complete(&self) -> bool {
        self.parser.is_complete()
    }
}

/// Its accesses, calls and exits. A run can go wrong only at those.
fn n_effects(begun: &TypedFunction) -> usize {
    let nodes = begun.nodes.iter().filter(|node| !node.kind.is_pure() && !matches!(node.kind, Kind::Phi(_)));
    nodes.count() + begun.blocks.iter().filter(|block| block.exit != Exit::Unreachable).count()
}
