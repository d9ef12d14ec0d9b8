//! A guess of the function model.

use inkwell::context::Context;

use super::body;
use crate::effect::Ty;
use crate::headers::{Prototype, Type};
use crate::ir::placement::number_type;
use crate::ir::{FunctionId, Module};
use crate::llvm::parse_and_verify;
use crate::read::Listing;
use crate::typed::TypedFunction;

/// A typed function that might take the place of the lifted function `index`.
#[derive(Clone)]
pub struct Candidate<'a> {
    pub index: FunctionId,
    pub listing: &'a Listing,
    /// A global whose name starts with `@` is the module's own; the others are the listing's.
    pub function: TypedFunction,
}

impl Candidate<'_> {
    /// Whether it is called just as its function's export is.
    pub fn fits_export(&self, module: &Module) -> bool {
        let passed = |ty: &Type| number_type(ty).unwrap_or(Ty::I64);
        let types = |prototype: &Prototype| {
            [&prototype.parameters[..], prototype.results()].map(|all| Vec::from_iter(all.iter().map(passed)))
        };
        module
            .exports_of(self.index)
            .next()
            .is_some_and(|(_, exported)| types(exported) == types(&self.function.prototype))
    }

    /// Whether LLVM accepts it.
    pub fn verifies(&self) -> bool {
        let text = body::define(
            &self.function,
            |result, parameters| format!("{result} @candidate({parameters})"),
            "",
            |_| "@other".into(),
            |_| "@other".into(),
        );
        let module = format!("{text}\n@other = external global i8\n{}", body::hole_declaration());
        parse_and_verify(&Context::create(), module.as_bytes(), "candidate").is_ok()
    }
}
