//! Where lifted code meets C: registers become typed arguments for calls out, and arguments become
//! registers when native code calls in.
//!
//! Only the target's C compiler knows how it passes an aggregate. So the module handles aggregates
//! by address, and carries a few lines of C glue that `recompile` compiles for the target.

mod callbacks;
mod crossing;
mod export;
mod glue;
mod guards;
mod import;
mod kernel;
mod placement;
mod watch;

pub use import::Extra;

use crate::compose::Analysis;
use crate::compose::analysis::demand::{Demand, Need};
use crate::compose::analysis::signatures::Signature;
use crate::compose::analysis::variadic::Formatted;
use crate::compose::write::ir::llvm;
use crate::effect::Ty;
use crate::headers::{DeclaredFunction, Prototype, Type};
use crate::isa::Slot;
use crossing::Crossing;
use glue::Glue;
use placement::{Home, Passing, Placement};

impl Analysis<'_> {
    /// What a call to the external `name` takes and gives, in the source's registers.
    pub fn library_signature(&self, name: &str) -> Signature {
        let signature = |found: &DeclaredFunction| imported(self.signature_of(&found.prototype));
        self.externals.function(name).map_or_else(|_| Signature::default(), signature)
    }

    pub fn formatted_signature(&self, call: &Formatted) -> Signature {
        imported(Placement::of_call(&self.program.isa.abi, &call.prototype, call.n_named).signature(&call.prototype))
    }

    pub fn signature_of(&self, prototype: &Prototype) -> Signature {
        Placement::of(&self.program.isa.abi, prototype).signature(prototype)
    }

    /// `None` if that parameter is not a scalar in a register.
    pub fn register_of(&self, prototype: &Prototype, parameter: usize) -> Option<Slot> {
        match Placement::of(&self.program.isa.abi, prototype).parameters.get(parameter)? {
            Passing::Scalar(Home::Register(slot)) => Some(*slot),
            _ => None,
        }
    }
}

/// Lifted code may count on how a result is extended to fill its register.
fn imported(signature: Signature) -> Signature {
    Signature { outputs: signature.outputs | Demand::of(signature.outputs.slots(), Need::WHOLE), ..signature }
}

fn number_type(ty: &Type) -> Option<Ty> {
    match *ty {
        Type::Integer { bits, .. } => Some(Ty::int(bits)),
        Type::Char { .. } => Some(Ty::int(8)),
        Type::Float { bits } => Some(Ty::float(bits)),
        _ => None,
    }
}

/// One target wants even an unsigned 32-bit value sign-extended, and the others do not mind.
fn is_sign_extended(ty: &Type) -> bool {
    matches!(ty, Type::Integer { bits: 32, .. } | Type::Integer { signed: true, .. } | Type::Char { signed: true })
}

pub fn ir_type(ty: &Type) -> String {
    match ty {
        Type::Pair(halves) => format!("{{ {}, {} }}", ir_type(&halves[0]), ir_type(&halves[1])),
        _ => number_type(ty).map_or("ptr".into(), llvm),
    }
}

/// For the side that makes a value. The side that receives one counts on nothing, as some ABIs demand.
fn extension(ty: &Type) -> &'static str {
    match ty {
        Type::Integer { bits: 64, .. } => "",
        Type::Integer { .. } | Type::Char { .. } if is_sign_extended(ty) => "signext ",
        Type::Integer { .. } | Type::Char { .. } => "zeroext ",
        _ => "",
    }
}

/// The result that comes back as a value. An aggregate is written through a first parameter.
fn scalar_result(prototype: &Prototype) -> Option<&Type> {
    prototype.result.as_ref().filter(|ty| !matches!(ty, Type::Aggregate(_)))
}
