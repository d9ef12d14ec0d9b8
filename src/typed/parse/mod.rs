//! Reads a spelled function one word at a time, so that decoding can drop a guess at its first fault.

mod blocks;
mod flow;
mod operations;
mod parameters;
mod variables;

use std::collections::{BTreeMap, BTreeSet};

use super::words::{ADJUSTMENTS, Keyword, bits_of, type_named};
use super::{Block, Kind, Legend, Type, TypedFunction, Value};
use blocks::Blocks;
use variables::Variables;

/// A repair must find the place of each.
const MAX_UNPLACED_LOCALS: usize = 4;

#[derive(Clone)]
enum Item {
    Value(Value),
    /// These two take their type from where they are used.
    Immediate(u64),
    Hole(usize),
    Label(usize),
    /// A parameter that is named for the first time, and waits for its type.
    Parameter(usize),
    /// It waits for a name.
    Keyword(Keyword),
}

#[derive(Clone)]
pub struct Parser<'a> {
    legend: &'a Legend,
    function: TypedFunction,
    typed_parameters: BTreeSet<usize>,
    stack: Vec<Item>,
    /// By number, each with its block.
    names: BTreeMap<usize, (Value, usize)>,
    /// Beside a draft there are variables, and otherwise phis, whose blocks are found when the function is finished.
    variables: Variables,
    phis: Vec<usize>,
    /// The hole for the address of each local, where there is no draft to place it.
    locals: Vec<usize>,
    blocks: Blocks,
    has_returned: bool,
    n_holes: usize,
}

impl<'a> Parser<'a> {
    pub fn new(legend: &'a Legend) -> Self {
        let mut function = TypedFunction { blocks: vec![Block::default()], ..TypedFunction::default() };
        match &legend.outline {
            Some(outline) => (function.prototype, function.frame) = (outline.prototype.clone(), outline.frame.clone()),
            None => function.prototype.parameters = Self::all_possible_parameters(),
        }
        Parser {
            legend,
            function,
            typed_parameters: BTreeSet::new(),
            stack: Vec::new(),
            names: BTreeMap::new(),
            variables: Variables::default(),
            phis: Vec::new(),
            locals: Vec::new(),
            blocks: Blocks::default(),
            has_returned: false,
            n_holes: 0,
        }
    }

    pub fn parse(spelling: &str, legend: &Legend) -> Option<TypedFunction> {
        let mut parser = Parser::new(legend);
        spelling.split_whitespace().try_for_each(|word| parser.push(word))?;
        parser.finish()
    }

    /// What has been read. It stops, as if unreachable, wherever more is to come. Only a draft's spelling can be run so early.
    pub fn so_far(&self) -> &TypedFunction {
        &self.function
    }

    /// `None` if no function goes on in this way. The parser is then of no more use.
    pub fn push(&mut self, word: &str) -> Option<()> {
        let numbered = |prefix: &str| word.strip_prefix(prefix)?.parse::<u8>().ok().map(usize::from);
        if let Some(&Item::Keyword(keyword)) = self.stack.last() {
            self.stack.pop();
            let number = numbered(keyword.prefix())?;
            return match keyword {
                Keyword::As => self.name(number),
                Keyword::To => self.set_variable(number),
                Keyword::Block => self.start_block(number),
            };
        }
        let (has_draft, keyword) = (self.legend.outline.is_some(), Keyword::named(word));
        let item = match word {
            _ if let Some(keyword) = keyword.filter(|_| has_draft) => {
                require(self.blocks.is_open == (keyword != Keyword::Block)).map(|()| Item::Keyword(keyword))?
            }
            _ if !self.blocks.is_open => {
                return self.start_block(word.strip_prefix('L')?.strip_suffix(':')?.parse().ok()?);
            }
            _ if let Some(&Item::Parameter(index)) = self.stack.last() => self.type_parameter(index, word)?,
            _ if let Ok(number) = word.trim_start_matches('?').parse::<i64>() => Item::Immediate(number as u64),
            "?" => Item::Hole(self.new_hole()),
            _ if let Some(index) = numbered("l") => Item::Value(self.local(index)?),
            _ if let Some(rank) = numbered("a") => self.parameter(rank, false)?,
            _ if let Some(rank) = numbered("b") => self.parameter(rank, true)?,
            _ if let Some(index) = numbered("k") => Item::Immediate(*self.legend.constants.get(index)?),
            _ if let Some(index) = numbered("g") => {
                Item::Value(self.legend.globals.get(index).map(|_| Value::Address(format!("g{index}"), 0))?)
            }
            _ if let Some(number) = numbered("v") => {
                let (value, block) = self.names.get(&number)?;
                require(self.blocks.has_passed(*block)).map(|()| Item::Value(value.clone()))?
            }
            _ if let Some(number) = numbered("p").filter(|_| has_draft) => Item::Value(self.variables.get(number)?),
            _ if let Some(number) = numbered("p") => Item::Value(Value::Node(*self.phis.get(number)?)),
            _ if let Some(number) = numbered("L") => Item::Label(self.label(number)?),
            _ if let Some(number) = numbered(">p").filter(|_| !has_draft) => return self.assign(number),
            _ if let Some(index) = numbered("f") => return self.call(index),
            _ if let Some((_, adjust)) = ADJUSTMENTS.iter().find(|known| known.0 == word) => {
                let Item::Immediate(value) = self.stack.pop()? else { return None };
                Item::Immediate(adjust(value))
            }
            _ if let Some(ty) = type_named(word) => {
                require(self.type_at(0).is_none())?;
                Item::Value(self.pop(ty)?)
            }
            "=" if !has_draft => return self.name(self.names.len()),
            "drop" | "store" | "memmove" | "memset" => return self.statement(word),
            "ret" | "ret.u" | "ret.void" | "ret.pair" | "jump" | "br" | "switch" | "unreachable" => {
                return self.exit(word);
            }
            _ => Item::Value(self.operation(word)?),
        };
        self.stack.push(item);
        Some(())
    }

    pub fn is_complete(&self) -> bool {
        self.stack.is_empty()
            && self.blocks.are_finished()
            && (self.legend.outline.is_some() || self.clone().finish().is_some())
    }

    pub fn finish(mut self) -> Option<TypedFunction> {
        require(self.stack.is_empty() && self.blocks.are_finished())?;
        self.finish_blocks()?;
        match self.legend.outline {
            Some(_) => self.function.drop_idle_phis(),
            None => self.drop_spare_parameters(),
        }
        Some(self.function)
    }

    fn name(&mut self, number: usize) -> Option<()> {
        let Item::Value(value @ Value::Node(_)) = self.stack.pop()? else { return None };
        require(self.names.insert(number, (value, self.blocks.current())).is_none())?;
        self.end_statement()
    }

    /// Only the other half of a pair may still be waiting for its name.
    fn end_statement(&self) -> Option<()> {
        let is_half = |item: &Item| matches!(*item, Item::Value(Value::Node(node)) if matches!(self.function.nodes[node].kind, Kind::Field(_)));
        require(self.stack.iter().all(is_half))
    }

    fn new_hole(&mut self) -> usize {
        self.n_holes += 1;
        self.n_holes - 1
    }

    fn local(&mut self, index: usize) -> Option<Value> {
        if self.legend.outline.is_some() {
            return Some(Value::Address(self.function.frame.get(index)?.name(), 0));
        }
        if index == self.locals.len() && index < MAX_UNPLACED_LOCALS {
            let hole = self.new_hole();
            self.locals.push(hole);
        }
        Some(Value::Hole(Type::Pointer, *self.locals.get(index)?))
    }

    fn add(&mut self, kind: Kind, ty: Option<Type>, args: Vec<Value>) -> Value {
        self.function.add(self.blocks.current(), kind, ty, args)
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
    fn pop_converted(&mut self, scalars: &[crate::headers::Type]) -> Option<Vec<Value>> {
        let pop_one = |wanted: Type| {
            let value = self.pop(self.type_at(0).unwrap_or(wanted))?;
            self.function.convert(self.blocks.current(), value, wanted, false)
        };
        let values: Vec<Value> = scalars.iter().rev().map(Type::of).map(pop_one).collect::<Option<_>>()?;
        Some(values.into_iter().rev().collect())
    }
}

fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}
