//! Blocks, their phis and their exits.

use std::collections::{BTreeMap, BTreeSet};

use super::{Item, Parser, require};
use crate::effect::{Ty, numbered};
use crate::typed::{Block, Exit, Kind, Node, Type, Value, words};

/// A bit for each block.
type BlockSet = u128;

/// Blocks are numbered from 1 as their labels are first mentioned, and the entry is 0.
#[derive(Clone)]
pub struct Blocks {
    labels: Vec<usize>,
    /// Those that have been started, in order.
    order: Vec<usize>,
    /// For each block that an exit leads to, the blocks that every way there has passed through.
    passed: BTreeMap<usize, BlockSet>,
    is_open: bool,
}

impl Default for Blocks {
    fn default() -> Self {
        Blocks { labels: Vec::new(), order: vec![0], passed: BTreeMap::from([(0, 0)]), is_open: true }
    }
}

impl Blocks {
    pub fn is_open(&self) -> bool {
        self.is_open
    }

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
    fn lead_to(&mut self, to: usize) -> Option<()> {
        let now = self.passed_by_now();
        let passed = self.passed.entry(to).or_insert(now);
        require(*passed & !now == 0 || !self.order.contains(&to))?;
        *passed &= now;
        Some(())
    }
}

impl Parser<'_> {
    pub(super) fn label(&mut self, number: usize) -> Option<usize> {
        let block = 1 + numbered(&mut self.blocks.labels, number);
        self.function.blocks.resize(self.blocks.labels.len() + 1, Block::default());
        require(block < BlockSet::BITS as usize).map(|()| block)
    }

    pub(super) fn start_block(&mut self, number: usize) -> Option<()> {
        let block = 1 + self.blocks.labels.iter().position(|&label| label == number)?;
        require(!self.blocks.order.contains(&block))?;
        self.blocks.order.push(block);
        self.blocks.is_open = true;
        self.receive_variables();
        Some(())
    }

    pub(super) fn assign(&mut self, number: usize) -> Option<()> {
        if number == self.phis.len() {
            self.phis.push(self.function.nodes.len());
            self.function.nodes.push(Node {
                kind: Kind::Phi(Vec::new()),
                ty: Some(self.type_at(0)?),
                args: Vec::new(),
            });
        }
        let (phi, block) = (*self.phis.get(number)?, self.blocks.current());
        let value = self.pop(self.function.nodes[phi].ty?)?;
        require(
            self.stack.is_empty()
                && !matches!(&self.function.nodes[phi].kind, Kind::Phi(origins) if origins.contains(&block)),
        )?;
        self.function.nodes[phi].take(block, value);
        Some(())
    }

    pub(super) fn exit(&mut self, word: &str) -> Option<()> {
        let exit = match word {
            "unreachable" => Exit::Unreachable,
            "jump" => Exit::Jump(self.pop_label()?),
            "br" => {
                let (otherwise, then) = (self.pop_label()?, self.pop_label()?);
                Exit::Switch(self.pop(Type::BOOL)?, vec![(1, then)], otherwise)
            }
            "switch" => self.switch()?,
            _ => Exit::Return(self.results(word)?),
        };
        let targets = BTreeSet::from_iter(exit.targets());
        targets.iter().try_for_each(|&to| self.blocks.lead_to(to))?;
        self.carry_variables(targets.into_iter())?;
        self.function.blocks[self.blocks.current()].exit = exit;
        self.blocks.is_open = false;
        require(self.stack.is_empty())
    }

    fn results(&mut self, word: &str) -> Option<Vec<Value>> {
        if self.legend.outline.is_none() {
            let result = match word {
                "ret.void" => None,
                "ret.pair" => Some(words::pair([self.type_at(1)?, self.type_at(0)?])?),
                _ => Some(words::scalar(self.type_at(0)?, word == "ret.u")?),
            };
            require(!std::mem::replace(&mut self.has_returned, true) || self.function.prototype.result == result)?;
            self.function.prototype.result = result;
        }
        let results = self.function.prototype.results().to_vec();
        self.pop_converted(&results)
    }

    fn switch(&mut self) -> Option<Exit> {
        let (otherwise, mut cases) = (self.pop_label()?, BTreeMap::new());
        let ty = self.type_at(self.stack.len().checked_sub(1)?)?;
        require(matches!(ty, Type::Number(Ty { float: false, lane_bits: 8..=64, .. })))?;
        while self.stack.len() > 1 {
            let (target, Value::Constant(_, case)) = (self.pop_label()?, self.pop(ty)?) else { return None };
            require(cases.insert(case, target).is_none())?;
        }
        Some(Exit::Switch(self.pop(ty)?, cases.into_iter().collect(), otherwise))
    }

    fn pop_label(&mut self) -> Option<usize> {
        if let Item::Label(block) = self.stack.pop()? { Some(block) } else { None }
    }

    pub(super) fn finish_blocks(&mut self) -> Option<()> {
        let order = &self.blocks.order;
        for &phi in self.phis.iter().rev() {
            let Kind::Phi(origins) = &self.function.nodes[phi].kind else { return None };
            // It belongs to the block that is entered from just the blocks that set it.
            let leads = |from: usize, to: usize| self.function.blocks[from].exit.targets().contains(&to);
            let is_home = |&&to: &&usize| order.iter().all(|&from| leads(from, to) == origins.contains(&from));
            let home = *order.iter().find(is_home)?;
            self.function.blocks[home].nodes.insert(0, phi);
        }
        self.function.reorder_blocks(order);
        Some(())
    }
}
