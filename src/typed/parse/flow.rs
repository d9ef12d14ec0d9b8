//! Blocks, their phis and their exits.

use std::collections::{BTreeMap, BTreeSet};

use super::blocks::BlockSet;
use super::{Item, Parser, require};
use crate::effect::{Ty, numbered};
use crate::typed::{Block, Exit, Kind, Node, Type, Value, words};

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
        self.variables.receive(&mut self.function, block);
        Some(())
    }

    pub(super) fn set_variable(&mut self, number: usize) -> Option<()> {
        let ty = self.variables.type_of(number).or_else(|| self.type_at(0))?;
        let value = self.pop(ty)?;
        let on_the_way = if let Some(&Item::Label(to)) = self.stack.last() { Some(to) } else { None };
        self.variables.set(number, ty, value, on_the_way)?;
        if on_the_way.is_some() { Some(()) } else { self.end_statement() }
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
        self.variables.carry(&mut self.function, self.blocks.current(), targets)?;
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
