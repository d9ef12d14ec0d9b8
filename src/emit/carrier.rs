//! The type in which a register passes between blocks and functions: no more than is needed of it.

use std::fmt;

use super::builder::{Builder, Operand, llvm, register_type};
use crate::effect::{Ty, Upper};
use crate::ir::Need;
use crate::isa::{Class, Isa, Slot};

#[derive(Clone, Copy, PartialEq)]
pub struct Carrier {
    /// `None` for a pointer.
    number: Option<Ty>,
    register: Ty,
    upper: Upper,
}

impl Carrier {
    pub fn of(isa: &Isa, slot: Slot, need: Need) -> Carrier {
        let register = isa.register(slot);
        let number = match (register.class, need.bits.min(register.bits)) {
            _ if need.is_word => Some(Ty::int(32)),
            (Class::Integer, 64) if need.is_pointer => None,
            (Class::Float, bits @ ..=64) => Some(Ty::float(bits.max(32))),
            (_, bits) => Some(register_type(bits)),
        };
        Carrier {
            number,
            register: register_type(register.bits),
            upper: if need.is_word { Upper::Sign } else { Upper::Zero },
        }
    }

    /// Returns the value with its type.
    pub fn narrow(self, builder: &mut Builder, whole: &Operand) -> String {
        match self.number {
            Some(ty) => builder.low(whole, ty).to_string(),
            None => format!("ptr {}", builder.pointer(whole)),
        }
    }

    /// The whole register, with zeros in the bits that are not needed.
    pub fn widen(self, builder: &mut Builder, name: &str) -> Operand {
        match self.number {
            Some(ty) => builder.widen(&Operand::new(ty, name), self.upper, &Operand::constant(self.register, 0)),
            None => builder.integer(name),
        }
    }

    /// A word for the type that can be part of a name.
    pub fn suffix(self) -> String {
        if self.number.is_some_and(Ty::is_vector) { "vector".into() } else { self.to_string() }
    }
}

impl fmt::Display for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.number.map_or("ptr".into(), llvm))
    }
}
