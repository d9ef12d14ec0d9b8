//! Registers, places, callees and C types.

use std::sync::Arc;

use anyhow::Result;

use super::names::Names;
use super::syntax::{Cursor, Text, list};
use crate::headers::{Prototype, Type};
use crate::inferred::Guess;
use crate::ir::call::{Callee, Formatted, Lent};
use crate::ir::demand::{Demand, Need};
use crate::ir::ids::{BlockId, FunctionId};
use crate::isa::{Cell, Slot, SlotSet};
use crate::program::{Address, Place, SectionId, Spans};

/// `%rax`
impl Text for Slot {
    fn show(&self, names: &Names) -> String {
        format!("%{}", names.isa.register(*self).name)
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        let isa = line.names.isa;
        line.expect("%")?;
        line.take(|name| Some(isa.register_named(name)?.slot)).ok_or_else(|| line.wanted("a register"))
    }
}

/// `[%rax %r8..%r11]`
impl Text for SlotSet {
    fn show(&self, names: &Names) -> String {
        let show = |run: &[Slot]| match run {
            [first, _, .., last] => format!("{}..{}", first.show(names), last.show(names)),
            _ => run.iter().map(|slot| slot.show(names)).collect::<Vec<_>>().join(" "),
        };
        list(Vec::from_iter(self.iter()).chunk_by(|a, b| a + 1 == *b).map(show))
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        let run = |line: &mut Cursor| {
            let first: Slot = line.parse()?;
            Ok(first..=if line.accept("..") { line.parse()? } else { first })
        };
        line.expect("[")?;
        Ok(line.until("]", run)?.into_iter().flatten().collect())
    }
}

/// `[%rdi:64* %rsi:32?]`, where `*` marks a pointer, `?` a need that is not firm, and `~` a word.
impl Text for Demand {
    fn show(&self, names: &Names) -> String {
        let mark = |holds: bool, mark| if holds { mark } else { "" };
        list(self.iter().map(|(slot, Need { bits, is_pointer, is_firm, is_word })| {
            format!("{}:{bits}{}{}{}", slot.show(names), mark(is_pointer, "*"), mark(!is_firm, "?"), mark(is_word, "~"))
        }))
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        let mut demand = Demand::default();
        line.expect("[")?;
        line.until("]", |line| {
            let slot = line.parse()?;
            line.expect(":")?;
            demand.add(
                slot,
                Need {
                    bits: line.parse()?,
                    is_pointer: line.accept("*"),
                    is_firm: !line.accept("?"),
                    is_word: line.accept("~"),
                },
            );
            Ok(())
        })?;
        Ok(demand)
    }
}

fn displaced(sigil: char, name: &str, offset: i64, names: &Names) -> String {
    let name = name.to_owned().show(names);
    // Without the plus, a negative offset could be the next operand.
    if offset == 0 { format!("{sigil}{name}") } else { format!("{sigil}{name}+{offset}") }
}

fn parse_offset(line: &mut Cursor) -> Result<i64> {
    if line.accept("+") { line.parse() } else { Ok(0) }
}

/// `@table+8`
impl Text for Place {
    fn show(&self, names: &Names) -> String {
        let (name, offset) = names.around(*self);
        displaced('@', name, offset, names)
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        line.expect("@")?;
        Ok(line.names.place(&line.parse::<String>()?)?.plus(parse_offset(line)?))
    }
}

/// Any place in it.
impl Text for SectionId {
    fn show(&self, names: &Names) -> String {
        Place::start_of(*self).show(names)
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        Ok(line.parse::<Place>()?.section)
    }
}

/// A place, `&external+8`, `label @place`, `slot ADDRESS`, `cell NAME` or `thread_pointer`.
impl Text for Address {
    fn show(&self, names: &Names) -> String {
        match self {
            Address::Defined(place) => place.show(names),
            Address::Label(place) => format!("label {}", place.show(names)),
            Address::External { name, offset } => displaced('&', name, *offset, names),
            Address::SlotOf(inner) => format!("slot {}", inner.show(names)),
            Address::ThreadPointer => "thread_pointer".into(),
            Address::Cell(cell) => format!("cell {}", cell.name()),
        }
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        Ok(match () {
            () if line.accept("label") => Address::Label(line.parse()?),
            () if line.accept("&") => Address::External { name: line.parse()?, offset: parse_offset(line)? },
            () if line.accept("slot") => Address::SlotOf(Box::new(line.parse()?)),
            () if line.accept("thread_pointer") => Address::ThreadPointer,
            () if line.accept("cell") => {
                let cell = line.take(|word| Cell::ALL.into_iter().find(|(_, name)| *name == word));
                Address::Cell(cell.ok_or_else(|| line.wanted("the name of a cell"))?.0)
            }
            () => Address::Defined(line.parse()?),
        })
    }
}

pub fn is_at_address(line: &Cursor) -> bool {
    ["@", "&", "label", "slot", "thread_pointer", "cell"].contains(&line.peek())
}

impl Text for Spans {
    fn show(&self, names: &Names) -> String {
        self.0.show(names)
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        line.parse().map(Spans)
    }
}

impl Text for BlockId {
    fn show(&self, _: &Names) -> String {
        self.to_string()
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        let number = line.take(|word| word.strip_prefix("block")?.parse::<u32>().ok().filter(|&found| found < 1 << 24));
        number.map(BlockId::from_u32).ok_or_else(|| line.wanted("a block"))
    }
}

impl Text for FunctionId {
    fn show(&self, names: &Names) -> String {
        displaced('@', names.of_function(*self), 0, names)
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        line.expect("@")?;
        line.names.function(&line.parse::<String>()?)
    }
}

/// `@function`, `&puts`, `pointer`, or `&printf (ptr, i32) -> i32 naming 1`.
impl Text for Callee {
    fn show(&self, names: &Names) -> String {
        match self {
            Callee::Lifted(function) => function.show(names),
            Callee::Library(name) => format!("&{}", name.show(names)),
            Callee::Formatted(call) => {
                format!("&{} {} naming {}", call.name.show(names), call.prototype.show(names), call.n_named)
            }
            Callee::Pointer => "pointer".into(),
        }
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        if !line.accept("&") {
            return if line.accept("pointer") { Ok(Callee::Pointer) } else { line.parse().map(Callee::Lifted) };
        }
        let name = line.parse()?;
        if line.peek() != "(" {
            return Ok(Callee::Library(name));
        }
        let prototype = line.parse()?;
        line.expect("naming")?;
        Ok(Callee::Formatted(Arc::new(Formatted { name, prototype, n_named: line.parse()? })))
    }
}

impl Text for Lent {
    fn show(&self, _: &Names) -> String {
        match self {
            Lent::Nothing => "nothing".into(),
            Lent::Own => "own".into(),
            Lent::Copy => "copy".into(),
            Lent::Fixed(offsets) => format!("{offsets:?}"),
            Lent::Top(most) => format!("top {most}"),
            Lent::TopAndOwn(most) => format!("top_and_own {most}"),
        }
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        Ok(match () {
            () if line.accept("nothing") => Lent::Nothing,
            () if line.accept("own") => Lent::Own,
            () if line.accept("copy") => Lent::Copy,
            () if line.accept("top") => Lent::Top(line.parse()?),
            () if line.accept("top_and_own") => Lent::TopAndOwn(line.parse()?),
            () => Lent::Fixed(line.parse()?),
        })
    }
}

/// `void`, or `int 1` for a parameter.
impl Text for Guess {
    fn show(&self, _: &Names) -> String {
        format!("{self:?}").to_lowercase().replace('(', " ").replace(')', "")
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        Ok(match () {
            () if line.accept("void") => Guess::Void,
            () if line.accept("char") => Guess::Char,
            () if line.accept("struct") => Guess::Struct,
            () if line.accept("echo") => Guess::Echo,
            () if line.accept("double") => Guess::Double,
            () if line.accept("int") => Guess::Int(line.parse()?),
            () if line.accept("long") => Guess::Long(line.parse()?),
            () => line.expect("callback").and_then(|()| line.parse()).map(Guess::Callback)?,
        })
    }
}

/// `(ptr, u64) -> i32`
impl Text for Prototype {
    fn show(&self, names: &Names) -> String {
        let parameters: Vec<String> = self.parameters.iter().map(|ty| ty.show(names)).collect();
        let result: String = self.result.iter().map(|ty| format!(" -> {}", ty.show(names))).collect();
        format!("({}){result}", parameters.join(", "))
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        line.expect("(")?;
        let parameters = line.until(")", Cursor::parse)?;
        Ok(Prototype { parameters, result: line.accept("->").then(|| line.parse()).transpose()? })
    }
}

const PLAIN_TYPES: [(&str, Type); 6] = [
    ("ptr", Type::Pointer),
    ("untyped", Type::Untyped),
    ("va_list", Type::VaList),
    ("...", Type::Arguments),
    ("char", Type::Char { signed: true }),
    ("uchar", Type::Char { signed: false }),
];

impl Text for Type {
    fn show(&self, names: &Names) -> String {
        match self {
            Type::Integer { bits, signed } => format!("{}{bits}", if *signed { 'i' } else { 'u' }),
            Type::Float { bits } => format!("f{bits}"),
            Type::Sharing(_) => Type::Pointer.show(names),
            Type::Callback(prototype) => prototype.show(names),
            Type::Aggregate(aggregate) => format!("struct {}", aggregate.show(names)),
            Type::Pair(halves) => format!("pair {} {}", halves[0].show(names), halves[1].show(names)),
            _ => PLAIN_TYPES.iter().filter(|(_, ty)| ty == self).map(|&(word, _)| word).collect(),
        }
    }

    fn parse(line: &mut Cursor) -> Result<Self> {
        let number = |word: &str| match word.split_at_checked(1)? {
            ("f", bits @ ("32" | "64")) => Some(Type::Float { bits: bits.parse().ok()? }),
            (sign @ ("i" | "u"), bits @ ("8" | "16" | "32" | "64")) => {
                Some(Type::Integer { bits: bits.parse().ok()?, signed: sign == "i" })
            }
            _ => None,
        };
        let plain = |word: &str| PLAIN_TYPES.into_iter().find(|(known, _)| *known == word).map(|(_, ty)| ty);
        match line.take(|word| number(word).or_else(|| plain(word))) {
            Some(ty) => Ok(ty),
            None if line.accept("struct") => line.parse().map(Type::Aggregate),
            None if line.accept("pair") => Ok(Type::Pair(Box::new([line.parse()?, line.parse()?]))),
            None if line.peek() == "(" => Ok(Type::Callback(Box::new(line.parse()?))),
            None => Err(line.wanted("a type")),
        }
    }
}
