//! Writes the module: its names, its data, and the calling convention between lifted functions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use rayon::prelude::*;

use super::Analysis;
use super::functions::Function;
use super::ir::{Builder, Operand, llvm, quoted, register_type};
use super::liveness::Signature;
use super::trace::Callee;
use crate::effect::Ty;
use crate::isa::{Slot, SlotSet};
use crate::read::{Address, Place, Section, SectionKind};

/// The version of what lifted modules ask of `recompile`.
pub const FORMAT: u64 = 1;
/// Names the metadata that holds the format, the source ISA, and whether addresses must be low.
pub const METADATA: &str = "forklift";

/// What all the 64-bit little-endian targets have in common.
const DATA_LAYOUT: &str = "e-p:64:64-i64:64-i128:128-n32:64-S128";

pub struct Writer<'a> {
    pub analysis: &'a Analysis<'a>,
    /// The lifted functions' names, unique and not yet quoted.
    names: Vec<String>,
    /// Declarations and helpers, added by name as code turns out to need them.
    extras: Mutex<BTreeMap<String, String>>,
}

/// A pointer to a call's stack arguments, and how many bytes they can span.
pub struct StackArguments {
    pub pointer: String,
    pub size: String,
}

impl StackArguments {
    pub fn parameters() -> Self {
        StackArguments { pointer: "%stack".into(), size: "%stack.size".into() }
    }
}

impl<'a> Writer<'a> {
    pub fn new(analysis: &'a Analysis<'a>) -> Self {
        let mut used = BTreeSet::new();
        let mut name = |function: &Function| {
            // Code generation calls library routines by name, and must not find a lifted one.
            let is_reserved =
                function.name == "main" || function.name.starts_with("__") || analysis.libc.declares(&function.name);
            let is_exported = function.is_global && analysis.main.is_none();
            let stem = if is_reserved || is_exported || function.name.starts_with("llvm.") {
                format!("lifted.{}", function.name)
            } else {
                function.name.clone()
            };
            let mut candidates = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}.{number}")));
            candidates.find(|candidate| used.insert(candidate.clone())).expect("numbers do not run out")
        };
        Writer { analysis, names: analysis.functions.all.iter().map(&mut name).collect(), extras: Mutex::default() }
    }

    pub fn write(&self) -> String {
        let program = self.analysis.program;
        let functions: Vec<String> =
            (0..self.names.len()).into_par_iter().map(|index| super::function::write(self, index)).collect();
        let entries = self.analysis.address_taken.iter().map(|callee| self.entry(callee));
        let data = (0..program.sections.len()).filter(|&index| program.sections[index].kind != SectionKind::Code);
        data.filter(|&index| program.sections[index].size > 0).for_each(|index| _ = self.section(index));
        let mut parts = vec![format!("target datalayout = \"{DATA_LAYOUT}\"")];
        parts.extend(functions.into_iter().chain(entries).chain(self.start_up()));
        parts.extend(self.extras.lock().expect("writing does not panic").values().cloned());
        let (isa, low) = (program.isa.name(), program.needs_low_addresses);
        parts.push(format!("!{METADATA} = !{{!0}}\n!0 = !{{i64 {FORMAT}, !\"{isa}\", i1 {low}}}\n"));
        parts.join("\n")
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

    pub fn declare(&self, name: &str, result: &str, parameters: &str) -> String {
        self.require(name, |global| format!("declare {result} {global}({parameters})"))
    }

    pub fn name_of<'s>(&'s self, callee: &'s Callee) -> &'s str {
        match callee {
            Callee::Lifted(index) => &self.names[*index],
            Callee::Library(name) => name,
            Callee::Pointer => unreachable!("a pointer has no name"),
        }
    }

    /// The function to call for a lifted or library callee.
    pub fn function(&self, callee: &Callee) -> String {
        match callee {
            Callee::Library(name) => self.import(name),
            _ => format!("@{}", quoted(self.name_of(callee))),
        }
    }

    /// What a pointer to `callee` points to.
    pub fn entry_name(&self, callee: &Callee) -> String {
        let kind = if matches!(callee, Callee::Library(_)) { "import entry" } else { "entry" };
        format!("@{}", quoted(format!("{} {kind}", self.name_of(callee))))
    }

    /// Gives `callee` the signature that all functions share when they are called through a pointer.
    fn entry(&self, callee: &Callee) -> String {
        let (mut builder, shared) = (Builder::default(), self.analysis.signature(&Callee::Pointer));
        let mut registers = self.parameters(shared);
        let results = self.call(
            &mut builder,
            &self.function(callee),
            self.analysis.signature(callee),
            &registers,
            &StackArguments::parameters(),
        );
        registers.extend(results);
        self.ret(&mut builder, shared, &registers);
        builder.define(&format!("internal {}", self.heading(&self.entry_name(callee), shared)))
    }

    pub fn register_type(&self, slot: Slot) -> Ty {
        register_type(self.analysis.program.isa.register(slot).bits)
    }

    pub fn parameters(&self, signature: Signature) -> BTreeMap<Slot, Operand> {
        let parameter = |slot| {
            (
                slot,
                Operand::new(self.register_type(slot), format!("%{}", self.analysis.program.isa.register(slot).name)),
            )
        };
        signature.inputs.iter().map(parameter).collect()
    }

    pub fn heading(&self, global: &str, signature: Signature) -> String {
        let arguments = self.arguments(signature, &self.parameters(signature), &StackArguments::parameters());
        format!("{} {global}({arguments}) nounwind", self.result_type(signature.outputs))
    }

    /// Registers that `registers` lacks are passed as zero.
    pub fn call(
        &self,
        builder: &mut Builder,
        function: &str,
        signature: Signature,
        registers: &BTreeMap<Slot, Operand>,
        stack: &StackArguments,
    ) -> BTreeMap<Slot, Operand> {
        let result_type = self.result_type(signature.outputs);
        let call = format!("call {result_type} {function}({})", self.arguments(signature, registers, stack));
        if signature.outputs.is_empty() {
            builder.line(call);
            return BTreeMap::new();
        }
        let result = builder.assign(call);
        let field = |(slot, index): (Slot, u32)| match signature.outputs.len() {
            1 => (slot, Operand::new(self.register_type(slot), &result)),
            _ => (
                slot,
                builder.value(self.register_type(slot), format_args!("extractvalue {result_type} {result}, {index}")),
            ),
        };
        signature.outputs.iter().zip(0..).map(field).collect()
    }

    pub fn ret(&self, builder: &mut Builder, signature: Signature, registers: &BTreeMap<Slot, Operand>) {
        let result_type = self.result_type(signature.outputs);
        let result = match &self.values(signature.outputs, registers)[..] {
            [] => String::new(),
            [only] => only.name.clone(),
            values => values.iter().zip(0..).fold("poison".to_owned(), |partial, (value, index): (_, u32)| {
                builder.assign(format_args!("insertvalue {result_type} {partial}, {value}, {index}"))
            }),
        };
        builder.line(format_args!("ret {result_type} {result}"));
    }

    fn values(&self, slots: SlotSet, registers: &BTreeMap<Slot, Operand>) -> Vec<Operand> {
        slots
            .iter()
            .map(|slot| registers.get(&slot).cloned().unwrap_or_else(|| Operand::constant(self.register_type(slot), 0)))
            .collect()
    }

    fn arguments(&self, signature: Signature, registers: &BTreeMap<Slot, Operand>, stack: &StackArguments) -> String {
        let values = self.values(signature.inputs, registers).into_iter().map(|value| value.to_string());
        values
            .chain(signature.stack.then(|| format!("ptr {}, i64 {}", stack.pointer, stack.size)))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn result_type(&self, outputs: SlotSet) -> String {
        match &outputs.iter().map(|slot| llvm(self.register_type(slot))).collect::<Vec<_>>()[..] {
            [] => "void".into(),
            [only] => only.clone(),
            types => format!("{{ {} }}", types.join(", ")),
        }
    }

    /// `address` as a constant `ptr`.
    pub fn pointer(&self, address: &Address) -> String {
        match (self.analysis.function_at(address), address) {
            (Some(callee), _) => self.entry_name(&callee),
            (_, Address::Defined(place)) => self.place(*place),
            (_, Address::External { name, offset }) => {
                displaced(self.require(name, |global| format!("{global} = external global [0 x i8]")), *offset)
            }
            (_, Address::SlotOf(inner)) => {
                let target = self.pointer(inner);
                self.require(&format!("address of {target}"), |global| {
                    format!("{global} = private unnamed_addr constant ptr {target}, align 8")
                })
            }
        }
    }

    /// A place in code is an offset into a copy of its section, so that differences keep their values.
    pub fn place(&self, place: Place) -> String {
        displaced(self.section(place.section), place.offset)
    }

    fn section(&self, index: usize) -> String {
        let section = &self.analysis.program.sections[index];
        self.require(&format!("section {index} {}", section.name), |global| {
            let (types, values): (Vec<String>, Vec<String>) = self.fields(section).into_iter().unzip();
            let fields: Vec<String> = types.iter().zip(values).map(|(ty, value)| format!("{ty} {value}")).collect();
            let kind = if section.kind == SectionKind::Writable { "global" } else { "constant" };
            // The source may count on the alignment that its own linker gave the section.
            let alignment = section.alignment.max(16);
            format!(
                "{global} = internal {kind} <{{ {} }}> <{{ {} }}>, align {alignment}",
                types.join(", "),
                fields.join(", ")
            )
        })
    }

    /// The types and values of a section's runs of bytes, and of the pointers between them.
    fn fields(&self, section: &Section) -> Vec<(String, String)> {
        let bytes = |start: usize, end: usize| {
            let content = section.bytes.get(start..end).filter(|content| content.iter().any(|&byte| byte != 0));
            (end > start).then(|| {
                (
                    format!("[{} x i8]", end - start),
                    content.map_or("zeroinitializer".into(), |content| format!("c{}", quoted(content))),
                )
            })
        };
        let (mut fields, mut written) = (Vec::new(), 0);
        for pointer in &section.pointers {
            fields.extend(bytes(written, pointer.offset as usize));
            let term = |address: &Address| match address {
                Address::Defined(place) => integer(&self.place(*place)),
                _ => integer(&self.pointer(address)),
            };
            let whole = match &pointer.minus {
                Some(minus) => format!("sub (i64 {}, i64 {})", term(&pointer.plus), term(minus)),
                None => integer(&self.pointer(&pointer.plus)),
            };
            fields.push(match pointer.bytes {
                8 => ("i64".into(), whole),
                size => (format!("i{}", 8 * size), format!("trunc (i64 {whole} to i{})", 8 * size)),
            });
            written = pointer.offset as usize + usize::from(pointer.bytes);
        }
        fields.extend(bytes(written, section.size as usize));
        fields
    }
}

/// A constant `ptr` as a constant `i64`.
pub fn integer(pointer: &str) -> String {
    format!("ptrtoint (ptr {pointer} to i64)")
}

fn displaced(global: String, offset: i64) -> String {
    if offset == 0 { global } else { format!("getelementptr (i8, ptr {global}, i64 {offset})") }
}
