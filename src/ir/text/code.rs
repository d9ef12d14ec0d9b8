//! Functions, a line for each block's head, operation and terminator.

use anyhow::{Context, Result, bail, ensure};

use super::effects;
use super::names::Names;
use super::syntax::{Cursor, Record, Text};
use crate::ir::block::{Block, Terminator};
use crate::ir::call::Call;
use crate::ir::expressions::slots_read;
use crate::ir::function::Function;
use crate::ir::ids::BlockId;
use crate::ir::known::{State, Value};
use crate::ir::operation::{Operation, Span};
use crate::isa::SlotSet;
use crate::program::Place;

/// All but its first line.
pub fn show(function: &Function, names: &Names) -> Vec<String> {
    let abi = &names.isa.abi;
    let position = |place: Place| match place.section == function.entry.section {
        true => (String::new(), place.offset.wrapping_sub(function.entry.offset)),
        false => (place.show(names) + " ", 0),
    };
    let span = |span: Span| {
        let (base, start) = position(span.start);
        format!("    {base}{start}..{}:", start.wrapping_add(span.length))
    };
    let mut lines: Vec<String> = function.fields(names).iter().map(|field| format!("    {field}")).collect();
    for (id, block) in &function.blocks {
        let (base, start) = position(block.start);
        lines.push(format!("{id} {base}{start}:{}", block.show_if_any(names)));
        for operation in &block.operations {
            let read = operation.effect.expressions().fold(SlotSet::EMPTY, |all, expr| all | slots_read(expr));
            let (effect, facts) = (effects::show(operation, names), operation.show_if_any(names));
            lines.push(format!("{}{effect}{facts}{}", span(operation.span), comment(&operation.known, read, names)));
        }
        let arguments =
            block.terminator.call().map_or(SlotSet::EMPTY, |_| abi.arguments | SlotSet::of(abi.stack_pointer));
        let known = comment(&block.known, arguments, names);
        lines.push(format!("{} {}{known}", span(block.exit), block.terminator.show(names)));
    }
    lines
}

/// What is known follows from the rest, so it is written only to be read by people.
fn comment(known: &State, slots: SlotSet, names: &Names) -> String {
    let show = |slot| {
        let value = match known.get(slot) {
            Value::Constant(number) => (number as i64).to_string(),
            Value::Entry(other) if other != slot => format!("entry {}", other.show(names)),
            Value::ReturnAddress => "return address".into(),
            Value::Frame(offset) => format!("frame{offset:+}"),
            Value::Address(place) => place.show(names),
            Value::Entry(_) | Value::Indexed(_) | Value::Unknown => return None,
        };
        Some(format!("{}={value}", slot.show(names)))
    };
    let all: Vec<String> = slots.iter().filter_map(show).collect();
    if all.is_empty() { String::new() } else { format!("  // {}", all.join(", ")) }
}

/// Reads lines of code. A line with no offsets lies just after the one before.
pub struct CodeReader {
    /// What offsets count from.
    base: Place,
    next: Place,
    /// The block that has had no terminator yet.
    open: Option<Block>,
}

impl CodeReader {
    pub fn new(base: Place) -> CodeReader {
        CodeReader { base, next: base, open: None }
    }

    /// A line that stands by itself.
    pub fn operation(&mut self, line: &mut Cursor) -> Result<Operation> {
        let span = self.span(line)?;
        parse_operation(span, line)
    }

    pub fn line_of(&mut self, function: &mut Function, line: &mut Cursor) -> Result<()> {
        if line.peek().starts_with("block") {
            self.finish()?;
            let expected = function.blocks.next_key();
            ensure!(line.parse::<BlockId>()? == expected, "blocks are numbered in order, so this must be {expected}");
            self.next = self.position(line)?.map_or(self.next, |(base, start)| base.plus(start));
            line.expect(":")?;
            return self.open.insert(Block { start: self.next, ..Block::default() }).parse_if_any(line);
        }
        let Some(mut block) = self.open.take() else { return function.parse_fields(line) };
        let span = self.span(line)?;
        if TERMINATORS.contains(&line.peek()) {
            function.blocks.push(Block { terminator: line.parse()?, exit: span, ..block });
        } else {
            block.operations.push(parse_operation(span, line)?);
            self.open = Some(block);
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        ensure!(self.open.is_none(), "the block before has no terminator");
        Ok(())
    }

    fn position(&self, line: &mut Cursor) -> Result<Option<(Place, i64)>> {
        match () {
            () if line.peek() == "@" => Ok(Some((line.parse()?, line.parse()?))),
            () if line.is_at_number() => Ok(Some((self.base, line.parse()?))),
            () => Ok(None),
        }
    }

    fn span(&mut self, line: &mut Cursor) -> Result<Span> {
        let mut span = Span { start: self.next, length: line.names.isa.description.probe.alignment as i64 };
        if let Some((base, start)) = self.position(line)? {
            span.start = base.plus(start);
            if line.accept("..") {
                span.length = line.parse::<i64>()?.checked_sub(start).context("the offsets are too far apart")?;
            }
            line.expect(":")?;
        }
        self.next = span.end();
        Ok(span)
    }
}

fn parse_operation(span: Span, line: &mut Cursor) -> Result<Operation> {
    let mut operation = Operation { span, ..Operation::default() };
    effects::parse(&mut operation, line)?;
    operation.parse_if_any(line).map(|()| operation)
}

const TERMINATORS: [&str; 9] = ["goto", "branch", "switch", "dispatch", "call", "tail_call", "return", "raise", "stop"];

impl Text for Terminator {
    fn show(&self, names: &Names) -> String {
        match self {
            Terminator::Goto(next) => format!("goto {next}"),
            Terminator::Branch { taken, otherwise } => format!("branch {taken} {otherwise}"),
            Terminator::Switch { cases, otherwise } => format!("switch {} {otherwise}", cases.show(names)),
            Terminator::Dispatch { labels, otherwise } => format!("dispatch {} {otherwise}", labels.show(names)),
            Terminator::Call { call, next } => {
                format!("call {} {next}{}", call.callee.show(names), call.show_if_any(names))
            }
            Terminator::TailCall(call) => format!("tail_call {}{}", call.callee.show(names), call.show_if_any(names)),
            Terminator::Return { is_by_jump } => if *is_by_jump { "return by_jump" } else { "return" }.into(),
            Terminator::Raise(signal) => format!("raise {}", signal.show(names)),
            Terminator::Stop(what) => format!("stop {}", what.to_string().show(names)),
        }
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        let mut terminator = match line.take(Some).unwrap_or_default() {
            "goto" => Terminator::Goto(line.parse()?),
            "branch" => Terminator::Branch { taken: line.parse()?, otherwise: line.parse()? },
            "switch" => Terminator::Switch { cases: line.parse()?, otherwise: line.parse()? },
            "dispatch" => Terminator::Dispatch { labels: line.parse()?, otherwise: line.parse()? },
            "call" => Terminator::Call { call: Call::to(line.parse()?), next: line.parse()? },
            "tail_call" => Terminator::TailCall(Call::to(line.parse()?)),
            "return" => Terminator::Return { is_by_jump: line.accept("by_jump") },
            "raise" => Terminator::Raise(line.parse()?),
            "stop" => Terminator::Stop(line.parse::<String>()?.into()),
            other => bail!("`{other}` is no terminator"),
        };
        terminator.call_mut().map_or(Ok(()), |call| call.parse_if_any(line)).map(|()| terminator)
    }
}
