//! The blocks that a parser has met, and which of them every way to each passes through.

use std::collections::BTreeMap;

/// A bit for each block.
pub type BlockSet = u128;

/// Blocks are numbered from 1 as their labels are first mentioned, and the entry is 0.
#[derive(Clone)]
pub struct Blocks {
    pub labels: Vec<usize>,
    /// Those that have been started, in order.
    pub order: Vec<usize>,
    /// For each block that an exit leads to, the blocks that every way there has passed through.
    passed: BTreeMap<usize, BlockSet>,
    pub is_open: bool,
}

impl Default for Blocks {
    fn default() -> Self {
        Blocks { labels: Vec::new(), order: vec![0], passed: BTreeMap::from([(0, 0)]), is_open: true }
    }
}

impl Blocks {
    pub fn current(&self) -> usize {
        self.order[self.order.len() - 1]
    }

    pub fn are_finished(&self) -> bool {
        !self.is_open && self.order.len() == self.labels.len() + 1
    }

    /// Whether the values of `block` can be used in the current one.
    pub fn has_passed(&self, block: usize) -> bool {
        self.passed_by_now() >> block & 1 == 1
    }

    fn passed_by_now(&self) -> BlockSet {
        self.passed[&self.current()] | 1 << self.current()
    }

    /// `None` if `to` has been started, and may have used a value that this way there lacks.
    pub fn lead_to(&mut self, to: usize) -> Option<()> {
        let now = self.passed_by_now();
        let passed = self.passed.entry(to).or_insert(now);
        (*passed & !now == 0 || !self.order.contains(&to)).then(|| *passed &= now)
    }
}
