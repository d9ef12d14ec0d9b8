//! The variables of a spelling beside a draft. Each block gets a phi for every one that is set on all ways there.

use std::collections::BTreeMap;

use super::{Item, Parser, require};
use crate::typed::{Kind, Node, Type, Value};

/// By the variable's number.
type Contents = BTreeMap<usize, Value>;

#[derive(Clone, Default)]
pub struct Variables {
    types: BTreeMap<usize, Type>,
    now: Contents,
    /// What is set only on the way to a block, by that block. The exit is still being read.
    on_the_way: BTreeMap<usize, Contents>,
    /// By block: each way there that was read before the block, with the block that it comes from.
    arrivals: BTreeMap<usize, Vec<(usize, Contents)>>,
    /// For each block that has been started: its variables, each with its phi.
    phis: BTreeMap<usize, Vec<(usize, usize)>>,
}

impl Variables {
    pub fn get(&self, number: usize) -> Option<Value> {
        self.now.get(&number).cloned()
    }
}

impl Parser<'_> {
    pub(super) fn set_variable(&mut self, number: usize) -> Option<()> {
        let ty = self.variables.types.get(&number).copied().or_else(|| self.type_at(0))?;
        let value = self.pop(ty)?;
        self.variables.types.insert(number, ty);
        match self.stack.last() {
            Some(&Item::Label(to)) => {
                require(self.variables.on_the_way.entry(to).or_default().insert(number, value).is_none())
            }
            _ => {
                self.variables.now.insert(number, value);
                self.end_statement()
            }
        }
    }

    /// `targets` has no block twice.
    pub(super) fn carry_variables(&mut self, targets: impl Iterator<Item = usize>) -> Option<()> {
        let (from, variables) = (self.blocks.current(), &mut self.variables);
        for to in targets {
            let mut contents = variables.now.clone();
            contents.extend(variables.on_the_way.remove(&to).unwrap_or_default());
            let Some(phis) = variables.phis.get(&to) else {
                variables.arrivals.entry(to).or_default().push((from, contents));
                continue;
            };
            for (number, phi) in phis {
                self.function.nodes[*phi].take(from, contents.remove(number)?);
            }
        }
        Some(())
    }

    pub(super) fn receive_variables(&mut self) {
        let (block, mut phis) = (self.blocks.current(), Vec::new());
        let arrivals = self.variables.arrivals.remove(&block).unwrap_or_default();
        for (&number, &ty) in
            self.variables.types.iter().filter(|(number, _)| arrivals.iter().all(|way| way.1.contains_key(number)))
        {
            let (origins, args) = arrivals.iter().map(|(from, contents)| (*from, contents[&number].clone())).unzip();
            phis.push((number, self.function.nodes.len()));
            self.function.add(block, Kind::Phi(origins), Some(ty), args);
        }
        self.variables.now = phis.iter().map(|&(number, phi)| (number, Value::Node(phi))).collect();
        self.variables.phis.insert(block, phis);
    }
}

impl Node {
    /// Of a phi.
    pub(super) fn take(&mut self, from: usize, value: Value) {
        if let Kind::Phi(origins) = &mut self.kind {
            origins.push(from);
            self.args.push(value);
        }
    }
}
