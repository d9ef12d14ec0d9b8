//! The words that add a node.

use super::{Item, Parser, require};
use crate::effect::{Op, Ty};
use crate::typed::words::{self, ELEMENT_SIZES, type_named};
use crate::typed::{Kind, MAX_BLOCK_BYTES, Type, Value};

impl Parser<'_> {
    pub(super) fn call(&mut self, index: usize) -> Option<()> {
        let (prototype, kind) = (self.legend.callees.get(index)?, Kind::Call(format!("f{index}")));
        let args = self.pop_converted(&prototype.parameters)?;
        let results: Vec<Type> = prototype.results().iter().map(Type::of).collect();
        if let [only] = results[..] {
            let value = self.add(kind, Some(only), args);
            self.stack.push(Item::Value(value));
            return Some(());
        }
        require(self.stack.is_empty())?;
        self.add(kind, None, args);
        let halves = self.function.add_fields(self.blocks.current(), results);
        self.stack.extend(halves.into_iter().rev().map(Item::Value));
        while self.legend.outline.is_none() && !self.stack.is_empty() {
            self.name(self.names.len())?;
        }
        Some(())
    }

    pub(super) fn statement(&mut self, word: &str) -> Option<()> {
        match word {
            "drop" => require(matches!(self.stack.pop()?, Item::Value(Value::Node(_))))?,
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

    pub(super) fn operation(&mut self, word: &str) -> Option<Value> {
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
}
