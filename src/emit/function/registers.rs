//! The registers' values at one point of a function. They cross to a label through local variables,
//! which LLVM then turns into phis.

use crate::emit::builder::{Builder, Operand, register_type};
use crate::emit::carrier::Carrier;
use crate::emit::convention::Registers;
use crate::ir::Demand;
use crate::isa::{Isa, Slot};

#[derive(Clone)]
pub struct Values {
    isa: &'static Isa,
    /// What the variables held at the last label.
    carried: Demand,
    /// What has been written since.
    pub written: Registers,
}

impl Values {
    pub fn at_label(isa: &'static Isa, carried: Demand) -> Values {
        Values { isa, carried, written: Registers::new() }
    }

    /// A register that nothing needs is zero.
    pub fn get(&self, builder: &mut Builder, slot: Slot) -> Operand {
        match (self.written.get(&slot), self.carrier(slot)) {
            (Some(value), _) => value.clone(),
            (None, Some(carrier)) => {
                let variable = self.variable(builder, slot, carrier);
                let loaded = builder.assign(format_args!("load {carrier}, ptr {variable}"));
                carrier.widen(builder, &loaded)
            }
            (None, None) => Operand::constant(register_type(self.isa.register(slot).bits), 0),
        }
    }

    /// Ends the block with a branch to `label`, which needs `demand`.
    pub fn carry(&self, builder: &mut Builder, label: &str, demand: Demand) {
        self.store(builder, demand);
        builder.line(format_args!("br label %{label}"));
    }

    /// Puts `demand` in the variables.
    pub fn store(&self, builder: &mut Builder, demand: Demand) {
        for (slot, need) in demand.iter() {
            let carrier = Carrier::of(self.isa, slot, need);
            if self.written.contains_key(&slot) || self.carrier(slot) != Some(carrier) {
                let whole = self.get(builder, slot);
                let (value, variable) = (carrier.narrow(builder, &whole), self.variable(builder, slot, carrier));
                builder.line(format_args!("store {value}, ptr {variable}"));
            }
        }
    }

    fn carrier(&self, slot: Slot) -> Option<Carrier> {
        self.carried.get(slot).map(|need| Carrier::of(self.isa, slot, need))
    }

    fn variable(&self, builder: &mut Builder, slot: Slot, carrier: Carrier) -> String {
        builder.variable(&format!("{}.{}", self.isa.register(slot).name, carrier.suffix()), carrier)
    }
}
