//! Runs a typed function on numbers or on terms, and records its trace.

use std::hash::Hasher;

use rustc_hash::FxHasher;
use smallvec::SmallVec;

use crate::effect::{Binary, Op, Ty};
use crate::typed::{Exit, Kind, Node, Type, TypedFunction, Value};

const BYTE: Ty = Ty::int(8);
/// A trace shows a return as a call of this.
const RETURN: &str = "return";

/// What values are, and where the unknown ones come from. An *epoch* is the time from one call to the next.
pub trait Domain {
    type Word: Clone;

    fn constant(&self, ty: Ty, bits: u128) -> Self::Word;

    fn parameter(&self, index: usize, ty: Ty) -> Self::Word;

    fn hole(&self, index: usize, ty: Ty) -> Self::Word;

    /// An address in a global or a local.
    fn locate(&self, name: &str, offset: i64) -> Self::Word;

    /// A callee has been given `word`, and may give it back.
    fn hand_over(&mut self, _word: &Self::Word) {}

    /// `source` is the type of the first argument.
    fn apply(&mut self, op: Op, ty: Ty, source: Ty, args: &[Self::Word]) -> Self::Word;

    /// The address to use for an access that is about to be made.
    fn access(&mut self, _epoch: usize, address: Self::Word, _bytes: u32) -> Self::Word {
        address
    }

    /// Whether there is no point in going on.
    fn is_lost(&self) -> bool {
        false
    }

    fn load(&mut self, epoch: usize, writes: &[Access<Self::Word>], ty: Type, address: &Self::Word) -> Self::Word;

    /// A result of the call that began `epoch`.
    fn result(&mut self, epoch: usize, field: usize, ty: Type) -> Self::Word;

    /// Decides a branch.
    fn equals(&mut self, word: &Self::Word, ty: Ty, case: u128) -> bool;
}

#[derive(Clone, PartialEq)]
pub struct Access<W> {
    pub address: W,
    pub bytes: u32,
    pub value: W,
}

pub struct Epoch<'f, W> {
    pub reads: Vec<Access<W>>,
    pub writes: Vec<Access<W>>,
    /// The call or the return that ends it, with its arguments.
    pub call: Option<(&'f str, Vec<W>)>,
}

/// The latest result of each node.
pub type Words<W> = Vec<Option<W>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Returned,
    /// In a call that never returns.
    Stopped,
    /// At the cut with this number.
    Paused(usize),
}

pub struct Trace<'f, W> {
    pub epochs: Vec<Epoch<'f, W>>,
    pub end: End,
    pub words: Words<W>,
    pub n_blocks_run: usize,
    /// A hash of those blocks.
    pub route: u64,
}

/// A run as it enters the block `to`, whose phis have been set.
pub struct Step<'a, W> {
    pub from: usize,
    pub to: usize,
    pub words: &'a Words<W>,
    pub n_calls: usize,
    pub now: &'a Epoch<'a, W>,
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
        self.end == other.end && outline(self) == outline(other)
    }
}

/// `None` if it runs more than `max_blocks`.
pub fn run<'f, D: Domain>(
    function: &'f TypedFunction,
    domain: &mut D,
    max_blocks: usize,
) -> Option<Trace<'f, D::Word>> {
    resume(function, domain, (0, Vec::new()), max_blocks, |_| None)
}

/// Runs from the start of a block, until `watch` gives the number of a cut.
pub fn resume<'f, D: Domain>(
    function: &'f TypedFunction,
    domain: &mut D,
    (mut block, words): (usize, Words<D::Word>),
    max_blocks: usize,
    mut watch: impl FnMut(&Step<D::Word>) -> Option<usize>,
) -> Option<Trace<'f, D::Word>> {
    let mut machine = Machine::new(function, domain, words);
    for n_blocks_run in 1..=max_blocks {
        if machine.domain.is_lost() {
            break;
        }
        function.blocks[block].nodes.iter().for_each(|&node| machine.execute(node));
        let to = match &function.blocks[block].exit {
            Exit::Jump(target) => *target,
            Exit::Switch(value, cases, otherwise) => machine.choose(value, cases).unwrap_or(*otherwise),
            Exit::Return(values) => {
                machine.now.call = Some((RETURN, values.iter().map(|value| machine.word(value)).collect()));
                return Some(machine.finish(End::Returned, n_blocks_run));
            }
            Exit::Unreachable => return Some(machine.finish(End::Stopped, n_blocks_run)),
        };
        let entering: SmallVec<[_; 8]> =
            function.phis(block, to).map(|(phi, value)| (phi, machine.word(value))).collect();
        entering.into_iter().for_each(|(phi, word)| machine.words[phi] = Some(word));
        let Machine { words, past, now, .. } = &machine;
        if let Some(cut) = watch(&Step { from: block, to, words, n_calls: past.len(), now }) {
            return Some(machine.finish(End::Paused(cut), n_blocks_run));
        }
        block = to;
        machine.route.write_usize(to);
    }
    None
}

/// Works out `nodes`, in order. `given` has the results of those that are not [pure](Kind::is_pure).
pub fn recall<D: Domain>(
    function: &TypedFunction,
    domain: &mut D,
    nodes: &[usize],
    given: impl Fn(usize) -> D::Word,
) -> Words<D::Word> {
    let mut machine = Machine::new(function, domain, Vec::new());
    for &node in nodes {
        match function.nodes[node].kind.is_pure() {
            true => machine.execute(node),
            false => machine.words[node] = Some(given(node)),
        }
    }
    machine.words
}

pub fn word<D: Domain>(function: &TypedFunction, domain: &D, words: &Words<D::Word>, value: &Value) -> D::Word {
    let ty = || function.type_of(value).held();
    match value {
        // Only a guess that LLVM has yet to see can use a value too early, and those meet trials but no proof.
        Value::Node(index) => words[*index].clone().unwrap_or_else(|| domain.constant(ty(), 0)),
        Value::Constant(_, bits) => domain.constant(ty(), *bits),
        Value::Address(name, offset) => domain.locate(name, *offset),
        Value::Hole(_, index) => domain.hole(*index, ty()),
        Value::Parameter(index) => domain.parameter(*index, ty()),
    }
}

impl<W> Epoch<'_, W> {
    fn new() -> Self {
        Epoch { reads: Vec::new(), writes: Vec::new(), call: None }
    }
}

struct Machine<'f, 'a, D: Domain> {
    function: &'f TypedFunction,
    domain: &'a mut D,
    words: Words<D::Word>,
    past: Vec<Epoch<'f, D::Word>>,
    now: Epoch<'f, D::Word>,
    route: FxHasher,
}

impl<'f, 'a, D: Domain> Machine<'f, 'a, D> {
    fn new(function: &'f TypedFunction, domain: &'a mut D, mut words: Words<D::Word>) -> Self {
        words.resize(function.nodes.len(), None);
        Machine { function, domain, words, past: Vec::new(), now: Epoch::new(), route: FxHasher::default() }
    }

    fn finish(mut self, end: End, n_blocks_run: usize) -> Trace<'f, D::Word> {
        self.past.push(self.now);
        Trace { epochs: self.past, end, words: self.words, n_blocks_run, route: self.route.finish() }
    }

    fn word(&self, value: &Value) -> D::Word {
        word(self.function, self.domain, &self.words, value)
    }

    fn choose(&mut self, value: &Value, cases: &[(u128, usize)]) -> Option<usize> {
        let (word, ty) = (self.word(value), self.function.type_of(value).held());
        cases.iter().find(|case| self.domain.equals(&word, ty, case.0)).map(|case| case.1)
    }

    fn execute(&mut self, index: usize) {
        let Node { kind, ty, args: values } = &self.function.nodes[index];
        if let Kind::Phi(_) = kind {
            return;
        }
        let args: SmallVec<[D::Word; 3]> = values.iter().map(|value| self.word(value)).collect();
        let source = values.first().map_or(Ty::I64, |first| self.function.type_of(first).held());
        let (ty, count) =
            (ty.unwrap_or(Type::I64), if let [_, _, Value::Constant(_, count)] = values[..] { count } else { 0 });
        self.words[index] = Some(match kind {
            Kind::Op(op) => self.domain.apply(*op, ty.held(), source, &args),
            Kind::Convert | Kind::Phi(_) => args[0].clone(),
            Kind::Element(1) => self.add(&args[0], args[1].clone()),
            Kind::Element(size) => {
                let scaled = [args[1].clone(), self.domain.constant(Ty::I64, (*size).into())];
                let distance = self.domain.apply(Op::Binary(Binary::Mul), Ty::I64, Ty::I64, &scaled);
                self.add(&args[0], distance)
            }
            Kind::Load => self.load(ty, args[0].clone()),
            Kind::Store => return self.store(args[1].clone(), source.bits() / 8, args[0].clone()),
            Kind::Copy | Kind::Fill => {
                let byte = |offset| match kind {
                    Kind::Fill => args[1].clone(),
                    _ => {
                        let address = self.beyond(&args[1], offset);
                        self.load(Type::Number(BYTE), address)
                    }
                };
                for (value, offset) in (0..count).map(byte).collect::<Vec<_>>().into_iter().zip(0..) {
                    let address = self.beyond(&args[0], offset);
                    self.store(address, 1, value);
                }
                return;
            }
            Kind::Call(name) => {
                let stored = self.now.writes.iter().map(|write| &write.value);
                args.iter().chain(stored).for_each(|word| self.domain.hand_over(word));
                self.now.call = Some((name, args.into_vec()));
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
        let address = self.domain.access(self.past.len(), address, ty.held().bits() / 8);
        let value = self.domain.load(self.past.len(), &self.now.writes, ty, &address);
        self.now.reads.push(Access { address, bytes: ty.held().bits() / 8, value: value.clone() });
        value
    }

    fn store(&mut self, address: D::Word, bytes: u32, value: D::Word) {
        let address = self.domain.access(self.past.len(), address, bytes);
        self.now.writes.push(Access { address, bytes, value });
    }

    fn add(&mut self, address: &D::Word, distance: D::Word) -> D::Word {
        self.domain.apply(Op::Binary(Binary::Add), Ty::I64, Ty::I64, &[address.clone(), distance])
    }

    fn beyond(&mut self, address: &D::Word, offset: u128) -> D::Word {
        self.add(address, self.domain.constant(Ty::I64, offset))
    }
}
