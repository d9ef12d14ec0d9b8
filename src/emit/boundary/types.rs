//! C types as LLVM's.

use crate::emit::builder::llvm;
use crate::headers::{Prototype, Type};
use crate::ir::placement::number_type;

/// One target wants even an unsigned 32-bit value sign-extended, and the others do not mind.
pub fn is_sign_extended(ty: &Type) -> bool {
    matches!(ty, Type::Integer { bits: 32, .. } | Type::Integer { signed: true, .. } | Type::Char { signed: true })
}

pub fn ir_type(ty: &Type) -> String {
    match ty {
        Type::Pair(halves) => format!("{{ {}, {} }}", ir_type(&halves[0]), ir_type(&halves[1])),
        _ => number_type(ty).map_or("ptr".into(), llvm),
    }
}

/// For the side that makes a value. The side that receives one counts on nothing, as some ABIs demand.
pub fn extension(ty: &Type) -> &'static str {
    match ty {
        Type::Integer { bits: 64, .. } => "",
        Type::Integer { .. } | Type::Char { .. } if is_sign_extended(ty) => "signext ",
        Type::Integer { .. } | Type::Char { .. } => "zeroext ",
        _ => "",
    }
}

/// The result that comes back as a value. An aggregate is written through a first parameter.
pub fn scalar_result(prototype: &Prototype) -> Option<&Type> {
    prototype.result.as_ref().filter(|ty| !matches!(ty, Type::Aggregate(_)))
}

/// Words for `prototype` that can be part of a name.
pub fn outline(prototype: &Prototype) -> String {
    let name = |ty: &Type| match ty {
        Type::Callback(inner) => outline(inner),
        _ => format!("{}{}", extension(ty), ir_type(ty)),
    };
    let parameters: Vec<String> = prototype.parameters.iter().map(name).collect();
    format!("{}({})", prototype.result.as_ref().map_or("void".into(), name), parameters.join(", "))
}
