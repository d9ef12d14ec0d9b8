//! Whole typed functions: a small part of LLVM IR, and the spelling in which the model writes it.
//! It knows nothing of any ISA.
//!
//! The spelling is postfix, so that it runs in the order of the assembly. Types are written only where they
//! cannot be inferred. `int next(int *p) { return p[5] + 1; }`, where the assembly's first constant is 20:
//!
//! ```text
//! a0 ptr k0 at load.i32 1 add ret
//! ```
//!
//! Beside a draft, which gives the prototype, parameters have no types. Variables then stand in for phis, and values,
//! variables and blocks say their own numbers (`as v3`, `to p1`, `block L2`), so that a guess can keep the draft's.

mod canonical;
mod convert;
mod declarations;
mod llvm;
mod local;
mod motion;
mod parse;
mod read;
mod spell;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeMap;
use std::hash::Hash;

use rustc_hash::FxHashSet;

pub use declarations::{Declaration, declarations, string};
pub use local::Local;
pub use parse::Parser;
pub use read::{TRAP, read, read_body};
pub use spell::{constants, spell, without_fillings};
pub use words::{describe, is_adjustment, is_literal, is_operand};

use crate::effect::{Op, Ty};
use crate::headers::{self, Prototype};

/// The most bytes that [`Kind::Copy`] and [`Kind::Fill`] take on.
const MAX_BLOCK_BYTES: u128 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Number(Ty),
    Pointer,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Parameter(usize),
    Node(usize),
    Constant(Type, u128),
    /// So many bytes into the global or the [`Local`] with this name.
    Address(String, i64),
    /// A constant that is yet to be found. Holes are numbered from 0.
    Hole(Type, usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Comparisons and selections take pointers too.
    Op(Op),
    /// A pointer, plus an index times this size.
    Element(u64),
    /// From a pointer to an `i64`, or back.
    Convert,
    Load,
    /// The value comes before its address.
    Store,
    /// To the first address from the second; they may overlap. The count of bytes is a constant.
    Copy,
    /// An address, a byte, and a constant count.
    Fill,
    Call(String),
    /// One of several results of the call just before.
    Field(usize),
    /// The block that each argument comes from.
    Phi(Vec<usize>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub kind: Kind,
    pub ty: Option<Type>,
    pub args: Vec<Value>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Exit {
    /// No value, one, or the halves of a pair.
    Return(Vec<Value>),
    Jump(usize),
    /// To the block for this value, or else to the last. A plain branch has one case, for 1.
    Switch(Value, Vec<(u128, usize)>, usize),
    #[default]
    Unreachable,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub nodes: Vec<usize>,
    pub exit: Exit,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TypedFunction {
    /// Only scalars, or a pair of them as the result.
    pub prototype: Prototype,
    pub nodes: Vec<Node>,
    /// The entry is first.
    pub blocks: Vec<Block>,
    pub frame: Vec<Local>,
    /// The sizes of the globals that it names, where its module defines them.
    pub sizes: BTreeMap<String, u64>,
}

/// What the placeholders in a listing or a draft stand for. A spelled function calls them `k0`, `g0`, `f0` and so on.
#[derive(Clone, Debug, Default)]
pub struct Legend {
    pub constants: Vec<u64>,
    /// For each global, its first bytes if they never change.
    pub globals: Vec<Vec<u8>>,
    pub callees: Vec<Prototype>,
    /// Only a draft has one.
    pub outline: Option<Outline>,
}

/// What a guess takes over from its draft.
#[derive(Clone, Debug)]
pub struct Outline {
    pub prototype: Prototype,
    pub frame: Vec<Local>,
}

impl Type {
    pub const BOOL: Type = Type::Number(Ty::BOOL);
    pub const I64: Type = Type::Number(Ty::I64);

    pub fn of(scalar: &headers::Type) -> Type {
        match *scalar {
            headers::Type::Integer { bits, .. } => Type::Number(Ty::int(bits)),
            headers::Type::Char { .. } => Type::Number(Ty::int(8)),
            headers::Type::Float { bits } => Type::Number(Ty::float(bits)),
            _ => Type::Pointer,
        }
    }

    /// A pointer is held as an `i64`.
    pub fn held(self) -> Ty {
        if let Type::Number(ty) = self { ty } else { Ty::I64 }
    }
}

impl Value {
    pub fn hole(&self) -> Option<usize> {
        if let Value::Hole(_, index) = *self { Some(index) } else { None }
    }
}

impl Kind {
    /// Whether its result follows from its arguments alone.
    pub fn is_pure(&self) -> bool {
        matches!(self, Kind::Op(_) | Kind::Element(_) | Kind::Convert)
    }
}

impl Exit {
    pub fn values(&self) -> &[Value] {
        match self {
            Exit::Return(values) => values,
            Exit::Switch(value, ..) => std::slice::from_ref(value),
            Exit::Jump(_) | Exit::Unreachable => &[],
        }
    }

    pub fn targets(&self) -> Vec<usize> {
        match self {
            Exit::Jump(target) => vec![*target],
            Exit::Switch(_, cases, otherwise) => cases.iter().map(|case| case.1).chain([*otherwise]).collect(),
            Exit::Return(_) | Exit::Unreachable => Vec::new(),
        }
    }
}

impl TypedFunction {
    pub fn type_of(&self, value: &Value) -> Type {
        match value {
            Value::Parameter(index) => Type::of(&self.prototype.parameters[*index]),
            Value::Node(index) => self.nodes[*index].ty.expect("only results are used as values"),
            Value::Constant(ty, _) | Value::Hole(ty, _) => *ty,
            Value::Address(..) => Type::Pointer,
        }
    }

    /// Its nodes and its exits.
    pub fn size(&self) -> usize {
        self.blocks.iter().map(|block| block.nodes.len() + 1).sum()
    }

    /// Each use of a value.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.nodes.iter().flat_map(|node| &node.args).chain(self.blocks.iter().flat_map(|block| block.exit.values()))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let exits = self.blocks.iter_mut().flat_map(|block| match &mut block.exit {
            Exit::Return(values) => &mut values[..],
            Exit::Switch(value, ..) => std::slice::from_mut(value),
            Exit::Jump(_) | Exit::Unreachable => &mut [],
        });
        self.nodes.iter_mut().flat_map(|node| &mut node.args).chain(exits)
    }

    /// The phis that leaving the block `from` for `to` sets, each with its new value.
    pub fn phis(&self, from: usize, to: usize) -> impl Iterator<Item = (usize, &Value)> {
        self.blocks[to].nodes.iter().filter_map(move |&index| {
            let Node { kind: Kind::Phi(origins), args, .. } = &self.nodes[index] else { return None };
            Some((index, &args[origins.iter().position(|&origin| origin == from)?]))
        })
    }

    /// Whether `value` is worked out from a pointer's bits, and so may be the distance between two objects.
    pub fn comes_from_pointer(&self, value: &Value) -> bool {
        let (mut open, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = open.pop() {
            let &Value::Node(node) = value else { continue };
            match self.nodes[node].kind {
                Kind::Convert => return true,
                Kind::Op(Op::Compare(_)) => {}
                Kind::Op(_) | Kind::Phi(_) if seen.insert(node) => open.extend(&self.nodes[node].args),
                _ => {}
            }
        }
        false
    }

    /// Each use of a local, with the offset.
    pub fn locals(&self) -> impl Iterator<Item = (Local, i64)> {
        self.values().filter_map(|value| match value {
            Value::Address(name, offset) => Some((Local::named(name)?, *offset)),
            _ => None,
        })
    }

    /// The nodes for the results of `call`, if it has several.
    pub fn fields(&self, call: usize) -> impl Iterator<Item = usize> {
        (call + 1..self.nodes.len()).take_while(|&index| matches!(self.nodes[index].kind, Kind::Field(_)))
    }

    /// It may say so wrongly unless the function came from [`read`], which puts the blocks in order.
    pub fn has_loop(&self) -> bool {
        self.blocks.iter().zip(0..).any(|(block, index)| block.exit.targets().iter().any(|&target| target <= index))
    }

    /// `order` has every block, and the entry first.
    fn reorder_blocks(&mut self, order: &[usize]) {
        let renumber = |block: &mut usize| *block = order.iter().position(|known| known == block).unwrap_or(0);
        self.blocks = order.iter().map(|&block| self.blocks[block].clone()).collect();
        for block in &mut self.blocks {
            match &mut block.exit {
                Exit::Jump(target) => renumber(target),
                Exit::Switch(_, cases, last) => {
                    cases.iter_mut().map(|case| &mut case.1).chain([last]).for_each(renumber)
                }
                Exit::Return(_) | Exit::Unreachable => {}
            }
        }
        for node in &mut self.nodes {
            if let Kind::Phi(origins) = &mut node.kind {
                origins.iter_mut().for_each(renumber);
            }
        }
    }

    fn add(&mut self, block: usize, kind: Kind, ty: Option<Type>, args: Vec<Value>) -> Value {
        self.blocks[block].nodes.push(self.nodes.len());
        self.nodes.push(Node { kind, ty, args });
        Value::Node(self.nodes.len() - 1)
    }

    /// Comes straight after the call.
    fn add_fields(&mut self, block: usize, types: impl IntoIterator<Item = Type>) -> Vec<Value> {
        let field = |(index, ty)| self.add(block, Kind::Field(index), Some(ty), Vec::new());
        types.into_iter().enumerate().map(field).collect()
    }
}

/// Of two ways on, the one that is listed first comes first.
fn reverse_postorder<B: Copy + Eq + Hash>(entry: B, successors: impl Fn(B) -> Vec<B>) -> Vec<B> {
    let (mut order, mut seen, mut path) = (Vec::new(), FxHashSet::from_iter([entry]), vec![(entry, successors(entry))]);
    while let Some((block, rest)) = path.last_mut() {
        match rest.pop() {
            Some(next) => path.extend(seen.insert(next).then(|| (next, successors(next)))),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
