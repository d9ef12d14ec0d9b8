//! Reads a spelled function one word at a time, so that decoding can drop a guess at its first fault.

use std::collections::{BTreeMap, BTreeSet};

use super::words::{self, ADJUSTMENTS, ELEMENT_SIZES, bits_of, type_named};
use super::{Block, Exit, Kind, Legend, MAX_BLOCK_BYTES, Node, Type, TypedFunction, Value};
use crate::effect::{Cast, Op, Ty};
use crate::headers;

/// Of each kind, integer and float.
const MAX_PARAMETERS: usize = 14;
/// A repair must find the place of each.
const MAX_LOCALS: usize = 4;

#[derive(Clone)]
enum Item {
    Value(Value),
    /// These two take their type from where they are used.
    Immediate(u64),
    Hole(usize),
    Label(usize),
    /// A parameter that is named for the first time, and waits for its type.
    Parameter(usize),
}

#[derive(Clone)]
pub struct Parser<'a> {
    legend: &'a Legend,
    /// Until it is finished, it has all the parameters that it might, the integers first, and blocks by label.
    function: TypedFunction,
    typed_parameters: BTreeSet<usize>,
    stack: Vec<Item>,
    names: Vec<Value>,
    phis: Vec<usize>,
    /// The hole for the address of each.
    locals: Vec<usize>,
    /// The blocks that have been started, in order.
    order: Vec<usize>,
    is_in_block: bool,
    has_returned: bool,
    n_holes: usize,
}

impl<'a> Parser<'a> {
    pub fn new(legend: &'a Legend) -> Self {
        let mut function = TypedFunction { blocks: vec![Block::default()], ..TypedFunction::default() };
        let unused = [headers::Type::Integer { bits: 64, signed: true }, headers::Type::Float { bits: 64 }];
        function.prototype.parameters = unused.into_iter().flat_map(|ty| vec![ty; MAX_PARAMETERS]).collect();
        Parser {
            legend,
            function,
            typed_parameters: BTreeSet::new(),
            stack: Vec::new(),
            names: Vec::new(),
            phis: Vec::new(),
            locals: Vec::new(),
            order: vec![0],
            is_in_block: true,
            has_returned: false,
            n_holes: 0,
        }
    }

    pub fn parse(spelling: &str, legend: &Legend) -> Option<TypedFunction> {
        let mut parser = Parser::new(legend);
        spelling.split_whitespace().try_for_each(|word| parser.push(word))?;
        parser.finish()
    }

    /// `None` if no function goes on in this way. The parser is then of no more use.
    pub fn push(&mut self, word: &str) -> Option<()> {
        let numbered = |prefix: &str| word.strip_prefix(prefix)?.parse::<u8>().ok().map(usize::from);
        if !self.is_in_block {
            let block = word.strip_prefix('L')?.strip_suffix(':')?.parse::<usize>().ok()?.checked_add(1)?;
            require(block < self.function.blocks.len() && !self.order.contains(&block))?;
            self.order.push(block);
            self.is_in_block = true;
            return Some(());
        }
        let item = match word {
            _ if let Some(&Item::Parameter(index)) = self.stack.last() => self.type_parameter(index, word)?,
            _ if let Ok(number) = word.trim_start_matches('?').parse::<i64>() => Item::Immediate(number as u64),
            "?" => Item::Hole(self.new_hole()),
            _ if let Some(index) = numbered("l") => self.local(index)?,
            _ if let Some(rank) = numbered("a") => self.parameter(rank, 0)?,
            _ if let Some(rank) = numbered("b") => self.parameter(rank, MAX_PARAMETERS)?,
            _ if let Some(index) = numbered("k") => Item::Immediate(*self.legend.constants.get(index)?),
            _ if let Some(index) = numbered("g") => {
                Item::Value(self.legend.globals.get(index).map(|_| Value::Address(word.into(), 0))?)
            }
            _ if let Some(index) = numbered("v") => Item::Value(self.names.get(index)?.clone()),
            _ if let Some(index) = numbered("p") => Item::Value(Value::Node(*self.phis.get(index)?)),
            _ if let Some(label) = numbered("L") => self.label(label + 1)?,
            _ if let Some(index) = numbered(">p") => return self.assign(index),
            _ if let Some(index) = numbered("f") => return self.call(word, index),
            _ if let Some((_, adjust)) = ADJUSTMENTS.iter().find(|known| known.0 == word) => {
                let Item::Immediate(value) = self.stack.pop()? else { return None };
                Item::Immediate(adjust(value))
            }
            _ if let Some(ty) = type_named(word) => {
                require(self.type_at(0).is_none())?;
                Item::Value(self.pop(ty)?)
            }
            "=" | "drop" | "store" | "memmove" | "memset" => return self.statement(word),
            "ret" | "ret.u" | "ret.void" | "ret.pair" | "jump" | "br" | "switch" | "unreachable" => {
                return self.exit(word);
            }
            _ => Item::Value(self.operation(word)?),
        };
        self.stack.push(item);
        Some(())
    }

    pub fn finish(mut self) -> Option<TypedFunction> {
        require(!self.is_in_block && self.order.len() == self.function.blocks.len())?;
        for &phi in self.phis.iter().rev() {
            let Kind::Phi(origins) = &self.function.nodes[phi].kind else { return None };
            // A phi belongs to the block that is entered from just the blocks that set it.
            let leads = |from: usize, to: usize| self.function.blocks[from].exit.targets().contains(&to);
            let is_home = |&&to: &&usize| self.order.iter().all(|&from| leads(from, to) == origins.contains(&from));
            let home = *self.order.iter().find(is_home)?;
            self.function.blocks[home].nodes.insert(0, phi);
        }
        self.put_blocks_in_order();
        self.drop_spare_parameters();
        Some(self.function)
    }

    fn put_blocks_in_order(&mut self) {
        let renumber = |block: &mut usize| *block = self.order.iter().position(|known| known == block).unwrap_or(0);
        self.function.blocks = self.order.iter().map(|&block| self.function.blocks[block].clone()).collect();
        for block in &mut self.function.blocks {
            match &mut block.exit {
                Exit::Jump(target) => renumber(target),
                Exit::Switch(_, cases, last) => {
                    cases.iter_mut().map(|case| &mut case.1).chain([last]).for_each(renumber)
                }
                Exit::Return(_) | Exit::Unreachable => {}
            }
        }
        for node in &mut self.function.nodes {
            if let Kind::Phi(origins) = &mut node.kind {
                origins.iter_mut().for_each(renumber);
            }
        }
    }

    fn drop_spare_parameters(&mut self) {
        let end = |start: usize| {
            self.typed_parameters.range(start..start + MAX_PARAMETERS).last().map_or(start, |last| last + 1)
        };
        let (n_integers, parameters) = (end(0), &mut self.function.prototype.parameters);
        parameters.truncate(end(MAX_PARAMETERS));
        parameters.drain(n_integers..MAX_PARAMETERS);
        for value in self.function.values_mut() {
            if let Value::Parameter(index @ MAX_PARAMETERS..) = value {
                *index -= MAX_PARAMETERS - n_integers;
            }
        }
    }

    fn parameter(&self, rank: usize, first: usize) -> Option<Item> {
        let index = require(rank < MAX_PARAMETERS).map(|()| first + rank)?;
        Some(if self.typed_parameters.contains(&index) {
            Item::Value(Value::Parameter(index))
        } else {
            Item::Parameter(index)
        })
    }

    fn type_parameter(&mut self, index: usize, word: &str) -> Option<Item> {
        let is_unsigned = matches!(word, "u8" | "u16");
        let ty = if is_unsigned { type_named(&word.replace('u', "i")) } else { type_named(word) }?;
        require(ty.held().float == (index >= MAX_PARAMETERS))?;
        self.function.prototype.parameters[index] = words::scalar(ty, is_unsigned)?;
        self.typed_parameters.insert(index);
        self.stack.pop();
        Some(Item::Value(Value::Parameter(index)))
    }

    fn new_hole(&mut self) -> usize {
        self.n_holes += 1;
        self.n_holes - 1
    }

    /// Only the lifted function knows where in its frame a local lies.
    fn local(&mut self, index: usize) -> Option<Item> {
        if index == self.locals.len() && index < MAX_LOCALS {
            let hole = self.new_hole();
            self.locals.push(hole);
        }
        Some(Item::Value(Value::Hole(Type::Pointer, *self.locals.get(index)?)))
    }

    /// Labels are numbered as they are first mentioned.
    fn label(&mut self, block: usize) -> Option<Item> {
        if block == self.function.blocks.len() {
            self.function.blocks.push(Block::default());
        }
        require(block < self.function.blocks.len()).map(|()| Item::Label(block))
    }

    fn assign(&mut self, index: usize) -> Option<()> {
        if index == self.phis.len() {
            self.phis.push(self.function.nodes.len());
            self.function.nodes.push(Node {
                kind: Kind::Phi(Vec::new()),
                ty: Some(self.type_at(0)?),
                args: Vec::new(),
            });
        }
        let (phi, block) = (*self.phis.get(index)?, self.block());
        let value = self.pop(self.function.nodes[phi].ty?)?;
        let Node { kind: Kind::Phi(origins), args, .. } = &mut self.function.nodes[phi] else { return None };
        require(self.stack.is_empty() && !origins.contains(&block))?;
        origins.push(block);
        args.push(value);
        Some(())
    }

    fn call(&mut self, name: &str, index: usize) -> Option<()> {
        let prototype = self.legend.callees.get(index)?;
        let args = prototype.parameters.iter().rev().map(|scalar| self.pop_converted(Type::of(scalar)));
        let args = args.collect::<Option<Vec<_>>>()?.into_iter().rev().collect();
        let results: Vec<Type> = prototype.results().iter().map(Type::of).collect();
        if let [only] = results[..] {
            let value = self.add(Kind::Call(name.into()), Some(only), args);
            self.stack.push(Item::Value(value));
            return Some(());
        }
        self.add(Kind::Call(name.into()), None, args);
        self.names.extend(self.function.add_fields(self.block(), results));
        require(self.stack.is_empty())
    }

    fn statement(&mut self, word: &str) -> Option<()> {
        match word {
            "=" | "drop" => {
                let Item::Value(value @ Value::Node(_)) = self.stack.pop()? else { return None };
                self.names.extend((word == "=").then_some(value));
            }
            "store" => {
                let ty = self.type_at(1).filter(|&ty| ty != Type::BOOL)?;
                let args = self.pop_all(&[ty, Type::Pointer])?;
                self.add(Kind::Store, None, args);
            }
            _ => {
                let (kind, source) =
                    if word == "memset" { (Kind::Fill, Type::Number(Ty::int(8))) } else { (Kind::Copy, Type::Pointer) };
                let args = self.pop_all(&[Type::Pointer, source, Type::I64])?;
                require(matches!(args[2], Value::Constant(_, 1..=MAX_BLOCK_BYTES)))?;
                self.add(kind, None, args);
            }
        }
        require(self.stack.is_empty())
    }

    fn exit(&mut self, word: &str) -> Option<()> {
        let exit = match word {
            "unreachable" => Exit::Unreachable,
            "jump" => Exit::Jump(self.pop_label()?),
            "br" => {
                let (otherwise, then) = (self.pop_label()?, self.pop_label()?);
                Exit::Switch(self.pop(Type::BOOL)?, vec![(1, then)], otherwise)
            }
            "switch" => self.switch()?,
            _ => {
                let result = match word {
                    "ret.void" => None,
                    "ret.pair" => Some(words::pair([self.type_at(1)?, self.type_at(0)?])?),
                    _ => Some(words::scalar(self.type_at(0)?, word == "ret.u")?),
                };
                require(!std::mem::replace(&mut self.has_returned, true) || self.function.prototype.result == result)?;
                self.function.prototype.result = result;
                let types: Vec<Type> = self.function.prototype.results().iter().map(Type::of).collect();
                Exit::Return(self.pop_all(&types)?)
            }
        };
        let block = self.block();
        self.function.blocks[block].exit = exit;
        self.is_in_block = false;
        require(self.stack.is_empty())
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

    fn operation(&mut self, word: &str) -> Option<Value> {
        let (stem, named) = match word.split_once('.').and_then(|(stem, ty)| Some((stem, type_named(ty)?))) {
            Some((stem, ty)) => (stem, Some(ty)),
            None => (word, None),
        };
        let size =
            word.strip_prefix("at").and_then(|digits| if digits.is_empty() { Some(1) } else { digits.parse().ok() });
        let (kind, ty, arguments) = match (stem, named) {
            ("load", Some(ty)) if ty != Type::BOOL => (Kind::Load, ty, vec![Type::Pointer]),
            ("ptrtoint", None) => (Kind::Convert, Type::I64, vec![Type::Pointer]),
            ("inttoptr", None) => (Kind::Convert, Type::Pointer, vec![Type::I64]),
            _ if let Some(size) = size.filter(|size| ELEMENT_SIZES.contains(size)) => {
                (Kind::Element(size), Type::Pointer, vec![Type::Pointer, Type::I64])
            }
            _ => {
                let op = words::operation_named(stem)?;
                let (ty, arguments) = self.types_of(op, named)?;
                (Kind::Op(op), ty, arguments)
            }
        };
        let args = self.pop_all(&arguments)?;
        Some(self.add(kind, Some(ty), args))
    }

    /// The types of the result and the arguments. Only a cast has its result `named`.
    fn types_of(&self, op: Op, named: Option<Type>) -> Option<(Type, Vec<Type>)> {
        require(named.is_some() == matches!(op, Op::Cast(_)))?;
        let n_alike = match op {
            Op::Cast(_) | Op::Unary(_) | Op::FloatUnary(_) => 1,
            Op::Funnel(_) | Op::Fma => 3,
            _ => 2,
        };
        let source = (0..n_alike).find_map(|depth| self.type_at(depth))?;
        let ty = if matches!(op, Op::Compare(_) | Op::FloatCompare(_) | Op::Overflow(_)) {
            Type::BOOL
        } else {
            named.unwrap_or(source)
        };
        match (op, source, ty) {
            (Op::Select, ..) => Some((ty, vec![Type::BOOL, ty, ty])),
            (Op::Compare(_), Type::Pointer, _) => Some((ty, vec![source; 2])),
            (_, Type::Number(from), Type::Number(to)) => {
                op.argument_types(to, from).map(|_| (ty, vec![source; n_alike]))
            }
            _ => None,
        }
    }

    fn block(&self) -> usize {
        self.order[self.order.len() - 1]
    }

    fn add(&mut self, kind: Kind, ty: Option<Type>, args: Vec<Value>) -> Value {
        self.function.add(self.block(), kind, ty, args)
    }

    /// The type of the item that lies `depth` below the top, if it has one.
    fn type_at(&self, depth: usize) -> Option<Type> {
        let Item::Value(value) = self.stack.iter().nth_back(depth)? else { return None };
        Some(self.function.type_of(value))
    }

    fn pop(&mut self, ty: Type) -> Option<Value> {
        match self.stack.pop()? {
            Item::Value(value) if self.function.type_of(&value) == ty => Some(value),
            Item::Immediate(value) => Some(Value::Constant(ty, bits_of(value, ty))),
            Item::Hole(index) => Some(Value::Hole(ty, index)),
            _ => None,
        }
    }

    fn pop_all(&mut self, types: &[Type]) -> Option<Vec<Value>> {
        let values: Vec<Value> = types.iter().rev().map(|&ty| self.pop(ty)).collect::<Option<_>>()?;
        Some(values.into_iter().rev().collect())
    }

    /// A prototype that was worked out from registers may be wrong about widths and pointers, so these are converted.
    fn pop_converted(&mut self, wanted: Type) -> Option<Value> {
        let ty = self.type_at(0).unwrap_or(wanted);
        let (mut value, from, to) = (self.pop(ty)?, ty.held(), wanted.held());
        if ty == wanted {
            return Some(value);
        }
        require(!from.float && !to.float)?;
        if ty == Type::Pointer {
            value = self.add(Kind::Convert, Some(Type::I64), vec![value]);
        }
        if from != to {
            let widening = if from == Ty::BOOL { Cast::ZExt } else { Cast::SExt };
            let cast = if to.bits() < from.bits() { Cast::Trunc } else { widening };
            value = self.add(Kind::Op(Op::Cast(cast)), Some(Type::Number(to)), vec![value]);
        }
        Some(if wanted == Type::Pointer { self.add(Kind::Convert, Some(wanted), vec![value]) } else { value })
    }

    fn pop_label(&mut self) -> Option<usize> {
        if let Item::Label(block) = self.stack.pop()? { Some(block) } else { None }
    }
}

fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}
