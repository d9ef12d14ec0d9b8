//! Writes the module: its names, its declarations and its metadata.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use rayon::prelude::*;

use super::convention::{Call, Registers, StackArguments};
use super::debug::DebugInfo;
use super::ir::{Builder, quoted};
use super::names::Names;
use crate::compose::Analysis;
use crate::compose::Metadata;
use crate::compose::analysis::signatures::Signature;
use crate::compose::analysis::trace::Callee;
use crate::compose::typed::Candidate;
use crate::headers::Callbacks;
use crate::isa::Isa;
use crate::llvm::DATA_LAYOUT;
use crate::read::SectionKind;

const LARGE_FRAME_BYTES: i64 = 4096;

pub struct Writer<'a> {
    pub analysis: &'a Analysis<'a>,
    pub names: Names<'a>,
    pub debug: Option<DebugInfo<'a>>,
    /// Whether functions are written to be compared, and not run.
    pub is_probing: bool,
    /// The typed functions that take the place of lifted ones.
    typed: BTreeMap<usize, &'a Candidate<'a>>,
    /// Declarations and helpers, added by name as code turns out to need them.
    extras: Mutex<BTreeMap<String, String>>,
    glue: Mutex<BTreeSet<String>>,
}

impl<'a> Writer<'a> {
    pub fn new(analysis: &'a Analysis<'a>, has_debug_info: bool, typed: &'a [Candidate]) -> Self {
        let typed = typed.iter().map(|candidate| (candidate.index, candidate)).collect();
        let (names, debug) = (Names::of(analysis), has_debug_info.then_some(DebugInfo { analysis }));
        Writer { analysis, names, debug, is_probing: false, typed, extras: Mutex::default(), glue: Mutex::default() }
    }

    pub fn for_probes(analysis: &'a Analysis<'a>) -> Self {
        Writer { is_probing: true, ..Writer::new(analysis, false, &[]) }
    }

    pub fn isa(&self) -> &'static Isa {
        self.analysis.program.isa
    }

    /// `refused` gives the cause for each function that is to be left out.
    pub fn write(&self, refused: &BTreeMap<usize, String>) -> String {
        let (analysis, program) = (self.analysis, self.analysis.program);
        let function = |index| match refused.get(&index) {
            Some(cause) => self.stub(index, cause),
            None if let Some(candidate) = self.typed.get(&index) => self.write_typed(candidate),
            None => super::function::write(self, index),
        };
        let mut parts = vec![format!("target datalayout = \"{DATA_LAYOUT}\"")];
        parts.par_extend((0..analysis.n_functions()).into_par_iter().map(function));
        parts.extend(self.entries().chain(self.exports()).chain(self.data()));
        parts.extend(self.kept_for_analysis().into_iter().chain(self.label_guard()));
        parts.extend(program.needs_low_addresses.then(|| self.low_address_check()));
        parts.extend(self.debug.iter().map(DebugInfo::metadata));
        parts.extend(self.extras());

        let glue: String = self.glue.lock().expect("writing does not panic").iter().map(String::as_str).collect();
        let has_words = |name: &&str| {
            analysis.externals.find(name).is_ok_and(|found| found.callbacks_in_memory == Callbacks::WithWords)
        };
        let isa = self.isa();
        let metadata = Metadata {
            isa: isa.name().into(),
            needs_low_addresses: program.needs_low_addresses,
            glue,
            shares_words: analysis.crossing_symbols().into_iter().find(has_words).unwrap_or_default().into(),
            triple: isa.description.triple.clone(),
            word_extension: isa.abi.word_extension(),
        };
        parts.push(metadata.to_ir());
        parts.join("\n")
    }

    pub fn entries(&self) -> impl Iterator<Item = String> {
        self.analysis.address_taken.iter().filter_map(|callee| self.entry(callee))
    }

    /// The names in the data. Its sections join the extras.
    pub fn data(&self) -> impl Iterator<Item = String> {
        for (index, section) in self.analysis.program.sections.iter().enumerate() {
            if section.kind != SectionKind::Code && section.size > 0 {
                self.section(index);
            }
        }
        self.names.in_data().map(|place| self.alias(place))
    }

    /// All that has been required so far.
    pub fn extras(&self) -> Vec<String> {
        self.extras.lock().expect("writing does not panic").values().cloned().collect()
    }

    /// They do not follow the C ABI, so they are kept from the optimiser, and not offered to the linker.
    fn kept_for_analysis(&self) -> Option<String> {
        let functions = self.analysis.functions.all.iter().enumerate();
        let kept = functions.filter(|(_, function)| self.analysis.is_kept_for_analysis(function));
        let kept: Vec<String> = kept.map(|(index, _)| format!("ptr @{}", quoted(self.names.function(index)))).collect();
        let list = format!("[{} x ptr] [{}]", kept.len(), kept.join(", "));
        (!kept.is_empty()).then(|| format!(r#"@llvm.compiler.used = appending global {list}, section "llvm.metadata""#))
    }

    /// The global `name`, which `define` writes the first time that it is asked for.
    pub fn require(&self, name: &str, define: impl FnOnce(&str) -> String) -> String {
        let (global, extras) = (format!("@{}", quoted(name)), || self.extras.lock().expect("writing does not panic"));
        // The name is entered first, since definitions can refer to one another.
        let is_new = {
            let mut extras = extras();
            !extras.contains_key(name) && extras.insert(name.to_owned(), String::new()).is_none()
        };
        if is_new {
            let definition = define(&global);
            extras().insert(name.to_owned(), definition);
        }
        global
    }

    /// LLVM must not assume what it does: it would take a `malloc` that failed in the source for one that works.
    pub fn declare(&self, name: &str, result: &str, parameters: &str) -> String {
        self.require(name, |global| format!("declare {result} {global}({parameters}) nobuiltin"))
    }

    pub fn add_glue(&self, c: String) {
        self.glue.lock().expect("writing does not panic").insert(c);
    }

    pub fn name_of<'s>(&'s self, callee: &'s Callee) -> &'s str {
        match callee {
            Callee::Lifted(index) => self.names.function(*index),
            Callee::Library(name) => name,
            Callee::Formatted(call) => &call.name,
            Callee::Pointer => unreachable!("a pointer has no name"),
        }
    }

    /// The function to call for a lifted or library callee.
    pub fn function(&self, callee: &Callee) -> String {
        match callee {
            Callee::Library(name) => self.import(name),
            Callee::Formatted(call) => self.import_formatted(call),
            Callee::Lifted(index) if self.typed.contains_key(index) => {
                format!("@{}", quoted(format!("{} adapter", self.name_of(callee))))
            }
            _ => format!("@{}", quoted(self.name_of(callee))),
        }
    }

    /// What a pointer to `callee` points to.
    pub fn entry_name(&self, callee: &Callee) -> String {
        let kind = if matches!(callee, Callee::Library(_)) { "import entry" } else { "entry" };
        match self.analysis.signature(callee).shared {
            true => self.function(callee),
            false => format!("@{}", quoted(format!("{} {kind}", self.name_of(callee)))),
        }
    }

    /// Wraps the text of the lifted function `index`.
    pub fn define(&self, index: usize, builder: Builder) -> String {
        let heading = self.heading(&self.function(&Callee::Lifted(index)), self.analysis.signatures[index]);
        let is_pointed_to = self.analysis.signatures[index].shared;
        let placement = if is_pointed_to { self.entry_placement(&Callee::Lifted(index)) } else { String::new() };
        let debug = self.debug.as_ref().map(|debug| format!(" !dbg {}", debug.subprogram(index))).unwrap_or_default();
        builder.define(&format!("internal {heading}{}{placement}{debug}", self.attributes(index)))
    }

    /// What keeps the function `index` using the stack as its source does.
    pub fn attributes(&self, index: usize) -> String {
        if self.is_probing {
            return " alwaysinline".into();
        }
        let (body, frame) = (&self.analysis.bodies[index], &self.analysis.frames[index]);
        // Inlined, a large frame would take up stack for as long as its caller's does, and any might lie above that.
        let is_large = body.extent.dynamic || frame.high.saturating_sub(frame.low) > LARGE_FRAME_BYTES;
        let is_apart = is_large || body.extent.escapes || self.analysis.scans_stack;
        // LLVM would make recursion into a loop, which neither deepens the stack nor overflows it.
        let has_only_calls = !body.is_leaf() && body.tail_callees().next().is_none();
        let all = [(is_apart, " noinline"), (has_only_calls, r#" "disable-tail-calls"="true""#)];
        all.into_iter().filter_map(|(applies, attribute)| applies.then_some(attribute)).collect()
    }

    /// The attribute that aligns the address of `callee` as it was, since programs keep tags in the low bits.
    pub fn alignment(&self, callee: &Callee) -> String {
        let Analysis { program, functions, .. } = self.analysis;
        let alignment = callee.lifted().map_or(1, |index| program.alignment_at(functions.all[index].entry));
        if alignment > 1 { format!(" align {alignment}") } else { String::new() }
    }

    /// Ends the block.
    pub fn abort(&self, builder: &mut Builder, message: &str) {
        let line = format!("forklift: {message}\n");
        let text = self.require(line.trim_end(), |global| {
            format!("{global} = private unnamed_addr constant [{} x i8] c{}", line.len(), quoted(&line))
        });
        let (write, abort) = (self.declare("write", "i64", "i32 signext, ptr, i64"), self.declare("abort", "void", ""));
        builder.assign(format_args!("call i64 {write}(i32 signext 2, ptr {text}, i64 {}) cold", line.len()));
        builder.line(format_args!("call void {abort}()"));
        builder.line("unreachable");
    }

    fn stub(&self, index: usize, cause: &str) -> String {
        let (mut builder, name) = (Builder::default(), &self.analysis.functions.all[index].name);
        self.abort(&mut builder, &format!("`{name}` was not lifted: {cause}"));
        self.define(index, builder)
    }

    /// Stands for a library function that cannot be ported, so that a weak reference to it is not null.
    pub fn stub_of_weak(&self, name: &str) -> String {
        self.require(&format!("{name} stub"), |global| {
            let mut builder = Builder::default();
            self.abort(&mut builder, &self.analysis.externals.find(name).err().unwrap_or_default());
            builder.define(&format!("internal void {global}(){}", self.entry_section()))
        })
    }

    /// Gives `callee` the type that all functions share when they are called through a pointer.
    fn entry(&self, callee: &Callee) -> Option<String> {
        let own = Some(self.analysis.signature(callee)).filter(|own| !own.shared)?;
        let pointer = self.analysis.signature(&Callee::Pointer);
        let inputs = own.inputs.only(pointer.inputs.slots());
        let outputs = pointer.outputs | self.analysis.callback_results;
        let signature =
            Signature { inputs, outputs: outputs.only(own.outputs.slots()), stack: own.stack, shared: true };
        let mut builder = Builder::default();
        let (function, registers) = (&self.function(callee), &self.parameters(&mut builder, signature));
        self.enter_by_pointer(&mut builder, callee, registers);
        let results = self
            .call(&mut builder, &Call { function, signature: own, registers, stack: &StackArguments::parameters() });
        self.ret(&mut builder, signature, &results);
        let heading = self.heading(&self.entry_name(callee), signature);
        Some(builder.define(&format!("internal {heading}{}", self.entry_placement(callee))))
    }

    /// The tests that start whatever a pointer to `callee` points to.
    pub fn enter_by_pointer(&self, builder: &mut Builder, callee: &Callee, registers: &Registers) {
        self.test_caller(builder, &self.entry_name(callee));
        self.guard_context(builder, callee, registers);
    }

    fn entry_placement(&self, callee: &Callee) -> String {
        self.entry_section() + &self.alignment(callee)
    }
}

/// A constant `ptr` as a constant `i64`.
pub fn integer(pointer: &str) -> String {
    format!("ptrtoint (ptr {pointer} to i64)")
}
