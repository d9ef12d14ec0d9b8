//! Calls from native code to lifted functions: `main`, constructors, and global functions.

use super::entrance::Entrance;
use super::glue::Glue;
use crate::emit::builder::Builder;
use crate::emit::convention::{CallSite, StackArguments};
use crate::emit::writer::Writer;
use crate::headers::{Prototype, Type, boundary::PREFIX};
use crate::ir::{Callee, FunctionId};
use crate::isa::SlotSet;
use crate::llvm::quoted;
use crate::program::{SectionKind, Symbol};

const DEFAULT_PRIORITY: u32 = 65535;

impl Writer<'_> {
    /// All that native code can reach by name, and the tables of constructors and destructors.
    pub fn exports(&self) -> Vec<String> {
        let module = self.module;
        let variables = module.exports.iter().filter(|symbol| module.function_at(symbol.place).is_none());
        let functions = module.functions.keys().flat_map(|id| {
            let wrapped = module.exports_of(id).skip(module.functions[id].is_native.into());
            wrapped.map(move |(name, prototype)| self.export_function(id, name, prototype))
        });
        let named = variables.map(|symbol| self.export_variable(symbol)).chain(functions);
        // It is the C library that runs constructors.
        if let Some(start) = self.module.process.main.filter(|_| self.module.process.is_freestanding) {
            return named.chain([self.export_start(start)]).collect();
        }
        let constructors = self.table(SectionKind::Constructors, "ctors", Prototype::of_main().parameters.clone());
        let destructors = self.table(SectionKind::Destructors, "dtors", Vec::new());
        named.chain(constructors).chain(destructors).collect()
    }

    fn export_variable(&self, symbol: &Symbol) -> String {
        let kind = if self.is_thread_local(symbol.place) { "thread_local alias" } else { "alias" };
        format!("@{} = {kind} i8, ptr {}", quoted(&symbol.name), self.in_section(symbol.place))
    }

    fn export_function(&self, id: FunctionId, name: &str, prototype: &Prototype) -> String {
        let (function, callee, mut symbol) = (&self.module.functions[id], Callee::Lifted(id), name.to_owned());
        if prototype.needs_glue() || prototype.is_variadic() {
            symbol = format!("{PREFIX}body_{name}");
            self.add_glue(Glue { prototype, native: name, plain: &symbol }.export());
        }
        let entrance = Entrance { writer: self, prototype, inferred: function.export.as_ref().map(|_| function) };
        self.wrap("", &format!("@{}", quoted(symbol)), &self.alignment(&callee), &callee, entrance)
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

    /// A C function that calls `callee`.
    pub fn export(
        &self,
        linkage: &str,
        global: &str,
        attributes: &str,
        callee: &Callee,
        prototype: &Prototype,
    ) -> String {
        self.wrap(linkage, global, attributes, callee, Entrance { writer: self, prototype, inferred: None })
    }

    fn wrap(&self, linkage: &str, global: &str, attributes: &str, callee: &Callee, entrance: Entrance) -> String {
        let mut builder = Builder::default();
        let mut registers = entrance.enter(&mut builder, callee);
        let (function, signature, stack) =
            (&self.function(callee), self.module.signature(callee), &StackArguments::parameters());
        registers.extend(self.call(
            &mut builder,
            &CallSite { function, signature, registers: &registers, stack, parked: SlotSet::EMPTY },
        ));
        entrance.leave(&mut builder, registers);
        builder.define(&format!("{linkage}{}{attributes}", entrance.heading(global)))
    }

    /// `None` unless `function` is written as the C function that it is exported as.
    pub fn native_entrance(&self, function: FunctionId) -> Option<Entrance<'_>> {
        let found = &self.module.functions[function];
        let (_, prototype) = self.module.exports_of(function).next().filter(|_| found.is_native)?;
        Some(Entrance { writer: self, prototype, inferred: found.export.as_ref().map(|_| found) })
    }
}
