//! Goes through the operations, once they are pruned, and notes how each value is used.

use std::collections::BTreeMap;

use super::classes::Sign::*;
use super::classes::{Class, Holder, Kinds, Sign};
use crate::effect::{Binary, Cast, Compare, Expr, Op, Overflow, Statement, Ty};
use crate::headers::{Prototype, Type};
use crate::ir::placement::{Home, Passing, Placement};
use crate::ir::{Block, BlockId, Call, Callee, Demand, FunctionId, Module, Operation, Terminator, slot_of};
use crate::isa::{self, Slot};

pub fn kinds(module: &Module) -> Kinds {
    let mut kinds = Kinds::default();
    for (function, found) in &module.functions {
        for (id, block) in &found.blocks {
            Gatherer { module, kinds: &mut kinds, function, start: id, written: BTreeMap::new() }.block(block);
        }
    }
    kinds.conclude();
    kinds
}

struct Gatherer<'a> {
    module: &'a Module<'a>,
    kinds: &'a mut Kinds,
    function: FunctionId,
    start: BlockId,
    /// `None` for a constant, which could be of any type.
    written: BTreeMap<Slot, Option<Class>>,
}

impl Gatherer<'_> {
    fn block(&mut self, block: &Block) {
        let (function, id) = (&self.module.functions[self.function], self.function);
        if self.start == BlockId::ENTRY {
            for slot in function.signature.inputs.slots().iter() {
                self.note_register(slot, Given);
            }
        }
        block.operations.iter().for_each(|operation| self.operation(operation));
        block.terminator.call().into_iter().for_each(|call| self.call(call));
        for next in block.terminator.successors() {
            self.hand_over(function.blocks[next].needs, |slot| Holder::Start(id, next, slot));
        }
        if matches!(block.terminator, Terminator::Return { .. } | Terminator::TailCall(_)) {
            self.hand_over(function.signature.outputs, |slot| Holder::Result(id, slot));
            let whole = function.signature.outputs.iter().filter(|(_, need)| need.is_firm && need.bits > 32);
            whole.for_each(|(slot, _)| self.note_register(slot, Whole));
        }
    }

    fn hand_over(&mut self, demand: Demand, holder: impl Fn(Slot) -> Holder) {
        let isa = self.module.isa;
        for slot in demand.firm().iter().filter(|&slot| isa.register(slot).bits > 1 && slot != isa.abi.stack_pointer) {
            let (held, own) = (self.kinds.held_by(holder(slot)), self.register(slot));
            own.into_iter().for_each(|own| self.kinds.unite(own, held));
        }
    }

    fn call(&mut self, call: &Call) {
        let (module, signature) = (self.module, self.module.signature(&call.callee));
        let (inputs, prototype) = (signature.inputs.only(call.passed), module.prototype_of(&call.callee));
        match (&call.callee, prototype) {
            (&Callee::Lifted(id), _) => self.hand_over(inputs, |slot| Holder::Start(id, BlockId::ENTRY, slot)),
            (Callee::Library(name), None) => self.hand_over(inputs, |slot| Holder::ImportArgument(name.clone(), slot)),
            (_, Some(prototype)) => self.pass(&call.callee, prototype),
            (_, None) => {}
        }
        let whole =
            inputs.iter().filter(|(_, need)| need.bits > 32 && (!need.is_firm || call.callee.library().is_some()));
        whole.for_each(|(slot, _)| self.note_register(slot, Whole));
        for slot in (call.results | call.cleared).iter() {
            let class = match (&call.callee, prototype) {
                _ if !call.results.contains(slot) => None,
                (&Callee::Lifted(id), _) => Some(self.kinds.held_by(Holder::Result(id, slot))),
                (Callee::Library(name), None) => Some(self.kinds.held_by(Holder::ImportResult(name.clone(), slot))),
                (_, prototype) => {
                    Some(self.kinds.fresh(prototype.and_then(|found| found.result.as_ref()).map_or(&[], signs_of)))
                }
            };
            self.note(class, Given);
            self.written.insert(slot, class);
        }
    }

    fn pass(&mut self, callee: &Callee, prototype: &Prototype) {
        let n_named = if let Callee::Formatted(call) = callee { call.n_named } else { prototype.parameters.len() };
        let placement = Placement::of_call(&self.module.isa.abi, prototype, n_named);
        for (ty, passing) in prototype.parameters.iter().zip(placement.parameters) {
            if let Passing::Scalar(Home::Register(slot)) = passing {
                // An `int` may be passed for a `long`.
                signs_of(ty)
                    .iter()
                    .filter(|sign| !matches!(sign, Long))
                    .for_each(|&sign| self.note_register(slot, sign));
            }
        }
    }

    fn operation(&mut self, operation: &Operation) {
        let mut written = Vec::new();
        for statement in &operation.effect.statements {
            match statement {
                Statement::Set { reg, value, .. } => written.push((slot_of(*reg), self.value(operation, value))),
                Statement::Store { address, value } => {
                    let stored = self.value(operation, value);
                    match (self.access(operation, address), stored) {
                        (Some(spill), Some(stored)) if value.ty.bits() >= 64 => self.kinds.unite(spill, stored),
                        (None, _) => self.uses(value, stored, if value.ty.bits() > 64 { &[Vector] } else { &[Long] }),
                        _ => {}
                    }
                }
                Statement::Jump { condition, target } => {
                    self.value(operation, condition);
                    let class = self.value(operation, target);
                    let signs = if operation.table.is_none() { &[Pointer, Whole, Called][..] } else { &[] };
                    signs.iter().for_each(|&sign| self.note(class, sign));
                }
                _ => statement.expressions().for_each(|expr| _ = self.value(operation, expr)),
            }
        }
        self.written.extend(written);
    }

    /// Returns the class of what lies at `address`, if that is a fixed place on the stack.
    fn access(&mut self, operation: &Operation, address: &Expr) -> Option<Class> {
        let Some(offset) = operation.known.value(address).offset() else {
            let class = self.value(operation, address);
            self.uses(address, class, &[Pointer]);
            return None;
        };
        let class = self.kinds.held_by(Holder::Stack(self.function, offset));
        if offset >= self.module.isa.abi.arguments_offset || self.module.functions[self.function].stack.is_addressed() {
            self.kinds.note(class, Given);
        }
        Some(class)
    }

    fn value(&mut self, operation: &Operation, expr: &Expr) -> Option<Class> {
        let class = match expr.op {
            Op::Const(1..) if expr.ty.float => return self.made(expr.ty),
            Op::Const(number) if i32::try_from(number as i64).is_ok() || expr.ty != Ty::I64 => return None,
            Op::Const(_) => return Some(self.kinds.fresh(&[Integer, Long])),
            _ if expr.ty == Ty::I64 && operation.known.value(expr).is_in_frame() && expr.args.is_empty() => {
                return Some(self.kinds.fresh(&[Pointer]));
            }
            Op::Read(reg) if self.module.isa.register(slot_of(reg)).bits > 1 => self.register(slot_of(reg))?,
            Op::Immediate(_) => return Some(self.kinds.fresh(&[Pointer])),
            Op::Load => match self.access(operation, &expr.args[0]) {
                Some(spill) => spill,
                None if expr.ty.bits() == 64 => self.kinds.fresh(&[Given, Long]),
                None => return self.made(expr.ty),
            },
            _ => return self.computed(operation, expr),
        };
        let is_integer =
            matches!(expr.op, Op::Read(reg) if self.module.isa.register(slot_of(reg)).class == isa::Class::Integer);
        match expr.ty.bits() {
            64.. => Some(class),
            _ => {
                let signs = if expr.ty.float && !is_integer { &[Single][..] } else { &[Int] };
                signs.iter().for_each(|&sign| self.kinds.note(class, sign));
                self.made(expr.ty)
            }
        }
    }

    fn computed(&mut self, operation: &Operation, expr: &Expr) -> Option<Class> {
        let args: Vec<Option<Class>> = expr.args.iter().map(|arg| self.value(operation, arg)).collect();
        let constant =
            expr.args.get(1).and_then(|arg| if let Op::Const(number) = arg.op { Some(number) } else { None });
        let is_word = expr.ty == Ty::I64;
        let (signs, class): (&[Sign], _) = match (expr.op, &args[..]) {
            (Op::Binary(Binary::Add | Binary::Sub), &[a, _])
                if is_word && matches!(constant.map(|step| step as i64), Some(1 | -1)) =>
            {
                (&[Reckoned, Counted], a)
            }
            (Op::Binary(Binary::Add | Binary::Sub), &[a, _]) if is_word && constant.is_some() => (&[Reckoned], a),
            (Op::Binary(Binary::Add), &[None, only] | &[only, None]) if is_word => (&[Reckoned], only),
            (Op::Binary(op @ (Binary::Add | Binary::Sub)), &[Some(a), Some(b)]) if is_word => {
                let class = self.kinds.fresh(if op == Binary::Add { &[] } else { &[Given] });
                self.kinds.sums.push(if op == Binary::Add { [class, a, b] } else { [a, class, b] });
                (&[Reckoned], Some(class))
            }
            (Op::Binary(Binary::And), &[a, None]) if is_word && constant.is_some_and(|mask| (mask as i64) < 0) => {
                (&[Reckoned], a)
            }
            (Op::Select, &[_, a, b]) if expr.ty.bits() >= 64 => return self.either(a, b),
            (Op::Binary(Binary::And | Binary::Or | Binary::Xor), &[a, b]) if expr.ty.is_vector() => {
                return self.either(a, b);
            }
            (Op::Cast(Cast::Bitcast), &[a]) if expr.ty.is_vector() => return a,
            (Op::Compare(compare), &[a, b]) => {
                self.kinds.compared.extend(a.zip(b).map(<[Class; 2]>::from));
                let is_signed = matches!(compare, Compare::Slt | Compare::Sle | Compare::Sgt | Compare::Sge);
                let is_with_number = expr.args.iter().any(|arg| matches!(arg.op, Op::Const(1..0x8000_0000)));
                (if is_signed || is_with_number { &[Reckoned, Int] } else { &[Reckoned] }, None)
            }
            (Op::Binary(Binary::Shl), _) if constant >= Some(32) => (&[Integer, Int], self.made(expr.ty)),
            (Op::Binary(Binary::LShr | Binary::AShr), _) if matches!(constant, Some(32..63)) => {
                (&[Long], self.made(expr.ty))
            }
            (
                Op::Binary(Binary::Shl | Binary::Mul | Binary::Xor | Binary::SMin | Binary::SMax)
                | Op::Overflow(Overflow::SSub),
                _,
            ) => (&[Integer], self.made(expr.ty)),
            (
                Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) | Op::Unary(_) | Op::Funnel(_),
                _,
            )
            | (Op::Cast(Cast::SiToFp | Cast::UiToFp | Cast::ZExt | Cast::SExt), _) => {
                (&[Integer, Long], self.made(expr.ty))
            }
            // Only the rest of the register comes from the first.
            (Op::Insert(0), &[_, lane]) => return lane,
            // This is how a boxed `float` is tested.
            (Op::Extract(_), _) if self.module.isa.abi.boxed_floats => return None,
            (Op::Extract(0) | Op::Shuffle(_) | Op::Insert(_), _) => (&[Reckoned], self.made(expr.ty)),
            _ if expr.args.iter().any(|arg| arg.ty.bits() > 64) => (&[Vector], self.made(expr.ty)),
            _ => (&[Reckoned], self.made(expr.ty)),
        };
        expr.args.iter().zip(args).for_each(|(arg, class)| self.uses(arg, class, signs));
        class
    }

    /// Notes a use of all of `expr`.
    fn uses(&mut self, expr: &Expr, class: Option<Class>, signs: &[Sign]) {
        if expr.ty.bits() >= 64 {
            let double = (expr.ty == Ty::float(64)).then_some(Double);
            signs.iter().copied().chain([Whole]).chain(double).for_each(|sign| self.note(class, sign));
        }
    }

    fn made(&mut self, ty: Ty) -> Option<Class> {
        Some(self.kinds.fresh(match (ty.float, ty.bits()) {
            (true, 32) => &[Single],
            (true, 64) => &[Double],
            _ => &[Integer],
        }))
    }

    fn either(&mut self, a: Option<Class>, b: Option<Class>) -> Option<Class> {
        a.zip(b).into_iter().for_each(|(a, b)| self.kinds.unite(a, b));
        a.or(b)
    }

    fn register(&mut self, slot: Slot) -> Option<Class> {
        let holder = Holder::Start(self.function, self.start, slot);
        *self.written.entry(slot).or_insert_with(|| Some(self.kinds.held_by(holder)))
    }

    fn note_register(&mut self, slot: Slot, sign: Sign) {
        let class = self.register(slot);
        self.note(class, sign);
    }

    fn note(&mut self, class: Option<Class>, sign: Sign) {
        class.into_iter().for_each(|class| self.kinds.note(class, sign));
    }
}

fn signs_of(ty: &Type) -> &'static [Sign] {
    match ty {
        Type::Integer { bits: 64, .. } => &[Integer, Long],
        Type::Integer { .. } | Type::Char { .. } => &[Integer, Int],
        Type::Float { bits: 32 } => &[Single],
        Type::Float { .. } => &[Double],
        Type::Callback(_) => &[Pointer, Called],
        Type::Pointer | Type::Untyped | Type::Sharing(_) | Type::VaList => &[Pointer],
        Type::Arguments | Type::Aggregate(_) | Type::Pair(_) => &[],
    }
}
