//! Joins the effects of a program's instructions into an LLVM module, one function for each of the
//! source's. It does not know where the effects came from.

mod analysis;
mod boundary;
mod metadata;
mod typed;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;

pub use metadata::Metadata;
pub use typed::{Candidate, Probes};
pub use write::listing::listing;

use crate::effect::Effect;
use crate::headers::{Concurrency, Externals};
use crate::isa::SlotSet;
use crate::read::{Address, Instruction, Place, Pointer, Program, SharedPlaces};
use analysis::demand::Demand;
use analysis::entries::Functions;
use analysis::freestanding::START;
use analysis::layout::{Frame, STACK_ALIGNMENT};
use analysis::liveness::Live;
use analysis::signatures::Signature;
use analysis::step::Step;
use analysis::survey::Watch;
use analysis::trace::{Body, Callee, Node};
use write::{module, tidy};

pub const UNCHECKED_HEADING: &str = "; UNCHECKED: no instruction was run to test this, so it may be wrong.\n";

/// How a module is to be written.
#[derive(Clone, Copy)]
pub struct Style {
    pub is_checked: bool,
    pub has_debug_info: bool,
}

/// A program with its control flow, frames and signatures worked out.
pub struct Analysis<'a> {
    program: &'a Program,
    externals: &'a Externals,
    /// By instruction: what it does, or why it is refused.
    steps: Vec<Result<Step, String>>,
    functions: Functions,
    /// Where the program begins.
    main: Option<usize>,
    /// The same, if it begins without the C library.
    start: Option<usize>,
    /// The indirect jumps whose tables were read to find their labels.
    read_tables: BTreeSet<usize>,
    /// The sections of code that a pointer may lead into by mistake.
    loose_labels: BTreeSet<usize>,
    address_taken: BTreeSet<Callee>,
    /// The preserved registers that a hand-written one of those changes.
    changed_by_pointers: SlotSet,
    /// Whether frames must keep the chain of frame pointers and return addresses.
    walks_frames: bool,
    /// Whether they must hold all that is stored in them.
    scans_stack: bool,
    stack_alignment: i64,
    concurrency: Concurrency,
    /// Whether a function pointer can lead to native code.
    meets_native_pointers: bool,
    /// Which of them may have crossed as data.
    watch: Option<Watch>,
    /// By function: what it would touch of a signal's context.
    context_spans: BTreeMap<usize, Vec<Range<i64>>>,
    /// What native code may take back from a function pointer.
    callback_results: Demand,
    /// What a call through a pointer passes.
    pointer_signature: Signature,
    /// By function.
    bodies: Vec<Body>,
    clobbers: Vec<SlotSet>,
    signatures: Vec<Signature>,
    /// What lifted code uses of its results.
    wanted_by_callers: Vec<Demand>,
    live: Vec<Live>,
    frames: Vec<Frame>,
}

impl<'a> Analysis<'a> {
    /// `effect_of` gives the effect of the instruction with that index, or why there is none.
    pub fn new<'e>(
        program: &'a Program,
        externals: &'a Externals,
        effect_of: impl Fn(usize) -> Result<&'e Effect, String> + Sync,
    ) -> Self {
        const NO_EFFECT: &Effect = &Effect { statements: Vec::new() };
        let shared = SharedPlaces::of(program);
        let bind = |(index, instruction): (usize, &Instruction)| {
            let decoded = instruction.decoded.as_ref().map_err(String::clone)?;
            let mut step = Step::bind(
                instruction,
                decoded,
                if decoded.role.has_effect() { effect_of(index)? } else { NO_EFFECT },
            )?;
            if step.destination().is_none() {
                step.addresses.iter_mut().for_each(|address| *address = shared.meant_by_instruction(index, address));
            }
            Ok(step)
        };
        let steps: Vec<_> = program.instructions.par_iter().enumerate().map(bind).collect();
        let mut analysis = Analysis {
            program,
            externals,
            steps,
            functions: Functions::default(),
            main: None,
            start: None,
            read_tables: BTreeSet::new(),
            loose_labels: BTreeSet::new(),
            address_taken: BTreeSet::new(),
            changed_by_pointers: SlotSet::EMPTY,
            walks_frames: false,
            scans_stack: false,
            stack_alignment: STACK_ALIGNMENT,
            concurrency: Concurrency::None,
            meets_native_pointers: false,
            watch: None,
            context_spans: BTreeMap::new(),
            callback_results: Demand::default(),
            pointer_signature: Signature::default(),
            bodies: Vec::new(),
            clobbers: Vec::new(),
            signatures: Vec::new(),
            wanted_by_callers: Vec::new(),
            live: Vec::new(),
            frames: Vec::new(),
        };
        analysis.find_functions();
        analysis.loose_labels = analysis.sections_with_loose_labels();
        analysis.address_taken =
            analysis.named_addresses().filter_map(|address| analysis.function_at(address.referent())).collect();
        let given_structs = analysis.given_structs();
        analysis.changed_by_pointers = analysis.preserved_changed_by_pointers();
        if !given_structs.is_empty() || !analysis.changed_by_pointers.is_empty() {
            analysis.trace_all(&given_structs);
        }
        analysis.pass_on_start_stack();
        analysis.lend_arguments();
        analysis.lend_whole_stacks();
        analysis.walks_frames = analysis.bodies.iter().any(|body| body.extent.walks_frames);
        analysis.scans_stack = analysis.may_scan_stack();
        analysis.stack_alignment = analysis.largest_stack_alignment();
        analysis.survey_boundary();
        analysis.find_signatures();
        analysis.context_spans = analysis.find_context_spans();
        analysis.loose_labels.extend(analysis.sections_returned_to_by_hand());
        analysis.frames = (0..analysis.n_functions()).map(|function| analysis.lay_out(function)).collect();
        analysis
    }

    /// Tracing shows more labels and entries, which call for tracing again.
    fn find_functions(&mut self) {
        let mut untyped = BTreeSet::new();
        loop {
            self.functions = Functions::find(self.program, &self.steps, &untyped);
            let globals = || self.program.symbols.iter().filter(|symbol| symbol.is_global);
            let global = |name| self.functions.at(globals().find(|symbol| symbol.name == name)?.place);
            (self.start, self.main) = (global(START), global(START).or(global("main")));
            self.trace_all(&BTreeSet::new());
            while self.find_more_labels() {
                self.trace_all(&BTreeSet::new());
            }
            match self.untyped_entries() {
                found if found.is_empty() => return,
                found => untyped.extend(found),
            }
        }
    }

    /// Takes the user's word that no thread or signal handler shares memory with the program.
    pub fn assume_single_threaded(&mut self) {
        self.concurrency = Concurrency::None;
    }

    pub fn function_name(&self, function: usize) -> &str {
        &self.functions.all[function].name
    }

    pub fn program(&self) -> &Program {
        self.program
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
    pub fn write(&self, refused: &BTreeMap<usize, String>, typed: &[Candidate], style: Style) -> Result<String> {
        let name = self.program.sources.first().and_then(|source| source.path.file_name()).unwrap_or_default();
        let mut text = module::Writer::new(self, style.has_debug_info, typed).write(refused);
        if !style.is_checked {
            text += &format!("!{}.unchecked = !{{}}\n", metadata::NAME);
        }
        let warning = if style.is_checked { "" } else { UNCHECKED_HEADING };
        Ok(warning.to_owned() + &tidy::tidy(&text, &name.to_string_lossy())?)
    }

    fn source_of(&self, function: usize) -> usize {
        self.program.sections[self.functions.all[function].entry.section].source
    }

    fn is_compiled(&self, function: usize) -> bool {
        self.is_compiled_at(self.entry_of(function))
    }

    /// Whether a compiler wrote the instruction `index`.
    fn is_compiled_at(&self, index: usize) -> bool {
        let (source, line) = self.program.origin(self.program.instructions[index].place);
        source.is_compiled_at(line)
    }

    /// The instructions of `body` that have an effect.
    fn steps_of<'s>(&'s self, body: &'s Body) -> impl Iterator<Item = (&'s Node, &'s Step)> {
        body.nodes.iter().filter_map(|(&index, node)| Some((node, self.steps[index].as_ref().ok()?)))
    }

    fn is_from_object(&self, function: usize) -> bool {
        self.program.sources[self.source_of(function)].is_object
    }

    /// The first instruction of `function`.
    fn entry_of(&self, function: usize) -> usize {
        self.program.instruction_at(self.functions.all[function].entry).expect("an entry is an instruction")
    }

    /// Each address that reachable code or data uses as a value.
    fn named_addresses(&self) -> impl Iterator<Item = &Address> {
        let reached = self.bodies.iter().flat_map(|body| body.nodes.keys()).flat_map(|&index| &self.steps[index]);
        reached.flat_map(Step::named_addresses).chain(self.addresses_in_data().map(|(_, address)| address))
    }

    fn addresses_in_data(&self) -> impl Iterator<Item = (Place, &Address)> {
        self.program.sections.iter().enumerate().flat_map(move |(section, found)| {
            let pointers = found.pointers.iter().filter(|pointer| !self.is_distance_to_label(pointer));
            pointers.map(move |pointer| (Place { section, offset: pointer.offset }, &pointer.plus))
        })
    }

    /// Whether `pointer` holds a difference that must keep its value in the source, as a jump table's do.
    fn is_distance_to_label(&self, pointer: &Pointer) -> bool {
        let is_from_code = |minus: &Address| minus.place().is_some_and(|place| self.program.is_code(place));
        let is_to_label = |minus: &Address| is_from_code(minus) || self.function_at(&pointer.plus).is_none();
        pointer.plus.place().is_some() && pointer.minus.as_ref().is_some_and(is_to_label)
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
