//! Calls, and the intrinsics that stand for operations.

use super::{ODD_OPERATION, ODD_TYPE, Reader, Reading, TRAP};
use crate::effect::{Binary, Cast, FloatBinary, FloatUnary, Op, Overflow, REDUCTIONS, Ty};
use crate::typed::llvm::Item;
use crate::typed::words::operation_named;
use crate::typed::{Kind, MAX_BLOCK_BYTES, Type, Value};

impl<'m> Reader<'m> {
    pub(super) fn call(&mut self, item: Item<'m>) -> Reading<Value> {
        let mut args = self.operands(item)?;
        let Some(Value::Address(name, 0)) = args.pop() else { return Err("it calls through a pointer") };
        match (&name[..], &args[..]) {
            // One compiler calls these where another does not.
            ("memcpy" | "memmove" | "memset", [_, _, Value::Constant(_, 1..=MAX_BLOCK_BYTES)])
                if item.operand(3).entry().is_none() =>
            {
                Ok(self.block_of_bytes(&name, args))
            }
            _ if let Some(intrinsic) = name.strip_prefix("llvm.") => self.intrinsic(item, intrinsic, args),
            _ => {
                let (call, types) = (self.add(Kind::Call(name), item.ty(), args), item.field_types().ok_or(ODD_TYPE)?);
                self.fields.insert(item, self.function.add_fields(self.block, types));
                Ok(call)
            }
        }
    }

    fn intrinsic(&mut self, item: Item<'m>, name: &str, mut args: Vec<Value>) -> Reading<Value> {
        let is_type =
            |part: &&str| part.starts_with(['i', 'f', 'v', 'p']) && part[1..].starts_with(|c: char| c.is_ascii_digit());
        let stem = name.split('.').filter(|part| !is_type(part)).collect::<Vec<_>>().join(".");
        let op = match &stem[..] {
            "assume" | "lifetime.start" | "lifetime.end" | "experimental.noalias.scope.decl" => {
                return Ok(Value::Constant(Type::BOOL, 0));
            }
            "threadlocal.address" => return args.pop().ok_or(ODD_OPERATION),
            "trap" => return Ok(self.add(Kind::Call(TRAP.into()), None, args)),
            "memcpy" | "memmove" | "memset" => {
                args.truncate(3);
                return Ok(self.bytes_of_any_count(&stem, args));
            }
            _ if let Some(operation) = stem.strip_suffix(".with.overflow") => {
                return self.overflow(item, operation, args);
            }
            _ if let Some(op) = REDUCTIONS.into_iter().find(|op| stem == format!("vector.reduce.{}", op.name())) => {
                Op::Reduce(op)
            }
            "trunc" => Op::FloatUnary(FloatUnary::Trunc),
            "fptosi.sat" => Op::Cast(Cast::FpToSi),
            "fptoui.sat" => Op::Cast(Cast::FpToUi),
            // It may fuse or not, and this does not.
            "fmuladd" => {
                let addend = args.pop().ok_or(ODD_OPERATION)?;
                args = vec![self.add(Kind::Op(Op::FloatBinary(FloatBinary::Mul)), item.ty(), args), addend];
                Op::FloatBinary(FloatBinary::Add)
            }
            _ => operation_named(&stem).ok_or(ODD_OPERATION)?,
        };
        if let Op::Unary(_) = op {
            args.truncate(1);
        }
        Ok(self.add(Kind::Op(op), Some(item.ty().ok_or(ODD_TYPE)?), args))
    }

    pub(super) fn bytes_of_any_count(&mut self, routine: &str, args: Vec<Value>) -> Value {
        match args[2] {
            Value::Constant(_, 1..=MAX_BLOCK_BYTES) => self.block_of_bytes(routine, args),
            _ => self.add(Kind::Call(format!("llvm.{routine}")), None, args),
        }
    }

    /// Gives the destination, as the library's routines do.
    fn block_of_bytes(&mut self, routine: &str, mut args: Vec<Value>) -> Value {
        let (destination, byte) = (args[0].clone(), Type::Number(Ty::int(8)));
        if routine == "memset" && self.function.type_of(&args[1]) != byte {
            args[1] = self.add(Kind::Op(Op::Cast(Cast::Trunc)), Some(byte), vec![args[1].clone()]);
        }
        self.add(if routine == "memset" { Kind::Fill } else { Kind::Copy }, None, args);
        destination
    }

    fn overflow(&mut self, item: Item<'m>, operation: &str, args: Vec<Value>) -> Reading<Value> {
        let test = Overflow::ALL.iter().find(|test| test.name().starts_with(operation)).ok_or(ODD_OPERATION)?;
        let op = Binary::ALL.iter().find(|op| op.name() == &operation[1..]).ok_or(ODD_OPERATION)?;
        let ty = Some(self.function.type_of(&args[0])).filter(|ty| ty.held().bits() <= 64 && !ty.held().is_vector());
        let result = self.add(Kind::Op(Op::Binary(*op)), Some(ty.ok_or(ODD_TYPE)?), args.clone());
        let verdict = self.add(Kind::Op(Op::Overflow(*test)), Some(Type::BOOL), args);
        self.fields.insert(item, vec![result.clone(), verdict]);
        Ok(result)
    }
}
