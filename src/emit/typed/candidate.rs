//! A guess of the function model.

use inkwell::context::Context;

use super::body;
use crate::emit::boundary::ir_type;
use crate::headers::Prototype;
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
    /// Whether it has the type that its function is exported with.
    pub fn fits_export(&self, module: &Module) -> bool {
        let types = |prototype: &Prototype| {
            (Vec::from_iter(prototype.parameters.iter().map(ir_type)), prototype.result.as_ref().map(ir_type))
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
