//! Reads a function out of an LLVM module. Flags that make poison are left behind, and every operation becomes total.

mod calls;
mod structs;

use inkwell::module::Module;
use rustc_hash::FxHashMap;

use super::llvm::{Item, Opcode};
use super::words::operation_named;
use super::{Block, Exit, Kind, Local, Type, TypedFunction, Value, reverse_postorder};
use crate::effect::{Op, Ty};
use crate::llvm::value;

/// A trap is read as a call of this.
pub const TRAP: &str = "llvm.trap";

/// What a function has that typed functions lack.
type Reading<T> = Result<T, &'static str>;

const ODD_TYPE: &str = "it has a value of a type that is not compared";
const ODD_OPERATION: &str = "it has an operation that is not compared";

/// The blocks come in reverse postorder.
pub fn read(module: &Module, name: &str) -> Reading<TypedFunction> {
    read_body(module, name, &[])
}

/// Leaves out the instructions that `prepare` the frame, but for the `alloca`s.
pub fn read_body(module: &Module, name: &str, prepare: &[value::Value]) -> Reading<TypedFunction> {
    let item = Item::of(module, &module.get_function(name).ok_or("it is not in the module")?);
    let order = reverse_postorder(item.entry().ok_or("it is not defined")?, Item::successors);
    let is_read = |found: &Item| {
        found.opcode() == Some(Opcode::LLVMAlloca) || prepare.iter().all(|other| Item::of(module, other) != *found)
    };
    let prototype = item.prototype().ok_or("it takes or returns more than scalars")?;
    let mut reader = Reader {
        function: TypedFunction { prototype, blocks: vec![Block::default(); order.len()], ..TypedFunction::default() },
        values: item.parameters().zip((0..).map(Value::Parameter)).collect(),
        fields: FxHashMap::default(),
        blocks: order.iter().copied().zip(0..).collect(),
        block: 0,
    };
    for (index, block) in order.iter().enumerate() {
        reader.block = index;
        block.instructions().filter(is_read).try_for_each(|instruction| reader.instruction(instruction))?;
    }
    let phis =
        order.iter().flat_map(|block| block.instructions()).filter(|item| item.opcode() == Some(Opcode::LLVMPHI));
    phis.collect::<Vec<_>>().into_iter().try_for_each(|phi| reader.complete_phi(phi))?;
    Ok(reader.function)
}

struct Reader<'m> {
    function: TypedFunction,
    values: FxHashMap<Item<'m>, Value>,
    /// For structs, which are taken apart.
    fields: FxHashMap<Item<'m>, Vec<Value>>,
    blocks: FxHashMap<Item<'m>, usize>,
    block: usize,
}

impl<'m> Reader<'m> {
    fn add(&mut self, kind: Kind, ty: Option<Type>, args: Vec<Value>) -> Value {
        self.function.add(self.block, kind, ty, args)
    }

    fn instruction(&mut self, item: Item<'m>) -> Reading<()> {
        let targets: Vec<usize> = item.successors().iter().map(|target| self.blocks[target]).collect();
        let exit = match (item.opcode(), &targets[..]) {
            (Some(Opcode::LLVMRet), _) => {
                Exit::Return(item.operands().next().map_or(Ok(Vec::new()), |result| self.parts(result))?)
            }
            (Some(Opcode::LLVMUnreachable), _) => Exit::Unreachable,
            (Some(Opcode::LLVMBr), &[target]) => Exit::Jump(target),
            (Some(Opcode::LLVMBr), &[then, otherwise]) => {
                Exit::Switch(self.value(item.operand(0))?, vec![(1, then)], otherwise)
            }
            (Some(Opcode::LLVMSwitch), [otherwise, cases @ ..]) => {
                let case = |(index, &target): (usize, &usize)| {
                    Ok((item.operand(2 * index + 2).bits().ok_or(ODD_TYPE)?, target))
                };
                let cases = cases.iter().enumerate().map(case).collect::<Reading<_>>()?;
                Exit::Switch(self.value(item.operand(0))?, cases, *otherwise)
            }
            // It is read where it is used, since a store may take one of any type.
            (Some(Opcode::LLVMFreeze), _) if !item.is_struct() => return Ok(()),
            _ if item.is_struct() => return self.structure(item).map(|parts| _ = self.fields.insert(item, parts)),
            _ => return self.operation(item).map(|value| _ = self.values.insert(item, value)),
        };
        self.function.blocks[self.block].exit = exit;
        Ok(())
    }

    fn complete_phi(&mut self, phi: Item<'m>) -> Reading<()> {
        let (own, mut origins) = (self.parts(phi)?, Vec::new());
        for (value, origin) in phi.incoming() {
            let Some(&block) = self.blocks.get(&origin).filter(|block| !origins.contains(*block)) else { continue };
            // A constant expression is worked out where it comes from.
            self.block = block;
            origins.push(block);
            for (part, incoming) in own.iter().zip(self.parts(value)?) {
                if let Value::Node(index) = *part {
                    self.function.nodes[index].args.push(incoming);
                    self.function.nodes[index].kind = Kind::Phi(origins.clone());
                }
            }
        }
        Ok(())
    }

    fn operands(&mut self, item: Item<'m>) -> Reading<Vec<Value>> {
        item.operands().map(|operand| self.value(operand)).collect()
    }

    fn value(&mut self, item: Item<'m>) -> Reading<Value> {
        match self.values.get(&item) {
            Some(known) => Ok(known.clone()),
            None if item.is_struct() => Err(ODD_TYPE),
            None if let Some(target) = item.aliasee() => self.value(target),
            None if item.is_global() => {
                self.function.sizes.extend(item.defined_bytes().map(|bytes| (item.name(), bytes)));
                Ok(Value::Address(item.name(), 0))
            }
            None if let Some(bits) = item.bits() => Ok(Value::Constant(item.ty().ok_or(ODD_TYPE)?, bits)),
            None if item.opcode().is_some() => self.operation(item),
            None => Err(ODD_TYPE),
        }
    }

    /// An instruction, or a constant expression.
    fn operation(&mut self, item: Item<'m>) -> Reading<Value> {
        let kind = match item.opcode().ok_or(ODD_OPERATION)? {
            Opcode::LLVMCall => return self.call(item),
            Opcode::LLVMGetElementPtr => return self.element(item),
            Opcode::LLVMFreeze => return self.value(item.operand(0)),
            Opcode::LLVMPHI => {
                return Ok(self.add(Kind::Phi(Vec::new()), Some(item.ty().ok_or(ODD_TYPE)?), Vec::new()));
            }
            Opcode::LLVMExtractValue => return self.parts(item.operand(0))?.get(item.field()).cloned().ok_or(ODD_TYPE),
            Opcode::LLVMAlloca if item.alignment() > Some(Local::MAX_ALIGNMENT) => {
                return Err("its frame has extra alignment");
            }
            Opcode::LLVMAlloca => {
                let bytes = item.allocated_bytes().filter(|&bytes| self.block == 0 && bytes < Local::MAX_BYTES);
                let bytes = bytes.ok_or("its frame is huge, or has no fixed size")?;
                let local = Local { index: self.function.frame.len(), bytes, alignment: item.alignment().unwrap_or(1) };
                self.function.frame.push(local);
                return Ok(Value::Address(local.name(), 0));
            }
            Opcode::LLVMFence | Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => return Err(SHARED),
            Opcode::LLVMLoad | Opcode::LLVMStore if item.is_ordered() => return Err(SHARED),
            Opcode::LLVMLoad => Kind::Load,
            Opcode::LLVMStore if item.operand(0).ty().is_none() => {
                let count = Value::Constant(Type::I64, item.operand(0).blank_bytes().ok_or(ODD_TYPE)?.into());
                let args = vec![self.value(item.operand(1))?, Value::Constant(Type::Number(Ty::int(8)), 0), count];
                return Ok(self.bytes_of_any_count("memset", args));
            }
            Opcode::LLVMStore => {
                let args = self.operands(item)?;
                let is_whole = self.function.type_of(&args[0]).held().bits().is_multiple_of(8);
                return is_whole.then(|| self.add(Kind::Store, None, args)).ok_or(ODD_TYPE);
            }
            Opcode::LLVMPtrToInt | Opcode::LLVMIntToPtr => Kind::Convert,
            Opcode::LLVMExtractElement => Kind::Op(Op::Extract(lane(item.operand(1))?)),
            Opcode::LLVMInsertElement => Kind::Op(Op::Insert(lane(item.operand(2))?)),
            Opcode::LLVMShuffleVector => Kind::Op(Op::Shuffle(item.picks().ok_or(ODD_TYPE)?)),
            _ => Kind::Op(item.operation_name().and_then(|name| operation_named(&name)).ok_or(ODD_OPERATION)?),
        };
        let (ty, mut args) = (item.ty().ok_or(ODD_TYPE)?, self.operands(item)?);
        let first = self.function.type_of(&args[0]);
        match kind {
            Kind::Op(Op::Extract(_) | Op::Insert(_)) => _ = args.pop(),
            Kind::Op(Op::Select) if ty.held().is_vector() && first == Type::BOOL => {
                args[0] =
                    self.add(Kind::Op(Op::Splat), Some(Type::Number(ty.held().of(Ty::BOOL))), vec![args[0].clone()]);
            }
            Kind::Convert if ty.held() != first.held() => return Err(ODD_TYPE),
            Kind::Load if ty.held().bits() % 8 != 0 => return Err(ODD_TYPE),
            _ => {}
        }
        Ok(self.add(kind, Some(ty), args))
    }

    fn element(&mut self, item: Item<'m>) -> Reading<Value> {
        let (mut pointer, mut offset) = (self.value(item.operand(0))?, 0i64);
        for (index, size) in item.steps().ok_or(ODD_TYPE)? {
            let index = index.map(|index| self.value(index)).transpose()?.unwrap_or(Value::Constant(Type::I64, 1));
            match (self.function.type_of(&index), index) {
                (ty, Value::Constant(_, bits)) => {
                    offset = offset
                        .wrapping_add((crate::effect::signed(bits, ty.held().bits()) as i64).wrapping_mul(size as i64));
                }
                (Type::I64, index) => {
                    pointer = self.displaced(pointer, std::mem::take(&mut offset));
                    pointer = self.add(Kind::Element(size), Some(Type::Pointer), vec![pointer, index]);
                }
                _ => return Err(ODD_TYPE),
            }
        }
        Ok(self.displaced(pointer, offset))
    }

    fn displaced(&mut self, pointer: Value, by: i64) -> Value {
        match pointer {
            _ if by == 0 => pointer,
            Value::Address(name, offset) => Value::Address(name, offset.wrapping_add(by)),
            _ => self.add(
                Kind::Element(1),
                Some(Type::Pointer),
                vec![pointer, Value::Constant(Type::I64, (by as u64).into())],
            ),
        }
    }
}

const SHARED: &str = "it has an access that is volatile or atomic (see --assume-single-threaded)";

fn lane(index: Item) -> Reading<u8> {
    index.bits().and_then(|bits| bits.try_into().ok()).filter(|&lane| lane < 16).ok_or(ODD_OPERATION)
}
