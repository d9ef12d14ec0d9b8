//! A guess of the function model.

use inkwell::context::Context;

use super::body;
use crate::ir::FunctionId;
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
    /// Whether LLVM accepts it.
    pub fn verifies(&self) -> bool {
        let text = body::define(&self.function, "@candidate", "", |_| "@other".into(), |_| "@other".into());
        let module = format!("{text}\n@other = external global i8\n{}", body::hole_declaration());
        parse_and_verify(&Context::create(), module.as_bytes(), "candidate").is_ok()
    }
}
