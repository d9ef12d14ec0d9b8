//! An instruction's effect with its real operands put in, and what that makes constant folded.

use crate::effect::{Binary, Compare, Effect, Expr, Op, Reg, Statement, Ty, low_bits};
use crate::isa::{RelocationRole, Slot, SlotSet};
use crate::read::{Address, Decoded, Instruction, Role};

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
        let mut step = Step {
            role: decoded.role,
            length: decoded.bytes.len() as i64,
            effect: Effect::default(),
            addresses: Vec::new(),
        };
        let relocation_of =
            |index: u8| instruction.relocations.iter().find(|relocation| relocation.immediate == usize::from(index));
        let has_role = |role| instruction.relocations.iter().find(|relocation| relocation.role == role);
        // A relocated operand holds its whole address, so nothing is left for the pc to add.
        let pc_is_zero = instruction.relocations.iter().any(|relocation| relocation.role != RelocationRole::Absolute);
        let slot = |reg| match reg {
            Reg::Operand(index) => Reg::Slot(decoded.registers[usize::from(index)]),
            slot => slot,
        };
        let mut narrows_address = false;
        let mut bind = |expr: Expr| match expr.op {
            Op::Read(reg) => Expr::read(slot(reg), expr.ty),
            Op::Pc | Op::Next if pc_is_zero => Expr::constant(expr.ty, 0),
            Op::Pc => step.leaf(Address::Defined(instruction.place), expr.ty),
            Op::Next => step.leaf(Address::Defined(instruction.place.plus(step.length)), expr.ty),
            Op::Immediate(index) => match relocation_of(index) {
                None => Expr::constant(expr.ty, decoded.immediates[usize::from(index)].into()),
                Some(relocation) if relocation.role == RelocationRole::High => Expr::constant(expr.ty, 0),
                Some(relocation) => {
                    let least_bits = if relocation.role == RelocationRole::Absolute { 32 } else { 64 };
                    narrows_address |= expr.ty.bits() < least_bits || expr.ty.is_vector() || expr.ty.float;
                    step.leaf(relocation.address.clone(), expr.ty)
                }
            },
            _ => step.fold(expr),
        };
        let mut effect = effect.map(slot, |expr| expr.rewrite(&mut bind));
        if narrows_address && has_role(RelocationRole::Branch).is_none() {
            return Err("it uses only part of an address".into());
        }
        for statement in &mut effect.statements {
            match statement {
                Statement::Jump { target, .. } => {
                    if let Some(branch) = has_role(RelocationRole::Branch) {
                        *target = step.leaf(branch.address.clone(), Ty::I64);
                    }
                }
                // Lifted functions return by `ret`, so the address that a call leaves is never used.
                Statement::Set { value, .. } | Statement::Store { value, .. }
                    if step.role == Role::Call && step.address(value).is_some() =>
                {
                    *value = Expr::constant(value.ty, 0);
                }
                _ => {}
            }
        }
        step.effect = effect;
        Ok(step)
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

    /// Where it jumps or calls, if that is fixed. A jump through a table slot is as good as direct.
    pub fn destination(&self) -> Option<&Address> {
        let (_, target) = self.jump()?;
        let through_slot = || {
            self.address(target.args.first().filter(|_| target.op == Op::Load)?)
                .filter(|a| matches!(a, Address::SlotOf(_)))
        };
        self.address(target).or_else(|| through_slot().map(Address::referent))
    }

    /// The addresses that it uses as values, rather than goes to.
    pub fn named_addresses(&self) -> Vec<&Address> {
        let direct_target = self.jump().filter(|_| self.destination().is_some()).map(|(_, target)| target);
        let mut named = Vec::new();
        for expr in self.effect.expressions().filter(|&expr| Some(expr) != direct_target) {
            expr.visit(&mut |part| {
                if let Op::Immediate(index) = part.op {
                    named.push(&self.addresses[usize::from(index)]);
                }
            });
        }
        named
    }

    pub fn written(&self) -> SlotSet {
        self.effect.statements.iter().filter_map(Statement::written).map(slot_of).collect()
    }

    fn leaf(&mut self, address: Address, ty: Ty) -> Expr {
        let index = self.addresses.iter().position(|known| *known == address).unwrap_or_else(|| {
            self.addresses.push(address);
            self.addresses.len() - 1
        });
        Expr::leaf(Op::Immediate(index as u8), ty)
    }

    /// LLVM would fold far more. This is what the analyses need: addresses, and which inputs matter.
    fn fold(&mut self, expr: Expr) -> Expr {
        let ty = expr.ty;
        if let Some(value) = expr.eval(&[] as &[u128]).filter(|&value| value == ty.build(|_| value)) {
            return Expr::constant(ty, value);
        }
        let ones = Op::Const(low_bits(ty.lane_bits));
        match (expr.op, &expr.args[..]) {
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

pub fn slot_of(reg: Reg) -> Slot {
    match reg {
        Reg::Slot(slot) => slot,
        Reg::Operand(_) => unreachable!("a step has only slots"),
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
