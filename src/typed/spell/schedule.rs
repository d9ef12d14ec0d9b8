//! Decides which nodes are statements, and in what order. The others are nested into what uses them.
//!
//! Arithmetic is put as late as it can be, whatever block had it. A model then writes each sum where it needs it, and
//! does not have to plan for it.

use crate::typed::{Kind, Node, TypedFunction, Value};

pub struct Schedule {
    /// For each block.
    pub statements: Vec<Vec<usize>>,
    /// For each node: the block of each of its uses. A phi uses a value where it comes from.
    pub uses: Vec<Vec<usize>>,
    is_statement: Vec<bool>,
}

impl Schedule {
    /// The blocks must be in reverse postorder.
    pub fn of(function: &TypedFunction) -> Schedule {
        let (homes, uses) = place(function);
        let mut scheduler = Scheduler {
            function,
            homes,
            schedule: Schedule { statements: Vec::new(), uses, is_statement: vec![false; function.nodes.len()] },
        };
        (0..function.blocks.len()).for_each(|block| scheduler.block(block));
        scheduler.schedule
    }

    /// Whether a use of `node` gives its name, and does not spell it out.
    pub fn has_name(&self, function: &TypedFunction, node: usize) -> bool {
        self.is_statement[node] || matches!(function.nodes[node].kind, Kind::Phi(_) | Kind::Field(_))
    }

    /// The nodes that are named where `value` is used.
    pub fn names_in(&self, function: &TypedFunction, value: &Value) -> Vec<usize> {
        match *value {
            Value::Node(node) if self.has_name(function, node) => vec![node],
            Value::Node(node) => {
                function.nodes[node].args.iter().flat_map(|arg| self.names_in(function, arg)).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// What the exit of `block` uses, and what it gives to phis.
pub fn leaving(function: &TypedFunction, block: usize) -> Vec<&Value> {
    let (exit, targets) =
        (&function.blocks[block].exit, std::collections::BTreeSet::from_iter(function.blocks[block].exit.targets()));
    exit.values().iter().chain(targets.into_iter().flat_map(|to| function.phis(block, to)).map(|phi| phi.1)).collect()
}

/// Assembly writes the sum of a pointer and a constant out at each use, and so does the spelling, unless a phi takes it.
fn is_repeated(function: &TypedFunction, node: usize) -> bool {
    let Node { kind, args, .. } = &function.nodes[node];
    let takes_it = |user: &Node| matches!(user.kind, Kind::Phi(_)) && user.args.contains(&Value::Node(node));
    *kind == Kind::Element(1)
        && matches!(args[1], Value::Constant(..) | Value::Hole(..))
        && !function.nodes.iter().any(takes_it)
}

/// For each node, the block that it is spelled in, and those of its uses.
fn place(function: &TypedFunction) -> (Vec<usize>, Vec<Vec<usize>>) {
    let (mut homes, mut uses) = (vec![0; function.nodes.len()], vec![Vec::new(); function.nodes.len()]);
    let note = |uses: &mut [Vec<usize>], value: &Value, blocks: &[usize]| {
        if let Value::Node(node) = *value {
            uses[node].extend(blocks);
        }
    };
    for block in 0..function.blocks.len() {
        leaving(function, block).into_iter().for_each(|value| note(&mut uses, value, &[block]));
    }
    for (block, nodes) in function.blocks.iter().map(|block| &block.nodes).enumerate().rev() {
        for &node in nodes.iter().rev() {
            let (Node { kind, args, .. }, own) = (&function.nodes[node], uses[node].clone());
            homes[node] = own
                .first()
                .copied()
                .filter(|first| kind.is_pure() && own.iter().all(|other| other == first))
                .unwrap_or(block);
            let blocks = match kind {
                Kind::Phi(_) => Vec::new(),
                _ if is_repeated(function, node) || (kind.is_pure() && own.is_empty()) => own,
                _ => vec![homes[node]],
            };
            args.iter().for_each(|arg| note(&mut uses, arg, &blocks));
        }
    }
    (homes, uses)
}

struct Scheduler<'a> {
    function: &'a TypedFunction,
    homes: Vec<usize>,
    schedule: Schedule,
}

impl Scheduler<'_> {
    fn block(&mut self, block: usize) {
        let (function, mut waiting) = (self.function, Vec::new());
        self.schedule.statements.push(Vec::new());
        for &node in &function.blocks[block].nodes {
            let kind = &function.nodes[node].kind;
            if kind.is_pure() || matches!(kind, Kind::Phi(_) | Kind::Field(_)) {
                continue;
            }
            // A load or a call waits for its one use, but for nothing that could change it or be changed by it.
            let nested = self.below(node);
            waiting.retain(|other| !nested.contains(other));
            let is_overtaken = |other: &mut usize| self.has_effect(node) || self.has_effect(*other);
            for other in waiting.extract_if(.., is_overtaken).collect::<Vec<_>>() {
                self.state(other);
            }
            if self.schedule.uses[node] == [block] { waiting.push(node) } else { self.state(node) }
        }
        let leaving = leaving(function, block)
            .into_iter()
            .filter_map(|value| if let Value::Node(node) = *value { Some(node) } else { None });
        let for_later = (0..function.nodes.len())
            .filter(|&node| self.homes[node] == block && self.schedule.uses[node].iter().any(|&user| user != block));
        let mut shared: Vec<usize> = leaving
            .chain(for_later)
            .flat_map(|node| [self.below(node), vec![node]].concat())
            .filter(|&node| self.is_shared(node))
            .collect();
        // A counter's step comes after the sums that use the counter, so that both can have one name.
        shared.sort_by_cached_key(|&node| {
            (self.below(node).is_empty(), matches!(function.nodes[node].args.last(), Some(Value::Constant(..))))
        });
        shared.into_iter().for_each(|node| self.state(node));
    }

    /// Whether it or what is nested in it may write.
    fn has_effect(&self, node: usize) -> bool {
        let kinds = self.below(node).into_iter().chain([node]).map(|node| &self.function.nodes[node].kind);
        kinds.filter(|kind| !kind.is_pure()).any(|kind| *kind != Kind::Load)
    }

    /// Whether it is arithmetic that needs a name.
    fn is_shared(&self, node: usize) -> bool {
        self.function.nodes[node].kind.is_pure()
            && self.schedule.uses[node].len() > 1
            && !is_repeated(self.function, node)
    }

    /// What `node` uses that has no name yet, each after what it uses in turn.
    fn below(&self, node: usize) -> Vec<usize> {
        let mut found = Vec::new();
        self.gather(node, &mut found);
        found
    }

    fn gather(&self, node: usize, found: &mut Vec<usize>) {
        for arg in self.function.nodes[node].args.iter().filter(|_| !self.schedule.has_name(self.function, node)) {
            if let Value::Node(inner) = *arg
                && !self.schedule.has_name(self.function, inner)
                && !found.contains(&inner)
            {
                self.gather(inner, found);
                found.push(inner);
            }
        }
    }

    /// Makes `node` a statement, after the shared arithmetic that it uses.
    fn state(&mut self, node: usize) {
        let needed: Vec<usize> =
            self.below(node).into_iter().filter(|&inner| self.is_shared(inner)).chain([node]).collect();
        for node in needed {
            if !std::mem::replace(&mut self.schedule.is_statement[node], true) {
                self.schedule.statements.last_mut().expect("a block has been started").push(node);
            }
        }
    }
}
