//! Makes an operation of an instruction and its effect: the real operands go in, and what that makes constant is folded.

use super::described::{self, ControlRegister};
use super::pairs;
use crate::effect::{Binary, Cast, Compare, Effect, Expr, Op, Reg, Statement, Ty, Upper, low_bits};
use crate::ir::{Kind, Operation, STATUS, Signal, Span};
use crate::isa::{Cell, RelocationRole, StandIn, ThreadPointerUse};
use crate::program::{Address, PAGE_BYTES, Place, Program};
use crate::read::{AddressOperand, Decoded, Instruction, Role};

/// Its `refusal` says why, if there is no effect or it cannot be used for this instruction.
pub fn bind(program: &Program, instruction: &Instruction, effect: Result<&Effect, String>) -> Operation {
    let span = Span { start: instruction.place, length: instruction.length };
    let refused = |kind, cause| Operation { span, kind, refusal: Some(cause), ..Operation::default() };
    let decoded = match &instruction.decoded {
        Ok(decoded) => decoded,
        Err(cause) => return refused(Kind::Unreadable, cause.clone()),
    };
    let operation = Operation { span, kind: kind_of(decoded.role), ..Operation::default() };
    let bound = effect.and_then(|effect| Binder { program, instruction, decoded, operation }.bind(effect));
    bound.unwrap_or_else(|cause| refused(Kind::Plain, cause))
}

fn kind_of(role: Role) -> Kind {
    match role {
        Role::Plain | Role::Dropped | Role::Identity | Role::Reading(_) | Role::Gather => Kind::Plain,
        Role::Call => Kind::Call,
        Role::Return | Role::ConditionalReturn => Kind::Return,
        Role::Trap => Kind::Trap,
        Role::Fence => Kind::Fence,
        Role::LightFence => Kind::LightFence,
        Role::Atomic => Kind::Atomic,
        Role::LoadLinked => Kind::LoadLinked,
        Role::Masked => Kind::Masked,
        Role::StoreConditional(_) => Kind::StoreConditional,
        Role::SystemCall(_) => Kind::SystemCall,
        Role::Replaced(_) | Role::Refused(_) => Kind::Unreadable,
    }
}

struct Binder<'a> {
    program: &'a Program,
    instruction: &'a Instruction,
    decoded: &'a Decoded,
    operation: Operation,
}

impl Binder<'_> {
    fn bind(mut self, effect: &Effect) -> Result<Operation, String> {
        let (isa, instruction, decoded) = (self.program.isa, self.instruction, self.decoded);
        let slot = |reg| Reg::Slot(decoded.slot(reg).expect("a checked effect names only operands that exist"));
        let has_pointer = instruction.operands.iter().any(|relocation| relocation.address == Address::ThreadPointer);
        let effect = if has_pointer { &with_whole_immediates(effect) } else { effect };
        let branch = instruction.operands.iter().find(|relocation| relocation.role == RelocationRole::Branch);
        if branch.is_none() && effect.expressions().any(|expr| expr.any(&|part| narrows_address(instruction, part))) {
            return Err("it uses only part of an address".into());
        }
        let bound = effect.map(slot, |expr| self.substitute(expr));
        let mut effect = self.with_control(effect, bound);
        for statement in &mut effect.statements {
            match statement {
                Statement::Jump { target, .. } => {
                    *target = match branch {
                        Some(branch) => self.leaf(branch.address.clone(), Ty::I64),
                        None if decoded.role == Role::ConditionalReturn => Expr::constant(Ty::I64, 0),
                        None => {
                            let whole;
                            (whole, self.operation.ignored_bits) = unaligned(target);
                            whole.clone()
                        }
                    };
                }
                Statement::Set { reg, upper, value } if let Some(cell) = self.cell_written(*reg) => {
                    let value = value.cast(if *upper == Upper::Sign { Cast::SExt } else { Cast::ZExt }, Ty::I64);
                    *statement = Statement::Store { address: self.leaf(Address::Cell(cell), Ty::I64), value };
                }
                Statement::Store { address, .. } if adds_thread_pointer(instruction) => {
                    *address = self.with_thread_pointer(Binary::Add, address);
                }
                _ => {}
            }
        }
        let mut operation = Operation { effect, ..self.operation };
        match decoded.role {
            Role::StoreConditional(Some(status)) | Role::SystemCall(status) => {
                operation.effect.statements.push(described::set(status, Expr::leaf(STATUS, Ty::I64)));
            }
            Role::Identity => operation.effect.statements = described::answers(isa),
            Role::Reading(number) => {
                operation.effect.statements = described::reading(isa, number, &decoded.text, &mut operation)
            }
            // The IR's calls see to the return address themselves.
            Role::Call => {
                operation.link = isa.abi.link_register.and(operation.written().iter().next());
                operation.effect.statements.retain(|statement| matches!(statement, Statement::Jump { .. }));
            }
            Role::ConditionalReturn if operation.jump().is_none() => operation.kind = Kind::Plain,
            Role::Trap => {
                let signal = isa.description.syntax.signals.iter().find(|found| found.pattern.is_match(&decoded.text));
                operation.signal =
                    signal.map(|found| Signal { number: found.number, code: found.code, resumes: found.resumes });
            }
            // An exchange of two registers is spelled like an atomic one.
            Role::Atomic
                if !operation.written().is_empty() && operation.store().is_none() && operation.loads().is_empty() =>
            {
                operation.kind = Kind::Plain;
            }
            _ => {}
        }
        if instruction.stand_in.is_some_and(|stand_in| stand_in.is_prefetch) {
            operation.effect.statements = operation.loads().iter().map(Statement::only_loading).collect();
            operation.is_prefetch = true;
        }
        if instruction.pointer_register.as_ref().is_some_and(|(slot, _)| operation.written().contains(*slot)) {
            return Err("it changes the C library's own thread or global pointer".into());
        }
        if operation.is_atomic() {
            pairs::join_accesses(&mut operation);
        }
        if operation.is_atomic() && !operation.has_one_access() {
            return Err("it is atomic, but not on one integer in memory".into());
        }
        if operation.kind == Kind::Masked && operation.masked_lanes().is_none() {
            return Err("its effect does not show which lanes of memory it uses".into());
        }
        Ok(operation)
    }

    /// The pointer that a static executable sets, where it seems to write `reg`.
    fn cell_written(&self, reg: Reg) -> Option<Cell> {
        let is_result = |stand_in: &StandIn| stand_in.thread_pointer == Some(ThreadPointerUse::Result);
        match &self.instruction.pointer_register {
            _ if !self.program.is_static() => None,
            Some((slot, Address::Cell(cell))) => (reg == Reg::Slot(*slot)).then_some(*cell),
            Some((slot, _)) => (reg == Reg::Slot(*slot)).then_some(Cell::ThreadPointer),
            None => self.instruction.stand_in.is_some_and(is_result).then_some(Cell::ThreadPointer),
        }
    }

    /// The control register that `reg` stands for.
    fn control(&self, reg: Reg) -> Option<ControlRegister<'static>> {
        let (isa, stand_in) = (self.program.isa, self.instruction.stand_in?);
        let is_it =
            |index: &i32| reg == Reg::Operand(index.rem_euclid(self.decoded.registers.len().max(1) as i32) as u8);
        let (control, fields) =
            isa.control(stand_in.control.as_ref().filter(|_| stand_in.operands.iter().any(is_it))?)?;
        Some(ControlRegister { isa, control, fields, is_saved: self.instruction.is_undone })
    }

    /// `bound`, which is `effect` with its operands put in, with a write to a control register made one to its cells.
    fn with_control(&mut self, effect: &Effect, bound: Effect) -> Effect {
        let mut statements = Vec::new();
        for (original, statement) in effect.statements.iter().zip(bound.statements) {
            match (original.written().and_then(|reg| self.control(reg)), &statement) {
                (Some(control), Statement::Set { value, .. }) => {
                    let (guard, stores) = control.write(&mut self.operation, value);
                    let old = self.instruction.old_control;
                    statements.insert(0, guard);
                    statements.extend(stores);
                    statements.extend(old.map(|slot| described::set(slot, control.read(&mut self.operation, Ty::I64))));
                }
                _ => statements.push(statement),
            }
        }
        Effect { statements }
    }

    fn substitute(&mut self, expr: &Expr) -> Expr {
        let (instruction, decoded) = (self.instruction, self.decoded);
        // A relocated operand holds its whole address, so nothing is left for the pc to add.
        let pc_is_zero = instruction.operands.iter().any(|relocation| relocation.role != RelocationRole::Absolute);
        match expr.op {
            Op::Read(reg) if let Some(control) = self.control(reg) => control.read(&mut self.operation, expr.ty),
            Op::Read(reg) => match &instruction.pointer_register {
                Some((slot, Address::Cell(cell))) if decoded.slot(reg) == Some(*slot) => {
                    described::load(&mut self.operation, *cell, expr.ty)
                }
                Some((slot, address)) if decoded.slot(reg) == Some(*slot) => self.leaf(address.clone(), expr.ty),
                _ => Expr::read(decoded.slot(reg).map_or(reg, Reg::Slot), expr.ty),
            },
            Op::Pc | Op::Next if pc_is_zero => Expr::constant(expr.ty, 0),
            Op::Pc => self.leaf(Address::Defined(instruction.place), expr.ty),
            Op::Next => self.leaf(Address::Defined(instruction.end()), expr.ty),
            Op::Immediate(index) => match relocation_of(instruction, index) {
                None => Expr::constant(expr.ty, decoded.immediates[usize::from(index)].into()),
                Some(relocation) => {
                    let value = match relocation.role {
                        RelocationRole::High => Expr::constant(expr.ty, 0),
                        RelocationRole::TableBase => Expr::constant(expr.ty, 0)
                            .binary(Binary::Sub, &self.leaf(relocation.address.clone(), expr.ty)),
                        _ if relocation.address == Address::ThreadPointer => {
                            let distance = Expr::constant(expr.ty, instruction.thread_distance as u128);
                            let sum = self.leaf(Address::ThreadPointer, expr.ty).binary(Binary::Add, &distance);
                            self.fold(sum)
                        }
                        _ => self.leaf(relocation.address.clone(), expr.ty),
                    };
                    let is_slot = matches!(relocation.address, Address::SlotOf(_));
                    let is_offset = relocation.is_thread_offset && !is_slot && !is_thread_based(instruction);
                    if is_offset { self.with_thread_pointer(Binary::Sub, &value) } else { value }
                }
            },
            Op::Load => {
                let mut address = self.substitute(&expr.args[0]);
                if adds_thread_pointer(instruction) {
                    address = self.with_thread_pointer(Binary::Add, &address);
                }
                match self.fold(expr.with_args(vec![address])) {
                    entry if entry.op != Op::Load && has_thread_offset(instruction) => {
                        self.with_thread_pointer(Binary::Sub, &entry)
                    }
                    loaded => loaded,
                }
            }
            _ => {
                let args = expr.args.iter().map(|arg| self.substitute(arg)).collect();
                self.fold(expr.with_args(args))
            }
        }
    }

    fn with_thread_pointer(&mut self, op: Binary, value: &Expr) -> Expr {
        value.binary(op, &self.leaf(Address::ThreadPointer, value.ty))
    }

    fn leaf(&mut self, address: Address, ty: Ty) -> Expr {
        let own = self.program.image.as_ref().and_then(|image| image.thread_pointer);
        self.operation.leaf(own.filter(|_| address == Address::ThreadPointer).map_or(address, Address::Defined), ty)
    }

    /// LLVM would fold far more. This is what the passes need: addresses, and which inputs matter.
    fn fold(&mut self, expr: Expr) -> Expr {
        let ty = expr.ty;
        if let Some(value) = expr.eval(&[] as &[u128]).filter(|&value| value == ty.build(|_| value)) {
            return Expr::constant(ty, value);
        }
        let ones = Op::Const(low_bits(ty.lane_bits));
        match (expr.op, &expr.args[..]) {
            // A register added to a table slot's address holds the high part, which is 0.
            (Op::Load, [address]) if ty == Ty::I64 => {
                let terms = if address.op == Op::Binary(Binary::Add) { &address.args[..] } else { &expr.args[..] };
                match terms.iter().find_map(|term| self.operation.address(term)) {
                    Some(Address::SlotOf(inner)) => self.leaf((**inner).clone(), ty),
                    _ => expr.clone(),
                }
            }
            (Op::Select, [condition, then, _]) if condition.op == Op::Const(1) => then.clone(),
            (Op::Select, [condition, _, otherwise]) if condition.op == Op::Const(0) => otherwise.clone(),
            (Op::Binary(Binary::Xor | Binary::Sub), [a, b]) if a == b => Expr::constant(ty, 0),
            (Op::Binary(Binary::And | Binary::Or), [a, b]) if a == b => a.clone(),
            (Op::Compare(Compare::Eq), [a, b]) if a == b => Expr::constant(ty, 1),
            (Op::Binary(op), [a, b]) => {
                let commutes = matches!(op, Binary::Add | Binary::Mul | Binary::And | Binary::Or | Binary::Xor);
                let (a, b) = if commutes && matches!(a.op, Op::Const(_)) { (b, a) } else { (a, b) };
                match (op, b.op) {
                    (
                        Binary::Add
                        | Binary::Sub
                        | Binary::Or
                        | Binary::Xor
                        | Binary::Shl
                        | Binary::LShr
                        | Binary::AShr,
                        Op::Const(0),
                    )
                    | (Binary::Mul, Op::Const(1)) => a.clone(),
                    (Binary::And, Op::Const(0)) => b.clone(),
                    (Binary::Or, constant) if constant == ones => b.clone(),
                    (Binary::Add, Op::Const(distance)) => {
                        match self.operation.address(a).and_then(|address| address.plus(distance as i64)) {
                            Some(address) => self.leaf(address, ty),
                            None => expr.clone(),
                        }
                    }
                    // An image starts on a page.
                    (Binary::And, Op::Const(mask))
                        if let Some(&Address::Defined(place)) = self.operation.address(a)
                            && self.program.image_at(place).is_some()
                            && !(mask as u64) < PAGE_BYTES as u64 =>
                    {
                        self.leaf(Address::Defined(Place { offset: place.offset & mask as i64, ..place }), ty)
                    }
                    _ => expr.clone(),
                }
            }
            _ => expr,
        }
    }
}

/// A jump's target with its lowest bits left in, and those that the jump would clear.
fn unaligned(target: &Expr) -> (&Expr, u64) {
    match (target.op, &target.args[..]) {
        (Op::Binary(Binary::And), [whole, mask])
            if let Op::Const(bits) = mask.op
                && !(bits as u64) < 4 =>
        {
            (whole, !(bits as u64))
        }
        _ => (target, 0),
    }
}

/// A stand-in's immediate is short, and what it stands for is not.
fn with_whole_immediates(effect: &Effect) -> Effect {
    fn whole(expr: &Expr) -> Expr {
        match (expr.op, &expr.args[..]) {
            (Op::Cast(Cast::SExt), [short]) if expr.ty == Ty::I64 && matches!(short.op, Op::Immediate(_)) => {
                Expr::leaf(short.op, Ty::I64)
            }
            (_, []) => expr.clone(),
            _ => expr.with_args(expr.args.iter().map(whole).collect()),
        }
    }
    let mut effect = effect.map(|reg| reg, whole);
    for statement in &mut effect.statements {
        if let Statement::Set { upper: Upper::Sign, value, .. } = statement
            && matches!(value.op, Op::Immediate(_))
        {
            *value = Expr::leaf(value.op, Ty::I64);
        }
    }
    effect
}

fn has_thread_offset(instruction: &Instruction) -> bool {
    instruction.operands.iter().any(|relocation| relocation.is_thread_offset)
}

fn is_thread_based(instruction: &Instruction) -> bool {
    instruction.stand_in.is_some_and(|stand_in| stand_in.thread_pointer == Some(ThreadPointerUse::Base))
}

/// An offset in the same instruction would only take the pointer off again.
fn adds_thread_pointer(instruction: &Instruction) -> bool {
    is_thread_based(instruction) && !has_thread_offset(instruction)
}

fn relocation_of(instruction: &Instruction, immediate: u8) -> Option<&AddressOperand> {
    instruction.operands.iter().find(|relocation| relocation.immediate == usize::from(immediate))
}

fn narrows_address(instruction: &Instruction, leaf: &Expr) -> bool {
    let Op::Immediate(index) = leaf.op else { return false };
    let least_bits = match relocation_of(instruction, index) {
        None | Some(AddressOperand { role: RelocationRole::High, .. }) => return false,
        Some(AddressOperand { role: RelocationRole::Absolute, .. }) => 32,
        Some(AddressOperand { role: RelocationRole::Low, is_thread_offset: true, .. })
            if !is_thread_based(instruction) =>
        {
            32
        }
        Some(_) => 64,
    };
    leaf.ty.bits() < least_bits || leaf.ty.is_vector() || leaf.ty.float
}
