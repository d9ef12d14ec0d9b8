//! One form for functions that differ only in how a test is put, or in the order of operands and blocks.
//! A model then has fewer differences to learn between what it reads and what it writes.

use super::{Exit, Kind, Node, TypedFunction, Value};
use crate::effect::{Binary, Compare, FloatBinary, FloatCompare, Op, from_float, low_bits, signed};

impl TypedFunction {
    pub fn canonical(mut self) -> TypedFunction {
        for node in 0..self.nodes.len() {
            self.double_by_adding(node);
            self.turn_test(node);
            self.turn_range(node);
            self.sort_operands(node);
        }
        self.reorder_blocks(&self.block_order());
        self
    }

    /// As compilers do for every ISA.
    fn double_by_adding(&mut self, node: usize) {
        let Node { kind, args, .. } = &mut self.nodes[node];
        if let (Kind::Op(Op::FloatBinary(FloatBinary::Mul)), [value, Value::Constant(ty, bits)]) = (&kind, &args[..])
            && !ty.held().is_vector()
            && *bits == from_float(2.0, ty.held().bits())
        {
            (*kind, *args) = (Kind::Op(Op::FloatBinary(FloatBinary::Add)), vec![value.clone(); 2]);
        }
    }

    /// Leaves only `eq`, `slt`, `ult` and the ordered tests of floats, where a test does nothing but choose.
    fn turn_test(&mut self, node: usize) {
        if let Some((opposite, bound)) = opposite_test(&self.nodes[node]).filter(|_| self.only_chooses(node)) {
            self.nodes[node].kind = Kind::Op(opposite);
            self.nodes[node].args[1] = bound;
            self.swap_choices(node);
        }
    }

    /// LLVM tests for being outside a narrow range as being inside the wide one that is left.
    fn turn_range(&mut self, node: usize) {
        if let Node { kind: Kind::Op(Op::Compare(Compare::Ult)), args, .. } = &self.nodes[node]
            && let [Value::Node(sum), Value::Constant(ty, width)] = args[..]
            && let Node { kind: Kind::Op(Op::Binary(Binary::Add)), args, .. } = &self.nodes[sum]
            && let Value::Constant(_, shift) = args[1]
            && !ty.held().is_vector()
            && signed(width, ty.held().bits()) < 0
            && self.values().filter(|value| **value == Value::Node(sum)).count() == 1
            && self.only_chooses(node)
        {
            self.nodes[sum].args[1] = Value::Constant(ty, shift.wrapping_sub(width) & ty.held().mask());
            self.nodes[node].args[1] = Value::Constant(ty, width.wrapping_neg() & ty.held().mask());
            self.swap_choices(node);
        }
    }

    fn only_chooses(&self, test: usize) -> bool {
        let as_data = self.nodes.iter().flat_map(|user| &user.args[usize::from(is_select(user))..]);
        let is_branch = |exit: &&Exit| matches!(exit, Exit::Switch(_, cases, _) if cases.len() == 1);
        let other_exits = self.blocks.iter().map(|block| &block.exit).filter(|exit| !is_branch(exit));
        !as_data.chain(other_exits.flat_map(Exit::values)).any(|value| *value == Value::Node(test))
    }

    fn swap_choices(&mut self, test: usize) {
        let own = Value::Node(test);
        self.nodes
            .iter_mut()
            .filter(|user| is_select(user) && user.args[0] == own)
            .for_each(|user| user.args.swap(1, 2));
        for block in &mut self.blocks {
            if let Exit::Switch(value, cases, otherwise) = &mut block.exit
                && *value == own
            {
                std::mem::swap(&mut cases[0].1, otherwise);
            }
        }
    }

    fn sort_operands(&mut self, node: usize) {
        let Node { kind: Kind::Op(op), args, .. } = &self.nodes[node] else { return };
        let mirrored = match *op {
            _ if matches!(args.get(1), None | Some(Value::Constant(..))) => return,
            Op::Compare(Compare::Sgt) => Op::Compare(Compare::Slt),
            Op::Compare(Compare::Ugt) => Op::Compare(Compare::Ult),
            Op::FloatCompare(FloatCompare::Ogt) => Op::FloatCompare(FloatCompare::Olt),
            Op::FloatCompare(FloatCompare::Oge) => Op::FloatCompare(FloatCompare::Ole),
            op if commutes(op) && self.rank(&args[1]) < self.rank(&args[0]) => op,
            _ => return,
        };
        self.nodes[node].kind = Kind::Op(mirrored);
        self.nodes[node].args.swap(0, 1);
    }

    fn rank(&self, value: &Value) -> (usize, Option<&'static str>) {
        const AFTER_NODES: usize = 4;
        match *value {
            Value::Node(node) => match self.nodes[node].kind {
                Kind::Phi(_) => (0, None),
                Kind::Op(op) => (1, super::words::operation_word(op)),
                Kind::Load => (2, None),
                _ => (3, None),
            },
            Value::Parameter(index) => (AFTER_NODES + index, None),
            _ => (usize::MAX, None),
        }
    }

    /// Reverse postorder, in which a loop comes before what follows it, and else the way for a true test comes first.
    fn block_order(&self) -> Vec<usize> {
        let depths = self.loop_depths();
        let successors = |block: usize| {
            let mut targets = self.blocks[block].exit.targets();
            targets.sort_by_key(|&target| std::cmp::Reverse(depths[target].min(depths[block])));
            targets
        };
        super::reverse_postorder(0, successors)
    }

    /// How many loops each block is in. The blocks must be in some reverse postorder.
    pub fn loop_depths(&self) -> Vec<usize> {
        let predecessors =
            |to: usize| (0..self.blocks.len()).filter(move |&from| self.blocks[from].exit.targets().contains(&to));
        let mut depths = vec![0; self.blocks.len()];
        for header in 0..self.blocks.len() {
            let (mut open, mut inside) =
                (Vec::from_iter(predecessors(header).filter(|&from| from >= header)), Vec::new());
            while let Some(block) = open.pop() {
                if block >= header && !inside.contains(&block) {
                    inside.push(block);
                    open.extend(predecessors(block).filter(|_| block != header));
                }
            }
            inside.into_iter().for_each(|block| depths[block] += 1);
        }
        depths
    }
}

/// The test that is true just when `test` is false, and its second operand, if that is the form to prefer.
fn opposite_test(test: &Node) -> Option<(Op, Value)> {
    use {Compare as C, FloatCompare as F};
    let (Kind::Op(op), [_, bound]) = (&test.kind, &test.args[..]) else { return None };
    let opposite = match (*op, bound) {
        (Op::Compare(order @ (C::Sgt | C::Ugt)), &Value::Constant(ty, bits)) => {
            let greatest = low_bits(ty.held().bits() - u32::from(order == C::Sgt));
            let less = Op::Compare(if order == C::Sgt { C::Slt } else { C::Ult });
            let next = Value::Constant(ty, bits.wrapping_add(1) & ty.held().mask());
            return (bits != greatest && !ty.held().is_vector()).then_some((less, next));
        }
        (Op::Compare(C::Ne), _) => Op::Compare(C::Eq),
        (Op::Compare(C::Sge), _) => Op::Compare(C::Slt),
        (Op::Compare(C::Sle), _) => Op::Compare(C::Sgt),
        (Op::Compare(C::Uge), _) => Op::Compare(C::Ult),
        (Op::Compare(C::Ule), _) => Op::Compare(C::Ugt),
        // They are listed so that each is as far from the end as its opposite is from the start.
        (Op::FloatCompare(test), _) if test >= F::Uno => Op::FloatCompare(F::ALL[F::ALL.len() - 1 - test as usize]),
        _ => return None,
    };
    Some((opposite, bound.clone()))
}

fn is_select(node: &Node) -> bool {
    node.kind == Kind::Op(Op::Select)
}

fn commutes(op: Op) -> bool {
    use Binary::*;
    matches!(
        op,
        Op::Binary(Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax)
            | Op::FloatBinary(FloatBinary::Add | FloatBinary::Mul)
            | Op::Compare(Compare::Eq | Compare::Ne)
            | Op::FloatCompare(FloatCompare::Oeq | FloatCompare::Une)
    )
}
