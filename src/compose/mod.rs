//! Joins the effects of a program's instructions into an LLVM module, one function for each of the
//! source's. It does not know where the effects came from.

mod boundary;
mod frame;
mod function;
mod functions;
mod ir;
mod liveness;
#[cfg(test)]
mod lowering_tests;
mod module;
mod step;
mod trace;

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, anyhow};
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{Target, TargetMachine, TargetMachineOptions};
use rayon::prelude::*;

pub use boundary::VA_LIST_BUILDER;
pub use module::{FORMAT, METADATA};

use crate::effect::Effect;
use crate::headers::{Entity, Libc};
use crate::isa::SlotSet;
use crate::read::{Address, Instruction, Place, Pointer, Program, initialize_llvm};
use crate::refusal::Refusal;
use functions::Functions;
use liveness::{Live, Signature};
use step::Step;
use trace::{Body, Callee};

/// Makes SSA values of the registers and clears away scaffolding. None of these consults the target.
const TIDYING: &str = "function(mem2reg,instsimplify,simplifycfg,early-cse,instsimplify,adce,simplifycfg)";

/// A program with its control flow, frames and signatures worked out.
pub struct Analysis<'a> {
    program: &'a Program,
    libc: &'a Libc,
    /// By instruction: what it does, or why it is refused.
    steps: Vec<Result<Step, String>>,
    functions: Functions,
    main: Option<usize>,
    address_taken: BTreeSet<Callee>,
    /// By function.
    bodies: Vec<Body>,
    signatures: Vec<Signature>,
    live: Vec<Live>,
}

impl<'a> Analysis<'a> {
    /// `effect_of` gives the effect of the instruction with that index, or why there is none.
    pub fn new<'e>(
        program: &'a Program,
        libc: &'a Libc,
        effect_of: impl Fn(usize) -> Result<&'e Effect, String> + Sync,
    ) -> Self {
        let bind = |(index, instruction): (usize, &Instruction)| {
            let decoded = instruction.decoded.as_ref().map_err(String::clone)?;
            Step::bind(
                instruction,
                decoded,
                if decoded.role.has_effect() {
                    effect_of(index)?
                } else {
                    const { &Effect { statements: Vec::new() } }
                },
            )
        };
        let steps: Vec<_> = program.instructions.par_iter().enumerate().map(bind).collect();
        let functions = Functions::find(program, &steps);
        let main = program
            .symbols
            .iter()
            .find(|symbol| symbol.is_global && symbol.name == "main")
            .and_then(|main| functions.at(main.place));
        let (bodies, signatures, live) = Default::default();
        let mut analysis = Analysis {
            program,
            libc,
            steps,
            functions,
            main,
            address_taken: BTreeSet::new(),
            bodies,
            signatures,
            live,
        };
        analysis.trace_all();
        analysis.address_taken =
            analysis.named_addresses().filter_map(|(_, address)| analysis.function_at(address.referent())).collect();

        let lifted = analysis
            .address_taken
            .iter()
            .filter_map(|callee| if let Callee::Lifted(index) = callee { Some(*index) } else { None });
        let exported = (0..analysis.functions.all.len())
            .filter(|&index| main.is_none() && analysis.functions.all[index].is_global);
        analysis.find_signatures(&lifted.chain(main).chain(exported).collect());
        analysis
    }

    pub fn n_functions(&self) -> usize {
        self.functions.all.len()
    }

    /// The reachable instructions that need a better effect, each with the flags it must give.
    pub fn shortcomings(&self) -> impl Iterator<Item = (usize, SlotSet)> {
        let missing =
            self.bodies.iter().flat_map(|body| body.nodes.keys()).filter(|&&index| self.steps[index].is_err());
        missing.map(|&index| (index, SlotSet::EMPTY)).chain(self.unknown_flags_read())
    }

    /// Every reason not to write the module.
    pub fn refusals(&self) -> Vec<Refusal> {
        let program = self.program;
        let mut refusals = program.refusals.clone();
        for body in &self.bodies {
            // Past an instruction with no effect, what is known of the stack is guesswork.
            let is_whole = body.nodes.keys().all(|&index| self.steps[index].is_ok());
            for (&index, node) in &body.nodes {
                let fault = node.fault.as_ref().or(node.imbalance.as_ref().filter(|_| is_whole));
                refusals.extend(fault.map(|cause| program.refusal(program.instructions[index].place, cause)));
            }
        }
        for (index, flags) in self.unknown_flags_read() {
            let names: Vec<&str> = flags.iter().map(|flag| program.isa.register(flag).name.as_str()).collect();
            let cause = format!(
                "the program reads {} after this, and no effect that gives it passed the check",
                names.join(" and ")
            );
            refusals.push(program.refusal(program.instructions[index].place, cause));
        }
        for (place, address) in self.named_addresses() {
            if let Address::External { name, offset } = address.referent() {
                let cause = match self.libc.find(name) {
                    Ok(Entity::Function(_)) if *offset != 0 => Some(format!("it points into the middle of `{name}`")),
                    found => found.err(),
                };
                refusals.extend(cause.map(|cause| program.refusal(place, cause)));
            }
        }
        for symbol in program.symbols.iter().filter(|symbol| symbol.is_global && self.libc.is_interposed(&symbol.name))
        {
            refusals.push(
                program.refusal(symbol.place, format!("replacing the C library's `{}` is not supported", symbol.name)),
            );
        }
        refusals
    }

    /// The module's text, verified by LLVM. There must be no [`Analysis::refusals`].
    pub fn write(&self) -> Result<String> {
        let context = Context::create();
        let name = self
            .program
            .sources
            .first()
            .and_then(|source| source.path.file_name())
            .unwrap_or_default()
            .to_string_lossy();
        let text = module::Writer::new(self).write();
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

    /// Each address that reachable code or data uses as a value, and where.
    fn named_addresses(&self) -> impl Iterator<Item = (Place, &Address)> {
        let reached = self
            .bodies
            .iter()
            .flat_map(|body| body.nodes.keys())
            .filter_map(|&index| Some((index, self.steps[index].as_ref().ok()?)));
        let in_code = reached.flat_map(move |(index, step)| {
            step.named_addresses().into_iter().map(move |address| (self.program.instructions[index].place, address))
        });
        let pointers = self
            .program
            .sections
            .iter()
            .enumerate()
            .flat_map(|(section, found)| found.pointers.iter().map(move |pointer| (section, pointer)));
        // In a difference, a place in code is a label even where a function starts.
        let is_label = |pointer: &Pointer| pointer.minus.is_some() && matches!(pointer.plus, Address::Defined(_));
        let in_data = pointers.filter(move |(_, pointer)| !is_label(pointer));
        in_code.chain(in_data.map(|(section, pointer)| (Place { section, offset: pointer.offset }, &pointer.plus)))
    }

    fn function_at(&self, address: &Address) -> Option<Callee> {
        match address {
            Address::Defined(place) => self.functions.at(*place).map(Callee::Lifted),
            Address::External { name, offset: 0 } => {
                self.libc.function(name).ok().map(|_| Callee::Library(name.clone()))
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
