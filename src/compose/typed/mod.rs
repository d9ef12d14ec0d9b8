//! Typed functions in a module of lifted ones: how each is listed for the model, compared, and put in its place.

mod adapter;
mod body;
mod probe;

use std::collections::BTreeMap;

use inkwell::context::Context;

pub use adapter::FALLBACK;
pub use probe::Probes;

use crate::compose::Analysis;
use crate::compose::analysis::demand::Demand;
use crate::compose::analysis::trace::{Callee, Node};
use crate::headers::{Prototype, Type};
use crate::isa::Slot;
use crate::llvm::parse_and_verify;
use crate::read::{Address, Lister, Listing};
use crate::typed::TypedFunction;

/// How many words of stack arguments a comparison supplies.
const STACK_WORDS: usize = 16;
const STACK_ARGUMENTS: &str = "it may take any number of arguments on the stack";

/// A typed function that might take the place of the lifted function `index`.
#[derive(Clone)]
pub struct Candidate<'a> {
    pub index: usize,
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

impl Analysis<'_> {
    /// The error says why no typed function could take its place.
    pub fn listing(&self, lister: &Lister, function: usize) -> Result<Listing, &'static str> {
        let (body, most) = (&self.bodies[function], self.program.isa.abi.arguments_offset + 8 * STACK_WORDS as i64);
        if body.callees().any(|callee| *callee == Callee::Pointer) {
            return Err("it calls or jumps through a pointer");
        }
        let callees = self.callees(function);
        let has_many =
            |callee: &&Callee| self.prototype_of(callee).is_some_and(|found| found.parameters.len() > STACK_WORDS);
        if body.extent.open || body.extent.highest > most || callees.values().any(has_many) {
            return Err(STACK_ARGUMENTS);
        }
        if self.signatures[function].shared {
            return Err("it is in a cycle of tail calls");
        }
        let listing =
            lister.list(self.functions.all[function].entry, |address| self.prototype_of(callees.get(address)?));
        listing.ok_or("it holds an instruction that cannot be read")
    }

    /// Where one address is called in several ways, the first stands for all.
    fn callees(&self, function: usize) -> BTreeMap<Address, &Callee> {
        let address = |callee: &Callee| match callee {
            Callee::Lifted(index) => Some(Address::Defined(self.functions.all[*index].entry)),
            _ => callee.library().map(|name| Address::External { name: name.into(), offset: 0 }),
        };
        let callees = self.bodies[function].nodes.values().rev().flat_map(Node::callees);
        callees.filter_map(|callee| Some((address(callee)?, callee))).collect()
    }

    /// In scalars alone. A lifted function has only what its use of registers shows.
    fn prototype_of(&self, callee: &Callee) -> Option<Prototype> {
        let declared = match callee {
            Callee::Library(name) => &self.externals.function(name).ok()?.prototype,
            Callee::Formatted(call) => &call.prototype,
            _ => {
                let (abi, signature) = (&self.program.isa.abi, self.signature(callee));
                let parameters = [
                    scalars(signature.inputs, &abi.integer_arguments, false),
                    scalars(signature.inputs, &abi.float_arguments, true),
                ];
                // A second result may be there only because nothing says what the callee returns.
                let is_wanted = |slot| matches!(*callee, Callee::Lifted(index) if self.wanted_by_callers[index].get(slot).is_some());
                let n_integers = 1 + usize::from(abi.integer_results.get(1).copied().is_some_and(is_wanted));
                let result = match &scalars(signature.outputs, &abi.integer_results[..n_integers], false)[..] {
                    [] => scalars(signature.outputs, &abi.float_results[..1], true).pop(),
                    [first, second] => Some(Type::Pair([first.clone(), second.clone()].into())),
                    [only, ..] => Some(only.clone()),
                };
                return Some(Prototype { parameters: parameters.concat(), result });
            }
        };
        let scalar = |ty: &Type| match *ty {
            Type::Callback(_) | Type::Untyped => Some(Type::Pointer),
            Type::Char { signed } => Some(Type::Integer { bits: 8, signed }),
            Type::Integer { .. } | Type::Float { .. } | Type::Pointer | Type::Pair(_) => Some(ty.clone()),
            Type::VaList | Type::Arguments | Type::Aggregate(_) => None,
        };
        let result = declared.result.as_ref().map_or(Some(None), |ty| scalar(ty).map(Some))?;
        Some(Prototype { parameters: declared.parameters.iter().map(scalar).collect::<Option<_>>()?, result })
    }
}

/// A type for each of `slots`, up to the last that is needed.
fn scalars(demand: Demand, slots: &[Slot], are_floats: bool) -> Vec<Type> {
    let count = slots.iter().rposition(|&slot| demand.get(slot).is_some()).map_or(0, |last| last + 1);
    let scalar = |&slot: &Slot| match demand.get(slot).map_or((64, false), |need| (need.bits.min(64), need.is_pointer))
    {
        (bits, _) if are_floats => Type::Float { bits: bits.max(32) },
        (64, true) => Type::Pointer,
        (bits, _) => Type::Integer { bits, signed: true },
    };
    slots[..count].iter().map(scalar).collect()
}
