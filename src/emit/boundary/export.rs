//! Calls from native code to lifted functions: `main`, constructors, and what the user's headers declare.

use super::crossing::Crossing;
use super::glue::Glue;
use super::types::{extension, ir_type, scalar_result};
use crate::emit::builder::Builder;
use crate::emit::convention::{CallSite, Registers, StackArguments};
use crate::emit::writer::Writer;
use crate::headers::{Prototype, Type, boundary::PREFIX};
use crate::ir::Callee;
use crate::ir::placement::{Passing, Placement};
use crate::llvm::quoted;
use crate::program::{SectionKind, Symbol};

const DEFAULT_PRIORITY: u32 = 65535;

impl Writer<'_> {
    /// All that native code can reach by name, and the tables of constructors and destructors.
    pub fn exports(&self) -> Vec<String> {
        let arguments = vec![Type::INT, Type::Pointer, Type::Pointer];
        let main = Prototype { parameters: arguments.clone(), result: Some(Type::INT) };
        let named = self.module.exports.iter().map(|symbol| self.export_symbol(symbol));
        // It is the C library that runs constructors.
        if let Some(start) = self.module.process.main.filter(|_| self.module.process.is_freestanding) {
            return named.chain([self.export_start(start)]).collect();
        }
        let main = self.module.process.main.map(|index| self.export("", "@main", "", &Callee::Lifted(index), &main));
        let constructors = self.table(SectionKind::Constructors, "ctors", arguments);
        let destructors = self.table(SectionKind::Destructors, "dtors", Vec::new());
        main.into_iter().chain(named).chain(constructors).chain(destructors).collect()
    }

    fn export_symbol(&self, symbol: &Symbol) -> String {
        let (module, mut name) = (self.module, symbol.name.clone());
        let (Some(index), Ok(function)) = (module.function_at(symbol.place), module.externals.function(&name)) else {
            let kind = if self.is_thread_local(symbol.place) { "thread_local alias" } else { "alias" };
            return format!("@{} = {kind} i8, ptr {}", quoted(&name), self.in_section(symbol.place));
        };
        if function.prototype.needs_glue() {
            name = format!("{PREFIX}body_{name}");
            self.add_glue(Glue { prototype: &function.prototype, native: &symbol.name, plain: &name }.export());
        }
        let callee = Callee::Lifted(index);
        self.export("", &format!("@{}", quoted(name)), &self.alignment(&callee), &callee, &function.prototype)
    }

    fn table(&self, kind: SectionKind, name: &str, parameters: Vec<Type>) -> Option<String> {
        let (prototype, mut rows) = (Prototype { parameters, result: None }, Vec::new());
        for section in self.module.program.sections.values().filter(|section| section.kind == kind) {
            let priority = section.name.rsplit('.').next().and_then(|digits| digits.parse().ok());
            for callee in section.pointers.iter().filter_map(|pointer| self.module.callee_at(&pointer.plus)) {
                let (priority, function) = (priority.unwrap_or(DEFAULT_PRIORITY), self.callback(&callee, &prototype));
                rows.push(format!("{{ i32, ptr, ptr }} {{ i32 {priority}, ptr {function}, ptr null }}"));
            }
        }
        let ty = format!("[{} x {{ i32, ptr, ptr }}]", rows.len());
        (!rows.is_empty()).then(|| format!("@llvm.global_{name} = appending global {ty} [{}]", rows.join(", ")))
    }

    /// A C function that calls `callee`. It takes and returns aggregates by address.
    pub fn export(
        &self,
        linkage: &str,
        global: &str,
        attributes: &str,
        callee: &Callee,
        prototype: &Prototype,
    ) -> String {
        let (placement, mut builder) = (Placement::of(&self.isa().abi, prototype), Builder::default());
        let size = placement.rest.stack_bytes;
        let below = self.isa().abi.arguments_offset - self.isa().abi.return_address_bytes;
        builder.line(format_args!("%linkage = alloca [{} x i8], align 16", below as u64 + size));
        builder.line(format_args!("%stack = getelementptr i8, ptr %linkage, i64 {below}"));
        let mut crossing = Crossing { writer: self, builder: &mut builder, registers: Registers::new() };
        let mut parameters = Vec::new();
        if prototype.result.is_some() && scalar_result(prototype).is_none() {
            parameters.push("ptr %result".to_owned());
        }
        if let Some(Passing::Address(home)) = placement.result {
            crossing.give(&Type::Pointer, "%result", home);
        }
        for (index, (ty, passing)) in prototype.parameters.iter().zip(&placement.parameters).enumerate() {
            let name = format!("%p{index}");
            match passing {
                Passing::Scalar(home) | Passing::Address(home) => crossing.give(ty, &name, *home),
                Passing::Pieces(pieces) => crossing.give_pieces(pieces, &name),
                Passing::Rest => unreachable!("variadic exports are refused"),
                Passing::Pair(_) => unreachable!("only results come in pairs"),
            }
            parameters.push(format!("{} {name}", ir_type(ty)));
        }
        let (function, signature) = (&self.function(callee), self.module.signature(callee));
        let return_address = self.isa().abi.return_address_slot();
        if signature.inputs.get(return_address).is_some() {
            crossing.registers.insert(return_address, crossing.builder.return_address());
        }
        let stack = &StackArguments { pointer: "%stack".into(), size: size.to_string() };
        let results =
            self.call(crossing.builder, &CallSite { function, signature, registers: &crossing.registers, stack });
        crossing.registers.extend(results);

        let (mut heading, mut returned) = ("void".to_owned(), "void".to_owned());
        match (&prototype.result, &placement.result) {
            (Some(ty), Some(Passing::Scalar(home))) => {
                heading = format!("{}{}", extension(ty), ir_type(ty));
                returned = format!("{} {}", ir_type(ty), crossing.take(ty, *home));
            }
            (Some(ty), Some(Passing::Pair(homes))) => {
                let take = |(half, &home)| format!("{} {}", ir_type(half), crossing.take(half, home));
                let halves: Vec<String> = prototype.results().iter().zip(homes).map(take).collect();
                heading = ir_type(ty);
                returned = crossing.builder.structure(&heading, &halves);
            }
            (_, Some(Passing::Pieces(pieces))) => crossing.take_pieces(pieces, "%result"),
            _ => {}
        }
        builder.line(format_args!("ret {returned}"));
        builder.define(&format!("{linkage}{heading} {global}({}){attributes}", parameters.join(", ")))
    }
}
