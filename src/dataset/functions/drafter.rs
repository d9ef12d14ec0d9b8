//! Lifts compiled functions to their drafts, as if a header declared all that their source does.

use anyhow::Result;
use cranelift_entity::PrimaryMap;
use inkwell::context::Context;

use crate::emit::Style;
use crate::headers::{DeclaredFunction, Entity, Externals};
use crate::ir::{FunctionId, Module};
use crate::isa::Isa;
use crate::lift::functions::{self, Draft, SourceIr};
use crate::lift::{LiftOptions, Lifter, Observer, pipeline};
use crate::program::Program;
use crate::typed::Declaration;

/// For each function, its draft or why it has none.
pub type Drafts = PrimaryMap<FunctionId, Result<Draft, &'static str>>;

pub struct Drafter {
    lifter: Lifter,
    library: Externals,
}

impl Drafter {
    pub fn new(isa: &'static Isa, options: &LiftOptions) -> Result<Drafter> {
        Ok(Drafter { lifter: Lifter::new(isa, options)?, library: Externals::load(isa, &[])? })
    }

    /// `source` is the IR of what `program` was compiled from.
    pub fn lift<T>(&self, program: &Program, source: &SourceIr, work: impl FnOnce(&Module, Drafts) -> T) -> Result<T> {
        let plain = source.declarations.keys().filter(|name| source.passes_structs_as_pointers(name, &program.isa.abi));
        let externals = self
            .library
            .with_own(plain.filter_map(|name| entity(source, name)), |name| source.functions.contains_key(name));
        let (observer, context) = (&mut Observer::default(), Context::create());
        let module = pipeline::analyse(&mut self.lifter.effects(program)?, &externals, true, observer)?;
        let drafts = match module.faults.is_empty() && program.refusals.is_empty() {
            true => functions::drafts(&pipeline::write(&context, &module, Style::default(), observer)?, &module),
            false => module.functions.keys().map(|_| Err(functions::REFUSED)).collect(),
        };
        Ok(work(&module, drafts))
    }
}

/// What a header would say of `symbol`. A variadic function is taken to be as it is first called.
fn entity(source: &SourceIr, symbol: &str) -> Option<Entity> {
    let function = match &source.declarations[symbol] {
        Declaration::Function { prototype, returns, is_defined, .. } => {
            let as_called = || source.functions.keys().find_map(|caller| source.prototype(caller, symbol));
            let prototype = prototype.clone().or_else(|| as_called().filter(|_| !is_defined))?;
            Some(DeclaredFunction { prototype, returns: *returns, format: None })
        }
        Declaration::Variable(_) => None,
    };
    Some(Entity { symbol: symbol.into(), function, callbacks_in_memory: Default::default() })
}
