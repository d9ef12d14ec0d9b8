//! The variables of a spelling beside a draft. Each block gets a phi for every one that is set on all ways there.

use std::collections::{BTreeMap, BTreeSet};

use crate::typed::{Kind, Node, Type, TypedFunction, Value};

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

    pub fn type_of(&self, number: usize) -> Option<Type> {
        self.types.get(&number).copied()
    }

    /// `None` if it is set twice on the way to one block.
    pub fn set(&mut self, number: usize, ty: Type, value: Value, on_the_way: Option<usize>) -> Option<()> {
        self.types.insert(number, ty);
        let contents = on_the_way.map_or(&mut self.now, |to| self.on_the_way.entry(to).or_default());
        (contents.insert(number, value).is_none() || on_the_way.is_none()).then_some(())
    }

    /// At the end of the block `from`. `None` if a target that has been started has a variable that is not set here.
    pub fn carry(&mut self, function: &mut TypedFunction, from: usize, targets: BTreeSet<usize>) -> Option<()> {
        for to in targets {
            let mut contents = self.now.clone();
            contents.extend(self.on_the_way.remove(&to).unwrap_or_default());
            let Some(phis) = self.phis.get(&to) else {
                self.arrivals.entry(to).or_default().push((from, contents));
                continue;
            };
            for (number, phi) in phis {
                function.nodes[*phi].take(from, contents.remove(number)?);
            }
        }
        Some(())
    }

    /// At the start of `block`.
    pub fn receive(&mut self, function: &mut TypedFunction, block: usize) {
        let (arrivals, mut phis) = (self.arrivals.remove(&block).unwrap_or_default(), Vec::new());
        let is_set = |number: &usize| arrivals.iter().all(|(_, contents)| contents.contains_key(number));
        for (&number, &ty) in self.types.iter().filter(|(number, _)| is_set(number)) {
            let (origins, args) = arrivals.iter().map(|(from, contents)| (*from, contents[&number].clone())).unzip();
            phis.push((number, function.nodes.len()));
            function.add(block, Kind::Phi(origins), Some(ty), args);
        }
        self.now = phis.iter().map(|&(number, phi)| (number, Value::Node(phi))).collect();
        self.phis.insert(block, phis);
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
