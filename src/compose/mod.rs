//! Joins the effects of a program's instructions into an LLVM module, one function for each of the
//! source's. It does not know where the effects came from.

mod boundary;
mod convention;
mod data;
mod frame;
mod function;
mod functions;
mod ir;
mod liveness;
#[cfg(test)]
mod lowering_tests;
mod module;
mod refusals;
mod stack_arguments;
mod step;
mod trace;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, anyhow};
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{Target, TargetMachine, TargetMachineOptions};
use rayon::prelude::*;

pub use module::{FORMAT, METADATA};

use crate::effect::Effect;
use crate::headers::{Callbacks, Concurrency, Entity, Externals, Type};
use crate::isa::SlotSet;
use crate::read::{Address, Instruction, Place, Pointer, Program, Symbol, initialize_llvm};
use functions::{Function, Functions};
use liveness::{Live, Signature};
use step::Step;
use trace::{Body, Callee};

/// Makes SSA values of the registers and clears away scaffolding. None of these consults the target.
const TIDYING: &str = "function(mem2reg,instsimplify,simplifycfg,early-cse,instsimplify,adce,simplifycfg)";

/// A program with its control flow, frames and signatures worked out.
pub struct Analysis<'a> {
    program: &'a Program,
    externals: &'a Externals,
    /// By instruction: what it does, or why it is refused.
    steps: Vec<Result<Step, String>>,
    functions: Functions,
    main: Option<usize>,
    address_taken: BTreeSet<Callee>,
    concurrency: Concurrency,
    /// Whether a function pointer can lead to native code.
    meets_native_pointers: bool,
    /// Whether the program calls the printf or scanf families.
    uses_formats: bool,
    /// What a call through a pointer passes.
    pointer_signature: Signature,
    /// By function.
    bodies: Vec<Body>,
    signatures: Vec<Signature>,
    live: Vec<Live>,
}

impl<'a> Analysis<'a> {
    /// `effect_of` gives the effect of the instruction with that index, or why there is none.
    pub fn new<'e>(
        program: &'a Program,
        externals: &'a Externals,
        effect_of: impl Fn(usize) -> Result<&'e Effect, String> + Sync,
    ) -> Self {
        const NO_EFFECT: &Effect = &Effect { statements: Vec::new() };
        let bind = |(index, instruction): (usize, &Instruction)| {
            let decoded = instruction.decoded.as_ref().map_err(String::clone)?;
            Step::bind(instruction, decoded, if decoded.role.has_effect() { effect_of(index)? } else { NO_EFFECT })
        };
        let steps: Vec<_> = program.instructions.par_iter().enumerate().map(bind).collect();
        let functions = Functions::find(program, &steps);
        let main = program.symbols.iter().find(|symbol| symbol.is_global && symbol.name == "main");
        let mut analysis = Analysis {
            program,
            externals,
            steps,
            main: main.and_then(|main| functions.at(main.place)),
            functions,
            address_taken: BTreeSet::new(),
            concurrency: Concurrency::None,
            meets_native_pointers: false,
            uses_formats: false,
            pointer_signature: Signature::default(),
            bodies: Vec::new(),
            signatures: Vec::new(),
            live: Vec::new(),
        };
        analysis.trace_all(&BTreeSet::new());
        analysis.address_taken =
            analysis.named_addresses().filter_map(|address| analysis.function_at(address.referent())).collect();
        let given_structs = analysis.given_structs();
        if !given_structs.is_empty() {
            analysis.trace_all(&given_structs);
        }
        analysis.survey_boundary();
        analysis.find_signatures();
        analysis
    }

    /// Takes the user's word that no thread or signal handler shares memory with the program.
    pub fn assume_single_threaded(&mut self) {
        self.concurrency = Concurrency::None;
    }

    pub fn function_name(&self, function: usize) -> &str {
        &self.functions.all[function].name
    }

    pub fn n_functions(&self) -> usize {
        self.functions.all.len()
    }

    /// The reachable instructions that need a better effect, each with the flags it must give.
    pub fn shortcomings(&self) -> impl Iterator<Item = (usize, SlotSet)> {
        let missing =
            self.bodies.iter().flat_map(|body| body.nodes.keys()).filter(|&&index| self.steps[index].is_err());
        missing
            .map(|&index| (index, SlotSet::EMPTY))
            .chain((0..self.bodies.len()).flat_map(|function| self.unknown_flags_read(function)))
    }

    /// The module's text, verified by LLVM. `refused` must give a cause for each function that has one.
    pub fn write(&self, refused: &BTreeMap<usize, String>) -> Result<String> {
        let context = Context::create();
        let name = self
            .program
            .sources
            .first()
            .and_then(|source| source.path.file_name())
            .unwrap_or_default()
            .to_string_lossy();
        let text = module::Writer::new(self).write(refused);
        let module = parse_and_verify(&context, text.as_bytes(), &name)
            .context("forklift wrote IR that LLVM rejects, which is a bug")?;
        initialize_llvm();
        let host = TargetMachine::get_default_triple();
        let target = Target::from_triple(&host).map_err(|error| anyhow!("{error}"))?;
        let machine = target
            .create_target_machine_from_options(&host, TargetMachineOptions::new())
            .context("LLVM has no host target")?;
        module
            .run_passes(TIDYING, &machine, PassBuilderOptions::create())
            .and_then(|()| module.verify())
            .map_err(|error| anyhow!("{error}"))?;
        Ok(module.print_to_string().to_string())
    }

    fn survey_boundary(&mut self) {
        let is_callback = |ty: &Type| matches!(ty, Type::Callback(_));
        let hands_out_pointers = |entity: &&Entity| {
            let prototype = entity.function.iter().map(|function| &function.prototype);
            let mut given = prototype.flat_map(|prototype| {
                let callbacks = prototype
                    .parameters
                    .iter()
                    .filter_map(|ty| if let Type::Callback(inner) = ty { Some(inner) } else { None });
                callbacks.flat_map(|callback| &callback.parameters).chain(&prototype.result)
            });
            entity.callbacks_in_memory != Callbacks::None || given.any(is_callback)
        };
        let symbols = self.crossing_symbols();
        let entities = || symbols.iter().filter_map(|symbol| self.externals.find(symbol).ok());
        let concurrency = symbols.iter().map(|symbol| self.externals.concurrency(symbol)).max();
        (self.concurrency, self.meets_native_pointers, self.uses_formats) = (
            if self.main.is_none() { Concurrency::Threads } else { concurrency.unwrap_or(Concurrency::None) },
            self.externals.has_own_headers() || entities().any(|entity| hands_out_pointers(&entity)),
            entities().any(|entity| entity.function.as_ref().is_some_and(|function| function.format.is_some())),
        );
    }

    /// The names that the program uses and does not define, and those that it exports.
    fn crossing_symbols(&self) -> BTreeSet<&str> {
        let callees = self.bodies.iter().flat_map(|body| body.nodes.values()).flat_map(|node| node.callees());
        let called = callees.filter_map(|callee| if let Callee::Library(name) = callee { Some(&**name) } else { None });
        let named = self.named_addresses().filter_map(|address| match address.referent() {
            Address::External { name, .. } => Some(&**name),
            _ => None,
        });
        called.chain(named).chain(self.exported().map(|symbol| symbol.name.as_str())).collect()
    }

    /// The definitions that native code may use by name.
    fn exported(&self) -> impl Iterator<Item = &Symbol> {
        let symbols = self.program.symbols.iter();
        let is_wanted = |symbol: &Symbol| self.externals.is_exported(&symbol.name, self.program.is_code(symbol.place));
        symbols.filter(move |symbol| symbol.is_global && symbol.name != "main" && is_wanted(symbol))
    }

    /// With no `main` and no header, nothing else would keep a function in the module.
    fn is_kept_for_analysis(&self, function: &Function) -> bool {
        function.is_global && self.main.is_none() && !self.externals.has_own_headers()
    }

    /// Whether `name` is a weak reference that nothing defines, and so is null.
    fn is_absent(&self, name: &str) -> bool {
        self.program.weak_references.contains(name) && !self.externals.declares(name)
    }

    fn returns_twice(&self, callee: &Callee) -> bool {
        matches!(callee, Callee::Library(name) if self.externals.returns_twice(name))
    }

    /// The instructions of `function` that call `setjmp`.
    fn set_jumps(&self, function: usize) -> impl Iterator<Item = usize> {
        let nodes = self.bodies[function].nodes.iter();
        nodes
            .filter(|(_, node)| node.call.as_ref().is_some_and(|callee| self.returns_twice(callee)))
            .map(|(&index, _)| index)
    }

    /// Each address that reachable code or data uses as a value.
    fn named_addresses(&self) -> impl Iterator<Item = &Address> {
        let reached = self.bodies.iter().flat_map(|body| body.nodes.keys()).flat_map(|&index| &self.steps[index]);
        reached.flat_map(Step::named_addresses).chain(self.addresses_in_data().map(|(_, address)| address))
    }

    fn addresses_in_data(&self) -> impl Iterator<Item = (Place, &Address)> {
        // In a difference, a place in code is a label even where a function starts.
        let is_label = |pointer: &Pointer| pointer.minus.is_some() && matches!(pointer.plus, Address::Defined(_));
        self.program.sections.iter().enumerate().flat_map(move |(section, found)| {
            let pointers = found.pointers.iter().filter(move |pointer| !is_label(pointer));
            pointers.map(move |pointer| (Place { section, offset: pointer.offset }, &pointer.plus))
        })
    }

    fn function_at(&self, address: &Address) -> Option<Callee> {
        match address {
            Address::Defined(place) => self.functions.at(*place).map(Callee::Lifted),
            Address::External { name, offset: 0 } => {
                self.externals.function(name).ok().map(|_| Callee::Library(name.clone()))
            }
            _ => None,
        }
    }
}

/// Reads IR, as text or bitcode. `name` is for messages.
pub fn parse_and_verify<'c>(context: &'c Context, ir: &[u8], name: &str) -> Result<Module<'c>> {
    let buffer = MemoryBuffer::create_from_memory_range_copy(ir, name);
    let module = context
        .create_module_from_ir(buffer)
        .map_err(|error| anyhow!("{}", error.to_string_lossy().replacen(" error:", "", 1).trim_end()))?;
    module.verify().map_err(|error| anyhow!("{name}: {}", error.to_string_lossy().trim_end()))?;
    Ok(module)
}
