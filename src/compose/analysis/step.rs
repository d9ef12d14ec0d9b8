//! An instruction's effect with its real operands put in, and what that makes constant folded.

use crate::effect::{Binary, Cast, Compare, Effect, Expr, Op, Reg, Statement, Ty, Upper, low_bits};
use crate::isa::{Isa, RelocationRole, Slot, SlotSet, ThreadPointerUse};
use crate::read::{Address, Decoded, Instruction, Relocation, Role};
use crate::typed::numbered;

#[derive(Debug)]
pub struct Step {
    pub role: Role,
    pub length: i64,
    /// Registers are slots, and the immediates that remain are indices into `addresses`.
    pub effect: Effect,
    pub addresses: Vec<Address>,
}

impl Step {
    pub fn bind(instruction: &Instruction, decoded: &Decoded, effect: &Effect) -> Result<Step, String> {
        let (role, length) = (decoded.role, instruction.length);
        let mut step = Step { role, length, effect: Effect::default(), addresses: Vec::new() };
        let slot = |reg| Reg::Slot(decoded.slot(reg).expect("a checked effect names only operands that exist"));
        let has_pointer = instruction.relocations.iter().any(|relocation| relocation.address == Address::ThreadPointer);
        let effect = if has_pointer { &with_whole_immediates(effect) } else { effect };
        let branch = instruction.relocations.iter().find(|relocation| relocation.role == RelocationRole::Branch);
        if branch.is_none() && effect.expressions().any(|expr| expr.any(&|part| narrows_address(instruction, part))) {
            return Err("it uses only part of an address".into());
        }
        let mut effect = effect.map(slot, |expr| step.substitute(expr, instruction, decoded));
        for statement in &mut effect.statements {
            match statement {
                Statement::Jump { target, .. } => {
                    *target = match branch {
                        Some(branch) => step.leaf(branch.address.clone(), Ty::I64),
                        None if step.role == Role::ConditionalReturn => Expr::constant(Ty::I64, 0),
                        None => unaligned(target).clone(),
                    };
                }
                Statement::Store { address, .. } if adds_thread_pointer(instruction) => {
                    *address = step.with_thread_pointer(Binary::Add, address);
                }
                // A call passes the return address only to a function that has a use for it.
                Statement::Set { value, .. } | Statement::Store { value, .. }
                    if step.role == Role::Call && step.address(value).is_some() =>
                {
                    *value = Expr::constant(value.ty, 0);
                }
                _ => {}
            }
        }
        step.effect = effect;
        if let Role::StoreConditional(Some(status)) | Role::SystemCall(status) = step.role {
            step.effect.statements.push(Statement::Set {
                reg: Reg::Slot(status),
                upper: Upper::Zero,
                value: Step::status(),
            });
        }
        // An exchange of two registers is spelled like an atomic one.
        if step.role == Role::Atomic && !step.written().is_empty() && step.store().is_none() && step.loads().is_empty()
        {
            step.role = Role::Plain;
        }
        if step.is_atomic() && !step.has_one_access() {
            return Err("it is atomic, but not on one integer in memory".into());
        }
        if step.role == Role::Masked && step.masked_lanes().is_none() {
            return Err("its effect does not show which lanes of memory it uses".into());
        }
        Ok(step)
    }

    fn substitute(&mut self, expr: &Expr, instruction: &Instruction, decoded: &Decoded) -> Expr {
        // A relocated operand holds its whole address, so nothing is left for the pc to add.
        let pc_is_zero = instruction.relocations.iter().any(|relocation| relocation.role != RelocationRole::Absolute);
        match expr.op {
            Op::Read(reg) => Expr::read(decoded.slot(reg).map_or(reg, Reg::Slot), expr.ty),
            Op::Pc | Op::Next if pc_is_zero => Expr::constant(expr.ty, 0),
            Op::Pc => self.leaf(Address::Defined(instruction.place), expr.ty),
            Op::Next => self.leaf(Address::Defined(instruction.place.plus(self.length)), expr.ty),
            Op::Immediate(index) => match relocation_of(instruction, index) {
                None => Expr::constant(expr.ty, decoded.immediates[usize::from(index)].into()),
                Some(relocation) => {
                    let value = match relocation.role {
                        RelocationRole::High => Expr::constant(expr.ty, 0),
                        _ => self.leaf(relocation.address.clone(), expr.ty),
                    };
                    let is_slot = matches!(relocation.address, Address::SlotOf(_));
                    let is_offset = relocation.is_thread_offset && !is_slot && !is_thread_based(instruction);
                    if is_offset { self.with_thread_pointer(Binary::Sub, &value) } else { value }
                }
            },
            Op::Load => {
                let mut address = self.substitute(&expr.args[0], instruction, decoded);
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
                let args = expr.args.iter().map(|arg| self.substitute(arg, instruction, decoded)).collect();
                self.fold(expr.with_args(args))
            }
        }
    }

    fn with_thread_pointer(&mut self, op: Binary, value: &Expr) -> Expr {
        value.binary(op, &self.leaf(Address::ThreadPointer, value.ty))
    }

    /// Stands for the result of a system call, or the outcome of a store-conditional: 0 if it stored.
    pub fn status() -> Expr {
        Expr::leaf(Op::Hole(0), Ty::I64)
    }

    pub fn is_atomic(&self) -> bool {
        matches!(self.role, Role::Atomic | Role::LoadLinked | Role::StoreConditional(_))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.effect.expressions()
    }

    pub fn may_skip(&self) -> bool {
        self.effect.statements.iter().any(|statement| matches!(statement, Statement::Skip(_)))
    }

    pub fn loads(&self) -> Vec<Expr> {
        let mut loads = Vec::new();
        for expr in self.effect.expressions() {
            expr.visit(&mut |part| loads.extend((part.op == Op::Load).then(|| part.clone())));
        }
        loads
    }

    /// The address and value of its first store.
    pub fn store(&self) -> Option<(&Expr, &Expr)> {
        self.stores().next()
    }

    pub fn stores(&self) -> impl Iterator<Item = (&Expr, &Expr)> {
        self.effect.statements.iter().filter_map(|statement| match statement {
            Statement::Store { address, value } => Some((address, value)),
            _ => None,
        })
    }

    /// The selects that pick between each vector in memory and something else, if no access lies outside one.
    /// A load is picked where the condition holds; what is stored over is picked where it does not.
    pub fn masked_lanes(&self) -> Option<Vec<&Expr>> {
        let has_load = |expr: &Expr| expr.any(&|part| part.op == Op::Load);
        let mut selects = Vec::new();
        for statement in &self.effect.statements {
            let (value, memory) = match statement {
                Statement::Store { value, .. } => (value, 2),
                Statement::Set { value, .. } if has_load(value) => (value, 1),
                _ => continue,
            };
            let load = value
                .args
                .get(memory)
                .filter(|load| value.op == Op::Select && value.ty.is_vector() && load.op == Op::Load)?;
            let is_in_place = !matches!(statement, Statement::Store { address, .. } if *address != load.args[0]);
            (is_in_place && value.args.iter().filter(|arg| has_load(arg)).count() == 1).then(|| selects.push(value))?;
        }
        Some(selects)
    }

    fn has_one_access(&self) -> bool {
        let loads = self.loads();
        let stored = self.stores().map(|(address, value)| (address, value.ty));
        let accesses: Vec<(&Expr, Ty)> = loads.iter().map(|load| (&load.args[0], load.ty)).chain(stored).collect();
        let is_word = |ty: Ty| !ty.float && !ty.is_vector() && ty.bits() <= 64;
        self.stores().count() <= 1 && accesses.iter().all(|access| *access == accesses[0] && is_word(access.1))
    }

    /// The address that `expr` is, if it is nothing more.
    pub fn address(&self, expr: &Expr) -> Option<&Address> {
        let Op::Immediate(index) = expr.op else { return None };
        self.addresses.get(usize::from(index)).filter(|_| expr.ty == Ty::I64)
    }

    /// The condition and target of its jump.
    pub fn jump(&self) -> Option<(&Expr, &Expr)> {
        self.effect.statements.iter().find_map(|statement| match statement {
            Statement::Jump { condition, target } if condition.op != Op::Const(0) => Some((condition, target)),
            _ => None,
        })
    }

    /// Whether the next instruction can follow it.
    pub fn goes_on(&self) -> bool {
        match self.role {
            Role::Return | Role::Trap => false,
            role => {
                role == Role::Call
                    || self.may_skip()
                    || self.jump().is_none_or(|(condition, _)| condition.op != Op::Const(1))
            }
        }
    }

    pub fn is_indirect_jump(&self) -> bool {
        self.role == Role::Plain && self.jump().is_some() && self.destination().is_none()
    }

    /// Where it jumps or calls, if that is fixed.
    pub fn destination(&self) -> Option<&Address> {
        self.address(self.jump()?.1)
    }

    /// The addresses that it uses as values, rather than goes to.
    pub fn named_addresses(&self) -> Vec<&Address> {
        let direct_target = self.jump().filter(|_| self.destination().is_some()).map(|(_, target)| target);
        let mut named = Vec::new();
        for expr in self.expressions().filter(|&expr| Some(expr) != direct_target) {
            expr.visit(&mut |part| {
                if let Op::Immediate(index) = part.op {
                    named.push(&self.addresses[usize::from(index)]);
                }
            });
        }
        named
    }

    /// The register in which this call leaves the return address, unless it pushes it.
    pub fn link(&self, isa: &Isa) -> Option<Slot> {
        isa.abi.link_register.and(self.written().iter().next())
    }

    /// What it writes to the register `slot`.
    pub fn set_to(&self, slot: Slot) -> Option<&Expr> {
        self.effect.statements.iter().find_map(|statement| match statement {
            Statement::Set { reg, value, .. } if slot_of(*reg) == slot => Some(value),
            _ => None,
        })
    }

    pub fn written(&self) -> SlotSet {
        self.effect.statements.iter().filter_map(Statement::written).map(slot_of).collect()
    }

    fn leaf(&mut self, address: Address, ty: Ty) -> Expr {
        Expr::leaf(Op::Immediate(numbered(&mut self.addresses, address) as u8), ty)
    }

    /// LLVM would fold far more. This is what the analyses need: addresses, and which inputs matter.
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
                match terms.iter().find_map(|term| self.address(term)) {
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
                        match self.address(a).and_then(|address| address.plus(distance as i64)) {
                            Some(address) => self.leaf(address, ty),
                            None => expr.clone(),
                        }
                    }
                    _ => expr.clone(),
                }
            }
            _ => expr,
        }
    }
}

/// Some jumps ignore the lowest bits of their target. A lifted function's address may need them.
fn unaligned(target: &Expr) -> &Expr {
    match (target.op, &target.args[..]) {
        (Op::Binary(Binary::And), [whole, mask]) if matches!(mask.op, Op::Const(bits) if !(bits as u64) < 4) => whole,
        _ => target,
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
    instruction.relocations.iter().any(|relocation| relocation.is_thread_offset)
}

fn is_thread_based(instruction: &Instruction) -> bool {
    instruction.stand_in.is_some_and(|stand_in| stand_in.thread_pointer == Some(ThreadPointerUse::Base))
}

/// An offset in the same instruction would only take the pointer off again.
fn adds_thread_pointer(instruction: &Instruction) -> bool {
    is_thread_based(instruction) && !has_thread_offset(instruction)
}

fn relocation_of(instruction: &Instruction, immediate: u8) -> Option<&Relocation> {
    instruction.relocations.iter().find(|relocation| relocation.immediate == usize::from(immediate))
}

fn narrows_address(instruction: &Instruction, leaf: &Expr) -> bool {
    let Op::Immediate(index) = leaf.op else { return false };
    let least_bits = match relocation_of(instruction, index) {
        None | Some(Relocation { role: RelocationRole::High, .. }) => return false,
        Some(Relocation { role: RelocationRole::Absolute, .. }) => 32,
        Some(Relocation { role: RelocationRole::Low, is_thread_offset: true, .. }) if !is_thread_based(instruction) => {
            32
        }
        Some(_) => 64,
    };
    leaf.ty.bits() < least_bits || leaf.ty.is_vector() || leaf.ty.float
}

pub fn slot_of(reg: Reg) -> Slot {
    match reg {
        Reg::Slot(slot) => slot,
        _ => unreachable!("a step has only slots"),
    }
}

pub fn slots_read(expr: &Expr) -> SlotSet {
    let mut read = SlotSet::EMPTY;
    expr.visit(&mut |part| {
        if let Op::Read(reg) = part.op {
            read.insert(slot_of(reg));
        }
    });
    read
}
