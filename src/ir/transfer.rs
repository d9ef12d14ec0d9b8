//! How an operation or a call changes what is known.

use super::expressions::{slot_of, slots_read};
use super::known::{State, Value};
use super::operation::Operation;
use crate::effect::{Expr, Statement, Upper};
use crate::isa::{Isa, Slot, SlotSet};

impl State {
    pub fn after(&self, isa: &Isa, operation: &Operation) -> State {
        let mut after = self.clone();
        for statement in &operation.effect.statements {
            match statement {
                Statement::Set { reg, upper, value } => {
                    let slot = slot_of(*reg);
                    after.set(slot, self.written(isa, operation, (slot, after.get(slot)), *upper, value));
                }
                Statement::Unknown(reg) => after.set(slot_of(*reg), Value::Unknown),
                Statement::Store { address, value } => {
                    let Some(offset) = self.followed_store(isa, address, value) else { continue };
                    let (stored, bytes) = (self.value(value), i64::from(value.ty.bits() / 8));
                    after.overwrite(offset, bytes);
                    if stored.is_worth_saving(isa) && bytes >= 8 {
                        after.save(offset, stored);
                    }
                }
                _ => {}
            }
        }
        if operation.may_skip() {
            after.join(self);
        }
        after
    }

    /// Once a call has returned, which has changed the registers `changed`.
    pub fn after_call(&self, isa: &Isa, changed: SlotSet) -> State {
        let (mut after, pushed) = (self.clone(), isa.abi.return_address_bytes);
        after.forget(changed);
        if let Some(height) = self.height(isa).filter(|_| pushed > 0) {
            after.overwrite(height.wrapping_sub(pushed), pushed);
        }
        after
    }

    /// The offset in the frame that a store goes to. An index may be constant on only the first path that is
    /// followed, and out of bounds there, so a store with one counts only if it saves a register.
    pub(super) fn followed_store(&self, isa: &Isa, address: &Expr, value: &Expr) -> Option<i64> {
        let is_plain = || slots_read(address).len() == 1 || self.value(value).is_worth_saving(isa);
        self.value(address).offset().filter(|_| is_plain())
    }

    /// What a register that held `old` comes to hold.
    fn written(
        &self,
        isa: &Isa,
        operation: &Operation,
        (slot, old): (Slot, Value),
        upper: Upper,
        value: &Expr,
    ) -> Value {
        let bits = value.ty.bits();
        match (self.value(value), old) {
            // A wider register's upper half is not followed, so it cannot count as constant.
            (Value::Constant(_), _) if isa.register(slot).bits > 64 => Value::Unknown,
            _ if upper != Upper::Keep
                && let Some(place) = operation.place_in(self, value) =>
            {
                Value::Address(place)
            }
            (whole, _) if bits >= 64 => whole,
            (Value::Constant(low), Value::Constant(old)) => {
                Value::Constant(upper.write(old.into(), 64, low.into(), bits) as u64)
            }
            (Value::Constant(low), _) if upper != Upper::Keep => {
                Value::Constant(upper.write(0, 64, low.into(), bits) as u64)
            }
            _ => Value::Unknown,
        }
    }
}
