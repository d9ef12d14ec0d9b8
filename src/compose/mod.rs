//! Joins the effects of a program's instructions into an LLVM module, one function for each of the
//! source's. It does not know where the effects came from.

mod boundary;
mod convention;
mod data;
mod frame;
mod function;
mod functions;
mod ir;
mod listing;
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

pub use listing::listing;
pub use module::{FORMAT, METADATA};

use crate::effect::Effect;
use crate::headers::{Concurrency, Externals};
use crate::isa::SlotSet;
use crate::read::{Address, Instruction, Place, Pointer, Program, initialize_llvm};
use functions::Functions;
use liveness::{Live, Signature};
use step::Step;
use trace::{Body, Callee};

pub const UNCHECKED_HEADING: &str = "; UNCHECKED: no instruction was run to test this, so it may be wrong.\n";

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
    pub fn write(&self, refused: &BTreeMap<usize, String>, is_checked: bool) -> Result<String> {
        let context = Context::create();
        let name = self
            .program
            .sources
            .first()
            .and_then(|source| source.path.file_name())
            .unwrap_or_default()
            .to_string_lossy();
        let mut text = module::Writer::new(self).write(refused);
        if !is_checked {
            text += &format!("!{METADATA}.unchecked = !{{}}\n");
        }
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
        let warning = if is_checked { "" } else { UNCHECKED_HEADING };
        Ok(warning.to_owned() + &module.print_to_string().to_string())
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
