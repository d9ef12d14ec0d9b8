//! Runs a typed function on numbers or on terms, and records its trace.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::effect::{Binary, Op, Ty};
use crate::typed::{Exit, Function, Kind, Local, Node, Type, Value};

const BYTE: Ty = Ty::int(8);
/// The frame lies below the globals, in the middle of a *region*, which is named by the bits from this one up.
pub const REGION_BIT: u32 = 48;
pub const FRAME: u128 = 1 << 61 | 1 << (REGION_BIT - 1);
/// Which of the regions it is, and how far beyond 16 bytes it is aligned.
pub const FRAME_UNKNOWN: u128 = 0x1fff << REGION_BIT | 0xffff0;

/// What values are, and where the unknown ones come from. An *epoch* is the time from one call to the next.
pub trait Domain {
    type Word: Clone;

    fn constant(&self, ty: Ty, bits: u128) -> Self::Word;

    fn hole(&self, index: usize) -> Self::Word;

    /// Where the locals start: [`FRAME`], but for the bits in [`FRAME_UNKNOWN`].
    fn frame(&self) -> Self::Word;

    /// A callee has been given `word`, and may give it back.
    fn hand_over(&mut self, _word: &Self::Word) {}

    /// `source` is the type of the first argument.
    fn apply(&self, op: Op, ty: Ty, source: Ty, args: &[Self::Word]) -> Self::Word;

    fn load(&mut self, epoch: usize, writes: &[Access<Self::Word>], ty: Type, address: &Self::Word) -> Self::Word;

    /// A result of the call that began `epoch`.
    fn result(&mut self, epoch: usize, field: usize, ty: Type) -> Self::Word;

    /// Decides a branch. `None` abandons the run.
    fn equals(&mut self, word: &Self::Word, ty: Ty, case: u128) -> Option<bool>;
}

pub struct Access<W> {
    pub address: W,
    pub bytes: u32,
    pub value: W,
}

pub struct Epoch<'f, W> {
    pub reads: Vec<Access<W>>,
    pub writes: Vec<Access<W>>,
    /// The call that ends it, with its arguments. Only the last epoch has none.
    pub call: Option<(&'f str, Vec<W>)>,
}

pub struct Trace<'f, W> {
    pub epochs: Vec<Epoch<'f, W>>,
    /// If not, it ended in a call that never does, or in undefined behaviour.
    pub returned: bool,
    /// From a block to another.
    pub edges: FxHashSet<(usize, usize)>,
    pub n_blocks_run: usize,
}

impl<W> Trace<'_, W> {
    /// Whether both call the same functions with as many arguments, and end alike.
    pub fn has_outline_of(&self, other: &Self) -> bool {
        let outline = |trace: &'_ Self| -> Vec<Option<(String, usize)>> {
            trace
                .epochs
                .iter()
                .map(|epoch| epoch.call.as_ref().map(|(name, args)| (name.to_string(), args.len())))
                .collect()
        };
        self.returned == other.returned && outline(self) == outline(other)
    }
}

/// Where a global is taken to lie: far from small numbers, and from every other.
pub fn address_of(name: &str, offset: i64) -> u128 {
    (1 << 62 | FxBuildHasher.hash_one(name) >> 34 << 32).wrapping_add_signed(offset).into()
}

/// An address in a global or a local.
pub fn locate<D: Domain>(domain: &D, name: &str, offset: i64) -> D::Word {
    let Some(Local { index, bytes }) = Local::named(name) else {
        return domain.constant(Ty::I64, address_of(name, offset));
    };
    // Each index and size has a place of its own, with room on both sides.
    let distance = ((index as u64) << 40 | (2 * Local::MAX_BYTES * bytes)).wrapping_add_signed(offset);
    domain.apply(
        Op::Binary(Binary::Add),
        Ty::I64,
        Ty::I64,
        &[domain.frame(), domain.constant(Ty::I64, distance.into())],
    )
}

/// `None` if it runs more than `max_blocks`. Loads from the globals in `known` are safe, and are not recorded.
pub fn run<'f, D: Domain>(
    function: &'f Function,
    domain: &mut D,
    known: &[(&Value, u32)],
    max_blocks: usize,
) -> Option<Trace<'f, D::Word>> {
    let mut machine = Machine {
        function,
        domain,
        known,
        words: vec![None; function.nodes.len()],
        past: Vec::new(),
        now: Epoch::new(),
    };
    let (mut block, mut edges) = (0, FxHashSet::default());
    for n_blocks_run in 1..=max_blocks {
        function.blocks[block].nodes.iter().for_each(|&node| machine.execute(node));
        let next = match &function.blocks[block].exit {
            Exit::Jump(target) => *target,
            Exit::Switch(value, cases, otherwise) => machine.choose(value, cases)?.unwrap_or(*otherwise),
            exit @ (Exit::Return(_) | Exit::Unreachable) => {
                machine.past.push(machine.now);
                return Some(Trace { epochs: machine.past, returned: *exit != Exit::Unreachable, edges, n_blocks_run });
            }
        };
        let entering: Vec<_> = function.phis(block, next).map(|(phi, value)| (phi, machine.word(value))).collect();
        entering.into_iter().for_each(|(phi, word)| machine.words[phi] = Some(word));
        edges.insert((std::mem::replace(&mut block, next), next));
    }
    None
}

/// The globals that `function` loads, each with how many bytes.
pub fn loaded_globals(function: &Function) -> Vec<(&Value, u32)> {
    let loads =
        function.nodes.iter().filter(|node| node.kind == Kind::Load && matches!(node.args[0], Value::Address(..)));
    loads.filter_map(|node| Some((&node.args[0], node.ty?.held().bits() / 8))).collect()
}

impl<W> Epoch<'_, W> {
    fn new() -> Self {
        Epoch { reads: Vec::new(), writes: Vec::new(), call: None }
    }
}

struct Machine<'f, 'a, D: Domain> {
    function: &'f Function,
    domain: &'a mut D,
    known: &'a [(&'a Value, u32)],
    words: Vec<Option<D::Word>>,
    past: Vec<Epoch<'f, D::Word>>,
    now: Epoch<'f, D::Word>,
}

impl<D: Domain> Machine<'_, '_, D> {
    fn word(&self, value: &Value) -> D::Word {
        match value {
            Value::Node(index) => self.words[*index].clone().expect("LLVM has verified that it comes first"),
            Value::Constant(ty, bits) => self.domain.constant(ty.held(), *bits),
            Value::Address(name, offset) => locate(self.domain, name, *offset),
            Value::Hole(_, index) => self.domain.hole(*index),
            Value::Parameter(_) => unreachable!("what is compared takes its inputs from a call"),
        }
    }

    fn choose(&mut self, value: &Value, cases: &[(u128, usize)]) -> Option<Option<usize>> {
        let (word, ty) = (self.word(value), self.function.type_of(value).held());
        for &(case, target) in cases {
            if self.domain.equals(&word, ty, case)? {
                return Some(Some(target));
            }
        }
        Some(None)
    }

    fn execute(&mut self, index: usize) {
        let Node { kind, ty, args: values } = &self.function.nodes[index];
        if let Kind::Phi(_) = kind {
            return;
        }
        let args: Vec<D::Word> = values.iter().map(|value| self.word(value)).collect();
        let source = values.first().map_or(Ty::I64, |first| self.function.type_of(first).held());
        let (ty, count) =
            (ty.unwrap_or(Type::I64), if let [_, _, Value::Constant(_, count)] = values[..] { count } else { 0 });
        self.words[index] = Some(match kind {
            Kind::Op(op) => self.domain.apply(*op, ty.held(), source, &args),
            Kind::Convert | Kind::Phi(_) => args[0].clone(),
            Kind::Element(1) => self.add(&args[0], args[1].clone()),
            Kind::Element(size) => {
                let scaled = [args[1].clone(), self.domain.constant(Ty::I64, (*size).into())];
                self.add(&args[0], self.domain.apply(Op::Binary(Binary::Mul), Ty::I64, Ty::I64, &scaled))
            }
            Kind::Load if self.known.contains(&(&values[0], ty.held().bits() / 8)) => {
                self.domain.load(self.past.len(), &self.now.writes, ty, &args[0])
            }
            Kind::Load => self.load(ty, args[0].clone()),
            Kind::Store => {
                return self.now.writes.push(Access {
                    address: args[1].clone(),
                    bytes: source.bits() / 8,
                    value: args[0].clone(),
                });
            }
            Kind::Copy | Kind::Fill => {
                let byte = |offset| {
                    if *kind == Kind::Fill {
                        args[1].clone()
                    } else {
                        self.load(Type::Number(BYTE), self.beyond(&args[1], offset))
                    }
                };
                for (value, offset) in (0..count).map(byte).collect::<Vec<_>>().into_iter().zip(0..) {
                    self.now.writes.push(Access { address: self.beyond(&args[0], offset), bytes: 1, value });
                }
                return;
            }
            Kind::Call(name) => {
                let stored = self.now.writes.iter().map(|write| &write.value);
                args.iter().chain(stored).for_each(|word| self.domain.hand_over(word));
                self.now.call = Some((name, args));
                self.past.push(std::mem::replace(&mut self.now, Epoch::new()));
                if self.function.nodes[index].ty.is_none() {
                    return;
                }
                self.domain.result(self.past.len(), 0, ty)
            }
            Kind::Field(field) => self.domain.result(self.past.len(), *field, ty),
        });
    }

    fn load(&mut self, ty: Type, address: D::Word) -> D::Word {
        let value = self.domain.load(self.past.len(), &self.now.writes, ty, &address);
        self.now.reads.push(Access { address, bytes: ty.held().bits() / 8, value: value.clone() });
        value
    }

    fn add(&self, address: &D::Word, distance: D::Word) -> D::Word {
        self.domain.apply(Op::Binary(Binary::Add), Ty::I64, Ty::I64, &[address.clone(), distance])
    }

    fn beyond(&self, address: &D::Word, offset: u128) -> D::Word {
        self.add(address, self.domain.constant(Ty::I64, offset))
    }
}
